"""Moving between tensors and sizes.

Graphs compute shapes and axes with ordinary ops. The builder follows small tensors as it goes
(`Value.known`), so that `reshape(x, [shape(x)[0], -1])` keeps the very symbol that x has.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from graphc import ir
from graphc.ir import sizes
from graphc.ir.core import Node, Primitive, Value, append, constant
from graphc.ir.errors import NotConstantError, ShapeError
from graphc.ir.sizes import Shape, Size, Symbol
from graphc.ir.types import BOOL, I32, I64, INTEGERS, STRING, Array, DType, TensorType

# Tensors up to this size are followed. Shapes, axes and paddings are far smaller.
MAX_ELEMENTS = 256
# Values whose elements have become symbols inside `forgetting`, and what was known before.
_named: ContextVar[list[tuple[Value, Array | None]] | None] = ContextVar("named", default=None)


def is_exact(value: Value) -> bool:
    return value.known is not None and value.known.dtype == value.dtype


def _is_small(value: Value) -> bool:
    return value.type.is_static and sizes.at_most(value.size, MAX_ELEMENTS)


def propagate(node: Node) -> Array | None:
    """What is known of a new node's result, from what is known of its operands."""
    operands, result = node.operands, node.result
    if operands and all(x.known is None for x in operands):
        return None
    exact = all(map(is_exact, operands))
    # Sizes do not wrap around, as narrow and unsigned integers are meant to.
    if not (exact or result.dtype in (I32, I64)) or not all(map(_is_small, [result, *operands])):
        return None
    if sizes.symbols_in(tuple(node.attributes.values())):
        return None
    if exact:
        return ir.evaluate(node, [x.known for x in operands], node.attributes)
    if node.primitive.on_sizes is None or any(x.dtype not in INTEGERS for x in operands):
        return None
    known = node.primitive.on_sizes(*map(_elements, operands), **node.attributes)
    return None if known is None else settle(np.asarray(known, object), result.dtype)


def _elements(value: Value) -> Array:
    if value.known is None:
        return np.full(static_shape(value), None, object)
    return value.known.astype(object)


def settle(elements: Array, dtype: DType) -> Array:
    """An object array of sizes, as a plain array if all of them are plain integers."""
    if all(isinstance(x, int) and abs(x) < 2**63 for x in elements.flat):
        return elements.astype(I64).astype(dtype)
    return elements


SIZE = Primitive("size", lambda value: TensorType(I64, ()), lambda value: value)
# Gives its one symbol the value of an integer scalar.
BIND = Primitive("bind")


def from_size(size: Size, dtype: DType = I64) -> Value:
    """A size as a scalar tensor."""
    if isinstance(size, int):
        return constant(np.asarray(size).astype(dtype))
    value = SIZE.emit(value=size)
    value.known = np.asarray(size, object)
    return ir.convert(value, dtype)


def from_sizes(items: Sequence[Size], dtype: DType = I64) -> Value:
    """Sizes as a vector."""
    if all(isinstance(size, int) for size in items):
        return constant(np.asarray(items, I64).astype(dtype))
    return ir.stack([from_size(size, dtype) for size in items], 0)


def static_shape(value: Value) -> tuple[int, ...]:
    """The shape of a tensor whose length decides a rank."""
    shape = tuple(size for size in value.shape if isinstance(size, int))
    if len(shape) != value.rank:
        raise NotConstantError(value)
    return shape


def to_constant(value: Value) -> Any:
    """The array that `value` holds. A session answers the error by specialising on the value."""
    if not is_exact(value):
        raise NotConstantError(value)
    return value.known


def to_integers(value: Value) -> list[Size]:
    """The elements of an integer tensor, flattened; those computed at run time become symbols."""
    if value.dtype not in INTEGERS:
        raise TypeError(
            f"expected integers, not {value.dtype if value.dtype != STRING else 'strings'}"
        )
    integers: list[Size] = []
    for position, element in enumerate(_elements(value).flat):
        if element is None:
            element = Symbol("s", signed=True)
            scalar = ir.index_axis(ir.flatten(value), 0, position) if value.rank else value
            append(Node(BIND, [ir.convert(scalar, I64)], {}, [], binds=[element]))
        integers.append(element)
    if (named := _named.get()) is not None:
        named.append((value, value.known))
    value.known = settle(np.asarray(integers, object).reshape(static_shape(value)), value.dtype)
    return integers


@contextlib.contextmanager
def forgetting() -> Iterator[None]:
    """Build a region in here: the symbols it gives to outer values mean nothing outside it."""
    named: list[tuple[Value, Array | None]] = []
    token = _named.set(named)
    try:
        yield
    finally:
        _named.reset(token)
        for value, known in reversed(named):
            value.known = known


def to_integer(value: Value) -> Size:
    value = ir.expect_shape(value, (1,) * value.rank, "a scalar argument")
    return to_integers(value)[0]


def to_size(value: Value, what: str = "a size") -> Size:
    return non_negative(to_integer(value), what)


def to_shape(value: Value) -> Shape:
    if value.rank > 1:
        raise ShapeError(f"a shape is a vector, not a tensor of rank {value.rank}")
    return tuple(non_negative(size, "a size") for size in to_integers(value))


def non_negative(size: Size, what: str) -> Size:
    ir.require_at_most(0, size, what + " must not be negative, but is {}", size)
    return sizes.maximum(size, 0)


def truth(value: Value) -> bool | None:
    """A boolean scalar's value, where it is known."""
    assert value.dtype == BOOL
    return None if value.known is None else bool(value.known)
