"""Primitives that combine many elements: reduce, dot, mend, scan and argsort."""

from __future__ import annotations

import string
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphc import ir
from graphc.ir import types
from graphc.ir.core import Primitive, Value
from graphc.ir.elementwise import common_dtype
from graphc.ir.errors import ShapeError
from graphc.ir.sizes import Size
from graphc.ir.types import Array, DType, TensorType
from graphc.ir.views import normalize_axis

# How two elements combine, named as the elementwise primitives are.
COMBINERS: dict[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
}


def identity_of(combine: str, dtype: DType) -> Any:
    if combine in ("add", "mul"):
        return int(combine == "mul")
    return types.limits(dtype)[combine == "minimum"]


def check_combiner(combine: str, x: TensorType) -> None:
    if combine not in COMBINERS:
        raise ShapeError(f"{combine!r} is not one of {', '.join(COMBINERS)}")
    type_rule = ir.PRIMITIVES[combine].type_rule
    assert type_rule is not None
    type_rule(x, x)


def _widened(x: Array) -> Array:
    """Sums of floats are taken in double precision, so the interpreter is a fair reference."""
    return x.astype(np.float64) if x.dtype in types.FLOATS else x


def _reduce_type(x: TensorType, combine: str, axes: tuple[int, ...]) -> TensorType:
    check_combiner(combine, x)
    if list(axes) != [axis for axis in range(len(x.shape)) if axis in axes]:
        raise ShapeError(f"{list(axes)} are not ascending axes of {x}")
    return TensorType(x.dtype, tuple(n for axis, n in enumerate(x.shape) if axis not in axes))


def _reduce(x: Array, combine: str, axes: tuple[int, ...]) -> Any:
    wide = _widened(x)
    return COMBINERS[combine].reduce(wide, axes, wide.dtype, initial=identity_of(combine, x.dtype))


def _reduce_sizes(x: Array, combine: str, axes: tuple[int, ...]) -> Any:
    known = combine in ("add", "mul") and all(size is not None for size in x.flat)
    return _reduce(x, combine, axes) if known else None


def _product_of_others(x: Value, axes: tuple[int, ...]) -> Value:
    """For each element, the product of those reduced with it. Division would fail at zeros."""
    order = [axis for axis in range(x.rank) if axis not in axes] + list(axes)
    moved = ir.transpose(x, order)
    kept = x.rank - len(axes)
    rows = ir.reshape(moved, (*moved.shape[:kept], ir.sizes.product(moved.shape[kept:])))
    before = cumulative(rows, "mul", kept, exclusive=True)
    after = cumulative(rows, "mul", kept, exclusive=True, reverse=True)
    return ir.transpose(ir.reshape(before * after, moved.shape), ir.inverse_permutation(order))


def _reduce_vjp(
    grad: Value, out: Value, x: Value, combine: str, axes: tuple[int, ...]
) -> list[Value]:
    grad = ir.expand_dims(grad, *axes)
    if combine == "add":
        return [ir.stretch_to(grad, x.shape)]
    if combine == "mul":
        return [grad * _product_of_others(x, axes)]
    ties = ir.convert(ir.equal(x, ir.expand_dims(out, *axes)), x.dtype)
    return [ties * (grad / reduce_sum(ties, axes, keepdims=True))]


REDUCE = Primitive("reduce", _reduce_type, _reduce, _reduce_vjp, on_sizes=_reduce_sizes)


def reduce(
    x: Value, combine: str, axes: Iterable[int] | None = None, keepdims: bool = False
) -> Value:
    """Combine along `axes`, or along all. On booleans, "maximum" is any and "minimum" is all."""
    chosen = range(x.rank) if axes is None else sorted({normalize_axis(a, x.rank) for a in axes})
    if not chosen:
        return x
    result = REDUCE.emit(x, combine=combine, axes=tuple(chosen))
    return ir.expand_dims(result, *chosen) if keepdims else result


def reduce_sum(x: Value, axes: Iterable[int] | None = None, keepdims: bool = False) -> Value:
    return reduce(x, "add", axes, keepdims)


def reduce_max(x: Value, axes: Iterable[int] | None = None, keepdims: bool = False) -> Value:
    return reduce(x, "maximum", axes, keepdims)


def reduce_min(x: Value, axes: Iterable[int] | None = None, keepdims: bool = False) -> Value:
    return reduce(x, "minimum", axes, keepdims)


LABELS = string.ascii_letters


def dot_labels(spec: str) -> tuple[str, str, str]:
    """The labels of the two operands and the result in a spec such as "mk,kn->mn"."""
    operands, _, result = spec.partition("->")
    left, _, right = operands.partition(",")
    return left, right, result


class Words(NamedTuple):
    """What each u32 of a product's two operands holds, and what their products are summed as."""

    left: DType
    right: DType
    total: DType

    @property
    def numbers(self) -> int:
        return 4 // self.left.itemsize


WORDS = {
    "int8": Words(types.U8, types.I8, types.I32),
    "bfloat16": Words(types.BF16, types.BF16, types.F32),
}


def _dot_type(a: TensorType, b: TensorType, spec: str, words: str | None = None) -> TensorType:
    dtype = common_dtype("dot", frozenset([types.U32]) if words else types.NUMBERS, [a, b])
    if words is not None:
        dtype = WORDS[words].total
    left, right, result = terms = dot_labels(spec)
    well_formed = all(len(set(term)) == len(term) for term in terms) and all(
        sum(label in term for term in terms) >= 2 for label in left + right + result
    )
    if not well_formed or (len(left), len(right)) != (len(a.shape), len(b.shape)):
        raise ShapeError(f'"{spec}" does not describe a product of {a} and {b}')
    extents = dict(zip(left, a.shape, strict=True))
    if any(extents.setdefault(label, n) != n for label, n in zip(right, b.shape, strict=True)):
        raise ShapeError(f'sizes differ in the product "{spec}" of {a} and {b}')
    return TensorType(dtype, tuple(extents[label] for label in result))


def _dot_vjp(grad: Value, out: Value, a: Value, b: Value, spec: str) -> list[Value]:
    left, right, result = dot_labels(spec)
    return [dot(grad, b, f"{result},{right}->{left}"), dot(a, grad, f"{left},{result}->{right}")]


def _dot(a: Array, b: Array, spec: str, words: str | None = None) -> Any:
    left, right, result = dot_labels(spec)
    if words is not None:
        form, within = WORDS[words], next(label for label in LABELS if label not in spec)
        left, right = left + within, right + within
        a, b = (
            x.copy()[..., None].view(dtype).astype(form.total)
            for x, dtype in [(a, form.left), (b, form.right)]
        )
    if a.size < b.size:  # NumPy's first operand runs along rows in memory, and short rows are slow.
        a, b, left, right = b, a, right, left
    return np.einsum(f"{left},{right}->{result}", _widened(a), _widened(b), optimize=True)


# An einsum of two operands. Each label stands in at least two of its three terms, once in each.
# With `words`, a key of `WORDS`, it also sums over the narrow numbers that each element holds.
DOT = Primitive("dot", _dot_type, _dot, _dot_vjp)


def _mend_type(guess: TensorType, a: TensorType, b: TensorType, spec: str) -> TensorType:
    common_dtype("mend", frozenset([types.F32, types.F64]), [guess, a, b])
    if guess != _dot_type(a, b, spec):
        raise ShapeError(f'{guess} is not the type of the product "{spec}" of {a} and {b}')
    return guess


def _mend(guess: Array, a: Array, b: Array, spec: str) -> Any:
    is_finite = np.isfinite(guess)
    return guess if is_finite.all() else np.where(is_finite, guess, _dot(a, b, spec))


# `guess` where that is finite, and elsewhere the `dot` of the other two. A quick way to a product
# may mix a NaN or an infinity into results that do not depend on it, and this puts them right.
MEND = Primitive("mend", _mend_type, _mend)


def dot(a: Value, b: Value, spec: str) -> Value:
    left, right, _ = dot_labels(spec)
    if (len(left), len(right)) == (a.rank, b.rank):
        shapes = " and ".join(ir.checks.shape_template(x.shape) for x in (a, b))
        extents: dict[str, Size] = dict(zip(left, a.shape, strict=True))
        for label, size in zip(right, b.shape, strict=True):
            other = extents.setdefault(label, size)
            message = (
                "Dimensions must be equal, but are {} and {}, in a product of shapes " + shapes
            )
            ir.require_equal(other, size, message, other, size, *a.shape, *b.shape)
            if isinstance(size, int):
                extents[label] = size
        a = ir.assume_shape(a, [extents[label] for label in left])
        b = ir.assume_shape(b, [extents[label] for label in right])
    return DOT.emit(a, b, spec=spec)


def matmul(a: Value, b: Value, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    """The product over the last two axes. The axes before them broadcast."""
    if min(a.rank, b.rank) < 2:
        raise ShapeError(f"a matrix product needs rank 2 or more, not {a.type} and {b.type}")
    batch = ir.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    labels = string.ascii_uppercase[: len(batch)]

    def batched(x: Value, matrix: str) -> tuple[Value, str]:
        if x.rank == 2:
            return x, matrix
        return ir.stretch_to(x, batch + x.shape[-2:]), labels + matrix

    a, left = batched(a, "km" if transpose_a else "mk")
    b, right = batched(b, "nk" if transpose_b else "kn")
    return dot(a, b, f"{left},{right}->{labels}mn")


def _scan_type(x: TensorType, combine: str, axis: int) -> TensorType:
    check_combiner(combine, x)
    if not 0 <= axis < len(x.shape):
        raise ShapeError(f"{x} has no axis {axis}")
    return x


def _scan_vjp(grad: Value, out: Value, x: Value, combine: str, axis: int) -> list[Value]:
    if combine == "add":
        return [cumulative(grad, "add", axis, reverse=True)]
    if combine == "mul":
        # Dividing by x is right up to the first zero. That one gets the products without it.
        is_zero = ir.equal(x, 0)
        zeros_so_far = cumulative(ir.convert(is_zero, types.I32), "add", axis)
        first_zero = is_zero & ir.equal(zeros_so_far, 1)
        skipping = cumulative(ir.select(first_zero, 1, x), "mul", axis)
        at_zero = cumulative(grad * skipping, "add", axis, reverse=True)
        elsewhere = cumulative(grad * out, "add", axis, reverse=True) / ir.select(is_zero, 1, x)
        return [ir.select(first_zero, at_zero, elsewhere)]
    raise NotImplementedError(f"the gradient of a cumulative {combine}")


SCAN = Primitive(
    "scan",
    _scan_type,
    lambda x, combine, axis: COMBINERS[combine].accumulate(x, axis, x.dtype),
    _scan_vjp,
)


def cumulative(
    x: Value, combine: str, axis: int, exclusive: bool = False, reverse: bool = False
) -> Value:
    axis = normalize_axis(axis, x.rank)
    flipped: Sequence[int] = [axis] if reverse else []
    x = ir.reverse(x, flipped)
    if exclusive:
        shifted = ir.pad_axis(x, axis, 1, 0, identity_of(combine, x.dtype))
        x = ir.slice_axis(shifted, axis, 0, x.shape[axis])
    return ir.reverse(SCAN.emit(x, combine=combine, axis=axis), flipped)


def _argsort_type(x: TensorType) -> TensorType:
    common_dtype("argsort", types.REALS, [x])
    if not x.shape:
        raise ShapeError("a scalar cannot be sorted")
    return TensorType(types.I64, x.shape)


ARGSORT = Primitive("argsort", _argsort_type, lambda x: np.argsort(_widened(x), kind="stable"))


def argsort(x: Value) -> Value:
    """The positions that put the last axis in ascending order: stable, with NaN last."""
    return ARGSORT.emit(x)
