"""`tf.while_loop`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from graphc.graph import structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.fetches import Composite
from graphc.graph.graph import name_scope
from graphc.graph.registry import Overloading
from graphc.graph.shapes import TensorShape
from graphc.graph.subgraph import Subgraph
from graphc.graph.tensor import Tensor
from graphc.ops.control.build import add_parameter, build_while
from graphc.tf.basic import constant, stop_gradient
from graphc.tf.control import nests
from graphc.tf.control.branches import as_predicate, require_callable, runs_now


def _refines(shape: TensorShape, invariant: TensorShape) -> bool:
    return shape.most_specific_compatible_shape(invariant) == invariant


def _stated_invariants(variables: Any, stated: Any) -> list[Any]:
    """What is stated for each leaf of `variables`. A shape may itself be a list."""
    if not structure.is_nested(variables):
        return [stated]
    if not structure.is_nested(stated) or len(stated) != len(variables):
        raise ValueError(
            f"shape_invariants must have the structure of loop_vars: {stated!r} and {variables!r}"
        )
    pairs = zip(structure.children(variables), structure.children(stated), strict=True)
    return [shape for pair in pairs for shape in _stated_invariants(*pair)]


def _leaf_invariants(leaf: Any, stated: Any) -> list[TensorShape]:
    """The shape that each tensor of a loop variable keeps. Sparse values may change in count."""
    shapes = [x.shape for x in nests.leaf_tensors(leaf)]
    if hasattr(leaf, "with_flow") or leaf is None:
        return shapes
    stated = None if stated is None else TensorShape(getattr(stated, "shape", stated))
    if not isinstance(leaf, Composite):
        return shapes if stated is None else [stated]
    if isinstance(leaf, Overloading):
        return [TensorShape([None]).concatenate(x[1:]) for x in shapes]
    if leaf.components()[0] is leaf.values:  # type: ignore[attr-defined]
        rows = shapes[0] if stated is None else stated
        return [rows, rows[:1], *shapes[2:]]
    rank = shapes[2] if stated is None else stated
    return [TensorShape([None]).concatenate(rank), TensorShape([None]), rank]


def _invariants(variables: Any, stated: Any) -> list[TensorShape]:
    leaves = structure.flatten(variables)
    per_leaf = [None] * len(leaves) if stated is None else _stated_invariants(variables, stated)
    return [x for pair in zip(leaves, per_leaf, strict=True) for x in _leaf_invariants(*pair)]


def _check_shapes(
    initial: Sequence[Tensor], invariants: Sequence[TensorShape], following: Sequence[Tensor]
) -> None:
    for first, invariant, later in zip(initial, invariants, following, strict=True):
        if not _refines(later.shape, invariant):
            raise ValueError(
                f"Input tensor '{first.name}' enters the loop with shape {invariant}, but has shape "
                f"{later.shape} after one iteration. If it may vary, give tf.while_loop less "
                "specific `shape_invariants`."
            )


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: Any = None,
    return_same_structure: bool = False,
) -> Any:
    """Trips run one after another, so `parallel_iterations` and `swap_memory` change nothing."""
    require_callable(cond, "cond")
    require_callable(body, "body")
    if parallel_iterations < 1:
        raise TypeError("parallel_iterations must be a positive integer.")
    if not structure.is_nested(loop_vars):
        raise TypeError(f"loop_vars must be a list or a tuple, but is {loop_vars!r}.")
    if not loop_vars:
        raise ValueError("No loop variables provided")
    if runs_now(structure.flatten(loop_vars)):
        last = _run_now(cond, body, loop_vars, maximum_iterations)
        if not back_prop:
            last = nests.from_tensors(last, map(stop_gradient, nests.to_tensors(last)))
        return last[0] if len(last) == 1 and not return_same_structure else last
    with name_scope(name, "while", structure.flatten(loop_vars)) as scope:
        initial = nests.to_tensors(loop_vars)
        variables = nests.from_tensors(loop_vars, initial)
        invariants = _invariants(variables, shape_invariants)
        for tensor, invariant in zip(initial, invariants, strict=True):
            if not _refines(tensor.shape, invariant):
                raise ValueError(
                    f"The shape invariant specified for {tensor.name} is not compatible with its "
                    f"initial shape: it enters with {tensor.shape}, but the invariant is {invariant}."
                )
        count, limit = len(initial), None
        if maximum_iterations is not None:
            limit = convert_to_tensor(maximum_iterations, name="maximum_iterations")
            if limit.shape.rank:
                raise ValueError(f"maximum_iterations must be a scalar, but is {limit!r}.")
            initial.append(constant(0, limit.dtype, name="iteration_counter"))
            invariants.append(TensorShape([]))

        def call(function: Callable[..., Any], subgraph: Subgraph) -> Any:
            for tensor, shape in zip(initial, invariants, strict=True):
                add_parameter(subgraph, tensor.dtype, shape, graph.unique_name("Identity"))
            return function(*nests.from_tensors(variables, subgraph.parameters))

        graph = initial[0].graph
        test, step = Subgraph(graph), Subgraph(graph)
        with test.entered():
            again = as_predicate(call(cond, test))
            test.close([again if limit is None else (test.parameters[-1] < limit) & again])
        with step.entered():
            result = _like_variables(call(body, step), variables)
            step.close(nests.to_tensors(result) + [x + 1 for x in step.parameters[count:]])
        _check_shapes(initial, invariants, step.results)
        outputs = build_while(scope[:-1], initial, test, step).outputs[:count]
        final = nests.from_tensors(result, outputs if back_prop else map(stop_gradient, outputs))
    is_single = len(final) == 1 and (count == 1 or limit is not None)
    return final[0] if is_single and not return_same_structure else final


def _run_now(cond: Callable[..., Any], body: Callable[..., Any], variables: Any, limit: Any) -> Any:
    variables = nests.from_tensors(variables, nests.to_tensors(variables))
    for _ in itertools.count() if limit is None else range(int(limit)):
        if not as_predicate(cond(*variables)):
            break
        result = _like_variables(body(*variables), variables)
        variables = nests.from_tensors(result, nests.to_tensors(result))
    return variables


def _like_variables(result: Any, variables: Any) -> Any:
    """What a body returned, with an item for each loop variable."""
    if len(variables) == 1 and not (isinstance(result, list | tuple) and len(result) == 1):
        result = [result]
    try:
        nests.assert_same_kinds(list(variables), structure.as_list(result))
    except (TypeError, ValueError) as error:
        raise type(error)(f"The body must return what loop_vars holds: {error}") from None
    return result
