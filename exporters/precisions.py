"""FP16 and INT8 versions of a graph. Only the backbones' layers lose precision.

Pooling, colour histograms and the head stay in FP32: they cost little, and the head magnifies
small differences between features.
"""

import copy
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from exporters.runtime.bundle import INPUT
from exporters.runtime.grading import Array

BACKBONE_SCOPES = ("/body/", "/blocks", "/patch_embed")


def _in_backbone(node: onnx.NodeProto) -> bool:
    return any(scope in node.name for scope in BACKBONE_SCOPES)


def to_fp16(graph: onnx.ModelProto) -> onnx.ModelProto:
    kept = [node.name for node in graph.graph.node if not _in_backbone(node)]
    half = convert_float_to_float16(copy.deepcopy(graph), keep_io_types=True, node_block_list=kept)
    OnnxModel(half).topological_sort()
    return half  # type: ignore[no-any-return]


class _Photos(quantization.CalibrationDataReader):
    def __init__(self, pixels: Array) -> None:
        self._batches: Iterator[Array] = iter(pixels[:, None])

    def get_next(self) -> dict[str, Array] | None:
        return next(({INPUT: batch.astype(np.float32)} for batch in self._batches), None)


def to_int8(graph: onnx.ModelProto, calibration: Array) -> onnx.ModelProto:
    """Q/DQ as TensorRT wants it: symmetric, per channel for weights, with biases left in float."""
    weights = {tensor.name: tensor for tensor in graph.graph.initializer}
    layers = [
        node.name
        for node in graph.graph.node
        if _in_backbone(node) and node.op_type in ("Conv", "MatMul") and node.input[1] in weights
    ]
    logging.disable(logging.WARNING)  # It advises preprocessing that TensorRT cannot parse.
    try:
        with tempfile.TemporaryDirectory() as folder:
            quantization.quantize_static(
                copy.deepcopy(graph),
                Path(folder) / "int8.onnx",
                _Photos(calibration),
                nodes_to_quantize=layers,
                op_types_to_quantize=["Conv", "MatMul"],
                per_channel=True,
                extra_options={
                    "ActivationSymmetric": True,
                    "QuantizeBias": False,
                    "OpTypesToExcludeOutputQuantization": ["Conv", "MatMul"],
                },
            )
            return onnx.load(Path(folder) / "int8.onnx")
    finally:
        logging.disable(logging.NOTSET)
