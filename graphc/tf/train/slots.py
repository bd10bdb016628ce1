"""Slots: variables that accompany another, and are named after it."""

from __future__ import annotations

import dataclasses
from typing import Any

from graphc.graph.graph import colocate_with
from graphc.graph.shapes import TensorShape
from graphc.graph.variable import Variable
from graphc.tf import arrays, basic, initializers
from graphc.tf.variables.scopes import get_variable, variable_scope


def create_slot(
    primary: Any, name: str, initializer: Any, shape: Any = None, dtype: Any = None
) -> Variable:
    """`initializer` is a tensor, or a callable that needs `shape` and `dtype`."""
    known = TensorShape(shape if callable(initializer) else initializer.shape)
    with variable_scope(None, f"{primary.op.name}/{name}"), colocate_with(primary):
        options: dict[str, Any] = {"trainable": False, "validate_shape": known.is_fully_defined()}
        slot = get_variable("", shape, dtype, initializer, partitioner=False, **options)
    if (part := getattr(primary, "_save_slice_info", None)) and slot.shape == primary.shape:
        # The slots of the parts are saved as slices too, under the name that TensorFlow gives.
        suffix = slot.op.name[len(primary.op.name) + 1 :]
        slot._save_slice_info = dataclasses.replace(part, full_name=f"{part.full_name}/{suffix}")
    return slot


def create_filled_slot(primary: Any, name: str, fill: float = 0) -> Variable:
    dtype = primary.dtype.base_dtype
    if primary.shape.is_fully_defined():
        initializer = initializers.constant(fill) if fill else initializers.zeros()
        return create_slot(primary, name, initializer, primary.shape, dtype)
    like = primary.initialized_value() if isinstance(primary, Variable) else primary
    return create_slot(primary, name, arrays.fill(arrays.shape(like), basic.constant(fill, dtype)))
