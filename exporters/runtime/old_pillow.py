"""The calls that JetPack 4.6's Pillow 5.1 lacks. Newer versions use their own."""

from typing import Any

import numpy as np
from PIL import Image, ImageOps

ORIENTATION = 0x0112
# EXIF orientations, and the numbers of the transpositions that undo them.
TRANSPOSITIONS = {2: 0, 3: 3, 4: 1, 5: 5, 6: 4, 7: 6, 8: 2}


def is_unknown_format(error: OSError) -> bool:
    return str(error).startswith("cannot identify image file")


def exif_transpose(image: Any) -> Any:
    if hasattr(ImageOps, "exif_transpose"):
        return ImageOps.exif_transpose(image)
    tags = image._getexif() if hasattr(image, "_getexif") else getattr(image, "tag_v2", None)
    orientation = (tags or {}).get(ORIENTATION)
    if orientation in TRANSPOSITIONS:
        return image.transpose(TRANSPOSITIONS[orientation])
    return image.copy()


def reduce(image: Image.Image, factor: int) -> Image.Image:
    if hasattr(image, "reduce"):
        return image.reduce(factor)
    sums, counts = np.asarray(image), []
    for axis in (0, 1):
        starts = np.arange(0, sums.shape[axis], factor)
        counts.append(np.diff(np.append(starts, sums.shape[axis])))
        sums = np.add.reduceat(sums, starts, axis, np.uint32)
    areas = np.outer(counts[0], counts[1])[..., None]
    return Image.fromarray(((sums + areas // 2) // areas).astype(np.uint8))
