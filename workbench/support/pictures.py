"""Copies of photos for people to look at: upright, and with no metadata, so no GPS."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from active_learning.arrays import Floats
from exporters.runtime.preprocess import UNREADABLE, open_photo, upright
from exporters.runtime.view import View

HEAT_COLOUR = (255, 0, 170)


def picture(file: Path | None, long_side: int) -> Image.Image | None:
    """None if the file cannot be read now."""
    if file is None:
        return None
    try:
        with open_photo(file) as original:
            image = upright(original, long_side, 1)
            image.thumbnail((long_side, long_side), Image.Resampling.LANCZOS)
    except UNREADABLE:
        return None
    image.info.clear()
    return image


def as_seen(file: Path | None, view: View, long_side: int) -> Image.Image | None:
    """What a model's heat map lies on: the photo, or its crops."""
    if not (file and view.crops):
        return picture(file, long_side)
    try:
        return Image.fromarray(view.load(str(file)))
    except UNREADABLE:
        return None


def as_jpeg(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=90, subsampling=0)
    return buffer.getvalue()


def with_heat(image: Image.Image, heat: Floats) -> Image.Image:
    """Tints the photo by a map from 0 to 1, which lies as the model saw it: on its long side."""
    mask = Image.fromarray((150 * heat**2).astype(np.uint8))
    if image.height > image.width:
        mask = mask.rotate(-90, expand=True)
    tint = Image.new("RGB", image.size, HEAT_COLOUR)
    return Image.composite(tint, image, mask.resize(image.size, Image.Resampling.BICUBIC))
