"""Sliding windows: the geometry that convolutions, pooling and patches share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphc import ir
from graphc.ir import Operand, Size, Value, sizes


class Axis(NamedTuple):
    """`windows` windows of `width` taps along an axis that is padded by `low` and `high`."""

    windows: Size
    width: Size
    stride: int = 1
    dilation: int = 1
    low: Size = 0
    high: Size = 0


def _positive(values: Sequence[int], count: int, what: str) -> tuple[int, ...]:
    if len(values) != count or min(values) < 1:
        raise ir.ShapeError(f"{what} must be {count} positive integers, not {list(values)}")
    return tuple(map(int, values))


@dataclass(frozen=True)
class Sliding:
    """An op's attributes, with an entry for every axis. It holds no sizes, so a rule may keep it."""

    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    # The amounts before and after each axis, or None for "SAME".
    paddings: tuple[tuple[int, int], ...] | None

    @classmethod
    def parse(
        cls,
        rank: int,
        strides: Sequence[int],
        padding: str,
        explicit: Sequence[int] = (),
        dilations: Sequence[int] | None = None,
    ) -> Sliding:
        if padding not in ("SAME", "VALID", "EXPLICIT"):
            raise ir.ShapeError(f"padding must be 'SAME', 'VALID' or explicit, not {padding!r}")
        wanted = 2 * rank if padding == "EXPLICIT" else 0
        if len(explicit) != wanted or min(explicit, default=0) < 0:
            raise ir.ShapeError(f"{padding} padding takes {wanted} amounts, none negative")
        amounts = list(map(int, explicit)) or [0] * (2 * rank)
        return cls(
            _positive(strides, rank, "strides"),
            _positive(dilations or [1] * rank, rank, "dilations"),
            None if padding == "SAME" else tuple(zip(amounts[::2], amounts[1::2], strict=True)),
        )

    def axis(self, axis: int, size: Size, width: Size) -> Axis:
        stride, dilation = self.strides[axis], self.dilations[axis]
        ir.require_at_most(1, width, "a window must have at least one element, not {}", width)
        span = (width - 1) * dilation + 1
        if self.paddings is None:
            count = sizes.ceil_div(size, stride)
            total = sizes.maximum((count - 1) * stride + span - size, 0)
            low = total // 2
            return Axis(count, width, stride, dilation, low, total - low)
        low, high = self.paddings[axis]
        padded = size + low + high
        message = "Negative dimension size: a window of {} does not fit in {}"
        ir.require_at_most(span, padded, message, span, padded)
        count = sizes.maximum((padded - span) // stride + 1, 0)
        return Axis(count, width, stride, dilation, low, high)

    def is_still(self, axis: int) -> bool:
        unpadded = self.paddings is None or self.paddings[axis] == (0, 0)
        return self.strides[axis] == self.dilations[axis] == 1 and unpadded

    def over(self, shape: Sequence[Size], widths: Sequence[Size]) -> dict[int, Axis]:
        """The axes along which windows do anything."""
        if not len(shape) == len(widths) == len(self.strides):
            raise ir.ShapeError(
                f"the input's rank, {len(shape)}, and the window's, {len(widths)}, "
                f"must both be {len(self.strides)}"
            )
        return {
            axis: self.axis(axis, size, width)
            for axis, (size, width) in enumerate(zip(shape, widths, strict=True))
            if width != 1 or not self.is_still(axis)
        }


def windows(x: Value, axes: dict[int, Axis], fill: Operand | None = None) -> Value:
    """`x` with each of `axes` split in two: which window, then which tap of it."""
    low = [axes[a].low if a in axes else 0 for a in range(x.rank)]
    high = [axes[a].high if a in axes else 0 for a in range(x.rank)]
    x = ir.pad(x, low, high, fill)
    for position, axis in sorted(axes.items(), reverse=True):
        x = ir.window(x, position, axis.windows, axis.width, axis.stride, axis.dilation)
    return x


def tap_axes(axes: dict[int, Axis]) -> list[int]:
    """Where `windows` puts the taps."""
    return [axis + before + 1 for before, axis in enumerate(sorted(axes))]


def region(x: Value, starts: Sequence[Size], shape: Sequence[Size]) -> Value:
    """A slice of `x` that may reach outside it, where it has zeros."""
    low = [sizes.maximum(-start, 0) for start in starts]
    high = [
        sizes.maximum(a + n - size, 0) for a, n, size in zip(starts, shape, x.shape, strict=True)
    ]
    return ir.slice(ir.pad(x, low, high), [sizes.maximum(start, 0) for start in starts], shape)


def is_channels_first(data_format: str, rank: int) -> bool:
    spatial = "DHW"[5 - rank :]
    if data_format not in (f"N{spatial}C", f"NC{spatial}"):
        raise ir.ShapeError(f"data_format must be N{spatial}C or NC{spatial}, not {data_format!r}")
    return data_format.startswith("NC")
