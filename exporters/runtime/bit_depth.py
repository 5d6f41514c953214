"""Brings 16-bit photos to 8 bits. Scientific cameras fill only the lowest 12 of the 16."""

from typing import Any

import numpy as np
from PIL import Image

BITS_PER_SAMPLE = 258
TWELVE_BITS = 1 << 12


def eight_bit(image: Any) -> Any:
    """Data that never reaches 4,096 counts as 12-bit: as 16-bit it would be black."""
    if image.mode.startswith("I"):  # Grey, which `convert` would clip to white.
        values = np.asarray(image)
    elif _is_twelve_bit_colour(image):
        values = np.asarray(image, np.uint16) << 8 | _low_bytes(image.filename)
    else:
        return image
    shift = 4 if values.max() < TWELVE_BITS else 8
    result = Image.fromarray((values >> shift).astype(np.uint8))
    result.info = image.info
    return result


def _is_twelve_bit_colour(image: Any) -> bool:
    """Pillow keeps only the high byte of 16-bit colour."""
    if image.format != "TIFF" or image.mode != "RGB" or not image.filename:
        return False
    deep = image.tag_v2.get(BITS_PER_SAMPLE, (8,))[0] == 16
    return bool(deep and max(high for _, high in image.getextrema()) < TWELVE_BITS >> 8)


def _low_bytes(path: str) -> Any:
    """Read with the bytes in the other order, the low byte is the one that Pillow keeps."""
    other_order = {"RGB;16L": "RGB;16B", "RGB;16N": "RGB;16B", "RGB;16B": "RGB;16L"}
    with Image.open(path) as image:
        tiles: Any = image.tile
        for number, tile in enumerate(tiles):
            if tile[3][0] not in other_order:
                raise ValueError("12-bit colour in separate planes; save it with 8 bits")
            fields = tuple(tile[:3]) + ((other_order[tile[3][0]],) + tuple(tile[3][1:]),)
            tiles[number] = tile._make(fields) if hasattr(tile, "_make") else fields
        return np.asarray(image)
