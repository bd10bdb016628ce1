"""Matrix roots, tridiagonal matrices, and dilation by `with_space_to_batch`."""

import numpy as np
import pytest

import graphc as tf
from tests.oracle import assert_matches_tensorflow
from tests.recorded import sample


def with_gradients(function):
    def build(tf, *inputs):
        y = function(tf, *inputs)
        return y, tf.gradients(y * y * y, list(inputs))

    return build


def test_square_root():
    x = sample("x", 2, 3, 3).astype(float) + 2 * np.eye(3)
    x[0] = [[2, 1, 0], [0, 2, 1], [0, 0, 2]]  # It has no basis of eigenvectors.

    def build(tf, x):
        y, (first,) = with_gradients(lambda tf, x: tf.linalg.sqrtm(x))(tf, x)
        return y, first, tf.gradients(first * first, x)

    assert_matches_tensorflow(build, x)
    assert_matches_tensorflow(lambda tf, x: tf.linalg.logm(x), x + 0.5j, ways=["fed"])


def test_a_real_matrix_without_a_real_root(sess):
    assert np.isnan(sess.run(tf.matrix_square_root([[-1.0, 0], [0, 1]]))).all()


@pytest.mark.parametrize("name", ["tridiagonal_solve", "tridiagonal_matmul"])
def test_tridiagonal(name):
    diagonals, rhs = (
        sample("diagonals", 2, 3, 5).astype(float),
        sample("rhs", 2, 5, 2).astype(float),
    )
    diagonals[0, 1, 0] = 0  # Only pivoting gets past this.
    function = with_gradients(lambda tf, *inputs: getattr(tf.linalg, name)(*inputs))
    assert_matches_tensorflow(function, diagonals, rhs, ways=["symbolic"])


def test_tridiagonal_layouts():
    def build(tf, x, rhs):
        solve = tf.linalg.tridiagonal_solve
        return (
            solve(x, rhs[0], "matrix", partial_pivoting=False),
            solve([x[0, :3], x[1], x[2, 1:]], rhs, "sequence", transpose_rhs=True),
            solve(x[:3, :1], rhs[0, :1]),
        )

    assert_matches_tensorflow(build, sample("x", 4, 4) + 1, sample("rhs", 2, 4), ways=["fed"])


def test_a_singular_tridiagonal_matrix(sess):
    with pytest.raises(tf.errors.InvalidArgumentError, match="not invertible"):
        sess.run(tf.linalg.tridiagonal_solve([[1.0, 0], [1, 1], [0, 1]], [1.0, 2]))


@pytest.mark.parametrize(
    ("padding", "rates", "axes"), [("SAME", [2, 3], None), ("VALID", [2], [2])]
)
def test_with_space_to_batch(padding, rates, axes):
    def dilated(tf, x, w):
        def convolve(x, count, padding):
            assert count == len(rates)
            return tf.nn.conv2d(x, w, 1, padding)

        return tf.nn.with_space_to_batch(x, rates, padding, convolve, [2, 2], axes)

    x, w = sample("x", 1, 5, 7, 2), sample("w", 2, 2, 2, 3)
    assert_matches_tensorflow(with_gradients(dilated), x, w, ways=["fed", "symbolic"])
