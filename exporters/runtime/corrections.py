"""Optional corrections of light and colour. Each takes and returns height x width x RGB bytes."""

from typing import Any

import numpy as np
from PIL import Image, ImageFilter

Array = Any

TILES, CLIP = 8, 2.0


def grey_world(pixels: Array) -> Array:
    """Scales the channels to the same mean."""
    means = pixels.mean(axis=(0, 1)) + 1
    return _bytes(pixels * (means.mean() / means))


def even_illumination(pixels: Array) -> Array:
    """Divides out brightness that changes slowly across the photo."""
    grey = Image.fromarray(pixels).convert("L")
    light = np.asarray(grey.filter(ImageFilter.GaussianBlur(min(grey.size) / 4)), np.float32) + 8
    return _bytes(pixels * (light.mean() / light)[..., None])


def clahe(pixels: Array) -> Array:
    """Contrast-limited adaptive histogram equalisation (Zuiderveld 1994) of the brightness."""
    grey = np.asarray(Image.fromarray(pixels).convert("L"))
    # Each pixel's place on the grid of tiles.
    down, across = (np.arange(side) * TILES / side for side in grey.shape)
    tile = down.astype(int)[:, None] * TILES + across.astype(int)
    tally = np.bincount((tile * 256 + grey).ravel(), minlength=TILES**2 * 256)
    counts = tally.reshape(TILES, TILES, 256)
    shares = np.minimum(counts / np.maximum(counts.sum(axis=2, keepdims=True), 1), CLIP / 256)
    curves = 255 * np.cumsum(shares + (1 - shares.sum(axis=2, keepdims=True)) / 256, axis=2)
    equalised = sum(
        curves[rows[:, None], columns, grey] * row_weight[:, None] * column_weight
        for rows, row_weight in _two_nearest(down)
        for columns, column_weight in _two_nearest(across)
    )
    return _bytes(pixels + (equalised - grey)[..., None])


def _two_nearest(places: Array) -> Array:
    lower = np.floor(places - 0.5)
    upper_weight = places - 0.5 - lower
    tiles = np.clip([lower, lower + 1], 0, TILES - 1).astype(int)
    return zip(tiles, (1 - upper_weight, upper_weight))


def _bytes(values: Array) -> Array:
    return np.clip(values + 0.5, 0, 255).astype(np.uint8)


CORRECTIONS = {"illumination": even_illumination, "grey-world": grey_world, "clahe": clahe}
