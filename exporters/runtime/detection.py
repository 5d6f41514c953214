"""Runs a detector: any ONNX graph with the input and the output that YOLO models have."""

from typing import Any, Tuple

import numpy as np
from PIL import Image

from . import preprocess
from .onnx_backend import open_session
from .view import BLANK

Array = Any

USUAL_SIDE = 640
SAME_OBJECT = 0.5
MOST_CANDIDATES, MOST_BOXES = 1000, 100
LAYOUT = (
    "The detector must take 1 x RGB x height x width floats from 0 to 1, and give "
    "1 x (4 + classes) x boxes, 1 x boxes x (5 + classes), or 1 x boxes x 6 with corners"
)


def letterboxed(image: Image.Image, size: Tuple[int, int]) -> Tuple[Array, Array]:
    """The photo in the top left of a canvas, and the width and height that it takes there."""
    scale = min(size[0] / image.width, size[1] / image.height)
    inner = (max(round(image.width * scale), 1), max(round(image.height * scale), 1))
    canvas = Image.new("RGB", size, BLANK)
    canvas.paste(image.resize(inner, preprocess.BICUBIC))
    return np.asarray(canvas), np.array(inner)


def overlaps(boxes: Array, others: Array) -> Array:
    """Intersection over union of each box with each of the others."""
    one, other = boxes[:, None, :4], others[None, :, :4]
    sides = np.minimum(one[..., 2:], other[..., 2:]) - np.maximum(one[..., :2], other[..., :2])
    shared = sides.clip(min=0).prod(axis=2)
    areas = sum((box[..., 2:] - box[..., :2]).prod(axis=2) for box in (one, other))
    return shared / (areas - shared + 1e-12)


class Detector:
    def __init__(self, graph: Any, threshold: float) -> None:
        self._session, self._threshold = open_session(graph), threshold
        self._input = self._session.get_inputs()[0]
        if len(self._input.shape) != 4 or self._input.shape[1] != 3:
            raise ValueError(f"{LAYOUT}; its input is {self._input.shape}.")
        height, width = (n if isinstance(n, int) else USUAL_SIDE for n in self._input.shape[2:])
        self.size = (width, height)

    def __call__(self, image: Image.Image) -> Array:
        """Left, top, right and bottom as shares of the photo, and a score; the best first."""
        pixels, inner = letterboxed(image, self.size)
        batch = pixels.transpose(2, 0, 1)[None].astype(np.float32) / 255
        corners, scores = _decoded(self._session.run(None, {self._input.name: batch})[0])
        best = np.argsort(-scores, kind="mergesort")[:MOST_CANDIDATES]
        best = best[scores[best] >= self._threshold]
        boxes = np.c_[np.clip(corners[best] / np.tile(inner, 2), 0, 1), scores[best]]
        boxes = boxes[(boxes[:, 2:4] > boxes[:, :2]).all(axis=1)]
        kept = np.zeros((0, 5))
        while len(boxes) and len(kept) < MOST_BOXES:
            kept = np.r_[kept, boxes[:1]]
            boxes = boxes[1:][overlaps(boxes[:1], boxes[1:])[0] < SAME_OBJECT]
        return kept


def _decoded(output: Array) -> Tuple[Array, Array]:
    """Corners in pixels, and the score of any class."""
    if output.ndim != 3 or max(output.shape[1:]) < 5:
        raise ValueError(f"{LAYOUT}; its output is {output.shape}.")
    rows = output[0]
    if rows.shape[1] == 6 and len(rows) <= MOST_CANDIDATES:
        return rows[:, :4], rows[:, 4]
    if len(rows) < rows.shape[1]:
        rows, scores = rows.T, rows[4:].max(axis=0)
    else:
        scores = rows[:, 4] * rows[:, 5:].max(axis=1)
    return np.c_[rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2], scores
