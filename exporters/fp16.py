"""An FP16 version of a graph. Only the backbones' layers lose precision.

Pooling, colour histograms and the head stay in FP32: they cost little, and the head magnifies
small differences between features.
"""

import copy

import onnx
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from exporters.runtime.bundle import in_backbone

ROUNDING = ("QuantizeLinear", "DequantizeLinear")


def to_fp16(graph: onnx.ModelProto) -> onnx.ModelProto:
    kept = [n.name for n in graph.graph.node if not in_backbone(n.name) or n.op_type in ROUNDING]
    half: onnx.ModelProto = convert_float_to_float16(
        copy.deepcopy(graph), keep_io_types=True, node_block_list=kept
    )
    # The converter goes through FP16 even between two kept nodes, where squares overflow.
    casts = {node.output[0]: node for node in half.graph.node if node.op_type == "Cast"}
    for cast in casts.values():
        before = casts.get(cast.input[0])
        if before and before.attribute[0].i == onnx.TensorProto.FLOAT16:
            cast.input[0] = before.input[0]
    editor = OnnxModel(half)
    editor.prune_graph()
    editor.topological_sort()
    return half
