"""Slots: variables that accompany another, and are named after it."""

from __future__ import annotations

from typing import Any

import graphc as tf
from graphc.graph.variable import Variable


def create_slot(
    primary: Any, name: str, initializer: Any, shape: Any = None, dtype: Any = None
) -> Variable:
    """`initializer` is a tensor, or a callable that needs `shape` and `dtype`."""
    known = tf.TensorShape(shape if callable(initializer) else initializer.shape)
    with tf.variable_scope(None, f"{primary.op.name}/{name}"):
        return tf.get_variable(
            "", shape, dtype, initializer, trainable=False, validate_shape=known.is_fully_defined()
        )


def create_filled_slot(primary: Any, name: str, fill: float = 0) -> Variable:
    dtype = primary.dtype.base_dtype
    if primary.shape.is_fully_defined():
        initializer = tf.initializers.constant(fill) if fill else tf.initializers.zeros()
        return create_slot(primary, name, initializer, primary.shape, dtype)
    like = primary.initialized_value() if isinstance(primary, Variable) else primary
    return create_slot(primary, name, tf.fill(tf.shape(like), tf.constant(fill, dtype)))
