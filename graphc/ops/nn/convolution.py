"""Convolutions, as products of windows of the input with the filter.

A convolution, its input's gradient and its filter's gradient each solve one trilinear form for
one of its three operands, so the derivatives of any of them are the other two.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphc import ir
from graphc.ir import Shape, Size, Value, sizes
from graphc.ops.arrays.gradients import pull_back
from graphc.ops.nn.windows import Axis, Sliding, region, windows

# The labels of a product, for each spatial axis: a position, a tap and a phase of the stride.
# The others are n for the batch, g for groups, c for input channels and f for output channels.
_POSITIONS, _TAPS, _PHASES = "xyz", "ijk", "pqr"
# How many times the least work an input's gradient may take, to save storing each window's.
_MOST_WASTE = 2


class _Phases(NamedTuple):
    """The inputs at `first + [0, number)` modulo the stride, which each meet `taps` of the filter."""

    first: Size
    number: Size
    taps: Size


def _phases(axis: Axis) -> list[_Phases]:
    taps, extra = axis.width // axis.stride, axis.width % axis.stride
    both = [_Phases(0, extra, taps + 1), _Phases(extra, axis.stride - extra, taps)]
    return [phases for phases in both if 0 not in (phases.number, phases.taps)]


class _Form:
    """The sizes and labels of one convolution. Images have their channels last."""

    def __init__(self, sliding: Sliding, first: int, image: Shape, filter: Shape) -> None:
        *widths, inputs, outputs = filter
        self.image, self.filter = image, filter
        self.axes = {
            1 + a: sliding.axis(first + a, image[1 + a], width) for a, width in enumerate(widths)
        }
        self.result = (image[0], *(axis.windows for axis in self.axes.values()), outputs)
        self.groups = 1 if image[-1] == inputs else image[-1] // inputs
        if image[-1] != inputs:
            message = "an input of depth {} does not fit a filter from depth {} to depth {}"
            details = image[-1], inputs, outputs
            ir.require_at_most(1, self.groups, message, *details)
            ir.require_equal(self.groups * inputs, image[-1], message, *details)
            ir.require_equal(outputs % self.groups, 0, message, *details)
        self.inputs, self.outputs = inputs, outputs // self.groups
        self.g = "" if self.groups == 1 else "g"
        self.positions, self.taps = _POSITIONS[: len(widths)], _TAPS[: len(widths)]
        self.sliding_labels = "".join(map(str.__add__, self.positions, self.taps))
        self.window_labels = f"n{self.sliding_labels}{self.g}c"
        self.filter_labels = f"{self.taps}c{self.g}f"
        self.result_labels = f"n{self.positions}{self.g}f"

    def _grouped(self, x: Value, depth: Size) -> Value:
        return ir.reshape(x, (*x.shape[:-1], self.groups, depth)) if self.g else x

    def _windows(self, x: Value) -> Value:
        return windows(self._grouped(x, self.inputs), self.axes)

    def _result_gradient(self, grad: Value) -> Value:
        return self._grouped(ir.expect_shape(grad, self.result, "out_backprop"), self.outputs)

    def convolve(self, x: Value, filter: Value) -> Value:
        spec = f"{self.window_labels},{self.filter_labels}->{self.result_labels}"
        product = ir.dot(self._windows(x), self._grouped(filter, self.outputs), spec)
        return ir.reshape(product, self.result)

    def filter_gradient(self, x: Value, grad: Value) -> Value:
        spec = f"{self.window_labels},{self.result_labels}->{self.filter_labels}"
        return ir.reshape(ir.dot(self._windows(x), self._result_gradient(grad), spec), self.filter)

    def _has_few_windows(self) -> bool:
        """Then convolving the gradient would mostly multiply its padding, as under a filter that
        is as wide as the image. It is better to take each window's gradient, and add them up."""
        waste = 1.0
        for size, axis in zip(self.image[1:], self.axes.values(), strict=False):
            if isinstance(size, int) and isinstance(axis.windows, int) and axis.windows:
                waste *= size / (axis.stride * axis.windows)
        return waste >= _MOST_WASTE

    def input_gradient(self, filter: Value, grad: Value) -> Value:
        """Each phase of a stride is a convolution of the gradient with its own taps, reversed."""
        axes = list(self.axes.values())
        if self._has_few_windows() or any(axis.stride > 1 and axis.dilation > 1 for axis in axes):
            return pull_back(
                lambda x: self.convolve(x, filter), ir.zeros(self.image, grad.dtype), grad
            )
        filter, grad = self._grouped(filter, self.outputs), self._result_gradient(grad)
        starts = [axis.low % axis.stride for axis in axes]
        counts = [
            sizes.ceil_div(start + size, axis.stride)
            for start, size, axis in zip(starts, self.image[1:], axes, strict=False)
        ]
        parts = [
            self._some_phases(filter, grad, counts, chosen)
            for chosen in itertools.product(*map(_phases, axes))
        ]
        spans = [count * axis.stride for count, axis in zip(counts, axes, strict=True)]
        whole = ir.reshape(functools.reduce(ir.add, parts), [self.image[0], *spans, self.image[-1]])
        return ir.slice(whole, [0, *starts, 0], self.image)

    def _some_phases(
        self, filter: Value, grad: Value, counts: Sequence[Size], chosen: Sequence[_Phases]
    ) -> Value:
        """The input's gradient by position and phase, with zeros at the phases not chosen."""
        starts: list[Size] = [0] * grad.rank
        shape = list(grad.shape)
        sliding: dict[int, Axis] = {}
        taps, result = "", "n"
        margins: dict[str, tuple[Size, Size]] = {}
        filter = ir.reverse(filter, range(len(chosen)))
        for a, (axis, phases) in enumerate(zip(self.axes.values(), chosen, strict=True)):
            reach = sizes.maximum(phases.taps - 1, 0) * axis.dilation
            starts[a + 1], shape[a + 1] = axis.low // axis.stride - reach, counts[a] + reach
            sliding[a + 1] = Axis(counts[a], phases.taps, dilation=axis.dilation)
            phase = _PHASES[a] if axis.stride > 1 else ""
            if phase:
                filter = _taps_by_phase(filter, len(taps), axis, phases)
                margins[phase] = phases.first, axis.stride - phases.first - phases.number
            taps, result = taps + _TAPS[a] + phase, result + _POSITIONS[a] + phase
        result += f"{self.g}c"
        spec = f"n{self.sliding_labels}{self.g}f,{taps}c{self.g}f->{result}"
        product = ir.dot(windows(region(grad, starts, shape), sliding), filter, spec)
        low, high = zip(*(margins.get(label, (0, 0)) for label in result), strict=True)
        return ir.pad(product, low, high)


def _taps_by_phase(reversed_filter: Value, position: int, axis: Axis, phases: _Phases) -> Value:
    """Split an axis of taps in two: those that a phase meets, last first, and the phase."""
    last = phases.first + (phases.taps - 1) * axis.stride + phases.number - 1
    skipped = sizes.clamp(axis.width - 1 - last, 0, axis.width)
    rest = ir.slice_axis(reversed_filter, position, skipped, axis.width - skipped)
    split = ir.window(rest, position, phases.taps, phases.number, axis.stride)
    return ir.reverse(split, [position + 1])


@dataclass(frozen=True)
class Convolution:
    """Filters are `[*widths, input depth / groups, output depth]`, whatever the images' layout."""

    sliding: Sliding
    channels_first: bool

    def __post_init__(self) -> None:
        if not (
            self.sliding.is_still(0) and self.sliding.is_still(1 if self.channels_first else -1)
        ):
            raise ir.ShapeError("the batch and depth axes take no strides, dilations or padding")

    @property
    def _order(self) -> list[int]:
        """The transposition that puts channels last."""
        rank = len(self.sliding.strides)
        return [0, *range(2, rank), 1] if self.channels_first else list(range(rank))

    def _form(self, image: Shape, filter: Shape) -> _Form:
        rank = len(self._order)
        if not len(image) == len(filter) == rank:
            raise ir.ShapeError(
                f"the input and the filter must have rank {rank}, not {len(image)} and {len(filter)}"
            )
        return _Form(self.sliding, self._order[1], tuple(image[a] for a in self._order), filter)

    def _enter(self, x: Value) -> Value:
        return ir.transpose(ir.expect_rank(x, len(self._order), "each image"), self._order)

    def _leave(self, x: Value) -> Value:
        return ir.transpose(x, ir.inverse_permutation(self._order))

    def convolve(self, x: Value, filter: Value) -> Value:
        def rule(grads: list[Value], _: list[Value], inputs: list[Value]) -> list[Value]:
            (grad,), (x, filter) = grads, inputs
            return [
                self.input_gradient(x.shape, filter, grad),
                self.filter_gradient(x, filter.shape, grad),
            ]

        result = self._form(x.shape, filter.shape).convolve(self._enter(x), filter)
        return ir.with_derivative([self._leave(result)], [x, filter], rule)[0]

    def input_gradient(self, shape: Shape, filter: Value, grad: Value) -> Value:
        def rule(grads: list[Value], _: list[Value], inputs: list[Value]) -> list[Value]:
            (x,), (filter, grad) = grads, inputs
            return [self.filter_gradient(x, filter.shape, grad), self._like(grad, x, filter)]

        result = self._form(shape, filter.shape).input_gradient(filter, self._enter(grad))
        return ir.with_derivative([self._leave(result)], [filter, grad], rule)[0]

    def filter_gradient(self, x: Value, shape: Shape, grad: Value) -> Value:
        def rule(grads: list[Value], _: list[Value], inputs: list[Value]) -> list[Value]:
            (filter,), (x, grad) = grads, inputs
            return [self.input_gradient(x.shape, filter, grad), self._like(grad, x, filter)]

        result = self._form(x.shape, shape).filter_gradient(self._enter(x), self._enter(grad))
        return ir.with_derivative([result], [x, grad], rule)[0]

    def _like(self, result: Value, x: Value, filter: Value) -> Value:
        """A convolution, with the sizes of a tensor that has been checked to have its shape."""
        return ir.assume_shape(self.convolve(x, filter), result.shape)
