"""Discrete Fourier transforms.

A known length splits into factors that are small enough for a dense `dot`. A large prime, or a
length known only at run time, becomes a convolution whose length is a power of two.
"""

from __future__ import annotations

import math

import numpy as np

from graphc import ir
from graphc.graph.registry import OpDef, op
from graphc.ir import Size, Value, sizes
from graphc.ir import complex as cx
from graphc.ops.math.complex import PARTS

# Up to these lengths a dense product is cheaper than splitting, or than a convolution.
MAX_DENSE, MAX_DENSE_PRIME = 32, 256


def _twiddles(rows: int, columns: int, length: int, sign: int, dtype: ir.DType) -> Value:
    """exp(sign 2 pi i row column / length), with exact zeros at the quarter turns."""
    turns = np.outer(np.arange(rows), np.arange(columns)) % length / length
    roots = np.exp(sign * 2j * np.pi * turns)
    return ir.constant(np.where(4 * turns % 1 == 0, roots.round(), roots), dtype)


def _phases(numerator: Value, denominator: ir.Operand, sign: int, dtype: ir.DType) -> Value:
    """exp(sign pi i numerator / denominator), for integers that only the run knows."""
    half_turn = ir.as_value(denominator, ir.I64)
    reduced = ir.convert(numerator % (2 * half_turn), ir.F64)
    angle = reduced * (sign * math.pi) / ir.convert(half_turn, ir.F64)
    return ir.convert(cx.complex(ir.cos(angle), ir.sin(angle)), dtype)


def _mixed_radix(x: Value, length: int, sign: int) -> Value:
    """Cooley and Tukey's transform of the middle axis of three."""
    before, _, after = x.shape
    first = next(n for n in range(max(math.isqrt(length), 1), 0, -1) if length % n == 0)
    if length <= (MAX_DENSE if first > 1 else MAX_DENSE_PRIME):
        return ir.dot(_twiddles(length, length, length, sign, x.dtype), x, "kn,bna->bka")
    if first == 1:
        return _by_convolution(x, sign)
    second = length // first
    x = _mixed_radix(ir.reshape(x, (before, first, second * after)), first, sign)
    twiddles = ir.expand_dims(_twiddles(first, second, length, sign, x.dtype), -1)
    x = ir.transpose(ir.reshape(x, (before, first, second, after)) * twiddles, [0, 2, 1, 3])
    x = _mixed_radix(ir.reshape(x, (before, second, first * after)), second, sign)
    return ir.reshape(x, (before, length, after))


def _power_of_two_transform(x: Value, sign: int) -> Value:
    """For a length that only the run knows, a loop of Stockham's radix-2 steps."""
    length = x.shape[1]
    if isinstance(length, int):
        return _mixed_radix(x, length, sign)
    position = ir.iota([length])

    def step(span: Value, x: Value) -> list[Value]:
        even = position // (2 * span) * span + position % span
        twiddles = ir.expand_dims(_phases(position, span, sign, x.dtype), -1)
        return [2 * span, ir.take(x, even, 1) + twiddles * ir.take(x, even + length // 2, 1)]

    return ir.while_loop(lambda span, _: span < length, step, [ir.constant(1, ir.I64), x])[1]


def _power_of_two_from(size: Size) -> Size:
    bits = ir.from_size(sizes.maximum(size - 1, 0))
    for shift in (1, 2, 4, 8, 16, 32):
        bits |= bits >> shift
    return sizes.maximum(ir.to_integer(bits + 1), size, 1)


def _by_convolution(x: Value, sign: int) -> Value:
    """Bluestein's method: since 2nk = n^2 + k^2 - (k - n)^2, the transform convolves with a chirp."""
    length = x.shape[1]
    padded = _power_of_two_from(2 * length)
    position = ir.iota([1, padded, 1], 1)
    distance = ir.minimum(position, padded - position)
    chirp = _phases(distance * distance, length, sign, x.dtype)
    leading = ir.slice_axis(chirp, 1, 0, length)
    signal = _power_of_two_transform(ir.pad_axis(x * leading, 1, 0, padded - length), -1)
    kernel = _power_of_two_transform(cx.conj(chirp), -1) / padded
    return ir.slice_axis(_power_of_two_transform(signal * kernel, 1), 1, 0, length) * leading


def _transform_axis(x: Value, axis: int, sign: int) -> Value:
    length = x.shape[axis]
    rows = ir.reshape(
        x, (sizes.product(x.shape[:axis]), length, sizes.product(x.shape[axis + 1 :]))
    )
    rows = (
        _mixed_radix(rows, length, sign) if isinstance(length, int) else _by_convolution(rows, sign)
    )
    # The transform's matrix is symmetric, so it is its own derivative.
    return ir.with_derivative(
        [ir.reshape(rows, x.shape)], [x], lambda grads, *_: [_transform_axis(grads[0], axis, sign)]
    )[0]


def transform(x: Value, axes: range, inverse: bool = False) -> Value:
    for axis in axes:
        x = _transform_axis(x, axis, 1 if inverse else -1)
    return x / sizes.product(x.shape[axis] for axis in axes) if inverse and axes else x


def _last_axes(x: Value, count: int) -> range:
    if x.rank < count:
        raise ir.ShapeError(f"input must have rank {count} or more, but has rank {x.rank}")
    return range(x.rank - count, x.rank)


def _lengths(fft_length: Value, count: int) -> ir.Shape:
    return ir.to_shape(ir.expect_shape(fft_length, [count], "fft_length"))


def _bins(length: Size) -> Size:
    """The frequencies of a real signal that are not the conjugates of others."""
    return sizes.minimum(length // 2 + 1, length)


def _fit(x: Value, lengths: ir.Shape) -> Value:
    """Crop the last axes to these lengths, or pad them with zeros."""
    shape = x.shape[: -len(lengths)] + lengths
    missing = [sizes.maximum(new - old, 0) for old, new in zip(x.shape, shape, strict=True)]
    return ir.slice(ir.pad(x, [0] * x.rank, missing), [0] * x.rank, shape)


def _complex_op(name: str, count: int, inverse: bool) -> OpDef:
    def lower(input: Value) -> Value:
        return transform(input, _last_axes(input, count), inverse)

    return op(name, "Tcomplex -> Tcomplex", Tcomplex=ir.COMPLEX)(lower)


def _from_real_op(name: str, count: int) -> OpDef:
    def lower(input: Value, fft_length: Value, *, Tcomplex: ir.DType = ir.C64) -> Value:
        axes, lengths = _last_axes(input, count), _lengths(fft_length, count)
        x = transform(ir.convert(_fit(input, lengths), Tcomplex), axes[-1:])
        return transform(ir.slice_axis(x, -1, 0, _bins(lengths[-1])), axes[:-1])

    return op(name, "Treal, int32 -> Tcomplex", Treal=PARTS, Tcomplex=ir.COMPLEX)(lower)


def _to_real_op(name: str, count: int) -> OpDef:
    def lower(input: Value, fft_length: Value, *, Treal: ir.DType = ir.F32) -> Value:
        axes, lengths = _last_axes(input, count), _lengths(fft_length, count)
        length, bins = lengths[-1], _bins(lengths[-1])
        x = transform(_fit(input, (*lengths[:-1], bins)), axes[:-1], inverse=True)
        # In the real part, a frequency's missing conjugate adds as much as the frequency does.
        is_alone = ir.equal(2 * ir.iota([bins]) % length, 0)
        x = _fit(ir.select(is_alone, x, x + x), lengths)
        return ir.convert(transform(x, axes[-1:], inverse=True), Treal)

    return op(name, "Tcomplex, int32 -> Treal", Treal=PARTS, Tcomplex=ir.COMPLEX)(lower)


# Each family's ops, by the number of axes that they transform.
_SUFFIXES = {1: "", 2: "2D", 3: "3D"}
FFT = {n: _complex_op(f"FFT{suffix}", n, inverse=False) for n, suffix in _SUFFIXES.items()}
IFFT = {n: _complex_op(f"IFFT{suffix}", n, inverse=True) for n, suffix in _SUFFIXES.items()}
RFFT = {n: _from_real_op(f"RFFT{suffix}", n) for n, suffix in _SUFFIXES.items()}
IRFFT = {n: _to_real_op(f"IRFFT{suffix}", n) for n, suffix in _SUFFIXES.items()}
