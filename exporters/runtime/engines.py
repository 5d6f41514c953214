"""The cache of checked engines, and the choice between TensorRT and ONNX Runtime."""

import os
import re
import sys
from typing import Any, Optional, Tuple

from . import onnx_backend, tensorrt_backend
from .bundle import Bundle, Infer, Refused, point_link
from .cuda import Cuda


def accelerator() -> Tuple[Any, Cuda]:
    try:
        import tensorrt
    except ImportError:
        raise Refused(
            "TensorRT is not installed. JetPack brings it; elsewhere, pip install tensorrt."
        ) from None
    return tensorrt, Cuda()


def _engine_path(bundle: Bundle, trt: Any, cuda: Cuda, precision: str) -> str:
    """An engine runs only with the TensorRT and the GPU that built it."""
    graph = bundle.manifest["checksums"]["model.onnx"][:12]
    return bundle.path(
        "engines", re.sub(r"\W+", "-", f"{graph} {trt.__version__} {cuda.name} {precision}")
    )


def _load(bundle: Bundle, trt: Any, cuda: Cuda, path: str, precision: str) -> Infer:
    with open(path, "rb") as file:
        engine = tensorrt_backend.Engine(trt, cuda, bundle, file.read())
    bundle.check(engine, precision)
    return engine


def build(bundle: Bundle, precision: Optional[str] = None) -> str:
    """Builds an engine unless it is cached, and puts it into use only if it passes the check."""
    precision = precision or ("fp16" if "fp16" in bundle.manifest["graphs"] else "fp32")
    trt, cuda = accelerator()
    bundle.verify()
    path = _engine_path(bundle, trt, cuda, precision)
    if not os.path.exists(path):
        serialised = tensorrt_backend.build(trt, bundle, precision)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path + ".part", "wb") as file:
            file.write(serialised)
        os.replace(path + ".part", path)
    try:
        _load(bundle, trt, cuda, path, precision)
    except Refused:
        os.remove(path)
        raise
    point_link(_engine_path(bundle, trt, cuda, "current"), os.path.basename(path))
    return path


def best_backend(bundle: Bundle, precision: Optional[str] = None) -> Tuple[Infer, str]:
    """The built engine or else ONNX Runtime, checked against the references, and its name."""
    try:
        trt, cuda = accelerator()
        path = os.path.realpath(_engine_path(bundle, trt, cuda, precision or "current"))
        if not os.path.exists(path):
            raise Refused("No engine has been built here. Run build_engine.py.")
        built = path.rsplit("-", 1)[1]
        return _load(bundle, trt, cuda, path, built), f"TensorRT {trt.__version__}, {built}"
    except Refused as reason:
        print(f"Using ONNX Runtime. {reason}", file=sys.stderr)
    precision = precision or "fp32"
    graph = bundle.graph(precision)
    bundle.verify([os.path.basename(graph)])
    infer = onnx_backend.session(graph)
    bundle.check(infer, precision)
    return infer, f"ONNX Runtime, {precision}"
