"""What a gradient tape records of eager execution, and its gradients as one more recorded op."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from graphc import ir
from graphc.eager.graph import EagerGraph
from graphc.eager.recipes import Line, Recipe
from graphc.eager.trace import Entry, Trace, replay
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import Graph
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.registry import OPS
from graphc.graph.tensor import Operation, Tensor

# `tf.gradients`, which is of a higher layer.
Gradients = Callable[..., list[Any]]


class _Backward(Recipe):
    """Takes a tape's leaves, then the seeds that are given, and gives the gradients' tensors.

    It builds the forward ops again. Where they are in the same program, the compiler shares them.
    """

    def __init__(
        self,
        gradients: Gradients,
        entries: Sequence[Entry],
        targets: Sequence[tuple[int, bool]],
        sources: Sequence[tuple[int, ...]],
    ) -> None:
        super().__init__()
        self._gradients, self._entries = gradients, entries
        self._targets, self._sources = targets, sources
        # For each source, how many tensors its gradient has: none, one, or those of IndexedSlices.
        self.counts: list[int] = []

    def build(self, graph: Graph, inputs: Sequence[Tensor], line: Line | None) -> Operation:
        count = self._entries.count(None)
        with graph.as_default():
            # Copies, since a leaf may come from another by ops that this tape did not see.
            leaves = [OPS["Identity"](x) for x in inputs[:count]]
            tensors, seeds = replay(graph, self._entries, leaves).tensors, iter(inputs[count:])
            ys = [tensors[at] for at, _ in self._targets]
            grad_ys = [next(seeds) if is_seeded else None for _, is_seeded in self._targets]
            xs = [tensors[at] for reads in self._sources for at in reads]
            found = iter(self._gradients(ys, xs, grad_ys))
            parts = [_parts(_total([next(found) for _ in reads])) for reads in self._sources]
            self.counts = list(map(len, parts))
            results = [x for part in parts for x in part]
            return OPS["IdentityN"](results)[0].op if results else OPS["NoOp"]()  # type: ignore[no-any-return]


def _total(grads: Sequence[Any]) -> Any:
    present = [x for x in grads if x is not None]
    return OPS["AddN"](present) if len(present) > 1 else next(iter(present), None)


def _parts(grad: Any) -> list[Any]:
    return (
        []
        if grad is None
        else list(grad.components())
        if isinstance(grad, IndexedSlices)
        else [grad]
    )


_backward = functools.lru_cache(256)(_Backward)


class _Custom(NamedTuple):
    """A call whose gradient is a Python function, from those of `outputs` to those of `inputs`."""

    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    gradient: Callable[..., Sequence[Any]]


class Tape:
    def __init__(self, graph: EagerGraph, gradients: Gradients, watches: Callable[[Tensor], bool]):
        """`watches` says whether to follow a variable that has just been read."""
        self._graph, self._gradients, self._watches = graph, gradients, watches
        self._trace = Trace()
        # The serials of the tensors that depend on something watched.
        self._followed: set[int] = set()
        # For each variable that was read, the numbers of its values.
        self.reads: dict[Tensor, list[int]] = {}
        self._customs: list[_Custom] = []

    def start(self) -> None:
        scopes = self._graph.scopes
        if not scopes.tapes:
            self._graph.recorder.end_step()  # Each step of a training loop is then the same program.
        scopes.tapes += (self,)

    def stop(self) -> None:
        scopes = self._graph.scopes
        scopes.tapes = tuple([x for x in scopes.tapes if x is not self])

    def watch(self, tensor: Any) -> None:
        self._trace.number(tensor)
        self._followed.add(tensor.serial)

    def _follows(self, inputs: Sequence[Any]) -> bool:
        followed, is_reached = self._followed, False
        for x in inputs:
            if x.is_value and x.serial not in followed:
                if x.read_from is None or not self._watches(x.read_from):
                    continue
                self.watch(x)
                self.reads.setdefault(x.read_from, []).append(self._trace.number(x))
            is_reached |= x.is_value
        return is_reached

    def follow(
        self, recipe: Recipe, line: Line, inputs: Sequence[Any], outputs: Sequence[Any]
    ) -> None:
        inexact = [x.serial for x in outputs if x.dtype.numpy in ir.INEXACT]
        if inexact and self._follows(inputs):
            self._trace.add(recipe, line, inputs, outputs)
            self._followed.update(inexact)

    def follow_custom(self, inputs: Sequence[Any], outputs: Sequence[Any], gradient: Any) -> None:
        if self._follows(inputs):
            for tensor in outputs:
                self.watch(tensor)
            self._customs.append(_Custom(inputs, outputs, gradient))

    def _numbers(self, source: Any) -> tuple[int, ...]:
        if not source.is_value:
            return tuple(self.reads.get(source, ()))
        return (self._trace.number(source),) if source.serial in self._followed else ()

    def gradient(self, seeded: Sequence[tuple[Any, Any]], sources: Sequence[Any]) -> list[Any]:
        """`seeded` has targets, each with its gradient or None. A source may be a variable's tensor."""
        seeded = list(seeded)
        for inputs, outputs, gradient in self._customs[::-1]:
            incoming = self._compiled_gradient(seeded, outputs)
            if any(x is not None for x in incoming):
                grads = gradient(
                    *(
                        OPS["ZerosLike"](y) if grad is None else convert_to_tensor(grad)
                        for y, grad in zip(outputs, incoming, strict=True)
                    )
                )
                seeded += [pair for pair in zip(inputs, grads, strict=True) if pair[1] is not None]
        return self._compiled_gradient(seeded, sources)

    def _compiled_gradient(
        self, seeded: Sequence[tuple[Any, Any]], sources: Sequence[Any]
    ) -> list[Any]:
        seeded = [(y, seed) for y, seed in seeded if self._follows([y])]
        targets = tuple([(self._trace.number(y), seed is not None) for y, seed in seeded])
        numbers = tuple(map(self._numbers, sources))
        if not (targets and any(numbers)):
            return [None] * len(sources)
        recipe = _backward(self._gradients, tuple(self._trace.entries), targets, numbers)
        seeds = [convert_to_tensor(seed, y.dtype) for y, seed in seeded if seed is not None]
        results = iter(self._graph.recorder.record(recipe, [*self._trace.leaves, *seeds]))
        parts = [[next(results) for _ in range(count)] for count in recipe.counts]
        return [IndexedSlices(*x) if len(x) > 1 else next(iter(x), None) for x in parts]
