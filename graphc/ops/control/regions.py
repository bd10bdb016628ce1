"""Branches and loops. Each is one op that owns subgraphs and lowers to a node with regions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from graphc import ir
from graphc.graph import bundles, errors
from graphc.graph.bundles import Bundle, Item, Unranked
from graphc.graph.lowering import Context, NeedsValueError
from graphc.graph.registry import op
from graphc.graph.subgraph import Subgraph, reached_by_gradient
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.unknowns import unknown_source
from graphc.ir import Value
from graphc.ops.basic import declared_shape

# What is wrong in a branch or a loop's body is an error only if that part runs.
_CODES = {
    errors.InvalidArgumentError: "INVALID_ARGUMENT",
    errors.FailedPreconditionError: "FAILED_PRECONDITION",
}
_DEFERRED = tuple(_CODES)


@op("Argument", "-> dtype", shapes=declared_shape)
def Argument(*, shape: Any) -> None:
    """A subgraph's parameter. Never lowered: its owner supplies the value."""


def _predicate(value: Value) -> Value:
    return ir.reshape(ir.expect_shape(value, (1,) * value.rank, "the condition"), ())


def _written_state(context: Context) -> dict[Operation, Item]:
    """The variables that the current op's subgraphs update, with their values before it."""
    return {variable: context.latest(variable) for variable in context.op.writes}


def _finish(context: Context, items: Sequence[Item]) -> list[Item]:
    """Split a region's results into the op's outputs and the variables' new values."""
    count = len(context.op.outputs)
    for variable, item in zip(context.op.writes, items[count:], strict=True):
        context.slot(variable).write(item)
    return list(items[:count])


def _fail_when_reached(error: errors.OpError) -> None:
    origin, ir.core.cursor.origin = ir.core.cursor.origin, None  # The message has its own.
    ir.check(ir.constant(False), error.message, code=_CODES[type(error)])
    ir.core.cursor.origin = origin


def _branch_shapes(op: Operation) -> list[Any]:
    results = zip(
        op.attributes["then_branch"].results, op.attributes["else_branch"].results, strict=True
    )
    return [a.shape.most_specific_compatible_shape(b.shape) for a, b in results]


def reached_inside(output: Tensor) -> set[Tensor]:
    """The tensors of an If's branches or a While's body that a gradient of `output` reaches."""
    op, position = output.op, output.value_index
    if op.type == "If":
        results = [op.attributes[key].results[position] for key in ("then_branch", "else_branch")]
        return reached_by_gradient(results, set(op.inputs))
    body = op.attributes["body"]
    outside = set(body.captures)
    positions, pending = set[int](), [position]
    reached: set[Tensor] = set()
    while pending:
        positions.update(pending)
        reached |= reached_by_gradient([body.results[at] for at in pending], outside)
        pending = [
            at for at, x in enumerate(body.parameters) if x in reached and at not in positions
        ]
    return reached


def _branch_sources(output: Tensor) -> Iterable[Tensor]:
    reached = reached_inside(output)
    return [x for x in output.op.inputs if x in reached]


def _ranks_differ(a: Item, b: Item) -> bool:
    return isinstance(a, Value) and isinstance(b, Value) and a.rank != b.rank


def _joined(item: Item, other: Item, hidden: set[ir.Symbol]) -> Item:
    if isinstance(item, Value) and _ranks_differ(item, other):
        return Unranked.holding(item)
    return bundles.conform(item, other, hidden)


@op("If", "bool, *Tin -> *Tout", shapes=_branch_shapes, differentiable=_branch_sources)
def If(*, context: Context, then_branch: Subgraph, else_branch: Subgraph) -> list[Item]:
    """Its inputs after the predicate are what the branches capture."""
    tensor = context.op.inputs[0]
    predicate = _predicate(context.value(tensor))
    state = _written_state(context)

    def lower(branch: Subgraph) -> list[Item]:
        results, updated = context.inline(branch, [], state)
        return results + updated

    if (taken := ir.known.truth(predicate)) is not None:
        return _finish(context, lower(then_branch if taken else else_branch))
    regions = [ir.Region(), ir.Region()]
    sides: dict[int, list[Item]] = {}
    for side, branch in enumerate((then_branch, else_branch)):
        try:
            with ir.building(regions[side]):
                sides[side] = lower(branch)
        except _DEFERRED as error:
            if side and not sides:
                raise
            regions[side] = ir.Region()
            with ir.building(regions[side]):
                _fail_when_reached(error)
    if len(sides) == 1:
        ((side, like),) = sides.items()
        regions[side].results = bundles.flatten(like)
        with ir.building(failing := regions[1 - side]):
            failing.results = list(map(bundles.placeholder_for, regions[side].results))
    else:
        if context.parent is None and any(map(_ranks_differ, sides[0], sides[1])):
            # Code for each value of the predicate keeps every rank known.
            source = unknown_source(context, tensor)
            raise NeedsValueError(tensor if source is None else source, elements=True)
        hidden = ir.control.bound_in(regions[0]) | ir.control.bound_in(regions[1])
        for side, region in enumerate(regions):
            with ir.building(region):
                pairs = zip(sides[side], sides[1 - side], strict=True)
                like = sides[side] = [_joined(item, other, hidden) for item, other in pairs]
                region.results = bundles.flatten(like)
    return _finish(context, bundles.rebuild(like, ir.control.choose(predicate, *regions)))


def _loop_sources(output: Tensor) -> Iterable[Tensor]:
    op, body = output.op, output.op.attributes["body"]
    reached = reached_inside(output)
    positions = [
        at for at, x in enumerate(body.parameters) if x in reached or at == output.value_index
    ]
    return [op.inputs[at] for at in positions] + [x for x in body.captures if x in reached]


@op(
    "While",
    "*T, *Tcaptured -> *T",
    shapes=lambda op: [x.shape for x in op.attributes["body"].parameters],
    differentiable=_loop_sources,
)
def While(*, context: Context, cond: Subgraph, body: Subgraph) -> list[Item]:
    """Its inputs after the loop variables are what the subgraphs capture."""
    tensors = context.op.inputs[: len(context.op.outputs)]
    initial = [
        context.value(x) if isinstance(item := context.item(x), Unranked) else item for x in tensors
    ]
    for position, (parameter, result) in enumerate(zip(body.parameters, body.results, strict=True)):
        if _is_copy(result, parameter):
            initial[position] = _Invariant((initial[position],))
    initial += _written_state(context).values()
    while True:
        # A trip may give an item a more general form: a TensorArray learns its element shape, say.
        attempt = _Loop(context, cond, body, initial)
        with ir.building(region := ir.Region()):
            final = attempt.run()
        hidden = {symbol for node in region.walk() for symbol in node.binds}
        pairs = zip(initial, attempt.following, strict=True)
        general = [bundles.conform(item, later, hidden) for item, later in pairs]
        if list(map(bundles.form_of, general)) == list(map(bundles.form_of, initial)):
            ir.control.splice(region)
            return _finish(context, list(map(_unwrapped, final)))
        initial = general


@dataclass(frozen=True, eq=False)
class _Invariant(Bundle):
    """A loop variable that the body returns as it is. It has no parts, so no loop carries it."""

    held: tuple[Item]


def _unwrapped(item: Item) -> Item:
    return item.held[0] if isinstance(item, _Invariant) else item


def _is_copy(tensor: Tensor, original: Tensor) -> bool:
    while tensor.op.type in ("Identity", "IdentityN"):
        tensor = tensor.op.inputs[tensor.value_index]
    return tensor is original


class _Loop:
    """One attempt at lowering a While, with the loop variables and variables in given forms."""

    def __init__(
        self, context: Context, cond: Subgraph, body: Subgraph, initial: list[Item]
    ) -> None:
        self.context, self.cond, self.body = context, cond, body
        self.count = len(body.parameters)
        self.initial = initial
        # What the last trip to be lowered gave.
        self.following = initial

    def run(self) -> list[Item]:
        start, entering = self._test(self.initial)
        if list(map(bundles.form_of, entering)) != list(map(bundles.form_of, self.initial)):
            self.following = entering
            return entering
        return bundles.rebuild(entering, ir.loop(start, bundles.flatten(entering), self._trip))

    def _through(self, subgraph: Subgraph, carried: list[Item]) -> tuple[list[Item], list[Item]]:
        state = dict(zip(self.context.op.writes, carried[self.count :], strict=True))
        return self.context.inline(subgraph, list(map(_unwrapped, carried[: self.count])), state)

    def _test(self, carried: list[Item]) -> tuple[Value, list[Item]]:
        (again,), state = self._through(self.cond, carried)
        if not isinstance(again, Value):
            assert isinstance(again, Unranked)
            again = again.shaped((), "the condition")
        return _predicate(again), carried[: self.count] + state

    def _trip(self, trip: Value, *values: Value) -> tuple[Value, Sequence[Value]]:
        carried = bundles.rebuild(self.initial, values)
        failing = self.context.lowered.failing
        failing.pop(self.context.op, None)
        try:
            with ir.building(region := ir.Region()):
                results, state = self._through(self.body, carried)
                again, self.following = self._test(list(map(_next_value, results + state, carried)))
        except _DEFERRED as error:
            _fail_when_reached(error)
            failing[self.context.op] = error
            self.following = self.initial
            return ir.constant(False), values
        ir.control.splice(region)
        following = list(map(bundles.conform, self.following, carried))
        # One whose form has changed makes this attempt void, so what it passes on does not matter.
        return again, bundles.flatten(
            new if bundles.form_of(new) == bundles.form_of(old) else old
            for new, old in zip(following, carried, strict=True)
        )


def _next_value(new: Item, old: Item) -> Item:
    if isinstance(old, _Invariant):
        return old
    if isinstance(new, Unranked) and isinstance(old, Value):
        return new.shaped([None] * old.rank, "a loop variable's next value")
    if _ranks_differ(new, old):
        raise NotImplementedError(
            "a loop variable cannot change its rank from one trip to the next"
        )
    return new
