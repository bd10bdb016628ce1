"""Fourier and cosine transforms of a tensor's last axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import constant_value, convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.registry import OpDef
from graphc.graph.tensor import Tensor
from graphc.ops.math import fourier
from graphc.tf import arrays, math

__all__ = [
    "dct",
    "fft",
    "fft2d",
    "fft3d",
    "fftshift",
    "idct",
    "ifft",
    "ifft2d",
    "ifft3d",
    "ifftshift",
    "irfft",
    "irfft2d",
    "irfft3d",
    "rfft",
    "rfft2d",
    "rfft3d",
]


def _as_tensor(value: Any, default: dtypes.DType) -> Tensor:
    """Only tensors and complex128 arrays get a transform in double precision."""
    is_double = isinstance(value, np.ndarray) and value.dtype == np.complex128
    return convert_to_tensor(value, preferred_dtype=None if is_double else default)


def _complex_transform(op: OpDef) -> Callable[..., Tensor]:
    def function(input: Any, name: str | None = None) -> Tensor:
        return op(_as_tensor(input, dtypes.complex64), name=name)

    return function


def _padded(x: Tensor, fft_length: Any) -> Tensor:
    """graphc's op pads a short input itself. TensorFlow's does not, and may be given the graph."""
    lengths, shape = constant_value(fft_length), x.shape.sizes
    if lengths is None or shape is None or lengths.ndim != 1 or len(lengths) > len(shape):
        return x
    wanted = [0] * (len(shape) - len(lengths)) + lengths.tolist()
    missing = [0 if n is None else max(m - n, 0) for n, m in zip(shape, wanted, strict=True)]
    return arrays.pad(x, [(0, count) for count in missing]) if any(missing) else x


def _from_real(count: int) -> Callable[..., Tensor]:
    op = fourier.RFFT[count]

    def function(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
        with name_scope(name, op.name.lower(), [input_tensor]) as scope:
            x = _as_tensor(input_tensor, dtypes.float32)
            lengths = arrays.shape(x)[-count:] if fft_length is None else fft_length
            dtype = dtypes.complex128 if x.dtype.size == 8 else dtypes.complex64
            return op(_padded(x, lengths), lengths, Tcomplex=dtype, name=scope)

    return function


def _to_real(count: int) -> Callable[..., Tensor]:
    op = fourier.IRFFT[count]

    def function(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
        with name_scope(name, op.name.lower(), [input_tensor]) as scope:
            x = _as_tensor(input_tensor, dtypes.complex64)
            if fft_length is None:
                shape = arrays.shape(x)
                fft_length = arrays.concat(
                    [shape[-count:-1], math.maximum(2 * shape[-1:] - 2, 0)], 0
                )
            return op(x, fft_length, Treal=x.dtype.real_dtype, name=scope)

    return function


fft = _complex_transform(fourier.FFT[1])
fft2d = _complex_transform(fourier.FFT[2])
fft3d = _complex_transform(fourier.FFT[3])
ifft = _complex_transform(fourier.IFFT[1])
ifft2d = _complex_transform(fourier.IFFT[2])
ifft3d = _complex_transform(fourier.IFFT[3])
rfft = _from_real(1)
rfft2d = _from_real(2)
rfft3d = _from_real(3)
irfft = _to_real(1)
irfft2d = _to_real(2)
irfft3d = _to_real(3)


def _roll_halfway(x: Any, axes: Any, direction: int) -> Tensor:
    x = convert_to_tensor(x)
    axes = arrays.range(arrays.rank(x)) if axes is None else axes % arrays.rank(x)
    return arrays.roll(x, arrays.gather(arrays.shape(x), axes) // 2 * direction, axes)


def fftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """Move the zero frequency to the middle."""
    with name_scope(name, "fftshift", [x]):
        return _roll_halfway(x, axes, 1)


def ifftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    with name_scope(name, "ifftshift", [x]):
        return _roll_halfway(x, axes, -1)


def resized(x: Tensor, length: Any) -> Tensor:
    """With its last axis cropped to `length`, or padded with zeros."""
    shape = arrays.shape(x)
    missing = arrays.concat([shape[:-1], [math.maximum(length - shape[-1], 0)]], 0)
    return arrays.concat([x, arrays.zeros(missing, x.dtype)], -1)[..., :length]


def dct(
    input: Any,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Of type 1, 2 or 3, through a real FFT of twice the length."""
    if axis != -1:
        raise NotImplementedError(f"axis must be -1, not {axis}")
    if type not in (1, 2, 3) or norm not in (None, "ortho") or (type == 1 and norm):
        raise ValueError(f"there is no DCT of type {type} with norm {norm!r}")
    if n is not None and n < 1:
        raise ValueError(f"n must be positive, not {n}")
    with name_scope(name, "dct", [input]):
        x = convert_to_tensor(input)
        x = x if n is None else resized(x, n)
        if type == 1:
            return math.real(rfft(arrays.concat([x, x[..., -2:0:-1]], -1)))
        length = arrays.shape(x)[-1]
        doubled, k = math.cast(2 * length, x.dtype), math.cast(arrays.range(length), x.dtype)
        # The weight of the first term, when the transform is orthonormal.
        first = arrays.where_v2(k > 0, arrays.ones_like(k), 2 ** (type - 2.5))
        weights = first * math.rsqrt(doubled) if norm else 1
        angle = k * np.pi / doubled
        if type == 2:
            turn = math.complex(math.cos(angle), -math.sin(angle))
            return 2 * math.real(rfft(x, [2 * length])[..., :length] * turn) * weights
        x *= weights * doubled
        spectrum = math.complex(x * math.cos(angle), x * math.sin(angle))
        return irfft(resized(spectrum, length + 1), [2 * length])[..., :length]


def idct(
    input: Any,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Without `norm`, this undoes `dct` only up to a factor."""
    return dct(input, {2: 3, 3: 2}.get(type, type), n, axis, norm, name)
