"""Host calls whose complaints about their input become TensorFlow's errors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.ir import Size, Value


class HostError(Exception):
    """A failure with another status than INVALID_ARGUMENT, which a plain ValueError gets."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def reporting(function: Callable[..., Sequence[Any]]) -> Callable[..., Sequence[Any]]:
    origin = ir.core.cursor.origin

    def run(*arrays: ir.Array) -> Sequence[Any]:
        try:
            return function(*arrays)
        except (HostError, ValueError) as error:
            code = error.code if isinstance(error, HostError) else "INVALID_ARGUMENT"
            raise ir.CheckError(code, str(error), origin) from None

    return run


def call(
    name: str,
    function: Callable[..., Sequence[Any]],
    operands: Sequence[Value],
    results: Sequence[tuple[ir.DType, Sequence[Size | None]]],
    effect: bool = False,
) -> list[Value]:
    return ir.host_call(name, reporting(function), operands, results, effect)


def map_elements(
    name: str, function: Callable[..., Any], operands: Sequence[Value], dtype: ir.DType = ir.STRING
) -> Value:
    """`function` of each element, as a Python value. The operands broadcast."""
    shape = ir.broadcast_shapes(*(x.shape for x in operands))

    def apply(*arrays: ir.Array) -> list[ir.Array]:
        aligned = np.broadcast_arrays(*arrays)
        results = list(map(function, *(x.ravel().tolist() for x in aligned)))
        with np.errstate(over="ignore"):
            return [np.array(results, dtype).reshape(aligned[0].shape)]

    return call(name, apply, operands, [(dtype, shape)])[0]


def places_in(counts: ir.Array) -> tuple[ir.Array, ir.Array]:
    """For each item of some lists, its list and its place in that."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def as_text(data: bytes) -> str:
    """Bytes that are not UTF-8 survive the way back through `as_bytes`."""
    return data.decode(errors="surrogateescape")


def as_bytes(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
