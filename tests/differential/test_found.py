"""Faults that random programs found."""

import numpy as np
import pytest

import graphc
from tests.oracle import assert_matches_tensorflow, tensorflow

CUBE = np.random.default_rng(0).normal(size=(2, 3, 4)).astype(np.float32)

STATIC_SHAPES = {
    "einsum": lambda tf, x: tf.einsum("ab,bc->ca", x(None), x([2, 5])),
    "stitch": lambda tf, x: tf.dynamic_stitch([np.arange(300, dtype=np.int32)], [x([300, 2])]),
    "repeat": lambda tf, x: tf.repeat(x([0]), tf.cast(x([None]), tf.int32), 0),
    "index_of_unknown_rank": lambda tf, x: x([2, 3])[tf.cast(x(None), tf.int32)],
    "tile": lambda tf, x: tf.tile(x(None), [3, 0]),
    "set_diag": lambda tf, x: tf.matrix_set_diag(x([None, 3, 3]), x([2, 3])),
    "set_diag_of_unknown_rank": lambda tf, x: tf.matrix_set_diag(x(None), x([2, 3])),
    "reverse_sequence": lambda tf, x: tf.reverse_sequence(x([None, 3]), [1, 2], 1, 0),
    "batch_norm": lambda tf, x: tf.nn.fused_batch_norm(x([None] * 4), x([3]), x([3]))[0],
    "batch_norm_of_unknown_rank": lambda tf, x: tf.nn.fused_batch_norm(x(None), x([3]), x([3]))[0],
}


@pytest.mark.parametrize("build", STATIC_SHAPES.values(), ids=STATIC_SHAPES)
def test_static_shape_is_tensorflows(build):
    def shape(tf):
        with tf.Graph().as_default():
            return build(tf, lambda sizes: tf.placeholder(tf.float32, sizes)).shape.as_list()

    assert shape(graphc) == shape(tensorflow())


@pytest.mark.parametrize("axis", [0, 1, 2, -2])
def test_sort_of_unknown_rank(sess, axis):
    x = graphc.placeholder(graphc.float32)
    values, order = sess.run([graphc.sort(x, axis), graphc.argsort(x, axis)], {x: CUBE})
    np.testing.assert_array_equal(values, np.sort(CUBE, axis))
    np.testing.assert_array_equal(order, np.argsort(CUBE, axis))


def test_an_index_of_unknown_rank_must_be_a_scalar(sess):
    index = graphc.placeholder(graphc.int32)
    row = graphc.constant(CUBE)[index]
    np.testing.assert_array_equal(sess.run(row, {index: 1}), CUBE[1])
    with pytest.raises(graphc.errors.InvalidArgumentError):
        sess.run(row, {index: [0, 1]})


def test_a_mask_may_be_numbers():
    assert_matches_tensorflow(lambda tf, x, mask: tf.boolean_mask(x, mask), CUBE, [0, 2])


def test_xor_of_numbers_is_a_type_error():
    with pytest.raises(TypeError, match="bool"):
        graphc.logical_xor([True], graphc.zeros([1]))


def test_a_filter_of_another_type_is_a_type_error():
    images, filter = graphc.zeros([1, 4, 4, 1]), graphc.zeros([2, 2, 1, 1], graphc.float64)
    with pytest.raises(TypeError, match="float64"):
        graphc.nn.atrous_conv2d(images, filter, 2, "SAME")


def test_a_bias_of_another_type_is_a_value_error():
    with pytest.raises(ValueError, match="float64"):
        graphc.nn.bias_add(CUBE, graphc.zeros([4], graphc.float64))
