"""Primitives whose positions are data: iota, gather and scatter.

Neither gather nor scatter can touch memory outside its operand, whatever the indices. Ops that
must fail on a bad index call `check_indices` first.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.ir import types
from graphc.ir.core import Primitive, Value
from graphc.ir.errors import ShapeError
from graphc.ir.reductions import COMBINERS, check_combiner
from graphc.ir.sizes import Shape, Size
from graphc.ir.types import I64, Array, DType, TensorType
from graphc.ir.views import normalize_axis, replaced, stretch_to

IOTA = Primitive("iota", lambda count: TensorType(I64, (count,)), lambda count: np.arange(count))


def iota(shape: Sequence[Size], axis: int = 0, dtype: DType = I64) -> Value:
    """Each element's own position along `axis`."""
    axis = normalize_axis(axis, len(shape))
    positions = ir.convert(IOTA.emit(count=shape[axis]), dtype)
    return stretch_to(ir.reshape(positions, replaced([1] * len(shape), axis, shape[axis])), shape)


def _picked_shape(x: TensorType, indices: Sequence[TensorType]) -> Shape:
    if not 0 < len(indices) <= len(x.shape) or len({index.shape for index in indices}) != 1:
        raise ShapeError(f"cannot index {x} with {', '.join(map(str, indices))}")
    if any(index.dtype not in types.INTEGERS for index in indices):
        raise TypeError("indices must be integers")
    return indices[0].shape + x.shape[len(indices) :]


def _inside(x: Array, indices: Sequence[Array]) -> Any:
    return np.all([(i >= 0) & (i < n) for i, n in zip(indices, x.shape, strict=False)], axis=0)


def _gather(x: Array, *indices: Array) -> Array:
    inside = _inside(x, indices)
    shape = indices[0].shape + x.shape[len(indices) :]
    result = np.full(shape, b"" if x.dtype == types.STRING else 0, x.dtype)
    result[inside] = x[tuple(index[inside] for index in indices)]
    return result


def _gather_sizes(x: Array, *indices: Array) -> Array | None:
    if not all(isinstance(i, int) for index in indices for i in index.flat):
        return None
    plain = [index.astype(I64) for index in indices]
    return _gather(x, *plain) if _inside(x, plain).all() else None


GATHER = Primitive(
    "gather",
    lambda x, *indices: TensorType(x.dtype, _picked_shape(x, indices)),
    _gather,
    lambda g, out, x, *indices: [
        scatter(ir.zeros_like(x), indices, g, "add"),
        *[None] * len(indices),
    ],
    on_sizes=_gather_sizes,
)


def _aligned(indices: Sequence[Value]) -> list[Value]:
    shape = ir.broadcast_shapes(*(index.shape for index in indices))
    return [stretch_to(index, shape) for index in indices]


def gather(x: Value, indices: Sequence[Value]) -> Value:
    """NumPy's `x[i, j, ...]`, with one index tensor for each leading axis. Out of range is zero."""
    return GATHER.emit(x, *_aligned(indices))


def take(x: Value, index: Value, axis: int = 0) -> Value:
    """NumPy's `take`: the axes of `index` stand in place of `axis`."""
    axis = normalize_axis(axis, x.rank)
    leading = x.shape[:axis] + (1,) * index.rank
    return gather(x, [*(iota(leading, a) for a in range(axis)), index])


def take_along_last(x: Value, index: Value) -> Value:
    """For each row of `x`, the elements that the same row of `index` names."""
    return gather(x, [*(iota(index.shape, a) for a in range(x.rank - 1)), index])


def _scatter_type(
    x: TensorType, updates: TensorType, *indices: TensorType, combine: str
) -> TensorType:
    if combine != "set":
        check_combiner(combine, x)
    if updates != TensorType(x.dtype, _picked_shape(x, indices)):
        raise ShapeError(f"cannot scatter {updates} into {x} at {', '.join(map(str, indices))}")
    return x


def _scatter(x: Array, updates: Array, *indices: Array, combine: str) -> Array:
    inside, result = _inside(x, indices), x.copy()
    places = tuple(index[inside] for index in indices)
    if combine == "set":
        result[places] = updates[inside]
    else:
        COMBINERS[combine].at(result, places, updates[inside])
    return result


def _scatter_vjp(
    grad: Value, out: Value, x: Value, updates: Value, *indices: Value, combine: str
) -> list[Value | None]:
    if combine == "add":
        pair = grad, gather(grad, indices)
    elif combine == "set":  # As in TensorFlow, an update that a later one overwrites still counts.
        pair = scatter(grad, indices, ir.zeros_like(updates), "set"), gather(grad, indices)
    elif combine == "mul":
        is_zero = ir.equal(updates, 0)
        factors = ir.select(is_zero, 1, updates)
        zeros = gather(
            scatter(ir.zeros_like(x), indices, ir.convert(is_zero, x.dtype), "add"), indices
        )
        others = gather(grad * scatter(x, indices, factors, "mul"), indices) / factors
        alone = ir.equal(zeros, ir.convert(is_zero, x.dtype))
        pair = scatter(grad, indices, updates, "mul"), ir.select(alone, others, 0)
    else:
        kept = ir.convert(ir.equal(x, out), x.dtype)
        won = ir.convert(ir.equal(updates, gather(out, indices)), x.dtype)
        share = grad / scatter(kept, indices, won, "add")
        pair = kept * share, won * gather(share, indices)
    return [*pair, *[None] * len(indices)]


SCATTER = Primitive("scatter", _scatter_type, _scatter, _scatter_vjp)


def scatter(x: Value, indices: Sequence[Value], updates: Value, combine: str = "set") -> Value:
    """`x` with `updates` combined into `x[i, j, ...]` in order. Those out of range are dropped."""
    aligned = _aligned(indices)
    shape = _picked_shape(x.type, [index.type for index in aligned])
    updates = (
        ir.expect_shape(updates, shape, "updates") if updates.rank else stretch_to(updates, shape)
    )
    return SCATTER.emit(x, updates, *aligned, combine=combine)


def check_indices(index: Value, limit: Size, what: str = "index") -> None:
    """Fail, quoting an offender, unless `0 <= index < limit` throughout."""
    wide = ir.convert(index, I64)
    # As unsigned numbers the negative ones are the largest, so one reduction finds the worst.
    worst = ir.reduce_max(ir.bitcast(wide, types.U64))
    fine = worst < limit
    if not ir.sizes.at_most(1, index.size):
        fine |= ir.equal(ir.from_size(index.size), 0)
    ir.check(fine, what + " {} is not in [0, {})", ir.bitcast(worst, I64), limit)
