"""The features of parsed Examples as dense and sparse tensors."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from graphc import ir
from graphc.graph.shapes import TensorShape
from graphc.ops.host.calls import as_bytes, places_in
from graphc.ops.input.stacking import zero_of

if TYPE_CHECKING:
    from graphc.formats.examples import Examples


def _padded(rows: ir.Array, counts: ir.Array, fill: Any) -> ir.Array:
    dense = np.full((len(counts), counts.max(initial=0), *rows.shape[1:]), fill, rows.dtype)
    dense[places_in(counts)] = rows
    return dense


def _check_counts(is_wrong: ir.Array, counts: ir.Array, shape: Sequence[int | None]) -> None:
    if is_wrong.any():
        at = is_wrong.argmax()
        raise ValueError(
            f"Index: {at}. Number of values != expected. "
            f"Values size: {max(counts[at], 0)} but output shape: {list(shape)}"
        )


@dataclass
class Feature:
    """Each method takes the feature's spans in a batch. `shape` is None for a sparse one."""

    key: bytes
    dtype: ir.DType
    shape: Sequence[int | None] | None = None

    def dense(self, examples: Examples, spans: ir.Array, default: ir.Array) -> ir.Array:
        items, counts = examples.lists(spans, self.dtype)
        shape: Any = self.shape
        if shape and shape[0] is None:
            counts, size = np.maximum(counts, 0), math.prod(shape[1:])
            _check_counts(counts % size != 0, counts, shape)
            return _padded(items.reshape(-1, *shape[1:]), counts // size, default.item())
        size = math.prod(shape)
        if (is_present := counts == size).all():
            return items.reshape(len(spans), *shape)
        _check_counts(~is_present & (counts >= 0), counts, shape)
        if default.size != size:
            raise ValueError("It is required but could not be found")
        dense = np.empty((len(spans), *shape), self.dtype)
        dense[...] = default.reshape(shape)
        dense[is_present] = items.reshape(is_present.sum(), *shape)
        return dense

    def sparse(self, examples: Examples, spans: ir.Array) -> list[Any]:
        items, counts = examples.lists(spans, self.dtype)
        counts = np.maximum(counts, 0)
        return [
            np.stack(places_in(counts), 1),
            items,
            np.array([len(spans), counts.max(initial=0)]),
        ]

    def dense_steps(self, examples: Examples, spans: ir.Array, may_lack: bool) -> list[ir.Array]:
        """The padded steps of a feature list, and how many there are."""
        if not may_lack and (spans < 0).any():
            raise ValueError("It is required but could not be found. Did you mean allow_missing?")
        steps, lengths = examples.steps(spans)
        items, counts = examples.lists(steps, self.dtype)
        shape: Any = self.shape
        _check_counts(np.maximum(counts, 0) != math.prod(shape), counts, shape)
        return [_padded(items.reshape(len(steps), *shape), lengths, zero_of(self.dtype)), lengths]

    def sparse_steps(self, examples: Examples, spans: ir.Array) -> list[Any]:
        steps, lengths = examples.steps(spans)
        indices, items, (_, width) = self.sparse(examples, steps)
        places = np.stack(places_in(lengths), 1)[indices[:, 0]]
        shape = np.array([len(spans), lengths.max(initial=0), width])
        return [np.concatenate([places, indices[:, 1:]], 1), items, shape]


class Features:
    """What an op asks of an Example, or of one half of a SequenceExample."""

    def __init__(
        self,
        sparse_keys: Sequence[Any],
        sparse_types: Sequence[Any],
        dense_keys: Sequence[Any],
        dense_types: Sequence[Any],
        dense_shapes: Sequence[Any],
    ) -> None:
        from graphc.formats.examples import Names

        self.sparse = [
            Feature(as_bytes(key), dtype.numpy)
            for key, dtype in zip(sparse_keys, sparse_types, strict=True)
        ]
        self.dense = [
            Feature(as_bytes(key), dtype.numpy, TensorShape(shape).as_list())
            for key, dtype, shape in zip(dense_keys, dense_types, dense_shapes, strict=True)
        ]
        for feature in self.sparse + self.dense:
            if feature.dtype not in (ir.F32, ir.I64, ir.STRING):
                raise ir.ShapeError(f"{feature.key!r} must be float32, int64 or string")
        self._names = Names([x.key for x in self.sparse + self.dense])

    def parse(self, examples: Examples, defaults: Sequence[ir.Array]) -> tuple[Any, Any]:
        """The three parts of each sparse feature, and each dense one."""
        read = _reader(examples, examples.find(self._names))
        dense = [read(x, x.dense, default) for x, default in zip(self.dense, defaults, strict=True)]
        return [read(x, x.sparse) for x in self.sparse], dense

    def parse_steps(self, examples: Examples, may_lack: Collection[bytes]) -> tuple[Any, Any]:
        read = _reader(examples, examples.find(self._names, field=2))
        dense = [read(x, x.dense_steps, x.key in may_lack) for x in self.dense]
        return [read(x, x.sparse_steps) for x in self.sparse], dense


def _reader(examples: Examples, spans: dict[bytes, ir.Array]) -> Callable[..., Any]:
    def read(feature: Feature, method: Callable[..., Any], *more: Any) -> Any:
        try:
            return method(examples, spans[feature.key], *more)
        except ValueError as error:
            kind = "string" if feature.dtype == ir.STRING else feature.dtype
            key = feature.key.decode(errors="replace")
            raise ValueError(f"Feature: {key} (data type: {kind}). {error}.") from None

    return read
