"""Builds and runs engines with the TensorRT 8.2, 10 and 11 APIs."""

from typing import Any, Callable, Optional

import numpy as np

from .bundle import INPUT, OUTPUT, Bundle, Refused
from .grading import BATCH, Array

WORKSPACE = 1 << 30


def build(
    trt: Any, bundle: Bundle, precision: str, configure: Optional[Callable[[Any], None]] = None
) -> bytes:
    logger = trt.Logger(trt.Logger.WARNING)
    builder = trt.Builder(logger)
    config = builder.create_builder_config()
    graph, kinds = bundle.graph(precision), trt.NetworkDefinitionCreationFlag
    if hasattr(kinds, "STRONGLY_TYPED"):  # From 10 on, the graph's own types set the precision.
        flags = 1 << int(kinds.STRONGLY_TYPED)
    else:
        flags = 1 << int(kinds.EXPLICIT_BATCH)
        if precision != "fp32":
            config.set_flag(getattr(trt.BuilderFlag, precision.upper()))
    if hasattr(config, "set_memory_pool_limit"):
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE)
    else:
        config.max_workspace_size = WORKSPACE
    network = builder.create_network(flags)
    parser = trt.OnnxParser(network, logger)
    if not parser.parse_from_file(graph):
        errors = "; ".join(str(parser.get_error(n)) for n in range(parser.num_errors))
        raise Refused(f"TensorRT {trt.__version__} cannot parse {graph}: {errors}")
    photo = (bundle.size[1], bundle.size[0], 3)
    profile = builder.create_optimization_profile()
    profile.set_shape(INPUT, (1,) + photo, (BATCH,) + photo, (BATCH,) + photo)
    config.add_optimization_profile(profile)
    if configure:
        configure(config)
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise Refused(f"TensorRT {trt.__version__} could not build {graph}; see its log above.")
    return bytes(engine)


class Engine:
    def __init__(self, trt: Any, cuda: Any, bundle: Bundle, serialised: bytes) -> None:
        self._runtime = trt.Runtime(trt.Logger(trt.Logger.WARNING))
        self._engine = engine = self._runtime.deserialize_cuda_engine(serialised)
        if engine is None:
            raise Refused("TensorRT cannot load the engine.")
        self._cuda, self._classes = cuda, len(bundle.classes)
        self._context = engine.create_execution_context()
        self._by_name = hasattr(engine, "num_io_tensors")
        if self._by_name:
            self._names = [engine.get_tensor_name(n) for n in range(engine.num_io_tensors)]
        else:
            self._names = [engine.get_binding_name(n) for n in range(engine.num_bindings)]
        self._set_shape((BATCH, bundle.size[1], bundle.size[0], 3))
        self._buffers = [cuda.allocate(4 * int(np.prod(self._shape(name)))) for name in self._names]

    def _set_shape(self, shape: Any) -> None:
        if self._by_name:
            self._context.set_input_shape(INPUT, shape)
        else:
            self._context.set_binding_shape(self._names.index(INPUT), shape)

    def _shape(self, name: str) -> Any:
        if self._by_name:
            return tuple(self._context.get_tensor_shape(name))
        return tuple(self._context.get_binding_shape(self._names.index(name)))

    def __call__(self, pixels: Array) -> Array:
        self._set_shape(pixels.shape)
        source = np.ascontiguousarray(pixels, np.float32)
        self._cuda.upload(self._buffers[self._names.index(INPUT)], source)
        if not self._context.execute_v2(self._buffers):
            raise Refused("The TensorRT engine failed to run.")
        probabilities = np.empty((len(pixels), self._classes), np.float32)
        self._cuda.download(self._buffers[self._names.index(OUTPUT)], probabilities)
        return probabilities
