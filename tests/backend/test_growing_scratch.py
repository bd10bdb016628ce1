"""Attention over a length that changes keeps its scores in each thread's scratch."""

import numpy as np
import pytest

import graphc as tf
from tests.export.tools import needs

HEADS, WIDTH = 12, 32


@pytest.fixture
def attention():
    x = tf.placeholder(tf.float32, [HEADS, None, WIDTH])
    y = tf.nn.softmax(tf.matmul(x, x, transpose_b=True)) @ x
    session = tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=3))
    function = tf.compile(y, x, session)
    assert function.ir().count("= tiled") == 1
    return function


def check(function):
    for length in 3, 70, 17, 200, 0, 1, 333, 64:
        x = np.random.default_rng(length).standard_normal((HEADS, length, WIDTH), np.float32)
        x /= 3
        scores = np.exp(x.astype(np.float64) @ x.transpose(0, 2, 1))
        expected = scores / scores.sum(-1, keepdims=True) @ x
        np.testing.assert_allclose(function(x), expected, atol=1e-4)


def test_in_a_session(attention):
    check(attention)


@needs("cc")
@pytest.mark.parametrize("threads", [1, 7])
def test_in_a_library_with_another_number_of_threads(attention, threads, tmp_path):
    attention.export(tmp_path, target="native", threads=2)
    check(tf.load(tmp_path, threads=threads))


def test_scores_too_large_to_hold_are_an_error():
    x = tf.placeholder(tf.uint8, [HEADS, None, None])
    ones = tf.ones([HEADS, tf.shape(x)[1], tf.shape(x)[1]]) * tf.reduce_sum(tf.to_float(x))
    function = tf.compile(tf.reduce_max(tf.nn.softmax(ones), [1, 2]), x)
    for shape in (2, 1), (3, 2), (4, 4):
        np.testing.assert_allclose(function(np.ones((HEADS, *shape), np.uint8)), 1 / shape[0], 1e-6)
    with pytest.raises(tf.errors.ResourceExhaustedError):
        function(np.ones((HEADS, 1 << 30, 0), np.uint8))
