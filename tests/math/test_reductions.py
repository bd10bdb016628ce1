"""Reductions, products and clipping, against TensorFlow."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose

import graphc
from tests.math.building import random, raw_op, with_gradients
from tests.oracle import assert_matches_tensorflow

REDUCTIONS = ["sum", "mean", "prod", "max", "min", "logsumexp", "variance", "std", "euclidean_norm"]


@pytest.mark.parametrize(("axis", "keepdims"), [(None, False), (-1, False), ([0, 2], True)])
def test_reductions(axis, keepdims):
    def build(tf, x):
        ys = [getattr(tf.math, f"reduce_{name}")(x, axis, keepdims) for name in REDUCTIONS]
        counts = [
            f(x > 1, axis, keepdims) for f in (tf.reduce_any, tf.reduce_all, tf.count_nonzero)
        ]
        return with_gradients(tf, ys, [x]), counts

    assert_matches_tensorflow(build, random(2, 3, 4))


def test_reductions_of_unknown_rank(sess):
    x = graphc.placeholder(graphc.float32)
    totals = [graphc.reduce_mean(x), graphc.reduce_logsumexp(x), graphc.norm(x)]
    assert all(total.shape == [] for total in totals)
    for value in (np.float32(2), random(2, 3)):
        want = [value.mean(), np.log(np.exp(value).sum()), np.linalg.norm(value)]
        assert_allclose(sess.run(totals, {x: value}), want, rtol=1e-5)


def test_fed_axis(sess):
    x, axis = graphc.constant([[1, 5, 2], [7, 0, 3]]), graphc.placeholder(graphc.int32, [])
    ys = [graphc.reduce_sum(x, axis, keepdims=True), graphc.argmax(x, axis), graphc.cumsum(x, axis)]
    assert [y.shape.as_list() for y in ys] == [[None, None], [None], [2, 3]]
    assert [y.tolist() for y in sess.run(ys[:2], {axis: 0})] == [[[8, 5, 5]], [1, 0, 1]]
    assert [y.tolist() for y in sess.run(ys[:2], {axis: -1})] == [[[8], [10]], [1, 0]]


def test_old_spellings(sess):
    x = graphc.neg(graphc.sub(graphc.mul([[1.0, 2.0]], 2), graphc.inv(0.5)))
    assert sess.run(graphc.reduce_sum(x, reduction_indices=1, keep_dims=True)).tolist() == [[-2]]
    with pytest.raises(ValueError, match="both"):
        graphc.reduce_sum(x, 0, reduction_indices=1)
    with pytest.raises(ValueError, match="out of range"):
        graphc.reduce_sum(x, 2)


def test_logsumexp_of_extremes():
    def build(tf, x):
        return tf.reduce_logsumexp(x, 1), tf.math.cumulative_logsumexp(x[:3], 1)

    x = [[1e4, 1e4, -1e4], [-inf, -inf, -inf], [-1e4, -inf, 0.0], [inf, 0.0, 1.0]]
    assert_matches_tensorflow(build, x, ways=["fed"])


def test_half_precision_mean_does_not_overflow(sess):
    x = graphc.placeholder(graphc.float16, [None])
    assert sess.run(graphc.reduce_mean(x), {x: np.full(70_000, 3)}) == 3


def test_positions_of_extremes():
    def build(tf, x):
        return [
            (find(x, axis), find(tf.cast(x > 1, tf.int8), axis, output_type=tf.int32))
            for find in (tf.argmax, tf.argmin)
            for axis in (None, -1)
        ]

    assert_matches_tensorflow(build, [[1.0, 3.0, 3.0], [nan, 0.0, 0.0], [1.0, nan, 5.0]])
    with pytest.raises(ValueError, match="empty"):
        graphc.argmax(np.zeros((2, 0)), 1)


@pytest.mark.parametrize(("exclusive", "reverse"), [(False, False), (True, True)])
def test_running_totals(exclusive, reverse):
    def build(tf, x):
        functions = tf.cumsum, tf.cumprod, tf.math.cumulative_logsumexp
        return with_gradients(tf, [f(x, -1, exclusive, reverse) for f in functions], [x])

    assert_matches_tensorflow(build, random(2, 5), ways=["fed", "symbolic"])


@pytest.mark.parametrize(
    "shapes", [([2, 3], [3]), ([2, 1, 4], [5, 1]), ([1, 2], [1, 2]), ([], [1])]
)
def test_broadcast_gradient_axes(shapes):
    def build(tf, a, b):
        return list(raw_op(tf, "BroadcastGradientArgs", a, b))

    assert_matches_tensorflow(build, *(np.array(x, np.int32) for x in shapes), ways=["constant"])


@pytest.mark.parametrize(("dtype", "way"), [(np.float32, "symbolic"), (np.complex128, "fed")])
def test_matmul(dtype, way):
    def build(tf, a, b):
        ys = [
            tf.matmul(a, b),
            tf.matmul(a[0, 0], b[0]),
            tf.matmul(b[0], a[0, 0], transpose_a=True, adjoint_b=True),
            tf.matmul(b, a, adjoint_a=True, transpose_b=True),
            tf.linalg.matvec(a, b[:, :, 0]),
        ]
        return with_gradients(tf, ys, [a, b])

    assert_matches_tensorflow(
        build, random(2, 1, 3, 4, dtype=dtype), random(5, 4, 2, dtype=dtype), ways=[way]
    )


EQUATIONS = {
    "ij,jk": [(2, 3), (3, 4)],
    "bij, bkj -> kbi": [(2, 3, 4), (2, 5, 4)],
    "iij->ji": [(3, 3, 2)],
    "iji,k->k": [(3, 2, 3), (4,)],
    "...ij,...j->i...": [(2, 1, 3, 4), (5, 4)],
    "ab,cd,bc,->da": [(2, 3), (4, 5), (3, 4), ()],
    "a...b,...b,a->...": [(2, 5, 3), (5, 3), (2,)],
}


@pytest.mark.parametrize("equation", EQUATIONS)
def test_einsum(equation):
    def build(tf, *inputs):
        return with_gradients(tf, [tf.einsum(equation, *inputs)], list(inputs))

    assert_matches_tensorflow(
        build, *(random(*s) for s in EQUATIONS[equation]), ways=["fed", "symbolic"]
    )


@pytest.mark.parametrize(
    "equation", ["ij->k", "ij->ii", "i", "ii", "ij,jk", "i1", "...j->j", "..j"]
)
def test_bad_einsum(equation):
    with pytest.raises(ValueError):
        graphc.einsum(equation, np.ones((2, 3)))


def test_tensordot_and_cross():
    def build(tf, a, b):
        shapeless = tf.placeholder_with_default(a, None)
        ys = [tf.tensordot(a, b, axes) for axes in (0, 1, [[0, -1], [2, 0]], (1, 1))]
        ys += [tf.tensordot(shapeless, b, 1), tf.tensordot(a, b, tf.constant([[1], [1]]))]
        return with_gradients(tf, [*ys, tf.cross(a, a[::-1])], [a, b])

    assert_matches_tensorflow(build, random(2, 4, 3), random(3, 4, 2), ways=["fed"])


def test_norms():
    def build(tf, x):
        ys = [tf.norm(x, ord, axis) for ord in ("euclidean", 1, 3, inf) for axis in (None, 1)]
        ys += [tf.norm(x, ord, [-1, 0], keepdims=ord == 2) for ord in ("fro", 1, 2, inf)]
        return with_gradients(tf, [*ys, tf.linalg.normalize(x, axis=-1)[0]], [x])

    assert_matches_tensorflow(build, random(2, 3, 4), ways=["symbolic"])


def test_clipping():
    def build(tf, x, y):
        clipped, norm = tf.clip_by_global_norm([x, None, y], 2.0)
        assert clipped[1] is None
        ys = [
            tf.clip_by_value(x, -0.5, y),
            tf.clip_by_norm(x, 1.0, [1]),
            tf.clip_by_norm(x * 0, 1.0),
        ]
        ys += [clipped[0], clipped[2], norm, raw_op(tf, "ClipByValue", x, -0.5, 0.5)]
        return with_gradients(tf, ys[:-1], [x]), ys[-1], tf.clip_by_global_norm([x, y / 0], 1.0)[0]

    assert_matches_tensorflow(build, random(3, 2, dtype=np.float32), [0.1, 2.0], ways=["fed"])


def test_clipping_keeps_slices_sparse():
    def build(tf, x):
        slices = tf.IndexedSlices(x, tf.constant([4, 1]), tf.constant([6, 3]))
        [scaled, _], norm = tf.clip_by_global_norm([slices, x], 1.0)
        others = (
            tf.clip_by_norm(slices, 1.0),
            tf.clip_by_value(slices, 0, 1),
            tf.scalar_mul(2, slices),
        )
        return norm, [(y.values, y.indices) for y in (scaled, *others)]

    assert_matches_tensorflow(build, random(2, 3), ways=["fed"])
