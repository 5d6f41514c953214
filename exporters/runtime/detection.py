"""Runs a detector: any ONNX graph with the input and the output that YOLO models have."""

import re
from typing import Any, Callable, NamedTuple, Tuple, Union

import numpy as np
from PIL import Image

from . import preprocess
from .onnx_backend import open_session
from .view import BLANK

Array = Any

USUAL_SIDE = 640
SAME_OBJECT = 0.5
LIKELY = 0.25
"""No detector gives most places in a photo such a score."""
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


class Layout(NamedTuple):
    extra: int = 0
    """Values after each box's scores: mask coefficients, key points or an angle."""
    oriented: bool = False


class YoloGraph:
    def __init__(self, run: Callable[[Array], Array], size: Any, layout: Layout) -> None:
        self.run, self.size, self.layout = run, size, layout

    @staticmethod
    def of(graph: Union[str, bytes]) -> "YoloGraph":
        """In ONNX Runtime."""
        session = open_session(graph)
        source, first = session.get_inputs()[0], session.get_outputs()[0].name
        if len(source.shape) != 4 or source.shape[1] != 3:
            raise ValueError(f"{LAYOUT}; its input is {source.shape}.")
        height, width = (n if isinstance(n, int) else USUAL_SIDE for n in source.shape[2:])
        layout = _layout(session, np.zeros((1, 3, height, width), np.float32))
        return YoloGraph(
            lambda batch: session.run([first], {source.name: batch})[0], (width, height), layout
        )


def _layout(session: Any, blank: Array) -> Layout:
    """Ultralytics names the task in the metadata. Masks also show as a second output."""
    metadata = session.get_modelmeta().custom_metadata_map
    if metadata.get("task") == "obb":
        return Layout(extra=1, oriented=True)
    if "kpt_shape" in metadata:
        points, values = re.findall(r"\d+", metadata["kpt_shape"])
        return Layout(extra=int(points) * int(values))
    if len(session.get_outputs()) == 2:
        prototypes = session.run(None, {session.get_inputs()[0].name: blank})[1]
        if prototypes.ndim == 4:
            return Layout(extra=prototypes.shape[1])
    return Layout()


class Detector:
    def __init__(self, graph: Union[str, bytes, YoloGraph], threshold: float) -> None:
        self.graph = graph if isinstance(graph, YoloGraph) else YoloGraph.of(graph)
        self.size: Tuple[int, int] = self.graph.size
        self._threshold = threshold

    def _candidates(self, image: Image.Image) -> Tuple[Array, Array]:
        pixels, inner = letterboxed(image, self.size)
        batch = pixels.transpose(2, 0, 1)[None].astype(np.float32) / 255
        corners, scores = _decoded(self.graph.run(batch), self.graph.layout)
        return np.clip(corners / np.tile(inner, 2), 0, 1), scores

    def best_score(self, path: str) -> float:
        """Unlike the boxes it does not jump, so it can be compared between devices."""
        with preprocess.open_photo(path) as image:
            _, scores = self._candidates(preprocess.upright(image, *self.size))
        return float(scores.max()) if len(scores) else 0.0

    def __call__(self, image: Image.Image) -> Array:
        """Left, top, right and bottom as shares of the photo, and a score; the best first."""
        corners, scores = self._candidates(image)
        best = np.argsort(-scores, kind="mergesort")[:MOST_CANDIDATES]
        best = best[scores[best] >= self._threshold]
        boxes = np.c_[corners[best], scores[best]]
        boxes = boxes[(boxes[:, 2:4] > boxes[:, :2]).all(axis=1)]
        kept = np.zeros((0, 5))
        while len(boxes) and len(kept) < MOST_BOXES:
            kept = np.r_[kept, boxes[:1]]
            boxes = boxes[1:][overlaps(boxes[:1], boxes[1:])[0] < SAME_OBJECT]
        return kept


def _decoded(output: Array, layout: Layout) -> Tuple[Array, Array]:
    """Corners in pixels, and the score of any class. An oriented box gives the box round it."""
    if output.ndim != 3 or max(output.shape[1:]) < 5 + layout.extra:
        raise ValueError(f"{LAYOUT}; its output is {output.shape}.")
    rows = output[0]
    chosen_already = rows.shape[1] == 6 + layout.extra and len(rows) <= MOST_CANDIDATES
    by_column = not chosen_already and len(rows) < rows.shape[1]
    rows = rows.T if by_column else rows
    values = rows[:, 4 : rows.shape[1] - layout.extra]
    if chosen_already:
        values = values[:, :1]
    if not values.shape[1]:
        raise ValueError(f"{LAYOUT}; its output is {output.shape}.")
    if by_column or values.shape[1] == 1:
        scores = values.max(axis=1)
    else:
        scores = values[:, 0] * values[:, 1:].max(axis=1)
    everywhere = len(scores) > MOST_CANDIDATES and np.median(scores) > LIKELY
    if everywhere or (np.abs(values - 0.5) > 0.501).any():
        raise ValueError(
            "The detector's last values are not class scores. Keep the metadata that its "
            "exporter wrote, which says if they are masks, key points or angles."
        )
    if chosen_already and not layout.oriented:
        return rows[:, :4], scores
    sides = rows[:, 2:4]
    if layout.oriented:
        cos, sin = np.abs(np.cos(rows[:, -1:])), np.abs(np.sin(rows[:, -1:]))
        sides = sides * cos + sides[:, ::-1] * sin
    return np.c_[rows[:, :2] - sides / 2, rows[:, :2] + sides / 2], scores
