"""Arithmetic, transcendental functions, casts and bits, against TensorFlow."""

import ml_dtypes
import numpy as np
import pytest
from numpy import inf, nan

import graphc
from tests.math.building import raw_op
from tests.oracle import assert_matches_tensorflow, assert_same, evaluate, tensorflow

EDGES = [
    0.0,
    -0.0,
    1e-20,
    -1e-4,
    0.3,
    -0.5,
    0.999,
    1,
    -1,
    1.5,
    2.5,
    -3.7,
    25,
    -88,
    1e30,
    inf,
    -inf,
    nan,
]
SMOOTH = "exp expm1 log log1p sqrt rsqrt sigmoid tanh sinh cosh asinh acosh atanh asin acos atan"
# Tested on the first 14 edges, which are of moderate size.
BOUNDED = "sin cos tan erf erfc"
ROUGH = "negative abs sign square reciprocal floor ceil rint round is_nan is_inf is_finite"


def apply(tf, names, *inputs):
    return [getattr(tf.math, name)(*inputs) for name in names.split()]


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_unary_functions_at_edges(dtype, rtol):
    def build(tf, x):
        return apply(tf, f"{SMOOTH} {ROUGH}", x) + apply(tf, BOUNDED, x[:14])

    assert_matches_tensorflow(build, np.array(EDGES, dtype), ways=["fed"], rtol=rtol, atol=1e-37)


def test_first_and_second_derivatives():
    def build(tf, x):
        ys = apply(tf, f"{SMOOTH} {BOUNDED} reciprocal square".replace("acosh", ""), x)
        slopes = [tf.gradients(y, x)[0] for y in [*ys, tf.acosh(x + 1)]]
        return slopes + [tf.gradients(slope, x)[0] for slope in slopes]

    assert_matches_tensorflow(build, np.array([0.1, 0.4, 0.9]), ways=["symbolic"], rtol=1e-10)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_rounds_once(dtype):
    x = np.array([0.01, 0.3, 0.9], dtype)
    names = "sinh cosh asinh atanh asin tan rsqrt lgamma"
    got, _ = evaluate(graphc, "fed", lambda tf, x: apply(tf, names, x), x)
    want, _ = evaluate(tensorflow(), "fed", lambda tf, x: apply(tf, names, x), x.astype(np.float32))
    assert_same(np.array(got), np.array(want).astype(dtype), 0, 0)


def test_binary_functions_broadcast_and_differentiate():
    def build(tf, x, y):
        ys = apply(
            tf, "add subtract multiply divide maximum minimum squared_difference floormod", x, y
        )
        ys += apply(tf, "divide_no_nan multiply_no_nan xdivy atan2", x, y)
        ys += [*apply(tf, "xlogy xlog1py", x, abs(y)), abs(x) ** y]
        rest = apply(
            tf, "floordiv equal not_equal less less_equal greater greater_equal nextafter", x, y
        )
        return ys, [tf.gradients(z, [x, y]) for z in ys], rest, tf.truncatemod(x, y)

    assert_matches_tensorflow(build, [[-5.5], [2.0], [0.25]], [2.0, -1.5, 3.0, 0.7])


def test_zeros_hide_infinities():
    def build(tf, x, y):
        return apply(tf, "xlogy xdivy", x, y), apply(tf, "divide_no_nan multiply_no_nan", y, x)

    assert_matches_tensorflow(build, [0.0, 0.0, 0.0, 2.0], [0.0, inf, nan, 0.0], ways=["fed"])


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_integer_division(dtype):
    def build(tf, x, y):
        quotients = [x // y, x % y, x / y, tf.truncatediv(x, y), raw_op(tf, "Div", x, y)]
        return quotients + ([] if dtype == np.int8 else [tf.truncatemod(x, y)])

    x, y = np.array([[7], [-7], [0], [-6]], dtype), np.array([2, -2, 3, -1], dtype)
    assert_matches_tensorflow(build, x, y, ways=["constant", "fed"])


@pytest.mark.parametrize("divide", ["floordiv", "floormod", "truncatediv", "truncatemod"])
def test_integer_division_by_zero_fails(sess, divide):
    y = graphc.placeholder(graphc.int32, [2])
    with pytest.raises(graphc.errors.InvalidArgumentError, match="division by zero"):
        sess.run(getattr(graphc, divide)(1, y), {y: [1, 0]})


def test_powers():
    def build(tf, x, n, k):
        ys = [x**power for power in (1, 2, 3, 7, -1, -2, 0.5, 20)]
        return ys, [tf.gradients(y, x) for y in ys], x**0, n**k, n**39, 2**k

    n, k = np.array([3, -3, 0, 1]), np.array([39, 5, 0, 2**40])
    assert_matches_tensorflow(build, [0.5, -1.5, 2.0], n, k)


def test_uniform_exponent_still_broadcasts(sess):
    assert sess.run(graphc.pow([1.0, 3.0], [[2.0], [2.0]])).tolist() == [[1, 9], [1, 9]]


def test_constant_exponent_has_a_gradient():
    def build(tf, x):
        two = tf.constant(2.0)
        return tf.gradients(x**two, two)

    assert_matches_tensorflow(build, [0.5, 3.0], ways=["fed"])


def test_negative_integer_power_fails(sess):
    with pytest.raises(graphc.errors.InvalidArgumentError, match="negative integer powers"):
        sess.run(graphc.pow([2, 2], [1, -1]))


def test_operators_have_tensorflows_names():
    def names(tf):
        with tf.Graph().as_default():
            x, b = tf.constant([[1.0]]), tf.constant(True)
            made = [
                x + 1,
                1 - x,
                x * x,
                x / 2,
                x // 2,
                x % 2,
                x**2,
                x @ x,
                -x,
                abs(x),
                x < 1,
                x > 1,
            ]
            made += [b & b, b | b, ~b, tf.multiply(x, x), tf.reduce_mean(x), tf.cast(x, tf.int32)]
            return [(y.name, y.op.type) for y in made]

    assert names(graphc) == names(tensorflow())


def test_mixed_dtypes_are_refused():
    x = graphc.constant([1, 2])
    for mix in (
        lambda: x + 0.5,
        lambda: x * graphc.constant(1.0),
        lambda: x / graphc.constant(1.0),
    ):
        with pytest.raises(TypeError):
            mix()


def test_logic_sums_and_strings():
    def build(tf, a, b, x):
        text = tf.constant(["a", "b"]) + "c"
        return (
            a & b,
            a | b,
            a ^ b,
            ~a,
            text,
            tf.add_n([x, x, 2 * x]),
            tf.accumulate_n([x, x], [2]),
            tf.math.polyval([2.0, 0.0, 1.0], x),
        )

    assert_matches_tensorflow(build, [[True], [False]], [True, False], [1.0, 2.0], ways=["fed"])


def test_functions_that_keep_zeros_take_sparse_tensors():
    def build(tf, x):
        sparse = tf.SparseTensor([[0, 1], [2, 0]], x, [3, 2])
        return [y.values for y in (*apply(tf, "abs negative square", sparse), tf.to_int32(sparse))]

    assert_matches_tensorflow(build, [-1.5, 2.0], ways=["fed"])


def test_casts():
    def build(tf, x):
        casts = [tf.cast(x[:4], t) for t in (tf.int32, tf.int8, tf.bool, tf.float16, tf.float64)]
        truncated = tf.bitcast(raw_op(tf, "Cast", x[:4], DstT=tf.float16, Truncate=True), tf.int16)
        return casts, truncated, [tf.saturate_cast(x, t) for t in (tf.uint8, tf.int32, tf.float16)]

    assert_matches_tensorflow(
        build, [-2.9, 0.0, 0.9999, 100.7, 3e9, -3e9], ways=["constant", "fed"]
    )


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64])
def test_bitwise(dtype):
    def build(tf, x, y):
        names = ["bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"]
        ones = raw_op(tf, "PopulationCount", x)
        return [getattr(tf.bitwise, name)(x, y) for name in names], tf.bitwise.invert(x), ones

    x = np.array([0, 5, -1, -77, 100]).astype(dtype)
    assert_matches_tensorflow(build, x, np.array([3, 1, 7, 2, 0], dtype), ways=["fed"])


def test_bitcast_between_widths():
    def build(tf, x):
        floats = [
            tf.bitcast(x, t) for t in (tf.int32, tf.uint8, tf.float16, tf.int64, tf.complex64)
        ]
        return floats, tf.bitcast(floats[1], tf.float32), tf.bitcast(floats[-1], tf.int16)

    assert_matches_tensorflow(build, [[1.5, -2.0], [0.0, 3e7]], rtol=0, atol=0)
    with pytest.raises(ValueError, match="bitcast"):
        graphc.bitcast([1, 2, 3], graphc.int64)


@pytest.mark.parametrize(
    "name", ["TanhGrad", "SigmoidGrad", "SqrtGrad", "RsqrtGrad", "ReciprocalGrad"]
)
def test_gradient_ops(name):
    def build(tf, y, dy):
        return raw_op(tf, name, y, dy)

    assert_matches_tensorflow(build, [0.2, 0.7], [3.0, -1.0], ways=["constant"])
