"""Folds a frozen batch normalisation, or any constant scale of channels, into constant weights.

This changes float results in their last bits. Scales that are zero or not finite stay where they are.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from graphc import ir
from graphc.ir import Node, Value, sizes
from graphc.ir.reductions import dot_labels
from graphc.passes.rewrite import Rules, count_readers
from graphc.weights import shelf


class _Layer(NamedTuple):
    """`product * scale + shift`, with a scale and a shift for each position of the last axis."""

    product: Node
    scale: ir.Array
    shift: ir.Array


def _by_channel(x: Value) -> ir.Array | None:
    """A constant that varies along the last axis alone."""
    if (node := x.made_by(ir.BROADCAST)) is not None:
        x = node.operands[0]
    if x.constant is None or any(size != 1 for size in x.shape[:-1]):
        return None
    return x.constant.reshape(-1).astype(np.float64)


def _then(layer: _Layer, primitive: ir.Primitive, by: ir.Array) -> _Layer | None:
    if primitive in (ir.add, ir.sub):
        return layer._replace(shift=layer.shift + (by if primitive is ir.add else -by))
    if not (np.isfinite(by).all() and by.all()):
        return None
    factor = by if primitive is ir.mul else 1 / by
    return _Layer(layer.product, layer.scale * factor, layer.shift * factor)


def _build(layer: _Layer, like: Value) -> Value | None:
    (x, weights), (_, term, result) = layer.product.operands, dot_labels(layer.product["spec"])
    shape = layer.product.result.shape
    # Grouped convolutions make their channels as two axes.
    count = next((n for n in (1, 2) if sizes.product(shape[-n:]) == like.shape[-1]), 0)
    if not count or not set(result[-count:]) <= set(term):
        return None
    array = np.asarray(weights.constant)
    scale = layer.scale.reshape([array.shape[term.index(label)] for label in result[-count:]])
    scaled = np.einsum(f"{term},{result[-count:]}->{term}", array, scale.astype(like.dtype))
    if not np.isfinite(scaled).all():
        return None
    weights = ir.constant(shelf.derived(scaled, array))
    product = ir.reshape(ir.DOT.emit(x, weights, **layer.product.attributes), like.shape)
    return product + ir.stretch_to(ir.constant(layer.shift, like.dtype), like.shape)


def _scaled_layers(function: ir.Function) -> dict[Value, _Layer]:
    """The layers that have a scale in them, by their last values."""
    readers = count_readers(function)
    layers: dict[Value, _Layer] = {}
    ends: set[Value] = set()
    for node in function.walk():
        if node.primitive is ir.DOT:
            if node.operands[1].constant is not None and node.result.dtype in (ir.F32, ir.F64):
                layers[node.result] = _Layer(node, np.ones(1), np.zeros(1))
        elif node.primitive is ir.RESHAPE:
            (x,) = node.operands
            if x in layers and readers[x] == 1 and x.made_by(ir.DOT):
                layers[node.result] = layers[x]
        elif node.primitive in (ir.add, ir.sub, ir.mul, ir.div):
            x, other = node.operands
            if other in layers and node.primitive in (ir.add, ir.mul):
                x, other = other, x
            by = _by_channel(other) if x in layers and readers[x] == 1 and x.rank else None
            if by is not None and (layer := _then(layers[x], node.primitive, by)):
                layers[node.result] = layer
                if layer.scale.size > 1:
                    ends.discard(x)
                    ends.add(node.result)
    return {x: layers[x] for x in ends}


def fold_scales(function: ir.Function) -> None:
    """Needs dead code removed."""
    rules, layers = Rules(), _scaled_layers(function)

    @rules.on(ir.add, ir.sub, ir.mul, ir.div)
    def scale_the_weights(node: Node) -> Value | None:
        return _build(layers[node.result], node.result) if node.result in layers else None

    if layers:
        rules.apply(function)
