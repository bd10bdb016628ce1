"""Strings as generated code sees them: numbers that are equal where the strings are."""

from __future__ import annotations

import collections
import itertools

import numpy as np

from graphc import ir
from graphc.runtime.constants import replace_constants


class StringTable:
    """Handle 0 is the empty string, so zeroed memory holds valid strings.

    A copy of a table can go back to how it began, at a cost that depends only on what it gained.
    """

    def __init__(self, other: StringTable | None = None) -> None:
        self._handles: collections.defaultdict[bytes, int] = collections.defaultdict()
        self._handles.update(other._handles if other else {b"": 0})
        self._strings: ir.Array = other._strings.copy() if other else np.array([b""], object)
        self._count: int = other._count if other else 1
        self._first_count = self._count
        # Whether equal strings get one handle. Hashing them costs as much as parsing records does.
        self.interns: bool = other.interns if other else True

    def encode(self, array: ir.Array) -> ir.Array:
        if not array.dtype.hasobject:
            return array
        strings, start = array.ravel(), self._count
        if self.interns:
            self._handles.default_factory = itertools.count(start).__next__
            found = map(self._handles.__getitem__, strings.tolist())
            handles = np.fromiter(found, np.int64, array.size)
            self._count = len(self._handles)
        else:
            self._count += array.size
            handles = np.arange(start, self._count)
        if self._count > len(self._strings):
            self._strings = np.append(self._strings, np.empty(self._count, object))
        if self._count > start:
            self._strings[handles] = strings
        return handles.reshape(array.shape)

    def decode(self, handles: ir.Array) -> ir.Array:
        return self._strings[handles.ravel()].reshape(handles.shape)

    def reset(self) -> None:
        for _ in range(len(self._handles) - self._first_count):
            self._handles.popitem()
        if self._count > self._first_count:
            self._strings[self._first_count : self._count] = None
            self._count = self._first_count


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
