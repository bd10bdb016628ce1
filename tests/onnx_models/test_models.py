"""An ONNX file as a compiled function, as a library and as part of a graph."""

import pickle
import tracemalloc

import numpy as np
import onnx
import pytest

import graphc as tf
import graphc.onnx
from graphc.models.onnx.parsing import read_proto
from tests.onnx_models.support import model_of, normal, onnxruntime_results, saved

# The shape arithmetic of an exported transformer, with a cache of past keys.
ATTENTION = model_of(
    """g (float[batch, new, 8] x, float[batch, past, 8] cache) => (float[batch, a, b, c] y, keys) {
        keys = Concat <axis = 1> (cache, x)
        shape = Shape (keys)
        batch = Gather (shape, first)
        total = Gather (shape, second)
        heads = Concat <axis = 0> (batch, total, two, any)
        table = Slice (positions, first, total, second)
        placed = Add (keys, table)
        split = Reshape (placed, heads)
        doubled = Mul (total, two)
        length = Div (doubled, two)
        wanted = Concat <axis = 0> (any, length, second, any)
        open = Equal (wanted, any)
        filled = Where (open, second, wanted)
        wide = Expand (split, filled)
        y = Tanh (wide)
    }""",
    first=np.int64([0]),
    second=np.int64([1]),
    two=np.int64([2]),
    any=np.int64([-1]),
    positions=normal(1, 32, 8),
)
RUNS = [(normal(b, n, 8), normal(b, p, 8)) for b, n, p in [(1, 3, 0), (2, 1, 3), (3, 2, 5)]]


def assert_is_attention(function):
    for inputs in RUNS:
        for pair in zip(function(*inputs), onnxruntime_results(ATTENTION, inputs), strict=True):
            np.testing.assert_allclose(*pair, atol=1e-6, strict=True)


def test_shape_arithmetic_becomes_symbolic_sizes(tmp_path):
    function = tf.compile(str(saved(tmp_path, ATTENTION)))
    text = function.ir("ssa")
    assert "bind" not in text and "stretch" not in text
    assert "f32[n, n1 + n3, 2, 4] = tanh" in text
    assert_is_attention(function)
    assert_is_attention(pickle.loads(pickle.dumps(function)))


def test_sizes_of_one_name_must_agree(tmp_path):
    path = saved(tmp_path, model_of("g (float[n] a, float[n] b) => (y) { y = Add (a, b) }"))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"same names.*\[3\].*\[1\]"):
        tf.compile(path)(normal(3), normal(1))


def test_a_library_has_one_argument_for_each_name(tmp_path):
    tf.compile(saved(tmp_path, ATTENTION)).export(tmp_path / "out")
    header = (tmp_path / "out/net.h").read_text()
    assert "n_batch" in header and "n_past" in header and "n_cache_0" not in header
    assert_is_attention(tf.load(tmp_path / "out"))


def test_any_values_can_be_inputs_and_outputs(tmp_path):
    function = tf.compile(saved(tmp_path, ATTENTION), "wide", fetches={"out": "y"})
    np.testing.assert_allclose(function(x := normal(1, 2, 2, 4))["out"], np.tanh(x), atol=1e-6)


def test_gradients_reach_inputs_and_weights_through_a_scan(sess):
    model = model_of(
        """g (float[t, 1, 2, 4, 4] x) => (y) {
            last, rows = Scan (start, x) <num_scan_inputs = 1, body = b (s, image) => (next, row) {
                features = Conv <pads = [1, 1, 1, 1]> (image, w)
                mixed = Add (features, s)
                next = Tanh (mixed)
                row = LogSoftmax <axis = 1> (next)
            }>
            y = ReduceMean <keepdims = 0> (rows)
        }""",
        start=normal(1, 2, 4, 4),
        w=normal(2, 2, 3, 3),
    )
    x, w = tf.constant(normal(3, 1, 2, 4, 4)), tf.Variable(normal(2, 2, 3, 3) / 4)
    y = graphc.onnx.import_model(model, {"x": x, "w": w}).outputs["y"]
    sess.run(w.initializer)
    for source, gradient in zip([x, w], tf.gradients(y, [x, w]), strict=True):
        value, found = sess.run([source, gradient])
        step = 0.02 * found / np.linalg.norm(found)
        above, below = (sess.run(y, {source: value + d}) for d in (step, -step))
        assert (above - below) / 2 == pytest.approx((found * step).sum(), rel=0.02)


def test_a_failed_import_leaves_the_graph_as_it_was(fresh_graph):
    with pytest.raises(ValueError, match=r"Add 'y'.*nothing before it defines 'z'"):
        graphc.onnx.import_model(model_of("g (float[2] x) => (y) { y = Add (x, z) }"))
    assert not fresh_graph.get_operations()


@pytest.mark.parametrize("is_raw", [True, False])
def test_weights_are_read_once(tmp_path, is_raw):
    model, w = model_of("g (int64 i) => (y) { y = Gather (w, i) }"), normal(1000, 1000)
    values = w.tobytes() if is_raw else w.ravel()
    tensor = onnx.helper.make_tensor("w", onnx.TensorProto.FLOAT, w.shape, values, is_raw)
    model.graph.initializer.append(tensor)
    path = saved(tmp_path, model)
    tf.compile(path)  # Loads the modules.
    tracemalloc.start()
    function = tf.compile(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert read_proto(path).ByteSize() < 1000 and peak < 1.2 * w.nbytes
    path.write_bytes(b"")  # The function no longer needs the file.
    np.testing.assert_array_equal(function(-2), w[-2])
