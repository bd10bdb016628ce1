"""Fourier transforms. A complex number is a last axis of two reals."""

from __future__ import annotations

from graphc import ir
from graphc.graph.registry import OPS
from graphc.ir import Size, Value, sizes
from graphc.ops.arrays.shapes import expect_min_rank
from graphc.ops.nn.windows import region
from graphc.ops.onnx import rule
from graphc.ops.onnx.sizes import integers
from graphc.ops.precision import widen


def _complex(pairs: Value) -> Value:
    pairs, parts = widen(pairs), expect_min_rank(pairs, 2, "the signal").shape[-1]
    ir.require_equal((parts - 1) * (parts - 2), 0, "the last axis has size {}, not 1 or 2", parts)
    pairs = ir.pad_axis(pairs, -1, 0, sizes.maximum(2 - parts, 0))
    dtype = ir.C128 if pairs.dtype == ir.F64 else ir.C64
    z: Value = OPS["Complex"].lower(*(ir.index_axis(pairs, -1, at) for at in (0, 1)), Tout=dtype)
    return z


def _transformed(z: Value, length: Size, inverse: int, onesided: int) -> Value:
    """Along the last axis of `z`."""
    real = ir.F64 if z.dtype == ir.C128 else ir.F32
    ir.require_at_most(1, length, "the length must be positive")
    if inverse and onesided:
        return ir.expand_dims(OPS["IRFFT"].lower(z, ir.from_sizes([length]), Treal=real), -1)
    z = OPS["IFFT" if inverse else "FFT"].lower(region(z, [0] * z.rank, (*z.shape[:-1], length)))
    z = ir.slice_axis(z, -1, 0, length // 2 + 1) if onesided else z
    return ir.stack([OPS[part].lower(z, Tout=real) for part in ("Real", "Imag")], -1)


@rule("DFT")
def fourier_transform(
    x: Value,
    length: Value | None = None,
    axis: Value | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
    opset: int,
) -> Value:
    default = -2 if opset >= 20 else 1
    at = ir.normalize_axis(default if axis is None else integers(axis)[0], x.rank)
    z = ir.move_axis(_complex(x), at, -1)
    natural = 2 * (z.shape[-1] - 1) if inverse and onesided else z.shape[-1]
    size = natural if length is None else integers(length)[0]
    return ir.move_axis(_transformed(z, size, inverse, onesided), -2, at)


@rule("STFT")
def short_time_transform(
    x: Value,
    step: Value,
    window: Value | None = None,
    length: Value | None = None,
    *,
    onesided: int = 1,
) -> Value:
    size = ir.expect_rank(x, 3, "the signal").shape[1]
    width = integers(length)[0] if length else window.size if window else size
    hop = ir.to_size(step)
    ir.require_at_most(1, hop, "the frame step must be positive")
    ir.require_at_most(width, size, "a frame of {} does not fit a signal of {}", width, size)
    starts = ir.iota([sizes.maximum((size - width) // hop + 1, 0), 1]) * hop
    frames = widen(ir.take(x, starts + ir.iota([width]), 1))
    if window is not None:
        frames *= ir.expand_dims(widen(ir.expect_shape(window, [width], "the window")), 1)
    return _transformed(_complex(frames), width, 0, onesided)
