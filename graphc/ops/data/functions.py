"""The functions that datasets apply, compiled for one element or in stages for a block."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.errors import OpError, UnimplementedError
from graphc.graph.lowering import NeedsValueError
from graphc.graph.plan import Plan
from graphc.graph.step import Settings, Step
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
from graphc.ops.data.code_stages import OneAtATimeError, as_fed
from graphc.ops.data.host_stages import FILE_CALLS
from graphc.ops.data.stages import Columns, Stages, can_be_staged
from graphc.ops.input.hosting import Site

# Threads can run these side by side.
_SLOW_CALLS = {*FILE_CALLS, "PyFunc", "DecodeImage", "DecodeWav"}
# The size of what a file holds is not counted, so this limits the memory of a block of them.
_FILES_AT_ONCE = 16
# Small, because nothing is known yet of how large the results are.
_FIRST_BLOCK = 4


def _is_compiled_in(capture: Tensor) -> bool:
    """Constants, handles and variables are not fed to a function."""
    return capture.is_live or (capture.op.op_def.is_global and capture.op.type != "Placeholder")


def _may_run_early(function: Subgraph) -> bool:
    """Whether its results are the same whenever it runs. Lowering finds any calls into Python."""
    tables = [x.inputs[0].op for x in walk(function.operations) if x.type.startswith("LookupTable")]
    return (
        all(x.type == "HashTableV2" for x in tables)
        and not any(x.is_live for x in function.captures)
        and not function.outer_controls
    )


def _slow_calls(operations: Sequence[Operation]) -> list[Operation]:
    return [x for x in walk(operations) if x.type in _SLOW_CALLS]


def _unordered_calls(operations: Sequence[Operation]) -> list[Tensor] | None:
    """The results of the slow calls that no draw or update precedes. None if nothing has state.

    Only these may run for several elements at once: two threads could draw the same numbers.
    """
    ordered = {x for op in operations for x in op.control_inputs}
    has_state, found = False, list[Tensor]()
    for op in operations:
        has_state |= (is_stateful := bool(op.writes))
        if is_stateful or not ordered.isdisjoint([op, *op.sources]):
            ordered.add(op)
        elif _slow_calls([op]):
            found += op.outputs
    return found if has_state else None


class _Code:
    """What a session has compiled for a function."""

    def __init__(
        self, site: Site, function: Subgraph, captured: list[Tensor], is_wanted: bool
    ) -> None:
        store, fed = site.store, function.parameters + captured

        def step(results: Sequence[Tensor], given: list[Tensor], threads: int = 1) -> Step:
            plan = Plan(function.graph, results, [], given, scope=function)
            made = Step(plan, store, Settings(threads))
            store.on_move.append(made.forget)
            return made

        slow = _slow_calls(function.operations)
        # Between slow calls, the pool's other threads would only spin.
        self.for_element = step(function.results, fed, 1 if slow else store.threads)
        # A parallel map runs one step in its threads, and then the other in the elements' order.
        self.in_threads, self.in_order = step(function.results, fed), None
        if (early := _unordered_calls(self.for_element.plan.operations)) is not None:
            self.in_threads, self.in_order = step(early, fed), step(function.results, fed + early)
        self.stages: Stages | None = None
        if (is_wanted or _may_run_early(function)) and can_be_staged(function, slow):
            self.stages = Stages(site.op, function, captured, store)
        self.is_slow, self.reads_files = bool(slow), any(x.type == "ReadFile" for x in slow)
        self.block_length = 1 if slow else _FIRST_BLOCK


def _as_element(results: Sequence[Any]) -> Element:
    return [np.asarray(x) if isinstance(x, np.ndarray | np.generic) else held(x) for x in results]


def _attempts(calls: Iterable[Callable[[], Element]]) -> Stream:
    for call in calls:
        try:
            result: Block | OpError = alone(call())
        except OpError as error:
            result = error
        yield result


class Function:
    """A subgraph, with the values that its captures had when the dataset was made.

    It reads variables as they are when it runs. So it takes blocks only if it reads none, or if all
    the elements that it is given are wanted at once.
    """

    def __init__(
        self, site: Site, function: Subgraph, captured: Sequence[ir.Array], is_wanted: bool = False
    ) -> None:
        self._site, self._subgraph = site, function
        self._captured = {
            x: as_fed(array)
            for x, array in zip(function.captures, captured, strict=False)
            if not _is_compiled_in(x)
        }
        self._code = site.store.shared_object(
            function, lambda: _Code(site, function, list(self._captured), is_wanted)
        )

    @property
    def block_length(self) -> int:
        """How many elements to give `begin`."""
        return self._code.block_length if self._code.stages else 1

    @property
    def is_slow(self) -> bool:
        """Whether it is worth running in several threads."""
        return self._code.is_slow or not self._code.stages

    def _run(
        self, step: Step, arguments: Sequence[ir.Array], more: Sequence[Tensor] = ()
    ) -> list[Any]:
        feeds = dict(zip([*self._subgraph.parameters, *more], map(as_fed, arguments), strict=True))
        return step.run(feeds | self._captured)

    def __call__(self, *arguments: ir.Array) -> Element:
        return _as_element(self._run(self._code.for_element, arguments))

    def _begin_alone(self, element: Element) -> Callable[[], Element]:
        code, begun = self._code, Future[Element]()
        try:
            begun.set_result(_as_element(self._run(code.in_threads, element)))
        except OpError as error:
            begun.set_exception(error)
        if (rest := code.in_order) is None:
            return begun.result
        return lambda: _as_element(
            self._run(rest, element + begun.result(), code.in_threads.plan.fetches)
        )

    def begin(self, block: Block) -> Stream:
        """Do the part that threads may do at once. The rest is done as the results are asked for."""
        if stages := self._code.stages:
            with self._trying():
                return self._finish(stages, block, stages.begin(block, self._captured))
            return self._one_at_a_time(block)
        return _attempts([self._begin_alone(x) for x in elements_of(block)])

    def _finish(self, stages: Stages, block: Block, columns: Columns) -> Stream:
        results = None
        with self._trying():
            results = stages.finish(columns, self._captured)
            length = block_length(element_bytes(list(columns.values())))
            # Each block of files is a hand-over between threads, so they may be larger.
            self._code.block_length = min(2 * length, _FILES_AT_ONCE) if self.is_slow else length
        yield from [results] if results else self._one_at_a_time(block)

    @contextlib.contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            yield
        except (OneAtATimeError, NeedsValueError, UnimplementedError):
            self._code.stages = None
        except (OpError, ir.CheckError):
            # Alone, each element shows whether it is the one that fails.
            self._code.block_length = _FIRST_BLOCK

    def _one_at_a_time(self, block: Block) -> Stream:
        return _attempts(functools.partial(self, *x) for x in elements_of(block))

    def over(self, block: Block, pool: Executor | None = None) -> Iterator[Any]:
        """The results for a block's elements, in order. Each is worked out no sooner than it may be.

        With a `pool`, a slow function gives futures of streams.
        """
        start = 0
        while start < len(block[0]):
            if not pool and (self._code.reads_files or not self._code.stages):
                yield from self._one_at_a_time(part(block, start))
                return
            piece = part(block, start, start + self.block_length)
            start += len(piece[0])
            yield from (
                [pool.submit(self.begin, piece)] if pool and self.is_slow else self.begin(piece)
            )
