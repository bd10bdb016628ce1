"""`tf.GradientTape`, under eager execution, in a traced function or in a graph."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any, Self, cast

from graphc.eager.graph import EagerGraph
from graphc.eager.tape import Tape
from graphc.graph import structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import Graph, get_default_graph
from graphc.graph.subgraph import ancestors
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variable import Variable
from graphc.tf import arrays, math
from graphc.tf.control import map_fn
from graphc.tf.variables.derivatives import UnconnectedGradients, gradients


def _as_source(item: Any) -> Tensor:
    """A variable's own tensor stands for all its values."""
    if not isinstance(item, Tensor | Variable):
        raise ValueError(f"A tape works with tensors and variables, not with {item!r}")
    tensor = item.handle if isinstance(item, Variable) else item
    return tensor.variable.outputs[0] if tensor.is_live and tensor.variable else tensor


class _Watched(set[Tensor]):
    """What `watch` was called on, of variables and of a graph's tensors."""

    takes_trainable = True

    def covers(self, tensor: Tensor) -> bool:
        is_trainable = tensor.owner is not None and tensor.owner.trainable
        return (self.takes_trainable and is_trainable) or tensor in self


class _GraphTape:
    """A graph has its ops already, so this only notes which of them were made while it recorded."""

    def __init__(self, graph: Graph, watched: _Watched) -> None:
        self._graph, self._watched = graph, watched
        self._spans: list[range] = []

    def start(self) -> None:
        self._spans.append(range(self._graph.version + 1, sys.maxsize))

    def stop(self) -> None:
        self._spans[-1] = range(self._spans[-1].start, self._graph.version + 1)

    def watch(self, tensor: Tensor) -> None:
        self._watched.add(tensor)

    def _saw(self, op: Operation) -> bool:
        return any(op.position in span for span in self._spans)

    @property
    def reads(self) -> list[Tensor]:
        used = (x for op in self._graph.get_operations() if self._saw(op) for x in op.inputs)
        variables = dict.fromkeys(_as_source(x) for x in used if x.is_live)
        return list(filter(self._watched.covers, variables))

    def gradient(self, seeded: Sequence[tuple[Any, Any]], sources: Sequence[Tensor]) -> list[Any]:
        ys, seeds = [y for y, _ in seeded], [seed for _, seed in seeded]
        seen = ancestors([y.op for y in ys], self._saw)
        used = [*ys, *(x for op in seen for x in op.inputs)]
        outside = [x for x in dict.fromkeys(used) if not (x.is_live or self._saw(x.op))]
        followed = {x for x in [*map(_as_source, used), *sources] if self._watched.covers(x)}
        for op in seen:
            if not followed.isdisjoint(map(_as_source, op.inputs)):
                followed.update(op.outputs)
        xs = [x for x in sources if x in followed]
        found = dict(zip(xs, gradients(ys, xs, seeds, stop_gradients=outside), strict=True))
        return list(map(found.get, sources))


class GradientTape:
    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._is_persistent, self._is_recording, self._is_spent = persistent, False, False
        self._watched = _Watched()
        self._watched.takes_trainable = watch_accessed_variables
        self._tape: Tape | _GraphTape | None = None

    def __enter__(self) -> Self:
        if self._is_recording:
            raise ValueError("Tape is already recording.")
        if self._tape is None:
            graph, self._is_spent = get_default_graph(), False
            self._tape = (
                Tape(cast("EagerGraph", graph), gradients, self._watched.covers)
                if graph.is_eager
                else _GraphTape(graph, self._watched)
            )
        self._tape.start()
        self._is_recording = True
        return self

    def __exit__(self, *exception: object) -> None:
        if self._is_recording and self._tape is not None:
            self._tape.stop()
        self._is_recording = False

    def watch(self, tensor: Any) -> None:
        if self._tape is None:
            raise RuntimeError("A tape can watch a tensor only inside its `with` block.")
        for source in map(_as_source, structure.flatten(tensor)):
            (self._watched.add if source.is_live else self._tape.watch)(source)

    @contextlib.contextmanager
    def stop_recording(self) -> Iterator[None]:
        if not self._is_recording:
            raise RuntimeError("Trying to stop recording a tape which is not recording.")
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def reset(self) -> None:
        self.__exit__()
        self._tape = None
        self._watched.clear()
        self.__enter__()

    def watched_variables(self) -> tuple[Variable, ...]:
        """In the order of their making."""
        tensors = {*(self._tape.reads if self._tape else ()), *self._watched}
        return tuple(x.owner for x in sorted(tensors, key=lambda x: x.op.position) if x.is_live)

    def _take(self) -> Tape | _GraphTape:
        """Unless it is persistent, the tape then lets go of what it has recorded."""
        if (tape := self._tape) is None:
            raise RuntimeError(
                "GradientTape.gradient can only be called once on non-persistent tapes."
                if self._is_spent
                else "The tape has recorded nothing: use it in a `with` block first."
            )
        if not self._is_persistent:
            self.__exit__()
            self._tape, self._is_spent = None, True
        return tape

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: Any = UnconnectedGradients.NONE,
    ) -> Any:
        as_zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
        ys, xs = structure.flatten(target), structure.flatten(sources)
        seeds = (
            [None] * len(ys) if output_gradients is None else structure.flatten(output_gradients)
        )
        if len(seeds) != len(ys):
            raise ValueError(f"There are {len(seeds)} output_gradients for {len(ys)} targets")
        seeded = list(zip(map(convert_to_tensor, ys), seeds, strict=True))
        found = self._take().gradient(seeded, list(map(_as_source, xs)))
        if as_zeros:
            found = [
                arrays.zeros_like(x) if g is None else g for x, g in zip(xs, found, strict=True)
            ]
        return structure.pack_sequence_as(sources, found)

    def _rows(self, target: Any, sources: Any, batch_axes: int, unconnected: Any) -> Any:
        """For each source, its gradient for each element of `target` after the batch axes."""
        tape, y, xs = self._take(), convert_to_tensor(target), structure.flatten(sources)
        as_zeros = UnconnectedGradients(unconnected) is UnconnectedGradients.ZERO
        shape = arrays.shape(y)
        count = math.reduce_prod(shape[batch_axes:])
        is_reached = [True] * len(xs)

        def row(at: Tensor) -> list[Tensor]:
            seed = arrays.reshape(arrays.one_hot(at, count, dtype=y.dtype), shape[batch_axes:])
            found = tape.gradient([(y, seed + arrays.zeros_like(y))], list(map(_as_source, xs)))
            is_reached[:] = [as_zeros or grad is not None for grad in found]
            rows = [
                arrays.zeros_like(x) if grad is None else convert_to_tensor(grad)
                for x, grad in zip(xs, found, strict=True)
            ]
            if y.is_value and y.graph.is_eager:
                rows[0].numpy()  # One small program then serves every row.
            return rows

        stacks = map_fn(row, arrays.range(count), [x.dtype.base_dtype for x in xs])
        shaped = [
            arrays.reshape(stack, arrays.concat([shape[batch_axes:], arrays.shape(x)], 0))
            for x, stack in zip(xs, stacks, strict=True)
        ]
        found = [x if reached else None for x, reached in zip(shaped, is_reached, strict=True)]
        return structure.pack_sequence_as(sources, found)

    def jacobian(
        self,
        target: Any,
        sources: Any,
        unconnected_gradients: Any = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """It has the target's axes, then the source's. The last two arguments change nothing."""
        return self._rows(target, sources, 0, unconnected_gradients)

    def batch_jacobian(
        self,
        target: Any,
        source: Any,
        unconnected_gradients: Any = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """The Jacobian of each row of `target`, which must depend on that row of `source` alone."""
        rank, source_rank = len(target.shape), len(source.shape)
        if min(rank, source_rank) < 2 or not target.shape[:1].is_compatible_with(source.shape[:1]):
            raise ValueError(
                "batch_jacobian needs two or more axes, and the same first one, "
                f"but has the shapes {target.shape} and {source.shape}"
            )
        rows = self._rows(target, source, 1, unconnected_gradients)
        order = [rank - 1, *range(rank - 1), *range(rank, rank + source_rank - 1)]
        return None if rows is None else arrays.transpose(rows, order)
