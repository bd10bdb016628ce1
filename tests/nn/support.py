"""Comparing ops and their gradients with TensorFlow's."""

import numpy as np

import graphc
from graphc.graph import registry, structure
from tests.oracle import assert_matches_tensorflow

WAYS = ("fed", "symbolic")


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype)


def raw(tf, op_type, *inputs, **attributes):
    """Add an op that has no public function."""
    if tf is graphc:
        return registry.OPS[op_type](*inputs, **attributes)
    from tensorflow.python.framework import op_def_registry

    names = [argument.name for argument in op_def_registry.get(op_type).input_arg]
    return getattr(tf.raw_ops, op_type)(**dict(zip(names, inputs, strict=True)), **attributes)


def weighted_sum(tf, y):
    """A scalar in which each element of `y` counts differently."""
    weights = tf.cos(tf.cast(tf.range(tf.size(y)), y.dtype))
    return tf.reduce_sum(y * tf.reshape(weights, tf.shape(y)))


def with_gradients(build, order=1):
    def extended(tf, *inputs):
        results = latest = structure.flatten(build(tf, *inputs))
        floats = [x for x in inputs if x.dtype.is_floating]
        for _ in range(order):
            loss = tf.add_n([weighted_sum(tf, y) for y in latest if y.dtype.is_floating])
            found = tf.gradients(loss, floats, unconnected_gradients="zero")
            latest = [tf.convert_to_tensor(g) for g in found]
            results = results + latest
        return results

    return extended


def check(build, *values, order=1, ways=WAYS, rtol=1e-4, atol=1e-4):
    """Values and `order` derivatives agree with TensorFlow."""
    assert_matches_tensorflow(
        with_gradients(build, order), *values, ways=ways, rtol=rtol, atol=atol
    )
