"""Part of a function as generated code for a block: one loop, or one call for each element."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from graphc import ir
from graphc.graph.lowering import Context, Lowered, NeedsValueError
from graphc.graph.plan import Plan
from graphc.graph.registry import OpDef
from graphc.graph.step import Settings, Step
from graphc.graph.store import Store
from graphc.graph.subgraph import Subgraph
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variant import Feeds
from graphc.ops.input.stacking import Ragged, column_of, rows_of

# The calls with effects that may run early. Whoever makes stages sees to it that tables are fixed.
_HARMLESS = {"Assert", "table lookup", "table size"}


class OneAtATimeError(Exception):
    """A function cannot be applied to a block."""


class _UnevenError(Exception):
    """The sizes of a loop's results could change from trip to trip."""


def check_unnoticed(lowered: Lowered) -> None:
    """Stages run before their elements are asked for, so they refuse whatever would show that."""
    calls = [x for x in lowered.function.walk() if x.primitive is ir.HOST_CALL and x.has_effect]
    if lowered.unranked or {x["function"].name for x in calls} - _HARMLESS:
        raise OneAtATimeError


def as_fed(array: ir.Array) -> ir.Array:
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


def _lower_loop(*, context: Context, body: Subgraph) -> list[ir.Value]:
    """The body's parameters hold blocks here."""
    blocks, writes = list(map(context.value, body.parameters)), list(body.writes)
    count = blocks[0].shape[0]

    def apply(trip: ir.Value, state: Sequence[Any]) -> Any:
        arguments = [ir.take(x, trip) for x in blocks]
        return context.inline(body, arguments, dict(zip(writes, state, strict=True)))

    state: list[Any] = list(map(context.latest, writes))
    with ir.building(trial := ir.Region()):
        like, _ = apply(ir.Value(ir.TensorType(ir.I64, ())), state)
    varying = ir.control.bound_in(trial)
    if not all(
        isinstance(x, ir.Value) and varying.isdisjoint(ir.sizes.symbols_in(x.shape)) for x in like
    ):
        raise _UnevenError

    def step(trip: ir.Value, *carried: ir.Value) -> list[ir.Value]:
        rows, following = apply(trip, carried[len(like) :])
        return [*map(lambda x, row: ir.scatter(x, [trip], row), carried, rows), *following]

    empty = [ir.zeros((count, *x.shape), x.dtype) for x in like]
    final = ir.repeat(count, step, empty + state)
    for variable, value in zip(writes, final[len(like) :], strict=True):
        context.slot(variable).write(value)
    return final[: len(like)]


_LOOP = OpDef("MapBlock", _lower_loop, [], [], {})


class _EarlyStep(Step):
    def __init__(
        self, plan: Plan, store: Store, parameters: Sequence[Tensor], threads: int
    ) -> None:
        super().__init__(plan, store, Settings(threads))
        self._parameters = parameters
        store.on_move.append(self.forget)

    def lower(self, types: Mapping[Tensor, ir.TensorType], constants: Feeds) -> Lowered:
        lowered = super().lower(types, constants)
        check_unnoticed(lowered)
        return lowered

    def _provide(self, need: NeedsValueError) -> None:
        if need.tensor not in self.plan.fed or need.tensor in self._parameters:
            raise OneAtATimeError
        super()._provide(need)


class _BlockStep(_EarlyStep):
    def _types_for(self, shapes: Mapping[Tensor, tuple[int, ...]]) -> dict[Tensor, ir.TensorType]:
        types, count = super()._types_for(shapes), ir.Symbol("block")
        for x in self._parameters:
            types[x] = ir.TensorType(types[x].dtype, (count, *types[x].shape[1:]))
        return types


class _RowStep(_EarlyStep):
    def _types_for(self, shapes: Mapping[Tensor, tuple[int, ...]]) -> dict[Tensor, ir.TensorType]:
        types = super()._types_for(shapes)
        for x in self._parameters:
            if x.shape.rank is not None and x.shape.is_compatible_with(shapes[x]):
                sizes = tuple(ir.Symbol("n") if n is None else n for n in x.shape.as_list())
                types[x] = ir.TensorType(types[x].dtype, sizes)
        return types


class CodeStage:
    def __init__(
        self, owner: Operation, body: Subgraph, captured: Sequence[Tensor], store: Store
    ) -> None:
        self._body, self._store, self._fed = body, store, [*body.parameters, *captured]
        inputs, types = body.parameters + body.captures, [x.dtype for x in body.results]
        # It stays out of the graph, which may be finalised.
        op = Operation(
            owner.graph, _LOOP, owner.name, inputs, {"body": body}, types, [], body.parent
        )
        op.position, op.origin = owner.position, owner.origin
        self._loop: Step | None = _BlockStep(
            self._plan(op.outputs), store, body.parameters, store.threads
        )

    def _plan(self, results: Sequence[Tensor]) -> Plan:
        return Plan(self._body.graph, results, [], self._fed, scope=self._body.parent)

    @functools.cached_property
    def _for_row(self) -> Step:
        return _RowStep(
            self._plan(self._body.results), self._store, self._body.parameters, threads=1
        )

    def _looped(self, given: Sequence[Any], captured: Feeds) -> list[Any] | None:
        if self._loop and not any(isinstance(x, Ragged) for x in given):
            arrays = [*map(as_fed, given), *captured.values()]
            try:
                return self._loop.run(dict(zip(self._fed, arrays, strict=True)))
            except _UnevenError:
                self._loop = None
        return None

    def _row_by_row(self, given: Sequence[Any], captured: Feeds) -> list[Any]:
        rows = [rows_of(x if isinstance(x, Ragged) else as_fed(x)) for x in given]
        rows += [[x] * len(given[0]) for x in captured.values()]
        step, entry, found = self._for_row, None, []
        for row in zip(*rows, strict=True):
            # The native entry takes them as they are, or declines.
            if entry is None or (results := entry(row)) is NotImplemented:
                results = step.run(dict(zip(self._fed, map(as_fed, row), strict=True)))
                variant = step.recent
                entry = variant.shortcut if variant and list(variant.types) == self._fed else None
            found.append(results)
        dtypes = [x.dtype.held_as for x in self._body.results]
        return list(map(column_of, zip(*found, strict=True), dtypes))

    def run(self, columns: dict[Tensor, Any], captured: Feeds) -> None:
        given = [columns[x] for x in self._body.parameters]
        results = self._looped(given, captured) or self._row_by_row(given, captured)
        columns.update(zip(self._body.results, results, strict=True))
