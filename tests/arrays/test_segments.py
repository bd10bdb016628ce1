"""Segments, counts and orderings."""

import numpy as np
import pytest

import graphc
from tests.arrays.checks import assert_fails, noise, ramp, with_gradient
from tests.oracle import assert_matches_tensorflow

KINDS = ["sum", "prod", "max", "min", "mean"]


def test_sorted_segments():
    def build(tf, x, ids):
        results = [getattr(tf, f"segment_{kind}")(x, ids) for kind in KINDS]
        whole = [getattr(tf, f"segment_{kind}")(tf.cast(x * 9, tf.int32), ids) for kind in KINDS]
        return with_gradient(tf, x, *results), whole, tf.segment_sum(x[:0], ids[:0])

    assert_matches_tensorflow(build, noise(5, 3), [1, 1, 1, 3, 4])


def test_unsorted_segments():
    def build(tf, x, ids, count):
        names = [f"unsorted_segment_{kind}" for kind in (*KINDS, "sqrt_n")]
        return with_gradient(tf, x, *(getattr(tf, name)(x, ids, count) for name in names))

    assert_matches_tensorflow(build, noise(2, 3, 2), [[3, 0, -1], [0, 3, 1]], 5)


def test_sparse_segments():
    def build(tf, x, rows, ids):
        functions = [tf.sparse_segment_sum, tf.sparse_segment_mean, tf.sparse_segment_sqrt_n]
        results = [f(x, rows, ids, num_segments=n) for f in functions for n in (None, 5)]
        return with_gradient(tf, x, *results)

    assert_matches_tensorflow(build, noise(4, 3), [3, 0, 0, 2], [0, 0, 2, 2])


def test_counting():
    def build(tf, ids, x):
        return [
            tf.bincount(ids),
            tf.bincount(ids[:0]),
            tf.bincount(ids, x, minlength=8),
            tf.bincount(ids, maxlength=2, dtype=tf.float32),
            tf.histogram_fixed_width(x, [-0.5, 0.5], 4),
            tf.histogram_fixed_width_bins(x, [-0.5, 0.5], 4),
            tf.confusion_matrix(ids, ids[::-1]),
            tf.confusion_matrix(ids, ids // 2, 6, tf.float32, weights=x),
            tf.sequence_mask(ids),
            tf.sequence_mask([ids], 2, tf.float32),
        ]

    assert_matches_tensorflow(build, [1, 4, 0, 1, 1, 2], noise(6))


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint8])
def test_orderings_keep_ties_in_order(dtype):
    def build(tf, x, k):
        return [
            [tf.nn.top_k(x, n) for n in (0, 1, 3, 12, k)],
            [tf.sort(x, axis, way) for axis in (0, -1) for way in ("ASCENDING", "DESCENDING")],
            tf.argsort(x, stable=True),
        ]

    assert_matches_tensorflow(build, np.abs(noise(3, 17) * 3).astype(np.int32).astype(dtype), 4)


def test_orderings_at_the_ends_of_a_type(sess):
    x = np.array([0, -(2**31), 2**31 - 1, -(2**31)], np.int32)
    y = np.array([-np.inf, np.nan, np.inf, -np.inf], np.float32)
    np.testing.assert_array_equal(sess.run(graphc.sort(x)), np.sort(x))
    np.testing.assert_array_equal(sess.run(graphc.sort(y)), np.sort(y))
    assert sess.run(graphc.nn.top_k(x, 3).indices).tolist() == [2, 0, 1]
    fed = graphc.placeholder(graphc.float32, [4])
    for k in range(5):
        assert sess.run(graphc.nn.top_k(fed, k).indices, {fed: y}).tolist() == [2, 0, 3, 1][:k]


def test_gradients_of_orderings():
    def build(tf, x):
        return with_gradient(tf, x, tf.nn.top_k(x, 2).values, tf.sort(x, 0))

    assert_matches_tensorflow(build, noise(3, 5))


@pytest.mark.parametrize("size", [1, 2, 7, 16])
def test_searchsorted(size):
    def build(tf, ordered, values):
        return [tf.searchsorted(ordered, values, side) for side in ("left", "right")]

    assert_matches_tensorflow(
        build, ramp(2, size) // 2, ramp(2, 20) % 19 / 2 - 1, ways=["symbolic"]
    )


@pytest.mark.parametrize(
    ("build", "value", "message"),
    [
        (lambda tf, i: tf.segment_sum(ramp(2), i), [1, 0], "must not decrease"),
        (lambda tf, i: tf.segment_sum(ramp(2), i), [-1, 0], ">= 0"),
        (lambda tf, i: tf.segment_sum(ramp(2), i), [0], "must have shape"),
        (lambda tf, i: tf.unsorted_segment_sum(ramp(2), i, 2), [0, 2], "segment id 2"),
        (lambda tf, i: tf.bincount(i), [-1, 2], "non-negative"),
        (lambda tf, i: tf.confusion_matrix(i, i, 2), [2], "index 2"),
        (lambda tf, k: tf.nn.top_k(ramp(2), k), 3, "at least 3 columns"),
        (lambda tf, x: tf.histogram_fixed_width(x, [0.0, 1.0]), [np.nan], "NaN"),
    ],
)
def test_bad_labels_are_errors(build, value, message):
    assert_fails(build, value, message)
