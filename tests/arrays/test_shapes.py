"""Making and rearranging tensors."""

import numpy as np
import pytest

import graphc
from tests.arrays.checks import assert_fails, assert_static_shapes, ramp, with_gradient
from tests.oracle import assert_matches_tensorflow


def test_shapes_and_fills():
    def build(tf, x, n):
        return [
            tf.shape(x),
            tf.shape(x, out_type=tf.int64),
            tf.shape_n([x, x[0]]),
            tf.size(x),
            tf.rank(x),
            tf.zeros([n, 2]),
            tf.zeros(3, tf.string),
            tf.ones([], tf.bool),
            tf.ones(x.shape[:0].concatenate([2]), tf.float16),
            tf.fill(tf.shape(x), 7),
            tf.zeros_like(x, tf.int8),
            tf.ones_like(x),
            tf.broadcast_dynamic_shape(tf.shape(x), [5, 1, 1, 1]),
            tf.identity_n([x, n]),
            tf.ensure_shape(x, [2, None, 4]),
            tf.meshgrid(x[0, 0], x[1, :, 0], x[:, 0, 0]),
            tf.meshgrid([1, 2], [3, 4, 5], indexing="ij"),
        ]

    assert_matches_tensorflow(build, ramp(2, 3, 4), 3)


def test_large_zeros_are_not_a_constant(fresh_graph):
    assert graphc.zeros([10**6, 10**6]).shape == [10**6, 10**6]
    constants = [op for op in fresh_graph.get_operations() if op.type == "Const"]
    assert max(op.outputs[0].shape.num_elements() for op in constants) == 2


def test_ranges():
    def build(tf, n, step, x):
        return [
            tf.range(n),
            tf.range(n, n),
            tf.range(n, -3, step),
            tf.range(1, 20, -step),
            tf.range(n, dtype=tf.int64),
            tf.range(0, x, 0.3),
            tf.range(3, 1, -0.5),
            tf.linspace(x, 10.0, n),
            tf.linspace(x, 10.0, 1),
        ]

    assert_matches_tensorflow(build, 7, -3, 2.0)


def test_one_hot():
    def build(tf, ids, depth):
        return [
            tf.one_hot(ids, depth),
            tf.one_hot(ids, 3, 5, -1, axis=0),
            tf.one_hot(ids, 4, "yes", "no", axis=1),
            tf.one_hot(tf.cast(ids, tf.uint8), 300, dtype=tf.float64),
            tf.one_hot(ids, 2, True, False),
            tf.one_hot(1, 3, on_value=0.5),
        ]

    assert_matches_tensorflow(build, [[0, 2, -1], [9, 1, 1]], 3)


def test_rearranging():
    def build(tf, x, dims):
        return with_gradient(
            tf,
            x,
            tf.reshape(x, [-1, 6]),
            tf.reshape(x, dims),
            tf.reshape(x, [tf.shape(x)[0], -1]),
            tf.expand_dims(x, -1),
            tf.squeeze(x),
            tf.squeeze(x, -2),
            tf.transpose(x),
            tf.transpose(x, [1, 3, 0, 2]),
            tf.tile(x, [2, 1, 3, dims[0]]),
            tf.broadcast_to(x, [2, 2, 3, 5, 4]),
        )

    assert_matches_tensorflow(build, ramp(2, 3, 1, 4), [2, -1, 3])


def test_reshape_of_nothing():
    def build(tf, x):
        return tf.reshape(x, [-1, 2]), tf.reshape(x, [0, -1]), tf.tile(x, [2, 0, 1])

    assert_matches_tensorflow(build, ramp(0, 3, 4))


def test_joining_and_splitting():
    def build(tf, x, y, sizes):
        return with_gradient(
            tf,
            x,
            tf.concat([x, y, x], -1),
            tf.concat([x], 0),
            tf.stack([x, x * 2], 1),
            tf.stack([1.0, x[0, 0]]),
            *tf.split(x, 3, 1),
            *tf.split(x, [1, -1, 0], -1),
            *tf.split(x, sizes, 1, num=2),
            *tf.unstack(x, 2),
        )

    assert_matches_tensorflow(build, ramp(2, 6), ramp(2, 0), [-1, 2])


def test_spellings_from_before_1_0(sess):
    tf, x = graphc, ramp(2, 4)
    pairs = [
        (tf.concat(1, [x, x]), np.hstack([x, x])),
        (tf.concat(concat_dim=0, values=[x, x]), np.vstack([x, x])),
        (tf.split(1, 2, x)[1], x[:, 2:]),
        (tf.split(split_dim=0, num_split=2, value=x)[1], x[1:]),
        (tf.pack(tf.unpack(x), 1), x.T),
        (tf.select(x > 3, x, -x), np.where(x > 3, x, -x)),
        (tf.reverse(x, [False, True]), x[:, ::-1]),
    ]
    for tensor, want in pairs:
        np.testing.assert_array_equal(sess.run(tensor), want)


def test_padding_and_reversing():
    def build(tf, x, paddings, lengths):
        return with_gradient(
            tf,
            x,
            tf.pad(x, paddings),
            tf.pad(x, [[0, 1], [0, 0], [2, 0]], constant_values=1.5),
            tf.pad(x, paddings, "REFLECT"),
            tf.pad(x, [[3, 0], [0, 0], [1, 2]], "symmetric"),
            tf.reverse(x, [0, -1]),
            tf.reverse_sequence(x, lengths, 1),
            tf.reverse_sequence(tf.transpose(x), lengths, 1, 2),
            tf.roll(x, [lengths[0], -7, 1], [1, 2, 1]),
            tf.roll(x, 0, 0),
        )

    assert_matches_tensorflow(build, ramp(3, 4, 2), [[1, 2], [3, 0], [0, 0]], [3, 0, 4])


def test_spatial_blocks():
    def build(tf, x):
        return with_gradient(
            tf,
            x,
            tf.space_to_batch_nd(x, [3, 2], [[1, 1], [0, 2]]),
            tf.space_to_batch_nd(x, [2], [[0, 0]]),
            tf.batch_to_space_nd(x, [2, 2], [[1, 0], [2, 3]]),
            tf.space_to_batch(x, [[0, 0], [0, 0]], 2),
            tf.batch_to_space(x, [[0, 1], [0, 0]], 2),
            tf.space_to_depth(x, 2),
            tf.depth_to_space(x, 2),
        ), tf.required_space_to_batch_paddings(tf.shape(x)[1:3], [3, 4], [[1, 0], [0, 0]])

    assert_matches_tensorflow(build, ramp(4, 4, 6, 8))


def test_static_shapes_are_as_specific_as_tensorflows():
    def build(tf):
        x, free = tf.placeholder(tf.float32, [None, 3, 4]), tf.placeholder(tf.float32)
        n, pair = tf.placeholder(tf.int32, []), tf.placeholder(tf.int32, [2])
        return [
            *(f(free) for f in (tf.shape, tf.size, tf.rank, tf.zeros_like, tf.where, tf.squeeze)),
            tf.reshape(free, [-1, 5]),
            tf.reshape(free, pair),
            tf.reshape(x, [tf.shape(x)[0], tf.shape(x)[2], 3]),
            tf.zeros([n, 7]),
            tf.zeros(tf.concat([tf.shape(x)[1:], [2]], 0)),
            tf.range(tf.shape(x)[1]),
            tf.transpose(free, [1, 0]),
            tf.expand_dims(x, n),
            tf.tile(free, [1, 2]),
            tf.pad(free, [[1, 1]]),
            tf.concat([x, free], 1),
            tf.stack([free, x], 2),
            tf.where(free > 0, x, free),
            tf.slice(free, [0, 0], [2, -1]),
            tf.slice(x, [0, n, 0], [-1, 2, -1]),
            x[n, 1:, ::n],
            tf.gather(x, pair, axis=1),
            tf.scatter_nd(tf.placeholder(tf.int32), free, [4, n]),
            tf.boolean_mask(x, tf.placeholder(tf.bool, [None, 3])),
            tf.unsorted_segment_sum(x, pair, 5),
            tf.sort(x, 1),
            tf.repeat(x, 2, 1),
            tf.sequence_mask(pair, 9),
            *tf.split(x, pair, 1),
            *tf.split(x, 2, n),
            *tf.dynamic_partition(x, pair, 2),
        ]

    assert_static_shapes(build)


@pytest.mark.parametrize(
    ("build", "value", "message"),
    [
        (lambda tf, n: tf.reshape(ramp(6), n), [4, -1], "Cannot reshape a tensor with 6"),
        (lambda tf, n: tf.reshape(ramp(6), n), [-1, -1], "Cannot reshape"),
        (lambda tf, n: tf.reshape(ramp(6), n), [-2, -3], "Cannot reshape"),
        (lambda tf, n: tf.zeros(n), [2, -1], "must not be negative"),
        (lambda tf, n: tf.range(3, 1, n), 1, "start <= limit"),
        (lambda tf, n: tf.range(1, 3, n), 0, "delta != 0"),
        (lambda tf, n: tf.range(0.0, n), np.inf, "too many"),
        (lambda tf, n: tf.tile(ramp(2), n), [-1], "must not be negative"),
        (lambda tf, n: tf.split(ramp(4), n, num=2), [3, 3], "Cannot split"),
        (lambda tf, x: tf.split(x, 2), ramp(3), "does not divide"),
        (lambda tf, x: tf.unstack(x, 2), ramp(3), "Cannot unstack"),
        (lambda tf, x: tf.squeeze(x, 0), ramp(3), "Can not squeeze"),
        (lambda tf, x: tf.ensure_shape(x, [2]), ramp(3), "must have shape"),
        (lambda tf, n: tf.pad(ramp(2), n, "REFLECT"), [[2, 0]], "too wide"),
        (lambda tf, n: tf.pad(ramp(2), n), [[-1, 0]], "must not be negative"),
        (lambda tf, n: tf.reverse_sequence(ramp(1, 2), n, 1), [3], "sequence length 3"),
        (lambda tf, n: tf.batch_to_space_nd(ramp(2, 1), [2], n), [[2, 1]], "cropped size"),
    ],
)
def test_bad_sizes_are_errors(build, value, message):
    assert_fails(build, value, message)
