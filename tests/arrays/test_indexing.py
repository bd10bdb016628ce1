"""Slices, gathers, scatters, and results whose size depends on the data."""

import itertools

import numpy as np
import pytest

import graphc
from tests.arrays.checks import assert_fails, noise, ramp, with_gradient
from tests.oracle import assert_matches_tensorflow


def test_subscripts():
    def build(tf, x, i):
        keys = np.s_[1, -1, ::-1, 2:1, -99:99, None, ..., i, -i, i:, :i, ::i, i::-i, i : i + 1]
        pairs = [np.s_[..., None, 1], np.s_[1:, 3:0:-2, ::-3], np.s_[:, i, None, ..., -2:], ()]
        return with_gradient(tf, x, *(x[key] for key in (*keys, *pairs)))

    assert_matches_tensorflow(build, ramp(3, 4, 5), 2)


@pytest.mark.parametrize("step", [1, 2, -1, -3, None])
def test_bounds_known_only_at_run_time(sess, step):
    sess.symbolic_sizes = True
    x = graphc.placeholder(graphc.float32, [None])
    begin, end, stride = (graphc.placeholder(graphc.int64, []) for _ in range(3))
    y = x[begin : end : step or stride]
    (grad,) = graphc.gradients(y, x)
    bounds = [-(2**62), -6, -5, -2, 0, 1, 4, 5, 2**62]
    for size, a, b, s in itertools.product([0, 5], bounds, bounds, [step] if step else [2, -2]):
        got, touched = sess.run([y, grad], {x: ramp(size), begin: a, end: b, stride: s})
        np.testing.assert_array_equal(got, ramp(size)[a:b:s])
        np.testing.assert_array_equal(touched, np.isin(ramp(size), got))


def test_slice_and_strided_slice():
    def build(tf, x, begin, size):
        return with_gradient(
            tf,
            x,
            tf.slice(x, begin, size),
            tf.slice(x, [3, 0, 0], [-1, -1, 2]),
            tf.strided_slice(x, [0, 1], [2, -1]),
            tf.strided_slice(x, [2, 2, -1], [2, 2, 0], [1, -1, 1], 1, 2, shrink_axis_mask=4),
            tf.strided_slice(x, [0, 0, 1], [0, 0, 3], [1, 1, 1], ellipsis_mask=1, new_axis_mask=3),
        )

    assert_matches_tensorflow(build, ramp(3, 4, 5), [1, 0, 2], [2, -1, 1])


def test_assigning_to_a_slice_of_a_variable():
    def build(tf, value):
        return tf.Variable(ramp(3, 4))[::-2, 1:3].assign(value)

    assert_matches_tensorflow(build, -ramp(2, 2))


@pytest.mark.parametrize("key", [1.5, "a", [[0, 1]], np.arange(2)])
def test_other_subscripts_are_refused(key):
    with pytest.raises(TypeError, match="valid indices"):
        graphc.zeros([3])[key]


def test_gathers():
    def build(tf, x, ids):
        return with_gradient(
            tf,
            x,
            tf.gather(x, ids),
            tf.gather(x, 1, axis=-1),
            tf.gather(x, ids, axis=1),
            tf.gather(x, ids, batch_dims=1),
            tf.gather(x, ids, axis=2, batch_dims=1),
            tf.batch_gather(x, ids),
            tf.gather_nd(x, ids),
            tf.gather_nd(x, ids, batch_dims=1),
        ), [tf.gather_nd(x, ids[:, :0]), tf.gather_nd(x, ids[0])]

    assert_matches_tensorflow(build, ramp(3, 4, 5), [[2, 0], [1, 1], [0, 2]])


def test_scatters():
    def build(tf, x, ids, updates):
        return (
            with_gradient(
                tf,
                updates,
                tf.scatter_nd(ids, updates, tf.shape(x)),
                tf.tensor_scatter_nd_add(x, ids, updates),
                tf.tensor_scatter_nd_sub(x, ids, updates),
                tf.tensor_scatter_nd_update(x, ids[:2], updates[:2]),
                tf.tensor_scatter_nd_max(x, ids, updates),
            ),
            tf.invert_permutation([2, 0, 1]),
            tf.unravel_index(ids[:, 0] * 9, [4, 5]),
        )

    assert_matches_tensorflow(build, noise(3, 2, 4), [[2, 0], [0, 1], [2, 0]], noise(3, 4) * 2)


def test_where_and_masks():
    def build(tf, x, rows):
        return [
            with_gradient(
                tf,
                x,
                tf.where(x > 0, x, 2 * x),
                tf.where(rows, x, -x),
                tf.where(True, x, -x),
                tf.where_v2(x[0] > 0, x, 0.5),
                tf.boolean_mask(x, rows),
                tf.boolean_mask(x, x[0] > 0, axis=1),
                x[x > 0],
            ),
            *map(tf.where, (x > 0, x > 9, rows, tf.round(x))),
        ]

    assert_matches_tensorflow(build, noise(3, 2, 4), [True, False, True])


@pytest.mark.parametrize(
    "values",
    [
        [3, 1, 3, 0, 0, -2, 1],
        [0.0, np.nan, -0.0, 1.5, np.nan],
        np.zeros(0, np.int64),
        [b"b", b"", b"b"],
    ],
)
def test_vectors_as_sets(values):
    def build(tf, x):
        return [*tf.unique(x), *tf.unique_with_counts(x, tf.int64), *tf.setdiff1d(x, x[1:2])]

    values = np.array(values, object) if len(values) == 3 else values
    assert_matches_tensorflow(build, values)


def test_partition_stitch_and_repeat():
    def build(tf, x, labels):
        return with_gradient(
            tf,
            x,
            *tf.dynamic_partition(x, labels, 4),
            tf.dynamic_stitch([[4, 0], 1, [[2], [3]]], [x[:2], x[2], x[2:, None]]),
            tf.repeat(x, labels, axis=0),
            tf.repeat(x, 2, axis=-1),
            tf.repeat(x, [3]),
        )

    assert_matches_tensorflow(build, ramp(4, 3), [2, 0, 2, 1])


def test_sizes_that_depend_on_data_inside_a_loop():
    def build(tf, x):
        def body(i, kept):
            return i + 1, tf.unique(tf.boolean_mask(kept, kept > i) // 2).y

        shapes = [tf.TensorShape([]), tf.TensorShape([None])]
        return tf.while_loop(lambda i, _: i < 2, body, [0, x], shapes)

    assert_matches_tensorflow(build, [9, 0, 8, 20, 3, 1])


@pytest.mark.parametrize(
    ("build", "value", "message"),
    [
        (lambda tf, i: tf.constant(ramp(3))[i], 3, "slice index 3 of dimension 0"),
        (lambda tf, i: tf.constant(ramp(3))[i], -4, "slice index -4"),
        (lambda tf, i: tf.constant(ramp(3))[::i], 0, "non-zero"),
        (lambda tf, i: tf.slice(ramp(3), i, [2]), [2], "outside axis 0"),
        (lambda tf, i: tf.slice(ramp(3), i, [-1]), [4], "outside axis 0"),
        (lambda tf, i: tf.gather(ramp(3), i), [0, -1], r"index -1 is not in \[0, 3\)"),
        (lambda tf, i: tf.gather_nd(ramp(3, 2), i), [[0, 2]], "on axis 1, index 2"),
        (lambda tf, i: tf.scatter_nd(i, [1.0], [3]), [[3]], "index 3"),
        (lambda tf, c: tf.where(c, ramp(3, 2), ramp(3, 2)), [True], "picks rows"),
        (lambda tf, c: tf.boolean_mask(ramp(3), c), [True], "check_mask"),
        (lambda tf, c: tf.boolean_mask(ramp(3, 2), c), np.ones((2, 3), bool), "check_mask"),
        (lambda tf, i: tf.invert_permutation(i), [1, 1], "duplicated"),
        (lambda tf, i: tf.dynamic_partition(ramp(2), i, 2), [0, 2], "partition 2"),
        (lambda tf, i: tf.dynamic_stitch([i], [ramp(2)]), [0, -1], "index -1"),
    ],
)
def test_bad_indices_are_errors(build, value, message):
    assert_fails(build, value, message)
