"""One signature of a model: compiled ahead of its requests, and run for them."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph import dtypes, errors
from graphc.graph.lowering import NeedsValueError
from graphc.graph.shapes import TensorShape
from graphc.graph.step import Call
from graphc.graph.subgraph import walk
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variant import Variant
from graphc.models.model import Model
from graphc.serving.rows import PositiveSymbol, are_independent

Feeds = dict[Tensor, ir.Array]
# By their keys in the signature. A scalar is a NumPy scalar, or bytes.
Outputs = dict[str, Any]
Shapes = Mapping[Tensor, Sequence[int | str | None]]

# A run that is shorter than this takes less than handing it to a thread and back.
_QUICK_SECONDS = 150e-6
_MAX_QUICK_SHAPES = 4096
# What is tried for inputs that declare no rank. Most models take only one of them.
_USUAL_RANKS, _MAX_GUESSED_VARIANTS = (1, 2, 0, 4, 3), 12
# A rank or a size that the model cannot take.
_MISFITS = (ValueError, errors.InvalidArgumentError)
# With these, the shapes fed do not tell how long a run takes.
_UNPREDICTABLE = (ir.WHILE, ir.BIND, ir.HOST_CALL)


class Function:
    """With `checks_shapes`, inputs must have the shapes that the model declares."""

    def __init__(
        self,
        model: Model,
        inputs: Mapping[str, Tensor],
        outputs: Mapping[str, Tensor],
        checks_shapes: bool,
    ) -> None:
        self.inputs, self.outputs = inputs, outputs
        # Values for the inputs that a request may leave out.
        self.defaults: dict[str, ir.Array] = {}
        self._model, self._checks_shapes = model, checks_shapes
        fetches = list(dict.fromkeys(outputs.values()))
        self._places = [(key, fetches.index(x)) for key, x in outputs.items()]
        self._fed = list(dict.fromkeys(inputs.values()))
        self._step = model.session.step_for(fetches, [], self._fed)
        self.updates_variables = any(op.writes for op in walk(self._step.plan.operations))
        # Whether it surely changes nothing, and whether its time follows from its shapes.
        self.is_pure = self._is_predictable = False
        self._batching: Variant | None = None
        # The native entry for each set of shapes whose run has been seen to be short.
        self._quick: dict[tuple[Any, ...], Call] = {}
        model.session.store.on_move.append(lambda variable: self._quick.clear())

    def compile(self) -> None:
        """For one row, which gains most from exact sizes, and for all the declared shapes."""
        declared: Any = {x: self._model.shapes.get(x, x.shape.sizes) for x in self._fed}
        if None not in declared.values():
            self._compile_for(declared)
            return
        for shapes in _guesses(declared):
            with contextlib.suppress(*_MISFITS):
                self._compile_for(shapes)
            if len(self._step.variants) >= _MAX_GUESSED_VARIANTS:
                break

    def _compile_for(self, shapes: Shapes) -> None:
        try:
            self._prepare(shapes)
        except NeedsValueError:
            self._compile_by_running(shapes)

    def _prepare(self, shapes: Shapes) -> None:
        lowered = self._step.lower(_types(shapes, None, ir.Symbol), {})
        nodes = list(lowered.function.walk())
        has_effects = any(x.primitive is ir.HOST_CALL and x.has_effect for x in nodes)
        self.is_pure = not (lowered.function.updated or lowered.replaced or has_effects)
        self._is_predictable = not any(x.primitive in _UNPREDICTABLE for x in nodes)

        one = _types(shapes, 1, ir.Symbol)
        is_batch = bool(shapes) and all(n and not isinstance(n[0], int) for n in shapes.values())
        if is_batch and all(type.is_static for type in one.values()):
            with contextlib.suppress(*_MISFITS):
                self._step.prepare(one)
        is_covered = False
        if is_batch and self.is_pure and self._batching is None and self._separates(shapes):
            self._batching = self._step.prepare(_types(shapes, ir.Symbol(), ir.Symbol))
            # Several inputs need not have as many rows as each other.
            is_covered = len({n[0] or x for x, n in shapes.items()}) == 1
        if not is_covered:
            self._step.prepare(_types(shapes, None, ir.Symbol))
        if self.is_pure and self._is_predictable:
            self._try_zeros(shapes, 1)

    def _separates(self, shapes: Shapes) -> bool:
        rows = PositiveSymbol()
        try:
            lowered = self._step.lower(_types(shapes, rows, PositiveSymbol), {})
        except (*_MISFITS, NeedsValueError):
            return False
        return not lowered.unranked and are_independent(lowered.function, rows)

    def _compile_by_running(self, shapes: Shapes) -> None:
        """A step whose ranks depend on values compiles as it runs, for any size by the third run."""
        if all(map(_is_harmless, walk(self._step.plan.operations))):
            for size in (1, 2, 3):
                self._try_zeros(shapes, size)

    def _try_zeros(self, shapes: Shapes, size: int) -> None:
        """This also maps the code's memory. The model may well refuse such an input."""
        feeds: Feeds = {}
        for x, shape in shapes.items():
            sizes, dtype = [n if isinstance(n, int) else size for n in shape], x.dtype.held_as
            feeds[x] = np.full(sizes, b"" if dtype == ir.STRING else 0, dtype)
        with contextlib.suppress(*_MISFITS, errors.OutOfRangeError):
            self.run(feeds)

    def feeds_from(self, arrays: Mapping[str, ir.Array]) -> Feeds:
        """`arrays` are a request's inputs, by key."""
        if arrays.keys() != self.inputs.keys():
            arrays = {**self.defaults, **arrays}
            if arrays.keys() != self.inputs.keys():
                raise ValueError(
                    f"the signature takes the inputs {sorted(self.inputs)}, not {sorted(arrays)}"
                )
        return {x: arrays[key] for key, x in self.inputs.items()}

    def narrowed(self, keys: Sequence[str]) -> Function:
        """With these outputs, and without the effects that only the others have."""
        if len(set(keys)) < len(keys) or not self.outputs.keys() >= set(keys):
            raise ValueError(
                f"output_filter must name distinct outputs among {sorted(self.outputs)}: {keys}"
            )
        if self.is_pure or len(keys) == len(self.outputs):
            return self
        outputs = {key: self.outputs[key] for key in sorted(keys)}
        return self._model.session.store.shared_object(
            (self, *outputs),
            lambda: Function(self._model, self.inputs, outputs, self._checks_shapes),
        )

    def batch_key(self, feeds: Feeds) -> tuple[Any, ...] | None:
        """Requests with the same key may run as one. None is for one that must run alone."""
        if self._batching is None or not self._batching.accepts(feeds):
            return None
        arrays = feeds.values()
        return tuple(x.shape[1:] for x in arrays) if all(x.size for x in arrays) else None

    def run_if_quick(self, feeds: Feeds) -> Outputs | None:
        """For the thread that serves the network: it never compiles, and never takes long."""
        entry = self._quick.get(tuple([x.shape for x in feeds.values()]))
        if entry is None or (values := entry(feeds)) is NotImplemented:
            return None
        return {key: values[place] for key, place in self._places}

    def run(self, feeds: Feeds) -> Outputs:
        if self._checks_shapes:
            self._check_shapes(feeds)
        variant = self._step.find(feeds)
        start = time.thread_time()
        values = self._step.run(feeds)
        is_quick = time.thread_time() - start < _QUICK_SECONDS
        if is_quick and self.is_pure and self._is_predictable and variant and variant.shortcut:
            if len(self._quick) >= _MAX_QUICK_SHAPES:
                self._quick.clear()
            self._quick[tuple([x.shape for x in feeds.values()])] = variant.shortcut
        return {key: values[place] for key, place in self._places}

    def _check_shapes(self, feeds: Feeds) -> None:
        for key, x in self.inputs.items():
            if not x.shape.is_compatible_with(shape := feeds[x].shape):
                raise ValueError(f"{key} must have the shape {x.shape}, not {TensorShape(shape)}")


def _guesses(declared: Mapping[Tensor, Sequence[int | str | None] | None]) -> Iterator[Shapes]:
    """The missing ranks are all alike, or else one is that of the data and the rest are scalars."""
    # Strings are one file's contents, or a vector of examples.
    limits = {x: 1 if x.dtype.held_as == ir.STRING else 4 for x, n in declared.items() if n is None}
    guesses = (
        tuple(min(rank, limit) * (x in data) for x, limit in limits.items())
        for data in (limits, *({x} for x in limits))
        for rank in _USUAL_RANKS
    )
    for ranks in dict.fromkeys(guesses):
        guessed = dict(zip(limits, ranks, strict=True))
        yield {x: [None] * guessed[x] if n is None else n for x, n in declared.items()}


def _is_harmless(op: Operation) -> bool:
    """Whether a run on made-up inputs surely ends, and leaves no trace."""
    uses_object = any(x.dtype is dtypes.resource and x.variable is None for x in op.inputs)
    if uses_object and not op.type.startswith("LookupTableFind"):
        return False
    return not (op.writes or op.op_def.state or op.op_def.touches_files or op.type == "While")


def _types(
    shapes: Shapes, rows: ir.Size | None, unknown: Callable[[], ir.Size]
) -> dict[Tensor, ir.TensorType]:
    """A leading size that is not fixed is `rows`, if given. Each other is `unknown()`, one a name."""
    named: dict[object, ir.Size] = {}

    def size(x: Tensor, axis: int, declared: int | str | None) -> ir.Size:
        if isinstance(declared, int):
            return declared
        if axis == 0 and rows is not None:
            return rows
        return named.setdefault(declared or (x, axis), unknown())

    return {
        x: ir.TensorType(x.dtype.held_as, tuple(size(x, *item) for item in enumerate(shape)))
        for x, shape in shapes.items()
    }
