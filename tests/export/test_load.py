import array
import os
import pickle
import sys

import ml_dtypes
import numpy as np
import pytest

import graphc as tf
from graphc.backends.cpu.platforms import host_system
from graphc.export import entries
from tests.export import tools
from tests.export.tools import ROOT, batch, classifier, needs, normal, run

pytestmark = needs("cc")


@pytest.fixture
def through_c(tmp_path):
    def export_and_load(function, **options):
        function.export(tmp_path, **{"target": "native", **options})
        return tf.load(tmp_path)

    return export_and_load


@pytest.fixture(params=["compiled", "loaded"])
def make(request, through_c):
    """Either kind of function, which must behave alike."""
    if request.param == "compiled":
        return tf.compile
    return lambda *arguments: through_c(tf.compile(*arguments))


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_outputs_keep_their_structure(make):
    x = tf.placeholder(tf.int32, [])
    function = make({"b": (x + 1, [x, x]), "a": tf.no_op()}, x)
    assert function(4) == {"b": (5, [4, 4]), "a": None}


def test_dlpack_and_buffers_go_in_and_come_out(make):
    x = tf.placeholder(tf.float32, [None])
    function, ones = make(x * 2, x), np.ones(3, np.float32)
    for kind in (OnlyDLPack, memoryview, lambda a: array.array("f", a)):
        assert function(kind(ones)).tolist() == [2, 2, 2]
    for kind in (OnlyDLPack, memoryview, lambda a: a):
        out = kind(memory := np.zeros(3, np.float32))
        assert function(ones, out=out) is out and memory.tolist() == [2, 2, 2]


def test_out_may_be_strided_or_an_input(make):
    x = tf.placeholder(tf.float32, [None])
    function, values = make([x[::-1], x[x > 40]], x), np.arange(44, dtype=np.float32)
    strided = np.zeros(6, np.float32)[::2]
    function(values, out=[values, strided])
    assert values.tolist() == list(range(44))[::-1] and strided.tolist() == [41, 42, 43]


def test_bad_calls_are_named(make):
    x = tf.placeholder(tf.int32, [None, 2], name="pairs")
    function = make(tf.gather([5, 6], x, name="lookup"), x)
    with pytest.raises(TypeError, match="pairs"):
        function()
    with pytest.raises(ValueError, match=r"shape \(3,\).*pairs"):
        function([0, 0, 0])
    with pytest.raises(ValueError, match=r"pairs.*would lose"):
        function([[0.5, 0]])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"lookup.*test_load.py"):
        function([[0, 2]])
    for out in (np.zeros((1, 2)), np.zeros(2, np.int32), np.broadcast_to(np.int32(0), (1, 2)), []):
        with pytest.raises(ValueError, match="out= needs"):
            function([[0, 1]], out=out)


def test_a_pickled_function_keeps_its_variables_apart(make):
    count, step = tf.Variable(10), tf.placeholder(tf.int32, [])
    function = make({"count": tf.assign_add(count, step), "nothing": tf.no_op()}, step)
    function(1)
    copy = pickle.loads(pickle.dumps(function))
    assert [copy(5)["count"], function(1)["count"]] == [16, 12]


def test_entry_points_share_variables(sess, tmp_path):
    functions, shapes = classifier(sess)
    images, labels = batch(50)
    untrained = functions["predict"](images)
    functions["train_step"](images, labels)
    tf.export_library(functions, tmp_path, shapes=shapes, target="native")
    net = tf.load(tmp_path)
    for _ in range(3):
        loss, nothing = net.train_step(images, labels)
        assert nothing is None
        assert loss == pytest.approx(functions["train_step"](images, labels)[0], 1e-4)
    np.testing.assert_allclose(net(images), functions["predict"](images), atol=1e-5)
    net.init()
    np.testing.assert_allclose(net.predict(images), untrained, atol=1e-6)
    with pytest.raises(ValueError, match=r"labels.*here \[50\]"):
        net.train_step(images, labels[:7])


def test_sizes_that_depend_on_data(through_c):
    x, calls = tf.placeholder(tf.int32, [None]), tf.Variable(0)
    count = tf.reduce_max(x)
    with tf.control_dependencies([calls_now := tf.assign_add(calls, 1)]):
        ramp = tf.range(count)
    squares = tf.map_fn(lambda i: i * i, ramp)
    outputs = [tf.unique(x)[0], tf.reduce_sum(squares), ramp[:, None] - ramp[3:], calls_now]
    loaded = through_c(function := tf.compile(outputs, x))
    for values in ([0], [5, 1, 5], [300, 2]):
        for found, expected in zip(loaded(values), function(values), strict=True):
            np.testing.assert_array_equal(found, expected, strict=True)


def test_a_loops_gradient_and_random_numbers(through_c):
    x, trips = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.int32, [])
    y = tf.while_loop(lambda i, y: i < trips, lambda i, y: (i + 1, tf.sin(y)), [0, x])[1]
    function = tf.compile([*tf.gradients(y, x), tf.random_normal([3], seed=1)], [x, trips])
    loaded = through_c(function)
    for count in (0, 2, 100):
        np.testing.assert_allclose(loaded(normal(3), count), function(normal(3), count), 1e-5)


def test_every_element_type(through_c):
    dtypes = [np.bool_, np.int8, np.uint16, np.int64, np.float16, ml_dtypes.bfloat16, np.complex64]
    inputs = [tf.placeholder(dtype, [None]) for dtype in dtypes]
    values = [np.arange(5).astype(dtype) for dtype in dtypes]
    for found, x in zip(
        through_c(tf.compile([x[::-1] for x in inputs], inputs))(*values), values, strict=True
    ):
        np.testing.assert_array_equal(found, x[::-1], strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_and_remainders_without_libm(through_c, dtype):
    if host_system() != "x86_64-linux-gnu":
        pytest.skip("needs an x86-64 machine")
    edges = [0, 0.3, 0.5, 1, 1.5, 2.5, 2**23 - 0.5, 2**23 + 1, 2**52 - 0.5, 1e30, np.inf, np.nan]
    values = np.array([*edges, *(-np.array(edges))], dtype)
    x = tf.placeholder(dtype, [None])
    function = tf.compile([tf.floor(x), tf.ceil(x), tf.round(x), x[:, None] % x], x)
    found = through_c(function, target="sse2")(values)
    for y, expected in zip(found, function(values), strict=True):
        np.testing.assert_array_equal(y, expected)
        assert (np.signbit(y) == np.signbit(expected))[~np.isnan(y)].all()


def test_weights_are_swapped_and_others_refused(tmp_path):
    images, labels = batch(4)
    expected = []
    for seed in (0, 5):
        with tf.Graph().as_default(), tf.Session() as session:
            functions, shapes = classifier(session, seed)
            options = {"shapes": shapes, "target": "native", "weights": "file"}
            tf.export_library(functions, tmp_path / str(seed), **options)
            tf.export_library(dict(reversed(functions.items())), tmp_path / "unlike", **options)
            expected.append(functions["predict"](images))
    net = tf.load(tmp_path / "0", weights=tmp_path / "5/net.weights")
    np.testing.assert_allclose(net(images), expected[1], atol=1e-6)

    net.train_step(images, labels)
    net.save_weights(saved := tmp_path / "saved")
    np.testing.assert_array_equal(tf.load(tmp_path / "0", weights=saved)(images), net(images))
    net.save_weights(saved, {"first": normal(37, 150) / 6, "second": normal(150, 10, seed=1) / 12})
    np.testing.assert_allclose(tf.load(tmp_path / "5", weights=saved)(images), expected[0], 1e-5)

    (tmp_path / "short").write_bytes(saved.read_bytes()[:-64])
    for path in ("short", "unlike/net.weights", "0/net.h"):
        with pytest.raises(ValueError, match="not exported for this library"):
            tf.load(tmp_path / "0", weights=tmp_path / path)


def test_instruction_sets_share_large_constants(through_c, tmp_path, monkeypatch):
    monkeypatch.setattr(entries, "_PACKED_BYTES", 0)
    x, weights, rows = tf.placeholder(tf.float32, [None, 200]), normal(200, 300), normal(40, 200)
    loaded = through_c(tf.compile(x @ weights, x), target=None, weights="file")
    np.testing.assert_allclose(loaded(rows), rows @ weights, atol=1e-4)
    assert (tmp_path / "net.weights").stat().st_size < 1.01 * weights.nbytes


def test_exporting_again_replaces_the_library(through_c):
    x = tf.placeholder(tf.int32, [])
    first, second = (through_c(tf.compile(x + n, x)) for n in (1, 2))
    assert [first(0), second(0)] == [1, 2]
    through_c(tf.compile([x, x], x))
    with pytest.raises(ValueError, match="no longer holds"):
        pickle.loads(pickle.dumps(first))


def test_assertions_become_statuses(through_c):
    x = tf.placeholder(tf.float32, [None])
    with tf.control_dependencies([tf.assert_positive(x, message="no debts")]):
        loaded = through_c(tf.compile(tf.sqrt(x), x))
    assert loaded([4]) == [2]
    with pytest.raises(tf.errors.InvalidArgumentError, match="no debts"):
        loaded([-4])


def test_loading_needs_no_llvm(sess, tmp_path):
    tools.classifier(sess)[0]["predict"].export(tmp_path, target="native")
    program = (
        "import sys, numpy, graphc; sys.modules['llvmlite'] = None\n"
        "print(graphc.load(sys.argv[1])(numpy.zeros((900, 37))).sum())"
    )
    assert float(run(sys.executable, "-c", program, tmp_path, cwd=ROOT)) == pytest.approx(900)


def test_no_moment_of_an_export_mixes_two_libraries(sess, tmp_path, monkeypatch):
    def export(size, **options):
        x = tf.placeholder(tf.float32, [size])
        tf.compile(x + normal(size), x, sess).export(tmp_path, target="native", **options)

    def files():
        return {(x.name, x.read_bytes()) for x in tmp_path.iterdir() if x.is_file()}

    export(50, weights="file")
    moments, replace = [files()], os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: (replace(*paths), moments.append(files())))
    export(70)
    assert len(moments) > 7 and "net.weights" not in dict(moments[-1])
    assert all(x <= moments[0] or x <= moments[-1] for x in moments)


def test_c_names_are_a_signatures_keys(sess, tmp_path):
    x = tf.placeholder(tf.float32, [None, 3], name="feed")
    outputs = {"twice": tf.multiply(x, 2, name="product"), "product": tf.tile(x, [2, 1])}
    tf.saved_model.simple_save(sess, str(tmp_path / "model"), {"images": x}, outputs)
    tf.compile(tmp_path / "model").export(tmp_path, target="native")
    header = (tmp_path / "net.h").read_text()
    assert all(word in header for word in ("n_images_0", "*in_images", "*out_twice"))
    library = tf.load(tmp_path)
    assert [y.shape for y in library(normal(2, 3))] == [(4, 3), (2, 3)]
    # A tensor's name keeps its meaning, even where it is another output's key.
    names = ["twice", "product", "product_2", "Tile"]
    assert [library._call(f"run_out_{x}_bytes", 2, 0) for x in names] == [24, 24, 48, 48]
