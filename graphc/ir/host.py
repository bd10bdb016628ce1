"""Calls from a compiled function into Python: strings, files, `py_func`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphc.ir.core import Node, Primitive, Value, append, cursor
from graphc.ir.errors import CheckError
from graphc.ir.sizes import Size, Symbol
from graphc.ir.types import Array, DType, TensorType


@dataclass(eq=False)
class HostFunction:
    """One call site. `remembered` is set once a gradient needs its results a second time."""

    name: str
    call: Callable[..., Sequence[Any]]
    remembered: bool = False


# `mode` is "pure", "effect" (runs even if unused, in program order), or "recall": the results of
# an earlier "effect" call. The first `trips` operands, the counters of the loops around the call,
# say which one.
HOST_CALL = Primitive("host_call", has_effect=lambda node: node["mode"] == "effect")


def host_call(
    name: str,
    call: Callable[..., Sequence[Any]],
    operands: Sequence[Value],
    results: Sequence[tuple[DType, Sequence[Size | None]]],
    effect: bool = False,
) -> list[Value]:
    """Run `call(*arrays)`, which gives an array for each result. It chooses sizes that are None."""
    binds: list[Symbol] = []
    types = []
    for dtype, shape in results:
        chosen = {axis: Symbol("h") for axis, size in enumerate(shape) if size is None}
        binds += chosen.values()
        sized = (chosen[axis] if size is None else size for axis, size in enumerate(shape))
        types.append(TensorType(dtype, tuple(sized)))
    trips = cursor.trips if effect else ()
    attributes = {
        "function": HostFunction(name, call),
        "mode": "effect" if effect else "pure",
        "trips": len(trips),
    }
    return append(Node(HOST_CALL, [*trips, *operands], attributes, types, binds=binds)).results


class HostCaller:
    """Makes the host calls of one run. Results may be the callee's own memory, unless it `copies`."""

    def __init__(self, copies: bool = True) -> None:
        self._copies = copies
        self._log: dict[tuple[Any, ...], list[Array]] = {}

    def __call__(
        self, node: Node, operands: Sequence[Array], shapes: Sequence[Sequence[Size | None]]
    ) -> list[Array]:
        """`shapes` are what the results must have, with None where `node` binds the size."""
        function, trips = node["function"], node["trips"]
        occasion = (function, *map(int, operands[:trips])) if function.remembered else ()
        if node["mode"] == "recall":
            return self._log[occasion]
        copy = self._copies or function.remembered or None
        results = []
        returned = function.call(*operands[trips:])
        for x, value, shape in zip(returned, node.results, shapes, strict=True):
            results.append(result := np.array(x, value.dtype, copy=copy, order="C"))
            if result.shape != shape and not _fits(result.shape, shape):
                message = f"{function.name} returned shape {list(result.shape)}, not {list(shape)}"
                raise CheckError("INVALID_ARGUMENT", message, node.origin)
        if function.remembered:
            self._log[occasion] = results
        return results


def _fits(actual: Sequence[int], shape: Sequence[Size | None]) -> bool:
    return len(actual) == len(shape) and all(
        n is None or n == m for n, m in zip(shape, actual, strict=True)
    )
