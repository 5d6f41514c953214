"""Stand-ins with only the calls that each TensorRT version has. ONNX Runtime does the sums."""

from types import SimpleNamespace

import numpy as np
import onnxruntime

NAMES = ["pixels", "heat_maps", "probabilities"]


class FakeCuda:
    name = "Fake GPU"

    def __init__(self):
        self.memory = []

    def allocate(self, size):
        self.memory.append(np.zeros(size // 4, np.float32))
        return len(self.memory) - 1

    def upload(self, address, array):
        self.memory[address][: array.size] = array.ravel()

    def download(self, address, array):
        array.flat = self.memory[address][: array.size]


def fake_tensorrt(version, cuda):
    old = version.startswith("8.")
    trt = SimpleNamespace(
        __version__=version, builds=[], tamper=lambda probabilities: probabilities
    )

    class Config:
        __slots__ = ["flags", *["max_workspace_size"] * old]

        def add_optimization_profile(self, profile):
            assert profile.shapes[0][0] == 1 < profile.shapes[2][0]

    class Builder:
        def __init__(self, logger):
            self.config = Config()
            self.config.flags = set()

        def create_builder_config(self):
            return self.config

        def create_network(self, flags):
            assert flags == (1 if old else 2)
            return SimpleNamespace()

        def create_optimization_profile(self):
            profile = SimpleNamespace(
                set_shape=lambda name, *shapes: setattr(profile, "shapes", shapes)
            )
            return profile

        def build_serialized_network(self, network, config):
            trt.builds.append(config.flags)
            return network.path.encode()

    def engine(serialised):
        session, shapes = onnxruntime.InferenceSession(serialised.decode()), {}

        def set_shape(name, shape):
            outputs = session.run(NAMES[1:], {name: np.zeros(shape, np.float32)})
            shapes.update(zip(NAMES, [shape, *(output.shape for output in outputs)], strict=True))

        def execute(buffers):
            pixels = np.empty(shapes["pixels"], np.float32)
            cuda.download(buffers[0], pixels)
            heat, probabilities = session.run(NAMES[1:], {"pixels": pixels})
            cuda.upload(buffers[1], heat)
            cuda.upload(buffers[2], trt.tamper(probabilities))
            return True

        context = SimpleNamespace(execute_v2=execute)
        found = SimpleNamespace(create_execution_context=lambda: context)
        if old:
            context.set_binding_shape = lambda index, shape: set_shape(NAMES[index], shape)
            context.get_binding_shape = lambda index: shapes[NAMES[index]]
            found.num_bindings, found.get_binding_name = len(NAMES), NAMES.__getitem__
        else:
            context.set_input_shape, context.get_tensor_shape = set_shape, shapes.get
            found.num_io_tensors, found.get_tensor_name = len(NAMES), NAMES.__getitem__
        return found

    kinds = {
        "8": {"EXPLICIT_BATCH": 0},
        "10": {"EXPLICIT_BATCH": 0, "STRONGLY_TYPED": 1},
        "11": {"STRONGLY_TYPED": 1},
    }
    trt.NetworkDefinitionCreationFlag = SimpleNamespace(**kinds[version.split(".")[0]])
    if not version.startswith("11."):
        trt.BuilderFlag = SimpleNamespace(FP16="FP16", INT8="INT8")
    if not old:
        trt.MemoryPoolType = SimpleNamespace(WORKSPACE=0)
        Config.set_memory_pool_limit = lambda self, pool, size: None
    Config.set_flag = lambda self, flag: self.flags.add(flag)
    trt.Logger = type("Logger", (), {"WARNING": 2, "__init__": lambda self, level: None})
    trt.Builder = Builder
    trt.OnnxParser = lambda network, logger: SimpleNamespace(
        parse_from_file=lambda path: setattr(network, "path", path) or True
    )
    trt.Runtime = lambda logger: SimpleNamespace(deserialize_cuda_engine=engine)
    return trt
