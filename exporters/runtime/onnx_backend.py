"""Runs a graph in ONNX Runtime."""

import os
from typing import Any, Callable, Tuple, Union

import numpy as np

from .bundle import FEATURES, INPUT, OUTPUT, Refused
from .grading import Array, Infer

CPU_BATCH = 2  # More would spill out of the processor's cache.


def open_session(graph: Union[str, bytes]) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
    except (ImportError, SystemError):  # The second, beside a NumPy that is too old for it.
        raise Refused(
            "There is no engine and no working ONNX Runtime. Install it as the top of the "
            "bundle's requirements.txt says."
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


def backend(graph: Union[str, bytes]) -> Infer:
    loaded = open_session(graph)

    def infer(pixels: Array) -> Tuple[Array, Array]:
        step = CPU_BATCH if loaded.get_providers() == ["CPUExecutionProvider"] else len(pixels)
        parts = [pixels[at : at + step].astype(np.float32) for at in range(0, len(pixels), step)]
        probabilities, features = zip(*(loaded.run([OUTPUT, FEATURES], {INPUT: p}) for p in parts))
        return np.concatenate(probabilities), np.concatenate(features)

    return infer


def session(graph: Union[str, bytes]) -> Callable[[Array], Array]:
    """From views to probabilities alone, with no screening."""
    infer = backend(graph)
    return lambda pixels: infer(pixels)[0]
