"""A photo as another phone, or another light, would have given it."""

import io
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageEnhance

from workbench.store.photos import Photo
from workbench.store.splits import FIRST

# The largest changes, as logarithms. Red against blue spans about 4,500 to 7,500 K round daylight.
WARMTH, TINT, EXPOSURE, GAMMA, SATURATION = 0.36, 0.08, 0.25, 0.2, 0.35
SHARPNESS, JPEG_QUALITY = (0.5, 2.5), (60, 96)


def relit(pixels: NDArray[np.uint8], seed: int) -> NDArray[np.uint8]:
    """With a random white balance, exposure, tone curve, saturation, sharpening and compression."""
    rng = np.random.default_rng(seed)
    warmth, tint, exposure, gamma, saturation = rng.uniform(-1, 1, 5) * [
        WARMTH,
        TINT,
        EXPOSURE,
        GAMMA,
        SATURATION,
    ]
    gains = np.exp(exposure + np.array([warmth / 2, tint, -warmth / 2]))
    curves = 255 * (gains[:, None] * np.linspace(0, 1, 256)).clip(0, 1) ** np.exp(gamma)
    image = Image.fromarray(pixels).point(curves.round().astype(int).ravel().tolist())
    image = ImageEnhance.Color(image).enhance(np.exp(saturation))
    image = ImageEnhance.Sharpness(image).enhance(rng.uniform(*SHARPNESS))
    # The view is smaller than the photo was, so halving its colour resolution would be too harsh.
    compressed = io.BytesIO()
    image.save(compressed, "JPEG", quality=int(rng.integers(*JPEG_QUALITY)), subsampling=0)
    return np.asarray(Image.open(compressed))


def photos_to_relight(photos: Sequence[Photo]) -> list[Photo]:
    """Those that are embedded twice, to show the heads what light does.

    Ids are hashes, so the lowest are a random sample, and one that changes slowly.
    """
    return sorted(photos, key=lambda photo: photo.id)[:FIRST]
