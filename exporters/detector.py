"""A model's detector, as a graph that the target can load."""

from typing import Any

import onnx

from exporters.graph import check_operators
from exporters.runtime.detection import YoloGraph
from exporters.targets import ExportError, Target


def for_target(content: bytes, target: Target) -> tuple[bytes, dict[str, Any]]:
    """The graph with a fixed input size, and what an engine must know to run it."""
    graph, loaded = onnx.load_from_string(content), YoloGraph.of(content)
    opset = max(one.version for one in graph.opset_import if one.domain in ("", "ai.onnx"))
    if target.highest_opset and opset > target.highest_opset:
        raise ExportError(
            f"The detector has opset {opset}, and {target.name} reads up to "
            f"{target.highest_opset}. Export it at opset {target.opset}, give it to "
            "`workbench detector --onnx`, and train again."
        )
    check_operators(graph, target, "detector")
    # Exporters stamp their own release's number, and an older ONNX Runtime refuses that.
    graph.ir_version = min(
        graph.ir_version, max(onnx.helper.find_min_ir_version_for(graph.opset_import, True), 4)
    )
    source = graph.graph.input[0]
    sides = (1, 3, loaded.size[1], loaded.size[0])
    for dimension, side in zip(source.type.tensor_type.shape.dim, sides, strict=True):
        dimension.dim_value = side
    return graph.SerializeToString(), {
        "input": source.name,
        "output": graph.graph.output[0].name,
        "size": list(loaded.size),
        "layout": loaded.layout._asdict(),
    }
