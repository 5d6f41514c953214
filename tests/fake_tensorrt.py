"""Stand-ins with only the calls that each TensorRT version has. It also runs on Python 3.6.

`load` takes a graph's bytes, and gives its description and a function that does the sums.
"""

import threading
from types import SimpleNamespace

import numpy as np


def in_onnx_runtime(content):
    import onnx
    import onnxruntime

    session = onnxruntime.InferenceSession(content)
    source = session.get_inputs()[0]
    described = {
        "names": [source.name] + [output.name for output in session.get_outputs()],
        "shape": [side if isinstance(side, int) else -1 for side in source.shape],
        "layers": [node.name for node in onnx.load_from_string(content).graph.node],
    }
    return described, lambda batch: session.run(None, {source.name: batch})


class FakeCuda:
    name = "Fake GPU"

    def __init__(self):
        self.memory, self.threads = [], threading.local()

    def enter(self):
        self.threads.entered = True

    def allocate(self, size):
        self.memory.append(np.zeros(size // 4, np.float32))
        return len(self.memory) - 1

    def upload(self, address, array):
        assert self.threads.entered
        self.memory[address][: array.size] = array.ravel()

    def download(self, address, array):
        array.flat = self.memory[address][: array.size]


class Layer:
    type, num_outputs, precision = "other", 1, None

    def __init__(self, name):
        self.name = name

    def get_output(self, number):
        return SimpleNamespace(dtype="float32")

    def set_output_type(self, number, kind):
        assert kind == self.precision


def fake_tensorrt(version, cuda, load=in_onnx_runtime):
    major = int(version.split(".")[0])
    trt = SimpleNamespace(
        __version__=version,
        float32="float32",
        LayerType=SimpleNamespace(CONSTANT="constant"),
        builds=[],
        tamper=lambda name, output: output,
    )

    class Config:
        __slots__ = ("flags", "profile") + (("max_workspace_size",) if major == 8 else ())

        def add_optimization_profile(self, profile):
            assert profile.shapes[0][0] == 1 < profile.shapes[2][0]
            self.profile = profile

        def set_flag(self, flag):
            self.flags.add(flag)

    class Builder:
        def __init__(self, logger):
            self.config = Config()
            self.config.flags, self.config.profile = set(), None

        def create_builder_config(self):
            return self.config

        def create_network(self, flags):
            assert flags in {8: [1], 10: [1, 2], 11: [2]}[major]
            return SimpleNamespace(strongly_typed=flags == 2)

        def create_optimization_profile(self):
            profile = SimpleNamespace()
            profile.set_shape = lambda name, *shapes: setattr(profile, "shapes", shapes)
            return profile

        def build_serialized_network(self, network, config):
            assert not (network.strongly_typed and config.flags)
            assert bool(config.profile) == (-1 in network.get_input(0).shape)
            trt.builds.append(SimpleNamespace(flags=config.flags, layers=network.layers))
            return network.content

    def parser(network, logger):
        def parse(content):
            described, _ = load(content)
            source = SimpleNamespace(name=described["names"][0], shape=described["shape"])
            network.content, network.get_input = content, lambda number: source
            network.layers = [Layer(name) for name in described["layers"]]
            network.num_layers, network.get_layer = len(network.layers), network.layers.__getitem__
            return True

        return SimpleNamespace(parse=parse)

    def engine(content):
        described, run = load(content)
        names, shapes = described["names"], {described["names"][0]: tuple(described["shape"])}

        def set_shape(name, shape):
            shapes[name] = shape
            for number, output in enumerate(run(np.zeros((1, *shape[1:]), np.float32)), 1):
                shapes[names[number]] = (shape[0], *output.shape[1:])

        def execute(buffers):
            batch = np.empty(shapes[names[0]], np.float32)
            cuda.download(buffers[0], batch)
            for number, output in enumerate(run(batch), 1):
                cuda.upload(buffers[number], trt.tamper(names[number], output))
            return True

        if -1 not in described["shape"]:
            set_shape(names[0], shapes[names[0]])
        context = SimpleNamespace(execute_v2=execute)
        found = SimpleNamespace(create_execution_context=lambda: context)
        if major == 8:
            context.set_binding_shape = lambda index, shape: set_shape(names[index], shape)
            context.get_binding_shape = lambda index: shapes[names[index]]
            found.num_bindings, found.get_binding_name = len(names), names.__getitem__
        else:
            context.set_input_shape, context.get_tensor_shape = set_shape, shapes.get
            found.num_io_tensors, found.get_tensor_name = len(names), names.__getitem__
        return found

    kinds = {"EXPLICIT_BATCH": 0} if major < 11 else {}
    if major > 8:
        kinds["STRONGLY_TYPED"] = 1
        trt.MemoryPoolType = SimpleNamespace(WORKSPACE=0)
        Config.set_memory_pool_limit = lambda self, pool, size: None
    if major < 11:
        flags = ("FP16", "INT8", "PREFER_PRECISION_CONSTRAINTS")
        trt.BuilderFlag = SimpleNamespace(**{flag: flag for flag in flags})
        Builder.platform_has_fast_fp16 = True
    trt.NetworkDefinitionCreationFlag = SimpleNamespace(**kinds)
    trt.Logger = type("Logger", (), {"WARNING": 2, "__init__": lambda self, level: None})
    trt.Builder, trt.OnnxParser = Builder, parser
    trt.Runtime = lambda logger: SimpleNamespace(deserialize_cuda_engine=engine)
    return trt
