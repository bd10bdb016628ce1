"""Limiting tensors by value or by norm."""

from __future__ import annotations

from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.tf.math import elementwise

__all__ = ["clip_by_value"]


def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Any:
    with name_scope(name, "clip_by_value", [t, clip_value_min, clip_value_max]) as scope:
        values = convert_to_tensor(t, name="t")
        capped = elementwise.minimum(values, clip_value_max)
        clipped = elementwise.maximum(capped, clip_value_min, name=scope)
        values.shape.assert_is_compatible_with(clipped.shape)
        return clipped
