"""Products with constant weights, in bfloat16 or int8.

`quantize` changes results, so users ask for it. `use_bytes` is exact, for models quantised already.

Both operands become 32-bit words of narrow numbers that are to be summed, which is what VNNI and
the bfloat16 instructions multiply. Such a product is packed and scheduled like any other.

In int8, weights have a scale for each output channel. Inputs have a scale and a zero point for each
row or image, found as the step runs. So no result depends on the rest of its batch.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from graphc import ir
from graphc.ir import Node, Value
from graphc.ir.reductions import WORDS, dot_labels
from graphc.ir.target import Target
from graphc.passes.rewrite import Rules
from graphc.weights import shelf

# Converting the input of a smaller product would take longer than the product.
_MIN_DEPTH, _MIN_COLUMNS = 32, 32
# VNNI multiplies signed weights by unsigned inputs.
_LARGEST, _LARGEST_INPUT = 127, 255
# With more terms than this, a sum could leave the range of an int32.
_MAX_TERMS = 2**31 // (_LARGEST_INPUT * _LARGEST)


def _input_words(x: Value, kind: str, narrowed: Callable[[Value], Value]) -> Value:
    """A word takes one number from each part of the last axis, so all loads stay contiguous."""
    count = WORDS[kind].numbers
    parts = ir.split(x, x.rank - 1, [x.shape[-1] // count] * count)
    placed = [narrowed(part) << (32 // count * at) for at, part in enumerate(parts)]
    return functools.reduce(ir.or_, placed)


def _weight_words(narrow: ir.Array, axis: int) -> ir.Array:
    parts = np.split(narrow, 4 // narrow.itemsize, axis)
    return np.stack(parts, -1).view(np.uint32)[..., 0]


class _Layer:
    """A `dot` of weights with `source`, or with windows of it, that sums over its last axis."""

    def __init__(self, node: Node, weights: ir.Array) -> None:
        self.node, self.weights = node, weights
        self.left, self.right, self.result = dot_labels(node["spec"])
        self.source = node.operands[0]
        self.windows: list[Node] = []
        while (window := self.source.made_by(ir.WINDOW)) is not None:
            self.source = window.operands[0]
            self.windows.insert(0, window)
        self.columns = "".join(label for label in self.right if label not in self.left)
        self.summed = tuple(at for at, label in enumerate(self.right) if label not in self.result)

    def fits(self) -> bool:
        sizes = dict(zip(self.right, self.weights.shape, strict=True))
        depth = sizes.get(self.left[-1:], 0)
        rows = "".join(label for label in self.left if label not in self.right)
        return (
            self.result == rows + self.columns
            and len(self.columns) == 1
            and sizes[self.columns] >= _MIN_COLUMNS
            and depth >= _MIN_DEPTH
            and depth % 4 == 0
            and self.weights.size // sizes[self.columns] <= _MAX_TERMS
            and all(window["axis"] < self.source.rank - 1 for window in self.windows)
            and bool(np.isfinite(self.weights).all())
        )

    def product(self, kind: str, narrowed: Callable[[Value], Value], weights: ir.Array) -> Value:
        x = _input_words(self.source, kind, narrowed)
        for window in self.windows:
            x = ir.WINDOW.emit(x, **window.attributes)
        words = _weight_words(weights, self.right.index(self.left[-1]))
        words = shelf.derived(words, self.weights)
        return ir.DOT.emit(x, ir.constant(words), spec=self.node["spec"], words=kind)

    def in_bfloat16(self) -> Value:
        def narrowed(x: Value) -> Value:
            return ir.convert(ir.bitcast(ir.convert(x, ir.BF16), ir.U16), ir.U32)

        return self.product("bfloat16", narrowed, self.weights.astype(ir.BF16))

    def in_bytes(self, unsigned: Callable[[Value], Value], zero: Value, weights: ir.Array) -> Value:
        """`unsigned` gives the input as bytes, in which `zero` stands for 0."""
        weights = weights.astype(np.int8)
        product = self.product("int8", lambda x: ir.bitcast(unsigned(x), ir.U32), weights)
        shifts = ir.constant(weights.sum(self.summed, np.int32), ir.I32) * zero
        return product - ir.stretch_to(shifts, product.shape)

    def in_int8(self) -> Value:
        shape, tiny = self.node.result.shape, float(np.finfo(np.float32).tiny) * 2 * _LARGEST_INPUT
        slid = {window["axis"] for window in self.windows}
        rows = next(a for a, label in enumerate(self.left) if label in self.right or a in slid)
        axes = range(rows, self.source.rank)
        low = ir.minimum(ir.reduce_min(self.source, axes, keepdims=True), 0)
        high = ir.maximum(ir.reduce_max(self.source, axes, keepdims=True), tiny)
        # Rounding both ends outward may take one step more than the range has.
        step = high / (_LARGEST_INPUT - 1) - low / (_LARGEST_INPUT - 1)
        factor = 1 / step
        zero = ir.convert(ir.round(-low * factor), ir.I32)

        def unsigned(x: Value) -> Value:
            return ir.convert(ir.round(x * factor), ir.I32) + zero

        def by_row(x: Value) -> Value:
            return ir.reshape(x, (*shape[:rows], *[1] * (len(shape) - rows)))

        steps = np.maximum(np.abs(self.weights).max(self.summed, keepdims=True), tiny) / _LARGEST
        sums = self.in_bytes(unsigned, by_row(zero), np.rint(self.weights / steps))
        return ir.convert(sums, ir.F32) * (by_row(step) * ir.constant(steps.reshape(-1), ir.F32))


_FORMS = {"bfloat16": _Layer.in_bfloat16, "int8": _Layer.in_int8}
PRECISIONS = ("float32", *_FORMS)


def quantize(function: ir.Function, precision: str) -> None:
    rules = Rules()

    @rules.on(ir.DOT)
    def narrow_the_operands(node: Node) -> Value | None:
        weights = node.operands[1].constant
        if weights is None or weights.dtype != ir.F32:
            return None
        layer = _Layer(node, weights)
        return _FORMS[precision](layer) if layer.fits() else None

    if precision != "float32":
        rules.apply(function)


def _shift_to_bytes(x: Value) -> Value | None:
    """For 8-bit integers less a zero point, padded with zeros, what makes them unsigned bytes."""
    while x.node is not None and (x.node.primitive.reindex or ir.pieces.zero_padding(x)):
        x = x.node.operands[0]
    x, zero = node.operands if (node := x.made_by(ir.sub)) else (x, ir.constant(0, ir.I32))
    narrow = x.made_by(ir.CONVERT)
    if narrow is None or (dtype := narrow.operands[0].dtype) not in (ir.U8, ir.I8) or zero.rank:
        return None
    low, high = ir.types.limits(dtype)
    if zero.constant is not None:
        fits = low <= zero.constant <= high
    else:
        fits = (source := zero.made_by(ir.CONVERT)) and source.operands[0].dtype == dtype
    return zero - int(low) if fits else None


def use_bytes(function: ir.Function, target: Target) -> None:
    rules = Rules()

    @rules.on(ir.DOT)
    def multiply_bytes(node: Node) -> Value | None:
        weights = node.operands[1].constant
        if weights is None or weights.dtype != ir.I32:
            return None
        layer = _Layer(node, weights)
        shift = _shift_to_bytes(layer.source) if layer.fits() else None
        if shift is None or not np.array_equal(weights, weights.astype(np.int8)):
            return None
        return layer.in_bytes(lambda x: x + shift, shift, weights)

    if target.multiplies_words("int8"):
        rules.apply(function)
