"""What the tests of array ops share."""

import math

import numpy as np
import pytest

import graphc
from graphc.graph import structure
from tests.oracle import evaluate, tensorflow


def ramp(*shape):
    return np.arange(math.prod(shape), dtype=np.float32).reshape(shape)


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def with_gradient(tf, x, *outputs):
    """The outputs, and a gradient in which each of their elements has a weight of its own."""
    flat = tf.concat([tf.reshape(y, [-1]) for y in outputs], 0)
    weights = tf.cast(tf.range(tf.size(flat)) % 7 + 1, flat.dtype)
    return [*outputs, tf.convert_to_tensor(tf.gradients(flat * weights, x)[0])]


def assert_fails(build, value, message, error=graphc.errors.InvalidArgumentError):
    """The fault shows only at run time, where generated code must catch it."""
    with pytest.raises(error, match=message):
        evaluate(graphc, "symbolic", build, value)


def assert_static_shapes(build):
    """graphc knows whatever TensorFlow knows of each result's shape."""
    with tensorflow().Graph().as_default():
        wanted = structure.flatten(build(tensorflow()))
    for ours, theirs in zip(structure.flatten(build(graphc)), wanted, strict=True):
        sizes = None if theirs.shape.rank is None else theirs.shape.as_list()
        assert ours.shape.merge_with(sizes) == ours.shape, ours.name
