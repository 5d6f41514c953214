"""Runs a graph in ONNX Runtime."""

import os
from typing import Any, Union

import numpy as np

from .bundle import INPUT, OUTPUT, Infer, Refused
from .grading import Array

CPU_BATCH = 2  # More would spill out of the processor's cache.


def open_session(graph: Union[str, bytes]) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
    except ImportError:
        raise Refused(
            "There is no engine and no ONNX Runtime. Run: pip install onnxruntime"
        ) from None
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Idle threads must not spin: photos are being decoded on the same cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    available = onnxruntime.get_available_providers()
    providers = [
        name for name in ("CUDAExecutionProvider", "CPUExecutionProvider") if name in available
    ]
    return onnxruntime.InferenceSession(graph, options, providers)


def session(graph: Union[str, bytes]) -> Infer:
    loaded = open_session(graph)

    def infer(pixels: Array) -> Array:
        step = CPU_BATCH if loaded.get_providers() == ["CPUExecutionProvider"] else len(pixels)
        parts = [pixels[at : at + step].astype(np.float32) for at in range(0, len(pixels), step)]
        return np.concatenate([loaded.run([OUTPUT], {INPUT: part})[0] for part in parts])

    return infer
