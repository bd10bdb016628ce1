"""Primitives that give the same elements another shape.

A kernel reads through a view by changing its index.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.ir import sizes
from graphc.ir.core import Operand, Primitive, Value
from graphc.ir.errors import ShapeError
from graphc.ir.sizes import Shape, Size
from graphc.ir.types import STRING, DType, TensorType


def view(name: str, type_rule: Any, numpy: Any, vjp: Any, reindex: Any) -> Primitive:
    return Primitive(name, type_rule, numpy, vjp, reindex, on_sizes=numpy)


def _differ(a: Size, b: Size) -> bool:
    return isinstance(a, int) and isinstance(b, int) and a != b


def replaced(items: Sequence[Any], axis: int, *new: Any) -> tuple[Any, ...]:
    """`items` with the one at `axis` replaced by any number of others."""
    return (*items[:axis], *new, *items[axis + 1 :])


def normalize_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} is out of range for rank {rank}")
    return int(axis) % rank


def _reshape_type(x: TensorType, shape: Shape) -> TensorType:
    if _differ(x.size, sizes.product(shape)):
        raise ShapeError(f"cannot reshape {x} to {list(shape)}")
    return TensorType(x.dtype, shape)


def matching_runs(old: Shape, new: Shape) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of axes that hold the same elements in two shapes, less axes of size 1."""
    left, right = ([axis for axis, size in enumerate(s) if size != 1] for s in (old, new))
    while left or right:
        counts = (
            (i, j)
            for i in range(1, len(left) + 1)
            for j in range(1, len(right) + 1)
            if sizes.product(old[a] for a in left[:i]) == sizes.product(new[a] for a in right[:j])
        )
        i, j = next(counts, (len(left), len(right)))
        yield left[:i], right[:j]
        left, right = left[i:], right[j:]


def reshape_index(index: Sequence[Size], source: Shape, shape: Shape) -> list[Size]:
    result: list[Size] = [0] * len(source)
    for old, new in matching_runs(source, shape):
        offset = sizes.linearize([index[a] for a in new], [shape[a] for a in new])
        positions = sizes.delinearize(offset, [source[a] for a in old])
        for axis, position in zip(old, positions, strict=True):
            result[axis] = position
    return result


RESHAPE = view(
    "reshape",
    _reshape_type,
    lambda x, shape: x.reshape(shape),
    lambda g, out, x, shape: [reshape(g, x.shape)],
    reshape_index,
)


def reshape(x: Value, shape: Sequence[Size]) -> Value:
    """The caller has made sure, by `require_equal` if need be, that the element counts agree."""
    return x if x.shape == tuple(shape) else RESHAPE.emit(x, shape=tuple(shape))


def flatten(x: Value) -> Value:
    return reshape(x, [x.size])


def expand_dims(x: Value, *axes: int) -> Value:
    """Insert axes of size 1, at these positions of the result."""
    shape = list(x.shape)
    for axis in sorted(normalize_axis(axis, x.rank + len(axes)) for axis in axes):
        shape.insert(axis, 1)
    return reshape(x, shape)


def _assume_type(x: TensorType, shape: Shape) -> TensorType:
    if len(shape) != len(x.shape) or any(map(_differ, x.shape, shape)):
        raise ShapeError(f"{x} cannot have shape {list(shape)}")
    return TensorType(x.dtype, shape)


ASSUME_SHAPE = view(
    "assume_shape",
    _assume_type,
    lambda x, shape: x.reshape(shape),
    lambda g, out, x, shape: [assume_shape(g, x.shape)],
    lambda index, source, shape: index,
)


def assume_shape(x: Value, shape: Sequence[Size]) -> Value:
    """Give `x` other expressions for the same sizes. `expect_shape` is the checked form."""
    return x if x.shape == tuple(shape) else ASSUME_SHAPE.emit(x, shape=tuple(shape))


def _broadcast_type(x: TensorType, shape: Shape) -> TensorType:
    ranks_differ = x.shape and len(x.shape) != len(shape)
    if ranks_differ or any(a != 1 and _differ(a, b) for a, b in zip(x.shape, shape, strict=False)):
        raise ShapeError(f"cannot broadcast {x} to {list(shape)}")
    return TensorType(x.dtype, shape)


def _broadcast_vjp(grad: Value, out: Value, x: Value, shape: Shape) -> list[Value]:
    split: list[Size] = []
    summed = []
    for old, new in zip(x.shape or (1,) * len(shape), shape, strict=True):
        split += [] if old == 1 else [old]
        if old != new or old == 1:  # An unknown size is 1 or `new`: this covers both.
            summed.append(len(split))
            split.append(new // old)
    return [reshape(ir.reduce_sum(reshape(grad, split), summed), x.shape)]


def _broadcast_index(index: Sequence[Size], source: Shape, shape: Shape) -> list[Size]:
    axes = zip(index, source, shape, strict=False)
    return [i if old == new else i * sizes.clamp(old - 1, 0, 1) for i, old, new in axes]


# The operand is a scalar or has the result's rank. An unknown size that turns out 1 is stretched.
BROADCAST = view("broadcast", _broadcast_type, np.broadcast_to, _broadcast_vjp, _broadcast_index)


def stretch_to(x: Value, shape: Sequence[Size]) -> Value:
    """Broadcast to a shape that is already known to be compatible."""
    if x.rank:
        x = reshape(x, (1,) * (len(shape) - x.rank) + x.shape)
    return x if x.shape == tuple(shape) else BROADCAST.emit(x, shape=tuple(shape))


def _require_stretch(old: Shape, new: Shape, shapes: Sequence[Shape]) -> None:
    message = "Incompatible shapes: " + " vs. ".join(map(ir.checks.shape_template, shapes))
    details = [size for shape in shapes for size in shape]
    if len(old) > len(new):
        ir.require_equal(0, 1, message, *details)
    for a, b in zip(reversed(old), reversed(new), strict=False):
        if a not in (1, b):
            ir.require_equal((a - 1) * (a - b), 0, message, *details)


def broadcast_to(x: Value, shape: Sequence[Size]) -> Value:
    _require_stretch(x.shape, tuple(shape), [x.shape, tuple(shape)])
    return stretch_to(x, shape)


def broadcast_shapes(*shapes: Shape) -> Shape:
    """The shape that NumPy's broadcasting gives, with checks for what is not known yet."""
    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    result = tuple(sizes.stretch(*column) for column in zip(*padded, strict=True))
    for shape in shapes:
        _require_stretch(shape, result, shapes)
    return result


def full(shape: Sequence[Size], fill: Operand, dtype: DType) -> Value:
    return stretch_to(ir.as_value(fill, dtype), shape)


def zeros(shape: Sequence[Size], dtype: DType) -> Value:
    return stretch_to(ir.constant(b"" if dtype == STRING else 0, dtype), shape)


def zeros_like(x: Value) -> Value:
    return zeros(x.shape, x.dtype)


def _transpose_type(x: TensorType, permutation: tuple[int, ...]) -> TensorType:
    if sorted(permutation) != list(range(len(x.shape))):
        raise ShapeError(f"{list(permutation)} is not a permutation of the axes of {x}")
    return TensorType(x.dtype, tuple(x.shape[axis] for axis in permutation))


def inverse_permutation(permutation: Sequence[int]) -> list[int]:
    return sorted(range(len(permutation)), key=permutation.__getitem__)


TRANSPOSE = view(
    "transpose",
    _transpose_type,
    lambda x, permutation: x.transpose(permutation),
    lambda g, out, x, permutation: [transpose(g, inverse_permutation(permutation))],
    lambda index, source, permutation: [index[a] for a in inverse_permutation(permutation)],
)


def transpose(x: Value, permutation: Sequence[int]) -> Value:
    order = tuple(map(int, permutation))
    return x if order == tuple(range(x.rank)) else TRANSPOSE.emit(x, permutation=order)


def move_axis(x: Value, source: int, destination: int) -> Value:
    order = list(range(x.rank))
    moved = order.pop(normalize_axis(source, x.rank))
    order.insert(normalize_axis(destination, x.rank), moved)
    return transpose(x, order)


def behind_views(x: Value) -> Value:
    while x.node is not None and x.node.primitive.reindex:
        x = x.node.operands[0]
    return x


def element_behind_views(x: Value, index: Sequence[Size]) -> tuple[Value, Sequence[Size]]:
    """What `x` is a view of, and where in that the element at `index` is."""
    while x.node is not None and x.node.primitive.reindex:
        index, x = x.node.source_index(index), x.node.operands[0]
    return x, index


def splat_of(x: Value) -> Any:
    """The one number that fills `x`, if it is a scalar constant or a broadcast of one."""
    if (node := x.made_by(BROADCAST)) is not None:
        x = node.operands[0]
    return None if x.constant is None or x.constant.size != 1 else x.constant.flat[0]
