"""The variable that counts training steps."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.collections import GraphKeys
from graphc.graph.graph import Graph, get_default_graph
from graphc.graph.tensor import Tensor
from graphc.graph.variable import Variable
from graphc.tf import initializers
from graphc.tf.variables.scopes import get_variable

__all__ = [
    "assert_global_step",
    "create_global_step",
    "get_global_step",
    "get_or_create_global_step",
    "global_step",
]


def assert_global_step(global_step_tensor: Any) -> None:
    step = global_step_tensor
    is_tensor = isinstance(step, Variable | Tensor)
    if not (is_tensor and step.dtype.is_integer and step.shape.is_compatible_with([])):
        raise TypeError(f"The global step must be an integer scalar, not {step!r}")


def get_global_step(graph: Graph | None = None) -> Any:
    """The one member of its collection, or else the tensor named "global_step", or None."""
    graph = graph or get_default_graph()
    found = graph.get_collection(GraphKeys.GLOBAL_STEP)
    if not found and GraphKeys.GLOBAL_STEP in graph:
        found = graph.get_operation_by_name(GraphKeys.GLOBAL_STEP).outputs
    if len(found) != 1:
        return None
    assert_global_step(found[0])
    return found[0]


def create_global_step(graph: Graph | None = None) -> Variable:
    if get_global_step(graph) is not None:
        raise ValueError('"global_step" already exists.')
    with (graph or get_default_graph()).as_default():
        return get_variable(
            GraphKeys.GLOBAL_STEP,
            [],
            dtypes.int64,
            initializers.zeros(),
            trainable=False,
            collections=[GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP],
        )


def get_or_create_global_step(graph: Graph | None = None) -> Any:
    found = get_global_step(graph)
    return create_global_step(graph) if found is None else found


def global_step(sess: Any, global_step_tensor: Any) -> int:
    return int(sess.run(global_step_tensor))
