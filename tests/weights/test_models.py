"""A model's memory is one packed copy of its weights, whatever its format and however it is called."""

import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import graphc as tf
from graphc.formats import protos
from graphc.weights import copies

# The last is no multiple of any panel's width.
SIZES = 1024, 2304, 1001
WEIGHTS = [
    np.random.default_rng(at).standard_normal(shape, np.float32) / 32
    for at, shape in enumerate([SIZES[:2], SIZES[1:]])
]
BYTES = sum(x.nbytes for x in WEIGHTS)


def network(weight):
    x = tf.placeholder(tf.float32, [None, SIZES[0]], name="x")
    return x, tf.identity(x @ weight(WEIGHTS[0]) @ weight(WEIGHTS[1]), name="y")


def write_graph_def(folder):
    with tf.Graph().as_default() as graph:
        network(tf.constant)
    return tf.train.write_graph(graph, str(folder), "model.pb", as_text=False)


def write_saved_model(folder):
    with tf.Graph().as_default(), tf.Session() as session:
        x, y = network(tf.Variable)
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, str(folder / "model"), {"x": x}, {"y": y})
    return folder / "model"


def write_onnx(folder):
    graph = helper.make_graph(
        [helper.make_node("MatMul", [a, b], [c]) for a, b, c in ("xah", "hby")],
        "network",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["n", SIZES[0]])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        list(map(numpy_helper.from_array, WEIGHTS, "ab")),
    )
    onnx.save(helper.make_model(graph), folder / "model.onnx")
    return folder / "model.onnx"


def shelved_bytes(folder, field):
    mappings = Path("/proc/self/smaps").read_text().split(str(folder))[1:]
    return sum(1024 * int(x.partition(f"\n{field}:")[2].split()[0]) for x in mappings)


@pytest.mark.parametrize("write", [write_graph_def, write_saved_model, write_onnx])
def test_all_versions_share_one_copy(write, tmp_path, monkeypatch):
    path = Path(write(tmp_path))
    (shelf := tmp_path / "shelf").mkdir()
    monkeypatch.setenv("TMPDIR", str(shelf))
    monkeypatch.setattr(copies, "_copies", type(copies._copies)())
    f = tf.compile(path)
    for file in [path] if path.is_file() else path.glob("variables/*"):
        file.write_bytes(b"")
    for rows in 42, 1, 2, 16:
        x = np.random.default_rng(rows).standard_normal((rows, SIZES[0]), np.float32)
        np.testing.assert_allclose(f(x), x @ WEIGHTS[0] @ WEIGHTS[1], atol=1e-4)
    assert BYTES <= sum(x.nbytes for x in copies._copies.values()) < 1.05 * BYTES
    assert shelved_bytes(shelf, "Size") >= BYTES and shelved_bytes(shelf, "Rss") == 0


def test_a_message_is_read_a_weight_at_a_time(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.add_n([tf.constant(np.full(1 << 15, at) + np.arange(1 << 15)) for at in range(20)])
    path = tf.train.write_graph(graph, str(tmp_path), "model.pb", as_text=False)
    tracemalloc.start()
    try:
        message = protos.read_message(path, protos.GraphDef)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert message == graph.as_graph_def() and peak < Path(path).stat().st_size / 4


def test_a_product_with_empty_weights():
    x = tf.placeholder(tf.float32, [3, 0])
    y = tf.compile(x @ tf.constant(np.zeros((0, 20001), np.float32)), x)(np.zeros((3, 0)))
    assert y.shape == (3, 20001) and not y.any()
