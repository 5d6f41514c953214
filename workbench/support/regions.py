"""Splits a photo into background, leaf and lesion: by colour, or by a mask that the user drew."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from exporters.runtime.leaf import leaf_pixels
from exporters.runtime.preprocess import UNREADABLE, is_photo, open_photo, walk
from workbench.support.errors import WorkbenchError

Regions = NDArray[np.uint8]

REGIONS = BACKGROUND, LEAF, LESION = range(3)
REGION_NAMES = ["background", "leaf", "lesion"]
SMALLEST_LEAF = 0.1
"""Of the largest one in the photo."""
REDDER_BY = 0.25
"""In hue, against the leaf's own sound tissue. Yellow is 0, green 1 and red -1."""


def find_regions(pixels: NDArray[np.uint8]) -> Regions:
    """Lesions are the parts of a leaf that are yellower, browner or greyer than its green."""
    speck = np.ones((max(min(pixels.shape[:2]) // 100, 1),) * 2)
    parts, _ = ndimage.label(ndimage.binary_opening(leaf_pixels(pixels), speck))
    sizes = np.bincount(parts.ravel(), parts.ravel() > 0)
    leaf = ndimage.binary_fill_holes((sizes > SMALLEST_LEAF * sizes.max())[parts])
    if not leaf.any():
        return np.zeros(leaf.shape, np.uint8)
    # Hue, because neither shade nor glare changes it.
    green = (pixels[..., 1].astype(np.float32) - pixels[..., 0]) / (np.ptp(pixels, axis=2) + 8.0)
    # The rim mixes leaf with background, so only what reaches further in counts.
    inner = ndimage.binary_erosion(leaf, speck, border_value=1)
    sound = max(np.quantile(green[leaf], 0.7), REDDER_BY / 2)
    lesion = ndimage.binary_opening(inner & (green < sound - REDDER_BY), speck)
    return np.asarray(leaf.astype(np.uint8) + lesion)


def damaged_share(regions: Regions) -> float:
    """NaN where there is no leaf."""
    return float(np.mean(regions[regions != BACKGROUND] == LESION)) if regions.any() else np.nan


class Masks:
    """A folder of pictures that are named as the photos, with a region's number in each pixel."""

    def __init__(self, folder: str | Path) -> None:
        files = [Path(name) for name in walk(str(folder)) if is_photo(name)]
        if not Path(folder).is_dir() or not files:
            raise WorkbenchError(f"There are no masks in {folder}.")
        self._files: dict[str, list[Path]] = {}
        for file in files:
            self._files.setdefault(file.stem.casefold(), []).append(file)

    def file_for(self, photo: Path) -> Path | None:
        found = self._files.get(photo.stem.casefold(), [])
        if len(found) > 1:
            found = [file for file in found if file.parent.name == photo.parent.name] or found
        if len(found) > 1:
            raise WorkbenchError(f"{found[0]} and {found[1]} could both be the mask of {photo}.")
        return found[0] if found else None

    def of(self, photo: Path) -> Image.Image | None:
        return _read_mask(file) if (file := self.file_for(photo)) else None


def _read_mask(file: Path) -> Image.Image:
    try:
        with open_photo(file) as image:
            numbers = np.asarray(image)
    except UNREADABLE as error:
        raise WorkbenchError(f"The mask {file} cannot be read: {error}") from None
    if numbers.ndim != 2 or numbers.max() > LESION:
        raise WorkbenchError(
            f"{file} must be a palette or grey picture with 0 for background, 1 for leaf and 2 "
            "for lesion."
        )
    return Image.fromarray(numbers.astype(np.uint8))
