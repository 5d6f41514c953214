"""Tries each lower precision on the project's photos, and keeps those that stay accurate."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import onnx

from exporters import fp16, int8
from exporters.runtime import onnx_backend
from exporters.runtime.grading import Array
from exporters.runtime.screening import Screen

CALIBRATION_PHOTOS = 32
INT8_SHARES = (1.0, 0.7, 0.4)
MOST_ACCURACY_LOST = 0.005
MOST_DRIFT = 0.05
"""How much nearer to being refused the usual photo may come, as a share of the whole way."""


@dataclass(frozen=True)
class Attempt:
    graph: onnx.ModelProto | None
    note: str


def outputs(graph: onnx.ModelProto, photos: Array) -> tuple[Array, Array]:
    """Probabilities and features."""
    return onnx_backend.backend(graph.SerializeToString())(photos)


class Trial:
    def __init__(self, graph: onnx.ModelProto, photos: Array, rule: Array, screen: Screen) -> None:
        self._graph, self._photos, self._rule, self._screen = graph, photos, rule, screen
        self._expected, features = outputs(graph, photos)
        self._foreignness = screen.foreignness(features)

    def attempt(self, precision: str) -> Attempt:
        """Needs no labels: the model's calibrated probabilities say what each change costs."""
        for graph, name in self._int8() if precision == "int8" else [(self._graph, "FP16")]:
            # An INT8 engine runs the backbones' other layers in FP16.
            half = fp16.to_fp16(graph)
            (found, features), rows = outputs(half, self._photos), np.arange(len(self._photos))
            before, after = ((one @ self._rule).argmax(axis=1) for one in (self._expected, found))
            lost = np.abs(self._expected[rows, before] - self._expected[rows, after]).mean()
            drift = np.median(self._screen.foreignness(features) - self._foreignness)
            same = f"{np.sum(before == after)} of {len(rows)}"
            note = f"{name} gives the FP32 label on {same} training photos."
            if not (np.isfinite(found).all() and lost <= MOST_ACCURACY_LOST):
                note += " That could cost accuracy, so it is left out."
            elif not drift <= MOST_DRIFT:
                note += " But it could refuse good photos, so it is left out."
            else:
                return Attempt(graph if precision == "int8" else half, note)
        return Attempt(None, note)

    def _int8(self) -> Iterator[tuple[onnx.ModelProto, str]]:
        photos, expected = self._photos[:CALIBRATION_PHOTOS], self._expected[:CALIBRATION_PHOTOS]
        layers = int8.calibrate(self._graph, photos)
        for share in INT8_SHARES:
            chosen = layers[: round(share * len(layers))]
            graph = int8.quantised(self._graph, chosen)
            errors = np.log(expected + 1e-30) - np.log(outputs(graph, photos)[0] + 1e-30)
            int8.shift_logits(graph, (errors - errors.mean(axis=1, keepdims=True)).mean(axis=0))
            yield graph, f"INT8, in {len(chosen)} of {len(layers)} dense layers,"
