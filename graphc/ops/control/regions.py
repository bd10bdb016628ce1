"""Branches and loops. Each is one op that owns subgraphs and lowers to a node with regions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from graphc import ir
from graphc.graph import errors
from graphc.graph.lowering import Context, NeedsValueError
from graphc.graph.registry import op
from graphc.graph.subgraph import Subgraph, reached_by_gradient
from graphc.graph.tensor import Operation, Tensor
from graphc.ir import Value
from graphc.ops.basic import declared_shape


@op("Argument", "-> dtype", shapes=declared_shape)
def Argument(*, shape: Any) -> None:
    """A subgraph's parameter. Never lowered: its owner supplies the value."""


def _predicate(value: Value) -> Value:
    return ir.reshape(ir.expect_shape(value, (1,) * value.rank, "the condition"), ())


def _written_state(context: Context) -> dict[Operation, Value]:
    """The variables that the current op's subgraphs update, with their values before it."""
    state = {}
    for variable in context.op.writes:
        slot = context.slot(variable)
        state[variable] = slot.read()
    return state


def _finish(context: Context, values: Sequence[Value]) -> list[Value]:
    """Split a region's results into the op's outputs and the variables' new values."""
    count = len(context.op.outputs)
    for variable, value in zip(context.op.writes, values[count:], strict=True):
        context.record(variable, value)
    return list(values[:count])


def _fail_when_reached(error: errors.OpError) -> None:
    """Shapes that cannot work are an error only if the branch or loop body runs."""
    origin, ir.core.cursor.origin = ir.core.cursor.origin, None
    ir.check(ir.constant(False), error.message)
    ir.core.cursor.origin = origin


def _branch_shapes(op: Operation) -> list[Any]:
    results = zip(
        op.attributes["then_branch"].results, op.attributes["else_branch"].results, strict=True
    )
    return [a.shape.most_specific_compatible_shape(b.shape) for a, b in results]


def _branch_sources(output: Tensor) -> Iterable[Tensor]:
    branches = [output.op.attributes[key] for key in ("then_branch", "else_branch")]
    reached = reached_by_gradient(
        [x.results[output.value_index] for x in branches], set(output.op.inputs)
    )
    return [x for x in output.op.inputs if x in reached]


@op("If", "bool, *Tin -> *Tout", shapes=_branch_shapes, differentiable=_branch_sources)
def If(*, context: Context, then_branch: Subgraph, else_branch: Subgraph) -> list[Value]:
    """Its inputs after the predicate are what the branches capture."""
    tensor = context.op.inputs[0]
    predicate = _predicate(context.value(tensor))
    state = _written_state(context)

    def lower(branch: Subgraph) -> list[Value]:
        results, updated = context.inline(branch, [], state)
        return results + updated

    if (taken := ir.known.truth(predicate)) is not None:
        return _finish(context, lower(then_branch if taken else else_branch))
    regions: list[ir.Region] = []
    failures: dict[int, errors.OpError] = {}
    for position, branch in enumerate((then_branch, else_branch)):
        regions.append(ir.Region())
        try:
            with ir.building(regions[-1]):
                regions[-1].results = lower(branch)
        except errors.InvalidArgumentError as error:
            failures[position] = error
    for position, failure in failures.items():
        if len(failures) == len(regions):
            raise failure
        regions[position] = failing = ir.Region()
        with ir.building(failing):
            _fail_when_reached(failure)
            for x in regions[1 - position].results:
                failing.results.append(
                    ir.zeros([n if isinstance(n, int) else 0 for n in x.shape], x.dtype)
                )
    try:
        return _finish(context, ir.control.choose(predicate, *regions))
    except ir.control.RankMismatchError:
        if tensor.op.subgraph is not None:
            raise
        raise NeedsValueError(tensor, elements=True) from None


def _loop_sources(output: Tensor) -> Iterable[Tensor]:
    op, body = output.op, output.op.attributes["body"]
    outside = set(body.captures)
    positions, pending = set[int](), [output.value_index]
    reached: set[Tensor] = set()
    while pending:
        positions.update(pending)
        reached |= reached_by_gradient([body.results[at] for at in pending], outside)
        pending = [
            at for at, x in enumerate(body.parameters) if x in reached and at not in positions
        ]
    return [op.inputs[at] for at in sorted(positions)] + [x for x in body.captures if x in reached]


@op(
    "While",
    "*T, *Tcaptured -> *T",
    shapes=lambda op: [x.shape for x in op.attributes["body"].parameters],
    differentiable=_loop_sources,
)
def While(*, context: Context, cond: Subgraph, body: Subgraph) -> list[Value]:
    count = len(context.op.outputs)
    variables = context.op.writes

    def through(subgraph: Subgraph, carried: Sequence[Value]) -> tuple[list[Value], list[Value]]:
        return context.inline(
            subgraph, carried[:count], dict(zip(variables, carried[count:], strict=True))
        )

    def test(carried: Sequence[Value]) -> tuple[Value, list[Value]]:
        (again,), state = through(cond, carried)
        return _predicate(again), [*carried[:count], *state]

    def step(trip: Value, *carried: Value) -> tuple[Value, Sequence[Value]]:
        try:
            results, state = through(body, carried)
        except errors.InvalidArgumentError as error:
            _fail_when_reached(error)
            return ir.constant(False), carried
        return test(results + state)

    initial = [*map(context.value, context.op.inputs[:count]), *_written_state(context).values()]
    return _finish(context, ir.loop(*test(initial), step))
