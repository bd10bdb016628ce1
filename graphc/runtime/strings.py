"""Strings as generated code sees them: numbers that are equal where the strings are."""

from __future__ import annotations

import numpy as np

from graphc import ir
from graphc.runtime.constants import replace_constants


class StringTable:
    """Handle 0 is the empty string, so zeroed memory holds valid strings."""

    def __init__(self, other: StringTable | None = None) -> None:
        self._handles: dict[bytes, int] = dict(other._handles) if other else {b"": 0}
        self._strings = list(self._handles)

    def encode(self, array: ir.Array) -> ir.Array:
        if array.dtype != ir.STRING:
            return array
        handles = np.empty(array.shape, np.int64)
        for at, string in enumerate(array.flat):
            handle = handles.flat[at] = self._handles.setdefault(string, len(self._strings))
            if handle == len(self._strings):
                self._strings.append(string)
        return handles

    def decode(self, handles: ir.Array) -> ir.Array:
        return np.array([self._strings[handle] for handle in handles.flat], object).reshape(
            handles.shape
        )


def as_stored(dtype: ir.DType) -> ir.DType:
    return ir.I64 if dtype == ir.STRING else dtype


def encode_constants(function: ir.Function) -> StringTable:
    """Give every string constant handles for its elements, and return the table of those."""
    table = StringTable()
    encoded: dict[ir.Value, ir.Value] = {}

    def replace(x: ir.Value) -> ir.Value:
        if x.dtype == ir.STRING and x.constant is not None and x not in encoded:
            encoded[x] = ir.Value(x.type)
            encoded[x].constant = table.encode(x.constant)
        return encoded.get(x, x)

    replace_constants(function, replace)
    return table
