"""Gradients whose work must follow their data, and not a larger shape that it stands for."""

import numpy as np
import pytest

import graphc
from tests.arrays.checks import noise
from tests.oracle import assert_matches_tensorflow


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("pool", ["max_pool", "avg_pool"])
def test_one_window_over_an_axis(pool, stride):
    def build(tf, x):
        y = getattr(tf.nn, pool)(x, [1, 8 - stride, 2, 1], [1, stride, 1, 1], "VALID")
        return tf.gradients(y * y, x)

    assert_matches_tensorflow(build, noise(2, 7, 3, 2).astype(np.float32))


def test_the_gradient_of_one_window_sums_no_taps():
    x = graphc.placeholder(graphc.float32, [2, 512, 1, 8])
    y = graphc.nn.avg_pool(x, [1, 512, 1, 1], [1, 1, 1, 1], "VALID")
    step = graphc.compile(graphc.gradients(y * y, x), x)
    assert "512, 512" not in step.ir("ssa")


def test_scaling_a_huge_sparse_matrix_by_a_column(sess):
    size = 10**6
    column = graphc.placeholder(graphc.float32, [size, 1])
    matrix = graphc.SparseTensor([[0, 5], [0, 9], [size - 1, 2]], [1.0, 2.0, 4.0], [size, size])
    (gradient,) = graphc.gradients((matrix * column).values, column)
    found = sess.run(gradient, {column: np.ones((size, 1))})
    assert (found[0, 0], found[-1, 0], found.sum()) == (3, 4, 7)
