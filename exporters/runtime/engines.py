"""The cache of checked engines, and the choice between TensorRT and ONNX Runtime."""

import os
import re
import sys
from typing import Any, Optional, Tuple

from . import onnx_backend, tensorrt_backend
from .bundle import DETECTOR_FILE, FEATURES, INPUT, OUTPUT, Bundle, Refused
from .cuda import Cuda
from .detection import Detector, Layout, YoloGraph
from .grading import BATCH, Array, Infer, Pipeline

DETECTOR, IN_USE = "detector", "in use"
DETECTOR_TOLERANCE = 0.1


def accelerator() -> Tuple[Any, Cuda]:
    try:
        import tensorrt
    except ImportError:
        raise Refused(
            "TensorRT is not installed. JetPack brings it; elsewhere, pip install tensorrt."
        ) from None
    return tensorrt, Cuda()


class _Engines:
    """A bundle's engines on this device. Each is named by its precision, or is the detector."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle, (self.trt, self._cuda) = bundle, accelerator()
        self._detector = bundle.manifest.get(DETECTOR)

    def path(self, name: str) -> str:
        """An engine runs only with the TensorRT and the GPU that built it."""
        graph = self._bundle.manifest["checksums"][
            DETECTOR_FILE if name == DETECTOR else "model.onnx"
        ]
        described = f"{graph[:12]} {self.trt.__version__} {self._cuda.name} {name}"
        return self._bundle.path("engines", re.sub(r"\W+", "-", described))

    def read(self, name: str) -> bytes:
        if not os.path.isfile(self.path(name)):
            raise Refused("No engine has been built here. Run build_engine.py.")
        with open(self.path(name), "rb") as file:
            return file.read()

    def write(self, name: str, content: bytes) -> None:
        os.makedirs(self._bundle.path("engines"), exist_ok=True)
        with open(self.path(name) + ".part", "wb") as file:
            file.write(content)
        os.replace(self.path(name) + ".part", self.path(name))

    def _input(self, name: str) -> Tuple[str, Tuple[int, ...]]:
        if name == DETECTOR and self._detector:
            width, height = self._detector["size"]
            return self._detector["input"], (1, 3, height, width)
        return INPUT, (BATCH, self._bundle.size[1], self._bundle.size[0], 3)

    def build(self, name: str) -> None:
        if os.path.exists(self.path(name)):
            return
        graph = self._bundle.read(DETECTOR_FILE) if name == DETECTOR else self._bundle.graph(name)
        precision = "fp32" if name == DETECTOR else name
        self.write(name, tensorrt_backend.build(self.trt, graph, precision, self._input(name)[1]))

    def _load(self, name: str) -> tensorrt_backend.Engine:
        return tensorrt_backend.Engine(self.trt, self._cuda, self.read(name), *self._input(name))

    def pipeline(self, precision: str) -> Pipeline:
        engine, graph, described = self._load(precision), None, self._detector

        def infer(pixels: Array) -> Tuple[Array, Array]:
            probabilities, features = engine.run([OUTPUT, FEATURES], pixels)
            return probabilities, features

        if described:
            finder, outputs = self._load(DETECTOR), [described["output"]]
            size, layout = tuple(described["size"]), Layout(**described["layout"])
            graph = YoloGraph(lambda batch: finder.run(outputs, batch)[0], size, layout)
        return _checked(self._bundle, infer, precision, graph)


def _checked(bundle: Bundle, infer: Infer, precision: str, graph: Optional[YoloGraph]) -> Pipeline:
    bundle.check(infer, precision)
    if graph is None:
        return Pipeline(bundle.view(), infer, bundle.screen())
    detector = Detector(graph, bundle.manifest[DETECTOR]["threshold"])
    for one in bundle.manifest["references"]:
        gap = abs(detector.best_score(bundle.path(one["file"])) - one[DETECTOR])
        if not gap <= DETECTOR_TOLERANCE:
            raise Refused(f"The detector's score for {one['file']} is off by {gap:.3f}.")
    return Pipeline(bundle.view(detector), infer, bundle.screen())


def build(bundle: Bundle, precision: Optional[str] = None) -> str:
    """Builds engines unless they are cached, and puts them into use only if they pass the check."""
    precision = precision or ("fp16" if "fp16" in bundle.manifest["graphs"] else "fp32")
    engines = _Engines(bundle)
    bundle.verify()
    names = [precision, DETECTOR] if DETECTOR in bundle.manifest else [precision]
    new = [name for name in names if not os.path.exists(engines.path(name))]
    for name in names:
        engines.build(name)
    try:
        engines.pipeline(precision)
    except Refused:
        # If all were cached, any of them may be the damaged one.
        for name in new or names:
            os.remove(engines.path(name))
        raise
    engines.write(IN_USE, precision.encode())
    return engines.path(precision)


def best_pipeline(bundle: Bundle, precision: Optional[str] = None) -> Tuple[Pipeline, str]:
    """The built engines or else ONNX Runtime, checked against the references, and its name."""
    try:
        engines = _Engines(bundle)
        built = precision or engines.read(IN_USE).decode()
        return engines.pipeline(built), f"TensorRT {engines.trt.__version__}, {built}"
    except Refused as reason:
        print(f"Using ONNX Runtime. {reason}", file=sys.stderr)
    precision = precision or "fp32"
    infer = onnx_backend.backend(bundle.graph(precision))
    graph = YoloGraph.of(bundle.read(DETECTOR_FILE)) if DETECTOR in bundle.manifest else None
    return _checked(bundle, infer, precision, graph), f"ONNX Runtime, {precision}"
