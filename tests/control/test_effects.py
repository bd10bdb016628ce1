"""Variables, random numbers and calls into Python, inside branches and loops."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphc as tf


def times(count, body, *initial):
    step = lambda i, *values: [i + 1, *tf.nest.flatten(body(i, *values))]  # noqa: E731
    return tf.while_loop(lambda i, *_: i < count, step, [0, *initial])[1:]


def after(op, value):
    with tf.control_dependencies([op]):
        return tf.identity(value)


def test_variable_updated_in_nested_regions(sess):
    total = tf.Variable(0)

    def inner(i, j, seen):
        update = tf.cond(tf.equal(j, 1), tf.no_op, lambda: tf.assign_add(total, i).op)
        with tf.control_dependencies([update]):
            return seen + total

    (seen,) = times(3, lambda i, seen: times(3, lambda j, seen: inner(i, j, seen), seen), 0)
    sess.run(total.initializer)
    assert sess.run([seen, total]) == [4 + 14, 6]


def test_condition_with_a_side_effect_runs_once_more_than_the_body(sess):
    tests = tf.Variable(0)
    out = tf.while_loop(lambda i: tf.assign_add(tests, 1) < 4, lambda i: i + 1, [0])
    sess.run(tests.initializer)
    assert sess.run([out, tests]) == [3, 4]


def test_only_what_a_result_needs_runs(sess):
    inside, outside = tf.Variable(0), tf.Variable(0)
    always = tf.assign_add(outside, 1).op
    flag = tf.placeholder(tf.bool, [])
    out = tf.cond(flag, lambda: [tf.assign_add(inside, 1), after(always, 1)][1], lambda: 2)
    sess.run(tf.global_variables_initializer())
    assert [sess.run(out, {flag: x}) for x in (True, False)] == [1, 2]
    assert sess.run([inside, outside]) == [0, 2]


def test_gradient_sums_over_the_reads_of_a_variable_that_the_loop_updates(sess):
    w = tf.Variable(2.0)

    def body(i, y):
        y = y * w
        with tf.control_dependencies([y]):
            return after(tf.assign_add(w, 1.0), y)

    (y,) = times(3, body, 1.0)
    sess.run(w.initializer)
    assert sess.run([y, *tf.gradients(y, w), w]) == [24, 12 + 8 + 6, 5]


@pytest.mark.parametrize("optimizer", ["GradientDescentOptimizer", "AdamOptimizer"])
def test_training_inside_a_loop_and_a_branch_equals_training_outside(sess, optimizer):
    data = tf.constant(np.random.default_rng(0).normal(size=(4, 3)), tf.float32)
    weights = [tf.Variable(tf.ones([3])) for _ in range(2)]
    index = tf.placeholder(tf.int32, [])

    def step(w, i):
        loss = tf.reduce_sum(tf.scan(lambda a, b: tf.tanh(a * b), w * data[i]))
        return getattr(tf.train, optimizer)(0.1).minimize(loss, var_list=[w])

    def body(i, n):
        return after(tf.cond(tf.equal(i, 2), tf.no_op, lambda: step(weights[0], i)), n)

    looped, single = times(4, body, 0), step(weights[1], index)
    sess.run(tf.global_variables_initializer())
    sess.run(looped)
    for i in (0, 1, 3):
        sess.run(single, {index: i})
    got, want = sess.run(weights)
    assert_allclose(got, want, rtol=1e-5)
    assert (got != 1).all()


def test_gradient_inside_a_branch_reaches_back_outside(sess):
    x = tf.placeholder(tf.float32, [])
    square = x * x
    out = tf.cond(x > 0, lambda: tf.gradients(square * x, x)[0], lambda: -x)
    assert sess.run([out, *tf.gradients(out, x)], {x: 2}) == [12, 12]


def test_gradient_sees_the_random_numbers_of_each_trip(sess):
    x = tf.ones([5])

    def body(i, y):
        return tf.cond(i > 0, lambda: y * tf.random_uniform([5]), lambda: y * tf.random_normal([5]))

    (y,) = times(2, lambda i, y: times(3, body, y), x)
    draws = tf.map_fn(lambda _: tf.random_uniform([]), x)
    first, second = (sess.run([y, *tf.gradients(y, x), draws]) for _ in range(2))
    assert_allclose(first[0], first[1], rtol=1e-5)
    assert len({*first[2], *second[2]}) == 10


def test_py_func_runs_once_a_trip_even_for_a_second_derivative(sess):
    calls = []

    def factor(i, j):
        calls.append((i, j))
        return np.float32(len(calls))

    def inner(i, j, y):
        scale = tf.py_func(factor, [i, j], tf.float32)
        scale.set_shape([])
        return y * scale * x

    x = tf.constant(1.0)
    (y,) = times(2, lambda i, y: times(2, lambda j, y: inner(i, j, y), y), 1.0)
    (slope,) = tf.gradients(y, x)
    assert sess.run([y, slope, *tf.gradients(slope, x)]) == [24, 4 * 24, 12 * 24]
    assert calls == [(0, 0), (0, 1), (1, 0), (1, 1)]


def test_py_func_of_unknown_rank_in_regions(sess):
    def outer(row):
        return tf.py_func(lambda x: np.outer(x, x), [row], tf.int32)

    x, flag = tf.constant([[1, 2], [3, 4]]), tf.placeholder(tf.bool, [])
    mapped = tf.map_fn(outer, x)
    chosen = tf.cond(flag, lambda: outer(x[0]), lambda: x[0])
    looped = tf.while_loop(
        lambda y: tf.py_func(lambda y: y.sum() < 30, [y], tf.bool),
        lambda y: tf.py_func(lambda y: 2 * y, [y], tf.int32),
        [x],
        [tf.TensorShape(None)],
    )
    assert_array_equal(sess.run(mapped), [[[1, 2], [2, 4]], [[9, 12], [12, 16]]])
    assert_array_equal(sess.run(tf.reduce_sum(mapped, [1, 2])), [9, 49])
    assert [sess.run(chosen + 1, {flag: f}).shape for f in (True, False)] == [(2, 2), (2,)]
    assert_array_equal(sess.run(looped), [[4, 8], [12, 16]])
    with pytest.raises(tf.errors.InvalidArgumentError, match="set_shape"):
        sess.run(tf.map_fn(lambda row: outer(row) + 1, x))


@pytest.mark.parametrize("region", ["branch", "loop", "both"])
def test_variable_first_initialised_inside(sess, region):
    v, count = tf.Variable([1.0, 2.0]), tf.placeholder(tf.int32, [])

    def in_branch(*_):
        return tf.cond(count > 0, lambda: tf.assign(v, [3.0, 4.0]), lambda: tf.zeros([2]))

    body = in_branch if region == "both" else lambda *_: tf.assign(v, [3.0, 4.0])
    setting = in_branch() if region == "branch" else times(count, body, tf.zeros([2]))[0]
    is_set = tf.is_variable_initialized(v)
    with tf.control_dependencies([setting]):
        is_set_after, read_after = tf.is_variable_initialized(v), v + 1
    assert not sess.run(is_set_after, {count: 0})
    with pytest.raises(tf.errors.FailedPreconditionError):
        sess.run(read_after, {count: 0})
    assert not sess.run(is_set)
    got = sess.run([is_set_after, read_after], {count: 2})
    assert got[0] and got[1].tolist() == [4, 5]
    assert sess.run(v).tolist() == [3, 4]


def test_condition_guards_an_uninitialised_variable(sess):
    v, flag = tf.Variable(1.0), tf.placeholder(tf.bool, [])
    shapeless = tf.Variable(tf.placeholder(tf.float32), validate_shape=False)
    guarded = tf.cond(tf.is_variable_initialized(v), lambda: v + 1, lambda: tf.assign(v, 5.0))
    assert [sess.run(guarded), sess.run(guarded)] == [5, 6]
    unset = tf.Variable(1.0)
    for read in (lambda: shapeless + 1, lambda: tf.assign_add(unset, 1.0)):
        out = tf.cond(flag, read, lambda: 7.0)
        assert sess.run(out, {flag: False}) == 7
        with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized"):
            sess.run(out, {flag: True})


def test_variable_changes_its_shape_in_a_loop(sess):
    v = tf.Variable([0], validate_shape=False)
    (done,) = times(3, lambda i, n: after(tf.assign(v, tf.concat([v, [i]], 0), False), n), 0)
    sess.run(v.initializer)
    sess.run(done)
    assert sess.run(v).tolist() == [0, 0, 1, 2]
