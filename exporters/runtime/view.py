"""What a model sees of a photo. Training, `predict` and the device all run this code."""

import math
from typing import Any, Callable, Optional, Sequence, Tuple

import numpy as np
from PIL import Image

from . import preprocess
from .corrections import CORRECTIONS
from .leaf import leaf_box
from .screening import quality

Array = Any
Find = Callable[[Image.Image], Array]

LEAF_CROP = "leaf-crop"
MOST_CROPS = 9
CONTEXT = 0.15
"""Of a box's size, added all round it."""
BLANK = (114, 114, 114)


class View:
    """Crops come from the leaf's box, or from the boxes that `find` gives, as shares of the photo.

    Several crops are laid out in a grid. Where nothing is found, the view is blank.
    """

    def __init__(
        self,
        size: Tuple[int, int],
        steps: Sequence[str] = (),
        find: Optional[Find] = None,
    ) -> None:
        self.size, self.steps, self._find = size, steps, find
        # A photo that will be cropped is decoded this many times larger.
        self._detail = 3 if find else 2 if LEAF_CROP in steps else 1

    @property
    def crops(self) -> bool:
        return self._detail > 1

    def load(self, path: str) -> Array:
        with preprocess.open_photo(path) as image:
            return self.of(image)

    def of(self, image: Image.Image) -> Array:
        """Height x width x RGB bytes."""
        return self.with_mask(image, None)[0]

    def with_mask(self, image: Image.Image, mask: Optional[Image.Image]) -> Tuple[Array, Array]:
        """The view, and the same parts of a mask that was drawn on the upright photo."""
        return self._prepared(*self._plain(image), mask)

    def with_quality(self, image: Image.Image) -> Tuple[Array, Tuple[float, float]]:
        """The view, and the photo's sharpness and brightness before any step could hide them."""
        image, pixels = self._plain(image)
        return self._prepared(image, pixels, None)[0], quality(pixels)

    def _plain(self, image: Image.Image) -> Tuple[Image.Image, Array]:
        size = (self._detail * self.size[0], self._detail * self.size[1])
        image = preprocess.on_long_side(preprocess.upright(image, *size))
        return image, np.asarray(image.resize(size, preprocess.BICUBIC))

    def _prepared(
        self, image: Image.Image, pixels: Array, mask: Optional[Image.Image]
    ) -> Tuple[Array, Array]:
        boxes = None
        if self._find:
            boxes = [_with_context(box, image.size) for box in self._find(image)[:MOST_CROPS]]
        elif LEAF_CROP in self.steps:
            boxes = [leaf_box(pixels)]
        for name, correct in CORRECTIONS.items():
            if name in self.steps:
                pixels = correct(pixels)
        if boxes is not None:
            pixels = self._sheet(Image.fromarray(pixels), boxes, preprocess.BICUBIC, BLANK)
        if mask is None:
            return pixels, None
        whole = [(0, 0, 1, 1)] if boxes is None else boxes
        return pixels, self._sheet(preprocess.on_long_side(mask), whole, preprocess.NEAREST, 0)

    def found_nothing(self, pixels: Array) -> bool:
        return self._find is not None and bool((pixels == BLANK).all())

    def _sheet(self, image: Image.Image, boxes: Array, resample: int, blank: Any) -> Array:
        sheet, side = Image.new(image.mode, self.size, blank), math.ceil(math.sqrt(len(boxes)))
        for number, box in enumerate(boxes):
            cell = (self.size[0] // side, self.size[1] // side)
            crop = image.resize(cell, resample, tuple(np.multiply(box, image.size * 2)))
            sheet.paste(crop, (number % side * cell[0], number // side * cell[1]))
        return np.asarray(sheet)


def _with_context(box: Array, size: Tuple[int, int]) -> Array:
    """Widened to the photo's shape, so that the crop is stretched no more than the photo is."""
    centre, sides = (box[:2] + box[2:4]) / 2, box[2:4] - box[:2]
    half = min((0.5 + CONTEXT) * max(sides.max(), 8 / min(size)), 0.5)
    centre = np.clip(centre, half, 1 - half)
    return np.clip(np.append(centre - half, centre + half), 0, 1)
