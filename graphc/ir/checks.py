"""Failing at run time, or while building where the outcome is already certain."""

from __future__ import annotations

from collections.abc import Sequence

from graphc import ir
from graphc.ir import sizes
from graphc.ir.core import Node, Primitive, Value, append
from graphc.ir.errors import ShapeError
from graphc.ir.sizes import Shape, Size
from graphc.ir.types import I64

# Stops the program unless its first operand is true. The others fill the `{}` in its message.
# One with `guards_sizes` is what keeps later nodes in bounds, so they never move ahead of it.
CHECK = Primitive("check", has_effect=lambda node: True)


def check(
    condition: Value, message: str, *details: Value | Size, code: str = "INVALID_ARGUMENT"
) -> None:
    """Fail at run time unless all of `condition` holds. Details are integer scalars or sizes."""
    _emit(ir.reduce_min(condition), details, message=message, code=code)


def _guard_sizes(condition: Value, message: str, details: Sequence[Size]) -> None:
    _emit(condition, details, message=message, code="INVALID_ARGUMENT", guards_sizes=True)


def _emit(condition: Value, details: Sequence[Value | Size], **attributes: object) -> None:
    if not ir.known.truth(condition):
        scalars = [ir.convert(ir.as_value(detail, I64), I64) for detail in details]
        append(Node(CHECK, [condition, *scalars], attributes, []))


def fill_message(message: str, details: Sequence[object]) -> str:
    """Only `{}` is special, and only once a detail, so users' text in a message stays text."""
    parts = message.split("{}", len(details))
    return "".join(f"{part}{detail}" for part, detail in zip(parts, [*details, ""], strict=False))


def shape_template(shape: Sequence[Size]) -> str:
    return f"[{','.join(['{}'] * len(shape))}]"


def _refuse(message: str, details: Sequence[Size]) -> ShapeError:
    return ShapeError(fill_message(message, [x if isinstance(x, int) else "?" for x in details]))


def require_equal(a: Size, b: Size, message: str, *details: Size) -> None:
    if a != b:
        low, high = sizes.bounds(a - b)
        if not low <= 0 <= high:
            raise _refuse(message, details)
        _guard_sizes(ir.equal(ir.from_size(a - b), 0), message, details)


def require_at_most(a: Size, b: Size, message: str, *details: Size) -> None:
    if not sizes.at_most(a, b):
        if sizes.at_most(b + 1, a):
            raise _refuse(message, details)
        _guard_sizes(ir.from_size(b - a) >= 0, message, details)


def expect_rank(x: Value, rank: int, what: str) -> Value:
    if x.rank != rank:
        raise ShapeError(f"{what} must have rank {rank}, but has rank {x.rank}")
    return x


def expect_shape(x: Value, shape: Sequence[Size], what: str) -> Value:
    """`x` with the type `shape`, after checking that it has that shape."""
    if x.shape == tuple(shape):
        return x
    message = (
        f"{what} must have shape {shape_template(shape)}, but has shape {shape_template(x.shape)}"
    )
    for actual, wanted in [(x.rank, len(shape)), *zip(x.shape, shape, strict=False)]:
        require_equal(actual, wanted, message, *shape, *x.shape)
    return ir.assume_shape(x, shape)


def expect_size(x: Value, axis: int, size: Size, what: str) -> Value:
    """`x`, with a static size on `axis` if another operand, which must agree, has one."""
    if not isinstance(size, int):
        return x
    return expect_shape(x, ir.replaced(x.shape, axis, size), what)


def most_specific(shapes: Sequence[Shape]) -> Shape:
    """For shapes that must turn out equal: the first one, with any size that another knows."""
    columns = zip(*(shape for shape in shapes if len(shape) == len(shapes[0])), strict=True)
    return tuple(next((n for n in column if isinstance(n, int)), column[0]) for column in columns)


def same_shape(*values: Value) -> list[Value]:
    shape = most_specific([x.shape for x in values])
    return [expect_shape(x, shape, "each input") for x in values]
