"""Builds and runs engines with the TensorRT 8.2, 10 and 11 APIs."""

import threading
from typing import Any, Callable, List, Optional, Sequence, Tuple

import numpy as np

from .bundle import Refused, in_backbone
from .grading import Array

WORKSPACE = 1 << 30
Shape = Tuple[int, ...]


def build(
    trt: Any,
    graph: bytes,
    precision: str,
    largest: Shape,
    configure: Optional[Callable[[Any], None]] = None,
) -> bytes:
    """For batches of one photo up to the `largest` input."""
    logger = trt.Logger(trt.Logger.WARNING)
    builder = trt.Builder(logger)
    config, kinds = builder.create_builder_config(), trt.NetworkDefinitionCreationFlag
    # From 10 on the graph's own types can set the precision. But an INT8 graph's other layers are
    # FP32 there, so where TensorRT can still choose, it is allowed FP16 for them.
    chooses = not hasattr(kinds, "STRONGLY_TYPED") or (
        precision == "int8" and hasattr(builder, "platform_has_fast_fp16")
    )
    kind = kinds.EXPLICIT_BATCH if chooses else kinds.STRONGLY_TYPED
    network = builder.create_network(1 << int(kind))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        errors = "; ".join(str(parser.get_error(n)) for n in range(parser.num_errors))
        raise Refused(f"TensorRT {trt.__version__} cannot parse the graph: {errors}")
    if chooses and precision != "fp32":
        for flag in {"FP16", precision.upper(), "PREFER_PRECISION_CONSTRAINTS"}:
            config.set_flag(getattr(trt.BuilderFlag, flag))
        _keep_head_in_fp32(trt, network)
    if hasattr(config, "set_memory_pool_limit"):
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE)
    else:
        config.max_workspace_size = WORKSPACE
    source = network.get_input(0)
    if -1 in tuple(source.shape):
        profile = builder.create_optimization_profile()
        profile.set_shape(source.name, (1,) + largest[1:], largest, largest)
        config.add_optimization_profile(profile)
    if configure:
        configure(config)
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise Refused(f"TensorRT {trt.__version__} could not build the engine; see its log above.")
    return bytes(engine)


def _keep_head_in_fp32(trt: Any, network: Any) -> None:
    """Layers have their ONNX nodes' names. One without helps the next that has a name."""
    lowered = False
    for number in reversed(range(network.num_layers)):
        layer = network.get_layer(number)
        if layer.name.startswith("/"):
            lowered = in_backbone(layer.name)
        floats = all(layer.get_output(n).dtype == trt.float32 for n in range(layer.num_outputs))
        if floats and not lowered and layer.type != trt.LayerType.CONSTANT:
            layer.precision = trt.float32
            for output in range(layer.num_outputs):
                layer.set_output_type(output, trt.float32)


class Engine:
    """Of a graph with one input and float outputs. Threads may share it."""

    def __init__(self, trt: Any, cuda: Any, serialised: bytes, source: str, largest: Shape) -> None:
        self._runtime = trt.Runtime(trt.Logger(trt.Logger.WARNING))
        self._engine = engine = self._runtime.deserialize_cuda_engine(serialised)
        if engine is None:
            raise Refused("TensorRT cannot load the engine.")
        self._cuda, self._source, self._turn = cuda, source, threading.Lock()
        self._context = engine.create_execution_context()
        self._by_name = hasattr(engine, "num_io_tensors")
        if self._by_name:
            self._names = [engine.get_tensor_name(n) for n in range(engine.num_io_tensors)]
        else:
            self._names = [engine.get_binding_name(n) for n in range(engine.num_bindings)]
        self._set_shape(largest)
        if any(-1 in self._shape(name) for name in self._names):
            raise Refused("The size of an output depends on the photo. Export it without NMS.")
        self._buffers = [cuda.allocate(4 * int(np.prod(self._shape(name)))) for name in self._names]

    def _set_shape(self, shape: Shape) -> None:
        if self._shape(self._source) == shape:
            return
        if self._by_name:
            self._context.set_input_shape(self._source, shape)
        else:
            self._context.set_binding_shape(self._names.index(self._source), shape)

    def _shape(self, name: str) -> Shape:
        if self._by_name:
            return tuple(self._context.get_tensor_shape(name))
        return tuple(self._context.get_binding_shape(self._names.index(name)))

    def run(self, outputs: Sequence[str], batch: Array) -> List[Array]:
        with self._turn:
            self._cuda.enter()
            self._set_shape(batch.shape)
            source = np.ascontiguousarray(batch, np.float32)
            self._cuda.upload(self._buffers[self._names.index(self._source)], source)
            if not self._context.execute_v2(self._buffers):
                raise Refused("The TensorRT engine failed to run.")
            results = [np.empty(self._shape(name), np.float32) for name in outputs]
            for name, result in zip(outputs, results):
                self._cuda.download(self._buffers[self._names.index(name)], result)
            return results
