"""The functions that datasets apply, compiled for one element or in stages for a block."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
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
from graphc.ops.data.stages import Stages
from graphc.ops.input.hosting import Site

# Threads can run these side by side, and a block of elements would gain nothing.
_SLOW_CALLS = {"ReadFile", "PyFunc", "DecodeAndCropJpeg", "DecodeImage", "DecodeWav"}
_SLOW_CALLS |= {f"Decode{x}" for x in ("Jpeg", "Png", "Gif", "Bmp")}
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


def _has_slow_calls(operations: Sequence[Operation]) -> bool:
    return any(x.type in _SLOW_CALLS for x in walk(operations))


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
        elif _has_slow_calls([op]):
            found += op.outputs
    return found if has_state else None


class _Code:
    """What a session has compiled for a function."""

    def __init__(
        self, site: Site, function: Subgraph, captured: list[Tensor], is_wanted: bool
    ) -> None:
        store, fed = site.store, function.parameters + captured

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
        self.stages: Stages | None = None
        is_free = is_wanted or _may_run_early(function)
        if function.parameters and is_free and not _has_slow_calls(function.operations):
            self.stages = Stages(site.op, function, captured, store)
        self.block_length = _FIRST_BLOCK


def _as_element(results: Sequence[Any]) -> Element:
    return [np.asarray(x) if isinstance(x, np.ndarray | np.generic) else held(x) for x in results]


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
    def takes_blocks(self) -> bool:
        return self._code.stages is not None

    def _run(
        self, step: Step, arguments: Sequence[ir.Array], more: Sequence[Tensor] = ()
    ) -> list[Any]:
        feeds = dict(zip([*self._subgraph.parameters, *more], map(as_fed, arguments), strict=True))
        return step.run(feeds | self._captured)

    def __call__(self, *arguments: ir.Array) -> Element:
        return _as_element(self._run(self._code.for_element, arguments))

    def begin(self, element: Element) -> Element:
        """The part that threads may run at once. `finish` does the rest, for one at a time."""
        code = self._code
        results = _as_element(self._run(code.in_threads, element))
        return element + results if code.in_order else results

    def finish(self, begun: Callable[[], Element]) -> Block | OpError:
        code = self._code
        try:
            results = begun()
            if code.in_order:
                results = _as_element(
                    self._run(code.in_order, results, code.in_threads.plan.fetches)
                )
        except OpError as error:
            return error
        return alone(results)

    def over(self, block: Block, pool: Executor | None = None) -> Iterator[Any]:
        """The results for a block's elements, in order. Each is worked out no sooner than it may be.

        With a `pool`, an element that must run alone gives a future of `begin`.
        """
        code, start = self._code, 0
        while start < len(block[0]):
            piece = part(block, start, start + code.block_length)
            start += len(piece[0])
            results = self._for_block(piece)
            if results is None and pool:
                yield from (pool.submit(self.begin, x) for x in elements_of(piece))
            elif results is None:
                yield from self._one_at_a_time(piece)
            else:
                code.block_length = block_length(element_bytes(results))
                yield results

    def _for_block(self, block: Block) -> Block | None:
        try:
            return self._code.stages and self._code.stages.run(block, self._captured)  # type: ignore[return-value]
        except (OneAtATimeError, NeedsValueError, UnimplementedError):
            self._code.stages = None
        except (
            OpError,
            ir.CheckError,
        ):  # Alone, each element shows whether it is the one that fails.
            self._code.block_length = _FIRST_BLOCK
        return None

    def _one_at_a_time(self, block: Block) -> Stream:
        for element in elements_of(block):
            try:
                result: Block | OpError = alone(self(*element))
            except OpError as error:
                result = error
            yield result
