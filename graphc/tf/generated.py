"""Ops under the names of TensorFlow's generated modules, such as `training_ops.apply_adam`."""

from __future__ import annotations

from graphc.graph.registry import OPS, OpDef
from graphc.tf.namespaces import lacking


def __getattr__(name: str) -> OpDef:
    """Inputs are given by position, and attributes by keyword."""
    wanted = name.replace("_", "")
    for op_type, definition in OPS.items():
        if op_type.lower() == wanted and not name.startswith("__"):
            return definition
    raise AttributeError(lacking(f"the op {name}"))
