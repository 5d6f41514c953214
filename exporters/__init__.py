"""A model in, a bundle out: ONNX, TensorRT and the runtime that ships to the device."""
