"""The files that pages speak of as the reader's own."""

import numpy as np
import onnx
from onnx import numpy_helper, parser

import graphc as tf

_ONNX = """
<ir_version: 8, opset_import: ["" : 17]>
model (float[batch, 784] images) => (float[batch, 10] logits) { logits = MatMul(images, weight) }
"""
_PROGRAM = """
import sys
import tensorflow as tf
print(sys.argv[1:], tf.constant(1.0))
"""


def write(folder):
    random = np.random.default_rng(0)
    weight, batch = random.random((784, 10), np.float32), random.random((2, 784), np.float32)
    np.save(folder / "images.npy", batch)
    np.savez(folder / "inputs.npz", images=batch)

    model = parser.parse_model(_ONNX)
    model.graph.initializer.append(numpy_helper.from_array(weight, "weight"))
    onnx.save(model, folder / "model.onnx")

    with tf.Graph().as_default() as graph:
        tf.matmul(tf.placeholder(tf.float32, [None, 784], "images"), weight, name="logits")
        tf.io.write_graph(graph, str(folder), "model.pb", as_text=False)

    (folder / "project").mkdir()
    for name in ("train.py", "project/train.py"):
        (folder / name).write_text(_PROGRAM)
