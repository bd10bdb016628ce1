"""The functions that datasets apply, compiled for one element or as a loop over a block."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.errors import OpError, UnimplementedError
from graphc.graph.lowering import Context, NeedsValueError
from graphc.graph.plan import Plan
from graphc.graph.registry import OpDef
from graphc.graph.shapes import TensorShape
from graphc.graph.step import Settings, Step
from graphc.graph.store import Store
from graphc.graph.subgraph import Subgraph, walk
from graphc.graph.tensor import Operation, Tensor
from graphc.ops.data.blocks import (
    Block,
    Element,
    Stream,
    alone,
    block_length,
    element_bytes,
    elements_of,
    held,
    part,
)
from graphc.ops.input.hosting import Site

# Ops that treat more axes in front as more elements, with the input that may have them. They run in
# Python, so they are applied to a whole block before the loop.
_ROW_BY_ROW = {
    "LookupTableFindV2": 1,
    **dict.fromkeys(["DecodeCSV", "DecodeRaw", "StringToNumber"], 0),
    **dict.fromkeys(["ParseExample", "ParseExampleV2", "ParseSingleExample"], 0),
    **dict.fromkeys(["StringToHashBucket", "StringToHashBucketFast", "StringStrip"], 0),
    **dict.fromkeys(["AsString", "StaticRegexReplace", "StringLength", "StringLower"], 0),
    **dict.fromkeys(["Cast", "Identity"], 0),
}
_SLOW_CALLS = ("Decode", "ReadFile", "PyFunc")
# Small, because nothing is known yet of how large the results are.
_FIRST_BLOCK = 4


class _OneAtATimeError(Exception):
    """A function cannot be applied to a block."""


def _takes_block(op: Operation, in_blocks: set[Tensor], fixed: set[Tensor]) -> bool:
    if op.type not in _ROW_BY_ROW or op.control_inputs:
        return False
    others = list(op.inputs)
    rows = others.pop(_ROW_BY_ROW[op.type])
    if op.type.startswith("Parse"):
        shapes = map(TensorShape, op.attributes["dense_shapes"])
        if op.attributes["sparse_types"] or not all(x.is_fully_defined() for x in shapes):
            return False
    return rows in in_blocks and rows.shape.rank is not None and fixed.issuperset(others)


def _lower_for_block(*, context: Context, function: Subgraph) -> list[ir.Value]:
    """The function's parameters hold blocks here."""
    owner, in_blocks, fixed = context.op, set(function.parameters), set(function.captures)
    count = context.value(function.parameters[0]).shape[0]
    before = []
    for op in function.operations:
        if _takes_block(op, in_blocks, fixed):
            in_blocks.update(op.outputs)
        elif op.type in ("Reshape", "Identity", "Cast", "Pack") and fixed.issuperset(op.inputs):
            fixed.update(op.outputs)  # The default values of parsers.
        else:
            continue
        before.append(op)
    context.lower(before)
    context.op = owner
    body = copy.copy(function)
    body.parameters = sorted(in_blocks, key=lambda x: (x.op.position, x.value_index))
    body.operations = [op for op in function.operations if op not in before]
    body.results = [x for x in function.results if x not in in_blocks]
    looped = iter(_loop(context, body, count))
    return [context.value(x) if x in in_blocks else next(looped) for x in function.results]


def _loop(context: Context, body: Subgraph, count: ir.Size) -> list[ir.Value]:
    blocks, writes = list(map(context.value, body.parameters)), list(body.writes)

    def apply(trip: ir.Value, state: Sequence[Any]) -> Any:
        arguments = [ir.take(x, trip) for x in blocks]
        return context.inline(body, arguments, dict(zip(writes, state, strict=True)))

    state: list[Any] = list(map(context.latest, writes))
    with ir.building(trial := ir.Region()):
        like, _ = apply(ir.Value(ir.TensorType(ir.I64, ())), state)
    calls = {x["function"].name for x in trial.walk() if x.primitive is ir.HOST_CALL}
    varying = ir.control.bound_in(trial)
    if calls - {"Assert"} or not all(
        isinstance(x, ir.Value) and varying.isdisjoint(ir.sizes.symbols_in(x.shape)) for x in like
    ):
        raise _OneAtATimeError

    def step(trip: ir.Value, *carried: ir.Value) -> list[ir.Value]:
        rows, following = apply(trip, carried[len(like) :])
        return [*map(lambda x, row: ir.scatter(x, [trip], row), carried, rows), *following]

    empty = [ir.zeros((count, *x.shape), x.dtype) for x in like]
    final = ir.repeat(count, step, empty + state)
    for variable, value in zip(writes, final[len(like) :], strict=True):
        context.slot(variable).write(value)
    return final[: len(like)]


_FOR_BLOCK = OpDef("MapBlock", _lower_for_block, [], [], {})


class _BlockStep(Step):
    def __init__(self, owner: Operation, function: Subgraph, fed: list[Tensor], store: Store):
        # It stays out of the graph, which may be finalised.
        inputs, types = function.parameters + function.captures, [x.dtype for x in function.results]
        op = Operation(
            owner.graph, _FOR_BLOCK, owner.name, inputs, {"function": function}, types, [], function
        )
        op.position, op.origin = owner.position, owner.origin
        plan = Plan(owner.graph, op.outputs, [], fed, scope=function)
        super().__init__(plan, store, Settings(store.threads))
        self._parameters = function.parameters

    def _types_for(self, shapes: Mapping[Tensor, tuple[int, ...]]) -> dict[Tensor, ir.TensorType]:
        types, count = super()._types_for(shapes), ir.Symbol("block")
        for x in self._parameters:
            types[x] = ir.TensorType(types[x].dtype, (count, *types[x].shape[1:]))
        return types

    def _provide(self, need: NeedsValueError) -> None:
        if need.tensor not in self.plan.fed or need.tensor in self._parameters:
            raise _OneAtATimeError
        super()._provide(need)


def _is_compiled_in(capture: Tensor) -> bool:
    """Constants, handles and variables are not fed to a function."""
    return capture.is_live or (capture.op.op_def.is_global and capture.op.type != "Placeholder")


def _may_run_early(function: Subgraph) -> bool:
    """Whether its results are the same whenever it runs. Lowering finds any calls into Python."""
    tables = [x.inputs[0].op for x in walk(function.operations) if x.type == "LookupTableFindV2"]
    return (
        all(x.type == "HashTableV2" for x in tables)
        and not any(x.is_live for x in function.captures)
        and not function.outer_controls
    )


def _unordered_calls(operations: Sequence[Operation]) -> list[Tensor] | None:
    """The results of the slow calls that no draw or update precedes. None if nothing has state.

    Only these may run for several elements at once: two threads could draw the same numbers.
    """
    ordered = {x for op in operations for x in op.control_inputs}
    has_state, found = False, list[Tensor]()
    for op in operations:
        has_state |= (is_stateful := bool(op.writes))
        if is_stateful or not ordered.isdisjoint(
            [op, *op.control_inputs, *(x.op for x in op.inputs)]
        ):
            ordered.add(op)
        elif any(x.type.startswith(_SLOW_CALLS) for x in walk([op])):
            found += op.outputs
    return found if has_state else None


class _Code:
    """What a session has compiled for a function."""

    def __init__(self, site: Site, function: Subgraph, fed: list[Tensor]) -> None:
        store = site.store

        def step(results: Sequence[Tensor], given: list[Tensor]) -> Step:
            plan = Plan(function.graph, results, [], given, scope=function)
            made = Step(plan, store, Settings(store.threads))
            store.on_move.append(made.forget)
            return made

        self.for_element = step(function.results, fed)
        # A parallel map runs one step in its threads, and then the other in the elements' order.
        self.in_threads, self.in_order = self.for_element, None
        if (early := _unordered_calls(self.for_element.plan.operations)) is not None:
            self.in_threads, self.in_order = step(early, fed), step(function.results, fed + early)
        self.for_block: Step | None = None
        if function.parameters and _may_run_early(function):
            self.for_block = _BlockStep(site.op, function, fed, store)
        self.block_length = _FIRST_BLOCK


def _as_fed(array: ir.Array) -> ir.Array:
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


def _as_element(results: Sequence[Any]) -> Element:
    return [np.asarray(x) if isinstance(x, np.ndarray | np.generic) else held(x) for x in results]


class Function:
    """A subgraph, with the values that its captures had when the dataset was made.

    It reads variables as they are when it runs.
    """

    def __init__(self, site: Site, function: Subgraph, captured: Sequence[ir.Array]) -> None:
        self._site, self._subgraph = site, function
        self._captured = {
            x: _as_fed(array)
            for x, array in zip(function.captures, captured, strict=False)
            if not _is_compiled_in(x)
        }
        fed = [*function.parameters, *self._captured]
        self._code = site.store.shared_object(function, lambda: _Code(site, function, fed))

    def _run(
        self, step: Step, arguments: Sequence[ir.Array], more: Sequence[Tensor] = ()
    ) -> list[Any]:
        feeds = dict(zip([*self._subgraph.parameters, *more], map(_as_fed, arguments), strict=True))
        return step.run(feeds | self._captured)

    def __call__(self, *arguments: ir.Array) -> Element:
        return _as_element(self._run(self._code.for_element, arguments))

    def _begin(self, element: Element) -> Element:
        code = self._code
        results = _as_element(self._run(code.in_threads, element))
        return element + results if code.in_order else results

    def finish(self, begun: Future[Element]) -> Block | OpError:
        code = self._code
        try:
            results = begun.result()
            if code.in_order:
                results = _as_element(
                    self._run(code.in_order, results, code.in_threads.plan.fetches)
                )
        except OpError as error:
            return error
        return alone(results)

    def over(self, block: Block, pool: Executor | None = None) -> Iterator[Any]:
        """The results for a block's elements, in order. Each is worked out no sooner than it may be.

        With a `pool`, an element that must run alone gives a future, for `finish`.
        """
        code, start = self._code, 0
        while start < len(block[0]):
            piece = part(block, start, start + code.block_length)
            start += len(piece[0])
            results = self._for_block(piece)
            if results is None and pool:
                yield from (pool.submit(self._begin, x) for x in elements_of(piece))
            elif results is None:
                yield from self._one_at_a_time(piece)
            else:
                code.block_length = block_length(element_bytes(results))
                yield results

    def _for_block(self, block: Block) -> Block | None:
        try:
            return self._code.for_block and self._run(self._code.for_block, block)  # type: ignore[return-value]
        except (_OneAtATimeError, UnimplementedError):
            self._code.for_block = None
        except OpError:  # Alone, each element shows whether it is the one that fails.
            self._code.block_length = _FIRST_BLOCK
        return None

    def _one_at_a_time(self, block: Block) -> Stream:
        for element in elements_of(block):
            try:
                result: Block | OpError = alone(self(*element))
            except OpError as error:
                result = error
            yield result
