"""Strings as generated code sees them: numbers that are equal where the strings are."""

from __future__ import annotations

import itertools

import numpy as np

from graphc import ir
from graphc.runtime.constants import replace_constants


class StringTable:
    """Handle 0 is the empty string, so zeroed memory holds valid strings."""

    def __init__(self, other: StringTable | None = None) -> None:
        self._handles: dict[bytes, int] = dict(other._handles) if other else {b"": 0}
        self._strings: list[bytes] = list(other._strings) if other else [b""]
        # Whether equal strings get one handle. Hashing them costs as much as parsing records does.
        self.interns: bool = other.interns if other else True

    def encode(self, array: ir.Array) -> ir.Array:
        if not array.dtype.hasobject:
            return array
        strings = array.ravel().tolist()
        if not self.interns:
            self._strings += strings
            end = len(self._strings)
            return np.arange(end - array.size, end, dtype=np.int64).reshape(array.shape)
        new = dict.fromkeys(itertools.filterfalse(self._handles.__contains__, strings))
        self._handles.update(zip(new, itertools.count(len(self._strings))))
        self._strings += new
        handles = map(self._handles.__getitem__, strings)
        return np.fromiter(handles, np.int64, len(strings)).reshape(array.shape)

    def decode(self, handles: ir.Array) -> ir.Array:
        strings = map(self._strings.__getitem__, handles.ravel().tolist())
        return np.fromiter(strings, object, handles.size).reshape(handles.shape)


def as_stored(dtype: ir.DType) -> ir.DType:
    return ir.I64 if dtype.hasobject else dtype


def _needs_interning(node: ir.Node) -> bool:
    """Whether it compares strings, or is a loop, whose trips could fill the table with repeats."""
    reads = node.primitive is not ir.HOST_CALL and any(x.dtype.hasobject for x in node.operands)
    return node.primitive is ir.WHILE or (
        reads and not all(x.dtype.hasobject for x in node.results)
    )


def encode_constants(function: ir.Function) -> StringTable:
    """Give every string constant handles for its elements, and return the table of those."""
    table = StringTable()
    encoded: dict[ir.Value, ir.Value] = {}
    # Scalars are spelt in cached code, so their handles must not depend on what tensors hold.
    for x in function.captures():
        if x.dtype == ir.STRING and x.constant is not None and not x.shape:
            table.encode(x.constant)

    def replace(x: ir.Value) -> ir.Value:
        if x.dtype == ir.STRING and x.constant is not None and x not in encoded:
            encoded[x] = ir.Value(x.type)
            encoded[x].constant = table.encode(x.constant)
        return encoded.get(x, x)

    replace_constants(function, replace)
    table.interns = any(map(_needs_interning, function.walk()))
    return table
