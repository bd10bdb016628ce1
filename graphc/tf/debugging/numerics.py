"""Checks for NaN and infinity."""

from __future__ import annotations

from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import control_dependencies, get_default_graph, name_scope
from graphc.graph.tensor import Operation, Tensor
from graphc.ops.control.debugging import CheckNumerics
from graphc.tf.basic import group
from graphc.tf.control.ordering import with_dependencies


def check_numerics(tensor: Any, message: str, name: str | None = None) -> Tensor:
    return CheckNumerics(tensor, message=message, name=name)


def verify_tensor_all_finite(
    t: Any = None, msg: Any = None, name: str | None = None, x: Any = None, message: Any = None
) -> Tensor:
    """Unlike `check_numerics`, this does not check the gradient."""
    if (t is None) == (x is None) or (msg is None) == (message is None):
        raise ValueError("Give one of `t` and `x`, and one of `msg` and `message`.")
    x = convert_to_tensor(x if t is None else t, name="x")
    with name_scope(name, "VerifyFinite", [x]):
        return with_dependencies([check_numerics(x, message if msg is None else msg)], x)


assert_all_finite = verify_tensor_all_finite


def add_check_numerics_ops() -> Operation:
    """An op that checks every float tensor of the graph so far, the earliest first."""
    checks: list[Tensor] = []
    for op in get_default_graph().get_operations():
        for tensor in op.outputs:
            if not tensor.dtype.is_floating:
                continue
            if op.subgraph is not None:
                raise ValueError(
                    "tf.add_check_numerics_ops() cannot look inside tf.cond or tf.while_loop."
                )
            with control_dependencies(checks[-1:]):
                checks.append(check_numerics(tensor, tensor.name))
    return group(checks[-1:])
