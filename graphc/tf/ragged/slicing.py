"""Choosing rows of a ragged tensor, and parts of each row."""

from __future__ import annotations

from typing import Any

from graphc.graph.conversion import constant_value
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math
from graphc.tf.ragged import rows
from graphc.tf.ragged.tensor import RaggedTensor


def gathered(x: Any, indices: Any) -> Any:
    """Along the first axis. Either may be ragged."""
    if isinstance(indices, RaggedTensor):
        return indices.with_flat_values(gathered(x, indices.flat_values))
    if not isinstance(x, RaggedTensor):
        return arrays.gather(x, indices)
    if not indices.shape.rank:
        return gathered(x, arrays.reshape(indices, [1])).values
    if indices.shape.rank > 1:
        return gathered(x, RaggedTensor.from_tensor(indices, ragged_rank=indices.shape.rank - 1))
    starts, lengths = (arrays.gather(y, indices) for y in (x.row_starts(), x.row_lengths()))
    return _runs_of(x, starts, lengths)


def _runs_of(x: RaggedTensor, starts: Tensor, lengths: Tensor, step: int = 1) -> RaggedTensor:
    places, splits = rows.runs(starts, lengths, step)
    return RaggedTensor(gathered(x.values, places), splits)


def _cut_rows(x: RaggedTensor, key: slice) -> RaggedTensor:
    """Python's rules for a slice, in each row."""
    step = 1 if key.step is None else constant_value(key.step)
    if not step:
        raise ValueError("A slice of ragged rows needs a constant step that is not zero.")
    lengths, step = x.row_lengths(), int(step)
    low, high = (lengths * 0, lengths) if step > 0 else (lengths * 0 - 1, lengths - 1)

    def bound(given: Any, default: Tensor) -> Tensor:
        if given is None:
            return default
        at = math.cast(given, lengths.dtype)
        return math.clip_by_value(arrays.where_v2(at < 0, at + lengths, at), low, high)

    start, stop = map(bound, (key.start, key.stop), (low, high) if step > 0 else (high, low))
    return _runs_of(x, x.row_starts() + start, math.maximum(-((start - stop) // step), 0), step)


def _within_rows(x: Any, keys: tuple[Any, ...]) -> Any:
    if not isinstance(x, RaggedTensor):
        return x[(slice(None), *keys)] if keys else x
    if not keys:
        return x
    if not isinstance(keys[0], slice):
        raise ValueError("Cannot index into an inner ragged dimension.")
    x = x if keys[0] == slice(None) else _cut_rows(x, keys[0])
    return x.with_values(_within_rows(x.values, keys[1:]))


def sliced(x: RaggedTensor, key: Any) -> Any:
    keys = key if isinstance(key, tuple) else (key,)
    if Ellipsis in keys:
        at, named = keys.index(Ellipsis), sum(y is not None for y in keys) - 1
        keys = (*keys[:at], *[slice(None)] * (len(x.shape) - named), *keys[at + 1 :])
    if keys[0] is None:
        raise NotImplementedError("A new axis can be put only among a RaggedTensor's dense ones.")
    chosen = x if keys[0] == slice(None) else gathered(x, rows.numbers(x.nrows())[keys[0]])
    if isinstance(keys[0], slice):
        return _within_rows(chosen, keys[1:])
    return chosen[keys[1:]] if keys[1:] else chosen
