"""Ops that join, split and trim strings."""

from __future__ import annotations

import itertools
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.registry import INDICES, OpDef, op
from graphc.ir import Value, sizes
from graphc.ops.arrays.creation import scalar
from graphc.ops.host.calls import as_bytes, as_text, call, map_elements, places_in

Split = Callable[[bytes], list[bytes]]


def join(parts: list[Value], separator: str = "") -> Value:
    """Elementwise concatenation, with broadcasting."""
    between = as_bytes(separator)
    return map_elements("join", lambda *items: between.join(items), parts)


@op("StringJoin", "N*string -> string")
def StringJoin(inputs: list[Value], *, separator: str = "") -> Value:
    ir.same_shape(*[x for x in inputs if x.rank] or inputs)
    return join(inputs, separator)


@op("ReduceJoin", "string, int32 -> string")
def ReduceJoin(
    inputs: Value, reduction_indices: Value, *, keep_dims: bool = False, separator: str = ""
) -> Value:
    """The first of the axes is joined first, so it varies fastest."""
    axes = [ir.normalize_axis(a, inputs.rank) for a in ir.to_constant(reduction_indices).flat]
    if len(set(axes)) != len(axes):
        raise ir.ShapeError(f"Duplicate reduction dimension in {axes}")
    kept = [axis for axis in range(inputs.rank) if axis not in axes]
    shape = [inputs.shape[axis] for axis in kept]
    count, width = sizes.product(shape), sizes.product(inputs.shape[axis] for axis in axes)
    rows = ir.reshape(ir.transpose(inputs, kept + axes[::-1]), (count, width))
    between = as_bytes(separator)
    (joined,) = call(
        "reduce_join", lambda x: [list(map(between.join, x))], [rows], [(ir.STRING, [count])]
    )
    return ir.expand_dims(ir.reshape(joined, shape), *(axes if keep_dims else []))


def _split(input: Value, separator: Value, splitter: Callable[[bytes], Split]) -> list[Value]:
    """The pieces of each string, as the rows of a sparse matrix."""

    def pieces(texts: ir.Array, between: ir.Array) -> list[Any]:
        rows = list(map(splitter(between.item()), texts.tolist()))
        counts = np.fromiter(map(len, rows), ir.I64, len(rows))
        values = np.fromiter(itertools.chain.from_iterable(rows), object, counts.sum())
        return [np.stack(places_in(counts), 1), values, [len(rows), counts.max(initial=0)]]

    operands = [ir.expect_rank(input, 1, "input"), scalar(separator, "the separator")]
    return call(
        "split", pieces, operands, [(ir.I64, [None, 2]), (ir.STRING, [None]), (ir.I64, [2])]
    )


_SPLIT = "string, string -> int64, string, int64"


@op("StringSplit", _SPLIT, ranks={"input": 1, "delimiter": 0})
def StringSplit(input: Value, delimiter: Value, *, skip_empty: bool = True) -> list[Value]:
    """Splits at any one of the delimiter's bytes; into single bytes if it has none."""

    def splitter(delimiters: bytes) -> Split:
        if not delimiters:
            return re.compile(b"(?s).").findall
        if skip_empty:
            return re.compile(b"[^%s]+" % re.escape(delimiters)).findall
        split = re.compile(b"[%s]" % re.escape(delimiters)).split
        return lambda text: split(text) if text else []

    return _split(input, delimiter, splitter)


@op("StringSplitV2", _SPLIT, ranks={"input": 1, "sep": 0})
def StringSplitV2(input: Value, sep: Value, *, maxsplit: int = -1) -> list[Value]:
    limit = maxsplit if maxsplit > 0 else -1
    return _split(
        input, sep, lambda between: operator.methodcaller("split", between or None, limit)
    )


def _units(unit: str) -> Callable[[bytes], bytes | str]:
    """Gives a string as the sequence that lengths and positions count."""
    if unit not in ("BYTE", "UTF8_CHAR"):
        raise ValueError(f"unit is BYTE or UTF8_CHAR, not {unit!r}")
    return bytes if unit == "BYTE" else as_text


@op("StringLength", "string -> int32")
def StringLength(input: Value, *, unit: str = "BYTE") -> Value:
    units = _units(unit)
    return map_elements("length", lambda text: len(units(text)), [input], ir.I32)


@op("Substr", "string, T, T -> string", T=INDICES)
def Substr(input: Value, pos: Value, len: Value, *, unit: str = "BYTE") -> Value:
    units = _units(unit)
    operands = [input, *ir.same_shape(pos, len)]
    return map_elements("substr", lambda text, *span: _substring(units(text), *span), operands)


def _substring(text: bytes | str, start: int, length: int) -> bytes:
    if abs(start) > len(text):
        raise ValueError(f"pos {start} out of range for string {text!r}")
    return as_bytes(text[start:][: length if length >= 0 else None])


@op("StringStrip", "string -> string")
def StringStrip(input: Value) -> Value:
    return map_elements("strip", bytes.strip, [input])


def _case_change(name: str, method: str) -> OpDef:
    @op(name, "string -> string")
    def lower(input: Value, *, encoding: str = "") -> Value:
        if encoding not in ("", "utf-8"):
            raise ValueError(f"the encoding is utf-8, or empty for ASCII, not {encoding!r}")
        units = _units("UTF8_CHAR" if encoding else "BYTE")
        return map_elements(method, lambda text: as_bytes(getattr(units(text), method)()), [input])

    return lower


StringLower = _case_change("StringLower", "lower")
StringUpper = _case_change("StringUpper", "upper")
