"""From a torch module to an ONNX graph that the target can parse."""

import io
import warnings

import onnx
import torch
from torch import nn

from exporters.runtime.bundle import FEATURES, HEAT_MAPS, INPUT, OUTPUT
from exporters.targets import ExportError, Target


def to_onnx(
    module: nn.Module, size: tuple[int, int], opset: int, heat_maps: bool
) -> onnx.ModelProto:
    for layer in module.modules():
        if hasattr(layer, "fused_attn"):
            layer.fused_attn = False  # type: ignore[assignment]  # Opset 13 cannot express it.
    outputs = [OUTPUT, HEAT_MAPS, FEATURES] if heat_maps else [OUTPUT, FEATURES]
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The tracer warns about every size that it fixes.
        try:
            # The newer exporter writes nothing below opset 18.
            torch.onnx.export(
                module.cpu(),
                (torch.zeros(2, size[1], size[0], 3),),
                buffer,  # type: ignore[arg-type]
                input_names=[INPUT],
                output_names=outputs,
                dynamic_axes={name: {0: "batch"} for name in [INPUT, *outputs]},
                opset_version=opset,
                dynamo=False,
            )
        except torch.onnx.OnnxExporterError as error:
            raise ExportError(f"{error} Choose another backbone or target.") from None
    return onnx.load_from_string(buffer.getvalue())


def check_operators(graph: onnx.ModelProto, target: Target, part: str = "backbone") -> None:
    missing = sorted({node.op_type for node in graph.graph.node} - target.operators)
    if target.operators and missing:
        raise ExportError(
            f"TensorRT {target.tensorrt} on {target.name} lacks the operator {', '.join(missing)}. "
            f"Choose another {part} or target."
        )
