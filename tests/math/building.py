"""Inputs and graphs that several of these tests use."""

import numpy as np

import graphc
from graphc.graph.registry import OPS


def random(*shape, dtype=np.float64, seed=0):
    re, im = np.random.default_rng([seed, *shape]).normal(size=(2, *shape))
    return np.asarray(re + 1j * im if np.dtype(dtype).kind == "c" else re).astype(dtype)


def raw_op(tf, name, *inputs, **attributes):
    """An op that has no public function. TensorFlow is given graphc's names for its inputs."""
    if tf is graphc:
        return OPS[name](*inputs, **attributes)
    named = {argument.name: x for argument, x in zip(OPS[name].inputs, inputs, strict=True)}
    return getattr(tf.raw_ops, name)(**named, **attributes)


def loss(tf, y):
    """A real scalar to which no two elements, or parts of elements, matter alike."""
    weights = tf.reshape(tf.cast(tf.range(tf.size(y)) % 7 + 1, y.dtype.real_dtype), tf.shape(y))
    return tf.reduce_sum(tf.real(y) * weights + tf.imag(y) / weights)


def with_gradients(tf, ys, xs):
    return [(y, [g for g in tf.gradients(loss(tf, y), xs) if g is not None]) for y in ys]
