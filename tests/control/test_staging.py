"""Steps that cannot be compiled until some value is known, and gradients through fed tensors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphc as tf

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


class Counted:
    """A `py_func` that counts its calls."""

    def __init__(self, function=lambda x: x):
        self.function, self.calls = function, 0

    def __call__(self, x):
        self.calls += 1
        return self.function(x)

    def of(self, x):
        return tf.py_func(self, [x], x.dtype.base_dtype)


def test_fed_axes_and_permutations(sess):
    axis, order = tf.placeholder(tf.int32, []), tf.placeholder(tf.int32, [None])
    x = tf.constant(X)
    y = tf.reduce_max(tf.transpose(x, order), axis)
    for a, p in [(0, [0, 1, 2]), (2, [2, 0, 1]), (0, [2, 0, 1]), (0, [0, 1, 2])]:
        got, slope = sess.run([y, *tf.gradients(y, x)], {axis: a, order: p})
        assert_array_equal(got, X.transpose(p).max(a))
        assert slope.sum() == got.size
    with pytest.raises(tf.errors.InvalidArgumentError, match="axis 5"):
        sess.run(y, {axis: 5, order: [0, 1, 2]})


def test_axis_computed_from_a_feed_inside_a_region(sess):
    axis, flag = tf.placeholder(tf.int32, []), tf.placeholder(tf.bool, [])
    y = tf.cond(flag, lambda: tf.map_fn(lambda x: tf.cumsum(x, axis - 1), X), lambda: X)
    for a in (1, 2):
        assert_array_equal(sess.run(y, {axis: a, flag: True}), X.cumsum(a))


def test_a_fault_in_a_mapped_function_is_not_blamed_on_its_results(sess):
    x = tf.placeholder(tf.float32)
    nested = tf.map_fn(lambda matrix: tf.map_fn(lambda row: row + np.ones(5), matrix), x)
    with pytest.raises(tf.errors.InvalidArgumentError, match="Incompatible shapes"):
        sess.run(nested, {x: X})
    by_axis = tf.map_fn(lambda axis: tf.reduce_sum(x, axis), tf.range(2), tf.float32)
    with pytest.raises(tf.errors.UnimplementedError, match="decides a rank or an axis"):
        sess.run(by_axis, {x: X})


def test_axis_that_follows_a_loop_variable_is_refused(sess):
    loop = tf.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, tf.cumsum(x, i)), [0, X])
    with pytest.raises(tf.errors.UnimplementedError, match="decides a rank or an axis"):
        sess.run(loop)


def test_axis_that_a_loop_only_passes_on(sess):
    loop = tf.while_loop(
        lambda *_: True, lambda a, x: (a, tf.cumsum(x, a)), [1, X], maximum_iterations=2
    )
    assert_array_equal(sess.run(loop[1]), X.cumsum(1).cumsum(1))


def test_variable_that_gave_an_axis_still_sees_its_updates(sess):
    axis = tf.Variable(0)
    with tf.control_dependencies([tf.reduce_sum(X, axis)]):
        update = tf.assign_add(axis, 1)
    with tf.control_dependencies([update]):
        later, summed = axis + 0, tf.reduce_sum(X, axis)
    sess.run(axis.initializer)
    assert sess.run(later) == 1
    with pytest.raises(tf.errors.UnimplementedError, match="on a side effect"):
        sess.run(summed)


def test_axis_computed_from_state(sess):
    counter = tf.Variable(-1)
    bumped, read = tf.reduce_sum(X, tf.assign_add(counter, 1)), tf.reduce_sum(X, counter)
    sess.run(counter.initializer)
    for axis in range(3):
        assert_array_equal(sess.run(bumped), X.sum(axis))
        assert_array_equal(sess.run(read), X.sum(axis))


def test_stateful_ancestors_of_an_unknown_rank_run_once(sess):
    counter, first, second = tf.Variable(0.0), Counted(), Counted(np.ravel)
    noise = tf.random_uniform([2, 2]) + tf.assign_add(counter, 1.0)
    middle = first.of(noise) * 2
    out = second.of(middle) + tf.reshape(noise, [-1])
    sess.run(counter.initializer)
    for run in (1, 2):
        got, drawn, count = sess.run([out, noise, counter])
        assert_allclose(got, 3 * drawn.ravel(), rtol=1e-6)
        assert first.calls == second.calls == count == run


def test_rank_changes_from_run_to_run(sess):
    x = tf.placeholder(tf.float32)
    y = tf.reduce_sum(Counted().of(x), -1) + 1
    for value in (X, X[0], X[0, 0], X):
        assert_array_equal(sess.run(y, {x: value}), value.sum(-1) + 1)


def test_training_step_split_by_an_unknown_rank(sess):
    w, weigh = tf.Variable([1.0, 2.0]), Counted()
    hidden = tf.scan(tf.multiply, w * tf.random_uniform([2], 1, 2))
    loss = tf.reduce_sum(hidden * weigh.of(hidden))
    step = tf.train.GradientDescentOptimizer(0.5).minimize(loss)
    sess.run(w.initializer)
    h, _ = sess.run([hidden, step])
    assert_allclose(sess.run(w), [1 - (h @ h) / 2, 2 - h[1] ** 2 / 4], rtol=1e-5)
    assert weigh.calls == 1


def test_tensor_arrays_cross_a_split(sess):
    first, second = Counted(), Counted()
    a, b = tf.map_fn(lambda x: (first.of(x), x * 2), X, (tf.float32, tf.float32))
    assert_array_equal(sess.run(a + b), 3 * X)
    array = tf.TensorArray(tf.float32, 2).write(0, X[0])
    array = array.write(1, second.of(array.read(0)) + 1)
    assert_array_equal(sess.run(array.stack()), [X[0], X[0] + 1])
    assert (first.calls, second.calls) == (2, 1)


def test_loop_with_effects_is_never_run_twice(sess):
    x = tf.ones([3])
    noisy = tf.map_fn(lambda x: x * tf.random_uniform([]), x)
    with pytest.raises(tf.errors.UnimplementedError, match="set_shape"):
        sess.run(tf.gradients(noisy * Counted().of(noisy), x))


def test_branches_of_different_ranks(sess):
    flag, x = tf.placeholder(tf.bool, []), tf.constant(X)

    def either():
        return tf.cond(flag, lambda: x[0], lambda: x * 3)

    y, nested = either() * 2, tf.cond(x[0, 0, 1] + tf.random_uniform([]) > 0, either, lambda: 0.0)
    for taken, want in [(True, X[0]), (False, 3 * X)]:
        got, slope = sess.run([y, *tf.gradients(y, x)], {flag: taken})
        assert_array_equal(got, 2 * want)
        assert slope.sum() == (24 if taken else 144)
        assert_array_equal(sess.run(nested + 1, {flag: taken}), want + 1)


def test_gradient_flows_through_a_fed_tensor(sess):
    x = tf.constant(3.0)
    middle = x * x
    y = middle * middle
    assert sess.run([y, *tf.gradients(y, [middle, x])], {middle: 5}) == [25, 10, 60]
    squashed = tf.sigmoid(x)
    assert sess.run(tf.gradients(squashed * 2, x), {squashed: 0.25}) == [2 * 0.25 * 0.75]


def test_unfed_placeholder_fails_only_if_its_value_is_used(sess):
    x, w = tf.placeholder(tf.float32, [2], name="x"), tf.constant([1.0, 2.0])
    assert sess.run(tf.gradients(x * w, x))[0].tolist() == [1, 2]
    for needs_value in (x * w, tf.gradients(x * w, w), tf.cond(w[0] > 0, lambda: w, lambda: x)):
        with pytest.raises(
            tf.errors.InvalidArgumentError, match="feed a value for placeholder tensor 'x'"
        ):
            sess.run(needs_value)


def test_size_bound_in_a_branch_is_not_used_outside(sess):
    n, flag = tf.placeholder(tf.int32, []), tf.placeholder(tf.bool, [])
    inside = tf.cond(flag, lambda: tf.reduce_sum(tf.range(n)), lambda: -1)
    y = tf.fill([1], inside) + tf.range(n)
    assert sess.run(y, {n: 3, flag: False}).tolist() == [-1, 0, 1]
    assert sess.run(y, {n: 2, flag: True}).tolist() == [1, 2]
