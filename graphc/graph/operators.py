"""Python's operators on tensors and variables.

Each one is a function of the public API, which fills in `IMPLEMENTATIONS` as it is imported.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphc.graph.tensor import Tensor

IMPLEMENTATIONS: dict[str, Callable[..., Tensor]] = {}


def _operator(name: str) -> Callable[..., Tensor]:
    return lambda *operands: IMPLEMENTATIONS[name](*operands)


def _both_ways(name: str) -> tuple[Callable[[Any, Any], Tensor], Callable[[Any, Any], Tensor]]:
    return _operator(name), lambda right, left: IMPLEMENTATIONS[name](left, right)


class Operators:
    """`==` stays identity, as in TensorFlow 1, so tensors can be the keys of a feed_dict."""

    __array_priority__ = 100  # An array on the left defers to the reflected operator.

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("sub")
    __mul__, __rmul__ = _both_ways("mul")
    __truediv__, __rtruediv__ = _both_ways("truediv")
    __floordiv__, __rfloordiv__ = _both_ways("floordiv")
    __mod__, __rmod__ = _both_ways("mod")
    __pow__, __rpow__ = _both_ways("pow")
    __matmul__, __rmatmul__ = _both_ways("matmul")
    __and__, __rand__ = _both_ways("and")
    __or__, __ror__ = _both_ways("or")
    __xor__, __rxor__ = _both_ways("xor")
    __lt__, __le__ = _operator("lt"), _operator("le")
    __gt__, __ge__ = _operator("gt"), _operator("ge")
    __neg__, __abs__, __invert__ = _operator("neg"), _operator("abs"), _operator("invert")
    __getitem__ = _operator("getitem")
