"""`tf.gradients`, `tf.hessians` and the gradients that users write."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphc as tf
from tests.oracle import assert_matches_tensorflow

X = np.random.default_rng(1).normal(size=(4, 3)).astype(np.float32)


def test_three_orders_against_finite_differences(sess):
    x = tf.placeholder(tf.float64)
    rows = tf.gather(x, [2, 0, 2])
    orders = [tf.reduce_logsumexp(tf.tanh(tf.matmul(rows, rows)) / (2 + tf.sin(rows)))]
    point, direction = np.random.default_rng(2).normal(size=(2, 4, 3))
    for _ in range(3):
        orders.append(
            tf.reduce_sum(tf.convert_to_tensor(tf.gradients(orders[-1], x)[0]) * direction)
        )
    low, middle, high = (
        np.array(sess.run(orders, {x: point + step * direction})) for step in (-1e-5, 0, 1e-5)
    )
    assert_allclose(middle[1:], (high - low)[:-1] / 2e-5, rtol=1e-6)


def test_seeds_stops_and_repeats():
    def build(tf, a, seed):
        b = 2 * a
        c = tf.sin(a * b)
        return [
            *tf.gradients([c, b, c], [a, b, a, c], [seed, None, seed]),
            *tf.gradients(c, [a, b], stop_gradients=[b]),
            *tf.gradients(c, seed, unconnected_gradients="zero"),
        ]

    assert_matches_tensorflow(build, X, X[::-1])


def test_unconnected_inputs_have_no_gradient():
    x, count = tf.constant(1.0), tf.constant(1)
    ys = [tf.stop_gradient(x), tf.cast(tf.cast(x, tf.int32) + count, tf.float32), tf.size(x)]
    assert tf.gradients(ys, [x, count]) == [None, None]
    with pytest.raises(ValueError, match="grad_ys"):
        tf.gradients(ys, x, [1.0])


def test_gradient_of_a_variable_sums_all_its_reads(sess):
    v = tf.Variable(3.0)
    grads = tf.gradients(v * v.read_value() + v.value(), [v, v.value()])
    sess.run(v.initializer)
    assert sess.run(grads) == [7, 7]
    assert sess.run(grads, {v: 5}) == [11, 11]


def test_complex_gradients():
    def build(tf, z, seed):
        return tf.gradients(tf.abs(z * z + 1j), z) + tf.gradients(tf.exp(z) * z, z, seed)

    z = (X[0] + 1j * X[1]).astype(np.complex64)
    assert_matches_tensorflow(build, z, z[::-1])


def test_gathered_rows_give_indexed_slices():
    def build(tf, table, ids):
        (slices,) = tf.gradients(tf.gather(tf.identity(table), ids) ** 2, table)
        twice = tf.gather(table, ids[0]) * tf.gather(table, tf.constant(1, tf.int32))
        (both,) = tf.gradients(twice, table)
        assert isinstance(both, tf.IndexedSlices)
        others = [tf.gather(table, ids, axis=1), tf.gather(table, ids) * tf.reduce_sum(table)]
        dense = [tf.convert_to_tensor(tf.gradients(y, table)[0]) for y in others]
        return slices.values, slices.indices, slices.dense_shape, tf.convert_to_tensor(both), dense

    assert_matches_tensorflow(build, X, [[2, 0], [2, 1]])


def test_hessians():
    def build(tf, a, b):
        return tf.hessians(tf.reduce_sum(tf.tanh(a * b) ** 2), [a, b])

    assert_matches_tensorflow(build, X[:2], X[3])


def in_every_place(tf, function, x):
    """Gradients through `function` alone, in a branch and in a loop."""
    ys = [
        function(x),
        tf.cond(tf.reduce_sum(x * x) > 0, lambda: function(x * 2), lambda: x),
        tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, function(y) * 0.5), [0, x])[1],
    ]
    return ys + [tf.gradients(y, x)[0] for y in ys]


def test_custom_gradient():
    def build(tf, x, scale):
        @tf.custom_gradient
        def softplus(x):
            e, only_backward = tf.exp(x), tf.cos(x)
            return tf.log(1 + e), lambda dy: dy * (1 - 1 / (1 + e)) * scale + only_backward

        (slope,) = tf.gradients(softplus(x), x)
        return in_every_place(tf, softplus, x) + tf.gradients(slope, [x, scale])

    assert_matches_tensorflow(build, X, 0.7)


def test_custom_gradient_with_variables_and_several_results():
    def build(tf, x):
        w = tf.Variable(X[0], use_resource=True)

        @tf.custom_gradient
        def layer(a, b):
            def grad(da, db, variables):
                return (da * 3, None), [tf.reduce_sum(da + db, 0) * variables[0]]

            return (a * w, b + 1), grad

        other = x + 1
        first, _ = layer(x, other)
        grads = tf.gradients(first * first, [x, w, other])
        assert grads.pop() is None
        return grads

    assert_matches_tensorflow(build, X)


def test_custom_gradient_that_differentiates():
    def build(tf, x):
        @tf.custom_gradient
        def recomputed(x):
            def grad(dy):
                again = tf.identity(x)
                return 2 * tf.gradients(tf.sin(again), again, dy)[0]

            return tf.sin(x), grad

        return tf.gradients(recomputed(recomputed(x)), x)

    assert_matches_tensorflow(build, X)


def test_mistakes_in_custom_gradients():
    x, w = tf.ones([2]), tf.Variable(1.0)
    with pytest.raises(TypeError, match="'variables'"):
        tf.custom_gradient(lambda x: (x * w, lambda dy: dy))(x)
    with pytest.raises(ValueError, match="2 gradients for 1 arguments"):
        tf.gradients(tf.custom_gradient(lambda x: (x, lambda dy: (dy, dy)))(x), x)
    with pytest.raises(ValueError, match="gave the gradient"):
        tf.gradients(tf.custom_gradient(lambda x: (x, lambda dy: tf.ones([3])))(x), x)
    with tf.get_default_graph().gradient_override_map({"Neg": "Missing"}):
        y = -x
    with pytest.raises(LookupError, match="Missing"):
        tf.gradients(y, x)


@functools.cache
def register(tf):
    @tf.RegisterGradient("TestGuided")
    def guided(op, grad):
        return tf.where((grad > 0) & (op.outputs[0] > 0), grad * op.inputs[0], tf.zeros_like(grad))


def test_override_maps():
    def build(tf, x):
        register(tf)

        def function(x):
            overrides = {
                "Relu": "TestGuided",
                "Sign": "Identity",
                "Round": "Identity",
                "Mul": "Add",
            }
            with tf.get_default_graph().gradient_override_map(overrides):
                y = tf.nn.relu(x) + tf.sign(x) * tf.round(x)
            return y * x

        return in_every_place(tf, function, x)

    assert_matches_tensorflow(build, X)


def test_only_gradients_need_what_a_gradient_function_uses(sess):
    x, strength = tf.constant([1.0, 2.0]), tf.placeholder(tf.float32, [])
    y = tf.custom_gradient(lambda x: (x, lambda dy: -strength * dy))(x)
    (grad,) = tf.gradients(y, x)
    assert_array_equal(sess.run(y), [1, 2])
    assert_array_equal(sess.run(grad, {strength: 3}), [-3, -3])
    with pytest.raises(tf.errors.InvalidArgumentError, match="must feed"):
        sess.run(grad)


def test_noise_in_a_gradient_function_is_fresh_each_run(sess):
    x = tf.zeros([8])
    y = tf.custom_gradient(lambda x: (x, lambda dy: dy * tf.random_normal([8], seed=1)))(x)
    (grad,) = tf.gradients(y, x)
    assert not np.array_equal(sess.run(grad), sess.run(grad))


@pytest.mark.parametrize("declared", [False, True])
def test_gradient_of_a_python_function(sess, declared):
    name, calls = f"TestCube{declared}", []
    tf.RegisterGradient(name)(
        lambda op, grad: tf.py_func(lambda x, g: 3 * x * x * g, [op.inputs[0], grad], tf.float32)
    )
    x = tf.constant([1.0, 2.0])
    with sess.graph.gradient_override_map({"PyFunc": name}):
        y = tf.py_func(lambda x: calls.append(x) or x**3, [x], tf.float32)
    y.set_shape([2] if declared else None)
    assert_array_equal(sess.run(tf.gradients(y * y, x)[0]), [6, 192])
    assert len(calls) == 1
