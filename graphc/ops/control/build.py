"""Adding an If or a While to a graph, for `tf.cond`, `tf.while_loop` and imported graphs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphc.graph.dtypes import DType
from graphc.graph.shapes import TensorShape
from graphc.graph.subgraph import Subgraph
from graphc.graph.tensor import Operation, Tensor
from graphc.ops.control.regions import Argument, If, While


def add_parameter(subgraph: Subgraph, dtype: DType, shape: Any, name: str) -> Tensor:
    """A loop variable as a condition or a body sees it. `name` is a full name, not yet taken."""
    with subgraph.entered():
        attributes = {"dtype": dtype, "shape": TensorShape(shape)}
        subgraph.parameters += Argument.create(subgraph.graph, name, [], attributes).outputs
    return subgraph.parameters[-1]


def _dtypes(tensors: Sequence[Tensor]) -> list[DType]:
    return [x.dtype.base_dtype for x in tensors]


def _from_outside(*subgraphs: Subgraph) -> tuple[list[Tensor], list[Operation]]:
    captures = dict.fromkeys(x for subgraph in subgraphs for x in subgraph.captures)
    return list(captures), [op for subgraph in subgraphs for op in subgraph.outer_controls]


def build_if(
    name: str, predicate: Tensor, then_branch: Subgraph, else_branch: Subgraph
) -> Operation:
    """Both branches are closed, and give results of the same dtypes."""
    types, other_types = _dtypes(then_branch.results), _dtypes(else_branch.results)
    if types != other_types:
        raise ValueError(
            f"{If.describe(name)}: the outputs of true_fn and false_fn must have the same type, "
            f"but have {types} and {other_types}"
        )
    captures, controls = _from_outside(then_branch, else_branch)
    attributes = {
        "Tin": _dtypes(captures),
        "Tout": types,
        "then_branch": then_branch,
        "else_branch": else_branch,
    }
    return If.create(predicate.graph, name, [predicate, *captures], attributes, controls)


def build_while(name: str, initial: Sequence[Tensor], cond: Subgraph, body: Subgraph) -> Operation:
    """Both subgraphs are closed, and have a parameter for each of `initial`."""
    types, next_types = _dtypes(initial), _dtypes(body.results)
    if types != next_types:
        raise TypeError(
            f"{While.describe(name)}: the loop variables enter with the types {types}, "
            f"but have {next_types} after one iteration"
        )
    captures, controls = _from_outside(cond, body)
    attributes = {"T": types, "Tcaptured": _dtypes(captures), "cond": cond, "body": body}
    return While.create(body.graph, name, [*initial, *captures], attributes, controls)
