"""Reading ONNX models. Only this package needs the `onnx` extra."""

from graphc.runtime import extras

extras.require("onnx", "Reading an ONNX model")
