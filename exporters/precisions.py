"""Tries each lower precision on the project's photos, and keeps those that stay accurate."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import onnx

from exporters import fp16, int8
from exporters.runtime import onnx_backend
from exporters.runtime.grading import Array

CALIBRATION_PHOTOS = 32
INT8_SHARES = (1.0, 0.7, 0.4)
MOST_ACCURACY_LOST = 0.005


@dataclass(frozen=True)
class Attempt:
    graph: onnx.ModelProto | None
    note: str


def probabilities(graph: onnx.ModelProto, photos: Array) -> Array:
    return onnx_backend.session(graph.SerializeToString())(photos)


class Trial:
    def __init__(self, graph: onnx.ModelProto, photos: Array, rule: Array) -> None:
        self._graph, self._photos, self._rule = graph, photos, rule
        self._expected = probabilities(graph, photos)

    def attempt(self, precision: str) -> Attempt:
        """Needs no labels: the model's calibrated probabilities say what each change costs."""
        versions = self._int8() if precision == "int8" else [(fp16.to_fp16(self._graph), "FP16")]
        for graph, name in versions:
            found, rows = probabilities(graph, self._photos), np.arange(len(self._photos))
            before, after = (
                (shares @ self._rule).argmax(axis=1) for shares in (self._expected, found)
            )
            lost = np.abs(self._expected[rows, before] - self._expected[rows, after]).mean()
            same = f"{np.sum(before == after)} of {len(rows)}"
            note = f"{name} gives the FP32 label on {same} training photos."
            if np.isfinite(found).all() and lost <= MOST_ACCURACY_LOST:
                return Attempt(graph, note)
        return Attempt(None, f"{note} That could cost accuracy, so it is left out.")

    def _int8(self) -> Iterator[tuple[onnx.ModelProto, str]]:
        photos, expected = self._photos[:CALIBRATION_PHOTOS], self._expected[:CALIBRATION_PHOTOS]
        layers = int8.calibrate(self._graph, photos)
        for share in INT8_SHARES:
            chosen = layers[: round(share * len(layers))]
            graph = int8.quantised(self._graph, chosen)
            errors = np.log(expected + 1e-30) - np.log(probabilities(graph, photos) + 1e-30)
            int8.shift_logits(graph, (errors - errors.mean(axis=1, keepdims=True)).mean(axis=0))
            yield graph, f"INT8, in {len(chosen)} of {len(layers)} dense layers,"
