"""Assertions about elements. Each gives an op, which checks only if something runs it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphc.graph import errors
from graphc.graph.conversion import constant_value, convert_to_tensor, first_tensor
from graphc.graph.dtypes import float_info
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Operation, Tensor
from graphc.ops.control import debugging as ops
from graphc.ops.control.summaries import first_elements
from graphc.tf import arrays, math

_COMPARISONS = {
    "==": math.equal,
    "!=": math.not_equal,
    "<": math.less,
    "<=": math.less_equal,
    ">": math.greater,
    ">=": math.greater_equal,
}


def Assert(
    condition: Any, data: Sequence[Any], summarize: int | None = None, name: str | None = None
) -> Operation:
    """Fails unless `condition` holds, showing the first `summarize` elements of each of `data`."""
    with name_scope(name, "Assert", [condition, data]):
        op = ops.Assert(condition, data, summarize=summarize)
    # Under eager execution it has run, and there is no op.
    if op is not None and op.inputs[0].shape.num_elements() not in (1, None):
        raise ValueError(f"The condition of an Assert must be a scalar, but is {op.inputs[0]!r}.")
    return op


def _assert_all(holds: Tensor, data: Sequence[Any], summarize: int | None) -> Operation:
    """As in TensorFlow, constants that fail the test raise while the graph is built."""
    known = constant_value(holds)
    if known is not None and not known.all():
        limit = 3 if summarize is None else summarize
        arrays = [constant_value(x) for x in data]
        lines = [
            str(x) if a is None else first_elements(a, limit)
            for x, a in zip(data, arrays, strict=True)
        ]
        raise errors.InvalidArgumentError(None, None, "\n".join(lines))
    return Assert(math.reduce_all(holds), data, summarize)


def _operands(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    like = first_tensor([x, y])
    x = convert_to_tensor(x, name="x", dtype_hint=None if like is None else like.dtype)
    return x, convert_to_tensor(y, name="y", dtype_hint=x.dtype)


def _with_message(message: Any, data: Sequence[Any]) -> list[Any]:
    return [*data] if message is None else [message, *data]


def _comparing(default_name: str, symbol: str) -> Callable[..., Operation]:
    def assertion(
        x: Any,
        y: Any,
        data: Any = None,
        summarize: int | None = None,
        message: Any = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, default_name, [x, y]):
            x, y = _operands(x, y)
            if data is None:
                claim = f"Condition x {symbol} y did not hold element-wise:"
                data = [claim, f"x ({x.name}) = ", x, f"y ({y.name}) = ", y]
            holds = _COMPARISONS[symbol](x, y)
            return _assert_all(holds, _with_message(message, data), summarize)

    assertion.__name__ = assertion.__qualname__ = default_name
    assertion.__doc__ = f"Fails unless `x {symbol} y` for every element, with broadcasting."
    return assertion


def _comparing_with_zero(default_name: str, symbol: str) -> Callable[..., Operation]:
    def assertion(
        x: Any,
        data: Any = None,
        summarize: int | None = None,
        message: Any = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, default_name, [x]):
            x = convert_to_tensor(x, name="x")
            if data is None:
                data = [f"Condition x {symbol} 0 did not hold element-wise:", f"x ({x.name}) = ", x]
            holds = _COMPARISONS[symbol](x, 0)
            return _assert_all(holds, _with_message(message, data), summarize)

    assertion.__name__ = assertion.__qualname__ = default_name
    assertion.__doc__ = f"Fails unless `x {symbol} 0` for every element."
    return assertion


assert_equal = _comparing("assert_equal", "==")
assert_none_equal = _comparing("assert_none_equal", "!=")
assert_less = _comparing("assert_less", "<")
assert_less_equal = _comparing("assert_less_equal", "<=")
assert_greater = _comparing("assert_greater", ">")
assert_greater_equal = _comparing("assert_greater_equal", ">=")
assert_negative = _comparing_with_zero("assert_negative", "<")
assert_non_positive = _comparing_with_zero("assert_non_positive", "<=")
assert_positive = _comparing_with_zero("assert_positive", ">")
assert_non_negative = _comparing_with_zero("assert_non_negative", ">=")


def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    data: Any = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    """Fails unless `|x - y| < atol + rtol * |y|`. Both default to ten times the dtype's epsilon."""
    with name_scope(name, "assert_near", [x, y, rtol, atol]):
        x, y = _operands(x, y)
        real = x.dtype.base_dtype.real_dtype
        if not real.is_floating:
            raise TypeError(f"assert_near needs floating or complex tensors, not {x!r}")
        default = 10 * float(float_info(real.numpy).eps)
        rtol, atol = (convert_to_tensor(default if t is None else t, real) for t in (rtol, atol))
        if data is None:
            claim = ["x and y not equal to tolerance rtol = ", rtol, "atol = ", atol]
            data = [*claim, f"x ({x.name}) = ", x, f"y ({y.name}) = ", y]
        holds = math.reduce_all(abs(x - y) < atol + rtol * abs(y))
        return Assert(holds, _with_message(message, data), summarize)


def _neighbours_compare(x: Any, symbol: str, name: str | None, default_name: str) -> Tensor:
    with name_scope(name, default_name, [x]):
        flat = arrays.reshape(x, [-1])
        return math.reduce_all(_COMPARISONS[symbol](flat[:-1], flat[1:]))


def is_non_decreasing(x: Any, name: str | None = None) -> Tensor:
    return _neighbours_compare(x, "<=", name, "is_non_decreasing")


def is_strictly_increasing(x: Any, name: str | None = None) -> Tensor:
    return _neighbours_compare(x, "<", name, "is_strictly_increasing")
