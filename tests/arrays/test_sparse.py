"""Sparse tensors."""

import numpy as np
import pytest

import graphc
from tests.arrays.checks import assert_fails, noise, with_gradient
from tests.oracle import assert_matches_tensorflow


def parts(dense):
    return np.argwhere(dense), dense[dense != 0], np.array(dense.shape)


MATRIX = noise(4, 5) * (noise(4, 5) > 0) * [[1], [0], [1], [-1]]
A = parts(MATRIX.astype(np.float32))
B = parts(np.roll(-MATRIX, 2, 0).astype(np.float32) + np.eye(4, 5, dtype=np.float32))
NOTHING = parts(np.zeros((4, 5), np.float32))


@pytest.mark.parametrize("sparse", [A, NOTHING])
def test_layout(sparse):
    def build(tf, *inputs):
        x = tf.SparseTensor(*inputs)
        backwards = tf.SparseTensor(x.indices[::-1], x.values[::-1], x.dense_shape)
        return [
            tf.sparse.to_dense(x),
            tf.sparse_tensor_to_dense(backwards, 7.0, validate_indices=False),
            tf.sparse_to_dense([1, 3], [5], 1.0),
            tf.sparse.from_dense(tf.sparse.to_dense(x)),
            tf.sparse_reorder(backwards),
            tf.sparse_reshape(x, [2, -1, 2]),
            tf.sparse_transpose(x),
            tf.sparse_retain(x, x.values > 0),
            tf.sparse_concat(1, [x, x]),
            tf.sparse_concat(0, [x, tf.sparse.eye(2, 7)], expand_nonconcat_dim=True),
            tf.sparse_slice(x, [1, 1], [9, 3]),
            tf.sparse_split(sp_input=x, num_split=3, axis=1),
            tf.sparse_fill_empty_rows(x, -1.0),
            tf.sparse_reset_shape(x),
            tf.sparse_reset_shape(x, [9, 9]),
            tf.sparse_to_indicator(tf.SparseTensor(x.indices, x.indices[:, 0], x.dense_shape), 6),
            tf.shape(x),
            tf.size(x),
            tf.rank(x),
        ]

    assert_matches_tensorflow(build, *sparse)


def test_arithmetic():
    def build(tf, dense, *inputs):
        a, b = tf.SparseTensor(*inputs[:3]), tf.SparseTensor(*inputs[3:])
        return [
            tf.sparse_add(a, b),
            tf.sparse_add(a, b, 1.2),
            tf.sparse_maximum(a, b),
            tf.sparse_minimum(a, b),
            tf.sparse_reduce_max(a, 1),
            tf.sparse_reduce_sum_sparse(a, 0, keepdims=True),
            tf.sparse_reduce_max_sparse(a, -1),
            a / 2.0,
            with_gradient(
                tf,
                a.values,
                tf.sparse_add(dense, a),
                tf.sparse_add(a, b).values,
                (a * dense[0]).values,
                tf.sparse_tensor_dense_matmul(a, dense, adjoint_a=True),
                tf.sparse_tensor_dense_matmul(a, dense, adjoint_b=True),
                tf.sparse_reduce_sum(a),
                tf.sparse_reduce_sum(a, 0, keepdims=True),
                tf.sparse_softmax(a).values,
            ),
            tf.gradients(tf.sparse.matmul(a, dense, adjoint_a=True), dense),
        ]

    assert_matches_tensorflow(build, noise(4, 5), *A, *B)


@pytest.mark.parametrize("normalize", [False, True])
def test_edit_distance(normalize):
    def build(tf, *inputs):
        return tf.edit_distance(
            tf.SparseTensor(*inputs[:3]), tf.SparseTensor(*inputs[3:]), normalize
        )

    a, b = np.random.default_rng(0).integers(0, 4, (2, 3, 4, 9))
    a[0, :2], b[0, 1:3] = 0, 0
    assert_matches_tensorflow(build, *parts(a), *parts(b))


def test_feeding_and_fetching(sess):
    x = graphc.sparse_placeholder(graphc.float32, [None, 5], "x")
    dense = graphc.sparse.to_dense(x)
    assert x.shape.as_list() == dense.shape.as_list() == [None, 5]
    value, got = sess.run([x, dense], {x: graphc.SparseTensorValue(*A)})
    assert isinstance(value, graphc.SparseTensorValue)
    np.testing.assert_array_equal(value.indices, A[0])
    np.testing.assert_allclose(got, MATRIX)
    assert not sess.run(dense, {x: ([], [], [2, 5])}).any()
    with pytest.raises(ValueError, match="Cannot feed a sparse value"):
        sess.run(dense, {x: ([], [], [2, 6])})


def test_placeholder_of_known_shape_needs_only_its_entries(sess):
    x = graphc.sparse_placeholder(graphc.int32, [3])
    assert sess.run(graphc.sparse.to_dense(x), {x.indices: [[1]], x.values: [7]}).tolist() == [
        0,
        7,
        0,
    ]


def test_placeholder_of_unknown_rank(sess):
    x = graphc.sparse_placeholder(graphc.float32)
    total = graphc.sparse_reduce_sum(graphc.sparse_reorder(x))
    assert sess.run(total, {x: A}) == pytest.approx(MATRIX.sum())
    assert sess.run(total, {x: ([[1]], [2], [3])}) == 2


@pytest.mark.parametrize(
    ("indices", "message"),
    [([[1], [0]], "out of order"), ([[1], [1]], "repeated"), ([[0], [3]], "sparse index 3")],
)
def test_bad_indices_are_errors(indices, message):
    assert_fails(lambda tf, i: tf.sparse_to_dense(i, [3], [1, 2]), indices, message)
