"""Q/DQ as TensorRT wants it: symmetric, per channel for weights, with biases left in float.

Plain calibration ruins these backbones, because a few channels are far larger than the rest.
Each layer's range is therefore shared out between its input and its weights (SmoothQuant; Xiao
et al. 2023), and the layers that would still be noisiest stay in float.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from exporters.runtime.bundle import INPUT, OUTPUT, in_backbone
from exporters.runtime.grading import Array
from exporters.runtime.onnx_backend import open_session

LEVELS = 127
HEADROOM = 1.1


@dataclass(frozen=True)
class Layer:
    name: str
    smoothing: Array
    """Divides the input, by channel."""
    input_step: float
    weights: Array
    weight_steps: Array
    axis: int
    noise: float
    """The rounding noise in its output, relative to the signal."""


def calibrate(graph: onnx.ModelProto, photos: Array) -> list[Layer]:
    """The backbones' dense layers, the least noisy first."""
    weights = {tensor.name: tensor for tensor in graph.graph.initializer}
    nodes = [
        node
        for node in graph.graph.node
        if in_backbone(node.name)
        and node.op_type in ("Conv", "MatMul")
        and node.input[1] in weights
        if all(attribute.i == 1 for attribute in node.attribute if attribute.name == "group")
    ]
    axes = {node.input[0]: 1 if node.op_type == "Conv" else -1 for node in nodes}
    probe = copy.deepcopy(graph)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in axes)
    session = open_session(probe.SerializeToString())
    seen: dict[str, list[Array]] = {name: [] for name in axes}
    for photo in photos:
        for name, values in zip(
            axes, session.run(list(axes), {INPUT: photo[None].astype(np.float32)}), strict=True
        ):
            rows = np.moveaxis(values, axes[name], -1).reshape(-1, values.shape[axes[name]])
            # Squeeze-and-excitation layers see one value per channel, and would gain nothing.
            if len(rows) > 1:
                seen[name].append(
                    [np.abs(rows).max(axis=0), rows.mean(axis=0), np.square(rows).mean(axis=0)]
                )
    layers = [
        _layer(node, numpy_helper.to_array(weights[node.input[1]]), np.array(seen[node.input[0]]))
        for node in nodes
        if seen[node.input[0]]
    ]
    return sorted(layers, key=lambda layer: layer.noise)


def _layer(node: onnx.NodeProto, weights: Array, seen: Array) -> Layer:
    is_conv = node.op_type == "Conv"
    kernel = weights.reshape(*weights.shape[:2], -1) if is_conv else weights.T[:, :, None]
    reach, (mean, square) = seen[:, 0].max(axis=0), seen[:, 1:].mean(axis=0)
    smoothing = np.sqrt(
        (reach + 1e-3 * reach.max() + 1e-9) / (np.abs(kernel).max(axis=(0, 2)) + 1e-5)
    )
    kernel = kernel * smoothing[:, None]
    input_step = HEADROOM * (reach / smoothing).max() / LEVELS + 1e-12
    steps = np.abs(kernel).max(axis=(1, 2)) / LEVELS + 1e-12
    power = np.square(kernel).sum(axis=(0, 2))
    noise = (
        input_step**2 * power.sum()
        + kernel.shape[2] * np.square(steps).sum() * (square / smoothing**2).sum()
    )
    signal = ((square - mean**2) / smoothing**2) @ power + 1e-12
    smoothed = kernel.reshape(weights.shape) if is_conv else kernel[:, :, 0].T
    shaped = smoothing[:, None, None] if is_conv else smoothing
    return Layer(
        node.name, shaped, input_step, smoothed, steps, 0 if is_conv else 1, noise / 12 / signal
    )


def quantised(graph: onnx.ModelProto, layers: Sequence[Layer]) -> onnx.ModelProto:
    result, by_name = copy.deepcopy(graph), {layer.name: layer for layer in layers}
    body, nodes = result.graph, []

    def constant(name: str, value: Array, kind: type = np.float32) -> str:
        body.initializer.append(numpy_helper.from_array(np.asarray(value, kind), name))
        return name

    def rounded(source: str, step: Array, **axis: Any) -> str:
        scale = [
            constant(f"{source}/step", step),
            constant(f"{source}/zero", np.zeros_like(step), np.int8),
        ]
        for operator, start, end in (
            ("QuantizeLinear", "", "/q"),
            ("DequantizeLinear", "/q", "/dq"),
        ):
            inputs, output = [source + start, *scale], source + end
            nodes.append(helper.make_node(operator, inputs, [output], name=output, **axis))
        return f"{source}/dq"

    for node in body.node:
        if layer := by_name.get(node.name):
            factor, smooth = (
                constant(f"{node.name}/factor", 1 / layer.smoothing),
                f"{node.name}/smooth",
            )
            nodes.append(helper.make_node("Mul", [node.input[0], factor], [smooth], smooth))
            node.input[0] = rounded(smooth, layer.input_step)
            node.input[1] = rounded(
                constant(f"{node.name}/weights", layer.weights), layer.weight_steps, axis=layer.axis
            )
        nodes.append(copy.deepcopy(node))
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in body.initializer if tensor.name in used]
    result.graph.CopyFrom(helper.make_graph(nodes, body.name, body.input, body.output, kept))
    return result


def shift_logits(graph: onnx.ModelProto, shift: Array) -> None:
    """Adds to each logit, to cancel the part of the rounding error that all photos share."""
    nodes = graph.graph.node
    (place,) = (number for number, node in enumerate(nodes) if OUTPUT in node.output)
    graph.graph.initializer.append(numpy_helper.from_array(shift.astype(np.float32), "shift"))
    logits, nodes[place].input[0] = nodes[place].input[0], "shifted"
    nodes.insert(place, helper.make_node("Add", [logits, "shift"], ["shifted"], "shifted"))
