import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from graphc.onnx import backend


def model_of(text, opset=18, **weights):
    """From ONNX's text form of a graph, and of any functions in the domain "local"."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>\n'
    model = onnx.parser.parse_model(header + text)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(x), k) for k, x in weights.items()
    )
    return model


def saved(folder, model, name="model.onnx"):
    (folder / name).write_bytes(model.SerializeToString())
    return folder / name


def normal(*shape):
    return np.random.default_rng([0, *shape]).standard_normal(shape, np.float32)


def onnxruntime_results(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(
        None, {x.name: np.asarray(y) for x, y in zip(session.get_inputs(), inputs, strict=True)}
    )


def assert_matches_onnxruntime(model, *runs):
    prepared = backend.prepare(model)
    for inputs in runs:
        for found, expected in zip(
            prepared.run(inputs), onnxruntime_results(model, inputs), strict=True
        ):
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4, strict=True)
