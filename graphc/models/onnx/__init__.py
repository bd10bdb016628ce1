"""Reading ONNX models. Only this package needs the `onnx` extra."""

import importlib.util

if importlib.util.find_spec("onnx") is None:
    raise ModuleNotFoundError("ONNX models need the onnx package: install graphc's `onnx` extra")
