"""Values that wait for other operations."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from graphc.graph.graph import control_dependencies, name_scope
from graphc.graph.tensor import Operation
from graphc.tf.basic import group, identity
from graphc.tf.control import nests


def with_dependencies(
    dependencies: Iterable[Any], output_tensor: Any, name: str | None = None
) -> Any:
    """`output_tensor`, once `dependencies` have run."""
    dependencies = list(dependencies)
    with (
        name_scope(name, "control_dependency", [*dependencies, output_tensor]) as scope,
        control_dependencies(dependencies),
    ):
        if isinstance(output_tensor, Operation):
            return group(output_tensor, name=scope)
        leaf = nests.as_leaf(output_tensor)
        first, *others = nests.leaf_tensors(leaf)
        return nests.from_tensors(leaf, [identity(first, scope), *map(identity, others)])


def tuple(
    tensors: Sequence[Any], name: str | None = None, control_inputs: Iterable[Any] | None = None
) -> list[Any]:
    """`tensors`, none of them before all of them and `control_inputs` have been computed."""
    with name_scope(name, "tuple", tensors):
        leaves = [x if isinstance(x, Operation) else nests.as_leaf(x) for x in tensors]
        waited = [x for x in leaves if x is not None] + list(control_inputs or ())
        if not waited:
            raise ValueError(f"Must have at least one Tensor: {tensors}")
        gate = group(waited)
        return [None if x is None else with_dependencies([gate], x) for x in leaves]
