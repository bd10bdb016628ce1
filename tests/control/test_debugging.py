"""Assertions, numeric checks and printing."""

import sys

import numpy as np
import pytest

import graphc as tf
from graphc.ir.host import HostCaller
from tests.oracle import tensorflow

Invalid = tf.errors.InvalidArgumentError


@pytest.mark.parametrize(
    ("name", "passes", "fails", "other"),
    [
        ("equal", 1, 2, [1.0]),
        ("none_equal", 2, 1, [1.0]),
        ("less", 0, 1, [1.0]),
        ("less_equal", 1, np.nan, [1.0]),
        ("greater", 2, 1, [1.0]),
        ("greater_equal", 1, 0, [1.0]),
        ("near", 1 + 1e-7, 1.001, [1.0]),
        ("negative", -1, 0, []),
        ("positive", 1, 0, []),
        ("non_negative", 0, -1, []),
        ("non_positive", 0, 1, []),
    ],
)
def test_assertions_on_values(sess, name, passes, fails, other):
    x = tf.placeholder(tf.float32, [2])
    check = getattr(tf, f"assert_{name}")(x, *other, message="mind {} this")
    sess.run(check, {x: [passes, passes]})
    with pytest.raises(Invalid, match=r"assertion failed: \[mind {} this\].*\n.*test_debugging.py"):
        sess.run(check, {x: [passes, fails]})


def test_constants_fail_at_once():
    with pytest.raises(Invalid, match="x < y did not hold"):
        tf.assert_less([1, 3], 2)


def test_passing_assertion_stays_out_of_python(sess, monkeypatch):
    monkeypatch.setattr(HostCaller, "__call__", lambda *_: pytest.fail("a host call"))
    x = tf.placeholder(tf.float32, [])
    with tf.control_dependencies([tf.assert_positive(x), tf.Assert(x > 1, ["small"])]):
        y = tf.check_numerics(x, "x")
    assert sess.run(y, {x: 2}) == 2
    with pytest.raises(Invalid, match=r"assertion failed: \[small\]"):
        sess.run(y, {x: 1})


def test_assertion_in_a_loop_names_its_trip_and_keeps_later_updates_from_running(sess):
    v = tf.Variable(0)

    def body(i):
        with tf.control_dependencies([tf.Assert(i < 3, ["trip", i])]):
            return i + 1

    update = tf.assign(v, tf.while_loop(lambda i: i < 9, body, [0]))
    sess.run(v.initializer)
    with pytest.raises(Invalid, match=r"\[trip\] \[3\]"):
        sess.run(update)
    assert sess.run(v) == 0


def test_assertions_on_shapes(sess):
    x, y = tf.placeholder(tf.float32), tf.placeholder(tf.float32, [None])
    checks = [
        tf.assert_rank(x, 2),
        tf.assert_rank_in(x, [0, 2]),
        tf.assert_rank_at_least(x, 2),
        tf.debugging.assert_shapes([(x, ("N", 3)), (y, ("N",))]),
        tf.debugging.assert_shapes({x: (..., 3)}),
    ]
    sess.run(checks, {x: np.ones((2, 3)), y: [1, 2]})
    for check in checks:
        with pytest.raises(Invalid, match="must have"):
            sess.run(check, {x: [1], y: [1, 2]})
    with pytest.raises(Invalid, match="must have size"):
        sess.run(checks[3], {x: np.ones((2, 3)), y: [1]})
    for error, mistake in [
        (ValueError, lambda: tf.assert_rank(y, 2)),
        (ValueError, lambda: tf.debugging.assert_shapes({tf.ones([2, 3]): "NN"})),
        (ValueError, lambda: tf.assert_scalar(y)),
        (ValueError, lambda: tf.assert_same_float_dtype([y], tf.float64)),
        (TypeError, lambda: tf.assert_type(y, tf.int32)),
        (TypeError, lambda: tf.assert_integer(y)),
        (TypeError, lambda: tf.assert_proper_iterable(y)),
    ]:
        with pytest.raises(error):
            mistake()


def test_check_numerics(sess):
    x = tf.placeholder(tf.float32, [None])
    checked, verified = tf.check_numerics(x, "bad"), tf.verify_tensor_all_finite(x, "bad")
    for value, kinds in [
        ([np.nan], "NaN"),
        ([1, -np.inf], "Inf"),
        ([np.inf, np.nan], "Inf and NaN"),
    ]:
        for out in (checked.op, tf.shape(checked), verified * 0):
            with pytest.raises(Invalid, match=f"bad : Tensor had {kinds} values"):
                sess.run(out, {x: value})
    with pytest.raises(Invalid, match=r"detected in gradient\. bad"):
        sess.run(tf.gradients(tf.sqrt(checked), x), {x: [0]})
    assert sess.run(tf.gradients(tf.sqrt(verified), x), {x: [0]}) == [np.inf]


def test_add_check_numerics_ops_names_the_first_culprit(sess):
    x = tf.placeholder(tf.float32, [])
    tf.log(x, name="culprit") + 1
    with pytest.raises(Invalid, match="culprit:0 : Tensor had NaN"):
        sess.run(tf.add_check_numerics_ops(), {x: -1})


def test_print_keeps_order_and_first_n(sess, capsys):
    x = tf.constant(2.0)

    def body(i, y):
        return i + 1, tf.Print(y * x, [i, [[y, 0.1], [3, 4]]], "at ", first_n=3)

    y = tf.while_loop(lambda i, y: i < 2, body, [0, x])[1]
    for _ in range(2):
        assert sess.run(tf.gradients(y, x)) == [12]
    lines = ["at [0][[2 0.1][3...]...]", "at [1][[4 0.1][3...]...]"]
    assert capsys.readouterr().err.splitlines() == [*lines, lines[0]]


VALUES = [
    np.arange(60, dtype=np.int32).reshape(2, 3, 10),
    np.array([[1 / 3, 1e-7], [1e20, np.inf]], np.float32),
    np.array([0.1, 1 / 3]),
    np.array([b"a\n", "é'\0".encode()], object),
    np.array(b"text", object),
    np.array([True, False]),
    np.zeros(0, np.float32),
    np.arange(40).reshape(8, 5),
]


@pytest.mark.parametrize("summarize", [-1, 2, 3, 11])
def test_formats_are_tensorflows(tmp_path, summarize):
    def printed(tf):
        path = tmp_path / tf.__name__
        with tf.Graph().as_default(), tf.Session() as session:
            tensors = list(map(tf.constant, VALUES))
            options = {
                "output_stream": f"file://{path}",
                "summarize": summarize,
                "sep": "|",
                "end": ".",
            }
            session.run(tf.print("{}", 1.5, {"a": [tensors[2], "b"]}, *tensors, **options))
            with pytest.raises(tf.errors.InvalidArgumentError) as failure:
                session.run(
                    tf.Assert(tf.random_uniform([]) < 0, [*tensors, "end"], summarize % 100)
                )
        return path.read_text(), failure.value.message.split("failed: ")[1].split("[end]")[0]

    assert printed(tf) == printed(tensorflow())


def test_print_streams(sess, capsys):
    sess.run(tf.print("out", tf.constant([1]), output_stream=sys.stdout))
    sess.run(tf.print(tf.py_func(lambda: np.eye(1), [], tf.float64)))
    sess.run(tf.print(tf.constant("alone")))
    assert capsys.readouterr() == ("out [1]\n", "[[1]]\nalone\n")
    with pytest.raises(ValueError, match="Unknown output stream"):
        tf.print(1, output_stream="nowhere")
