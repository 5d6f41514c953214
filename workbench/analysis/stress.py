"""Photos as a worse day would give them."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

BLUR = 0.01
"""The radius, as a share of the photo's short side."""
HIDDEN = 0.1


def _occluded(image: Image.Image, seed: int) -> Image.Image:
    sides = np.sqrt(HIDDEN) * np.array(image.size)
    corner = np.random.default_rng(seed).uniform(0, image.size - sides)
    covered = image.copy()
    covered.paste("grey", tuple(np.r_[corner, corner + sides].astype(int).tolist()))
    return covered


UNCHANGED = "unchanged"
CONDITIONS: dict[str, Callable[[Image.Image, int], Image.Image]] = {
    UNCHANGED: lambda image, _: image,
    "40% darker": lambda image, _: ImageEnhance.Brightness(image).enhance(0.6),
    "40% brighter": lambda image, _: ImageEnhance.Brightness(image).enhance(1.4),
    "blurred": lambda image, _: image.filter(ImageFilter.GaussianBlur(BLUR * min(image.size))),
    "a tenth hidden": _occluded,
}
