"""Generated code for the rows that most CSV files have. It gives up at anything unusual or wrong."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphc import ir
from graphc.formats.streams import bounds_of, cut
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Var
from graphc.runtime.routines import Cell, Memory, counting, routine

_KINDS = {ir.STRING: 0, ir.F32: 1, ir.F64: 1, ir.I32: 2, ir.I64: 2}
_QUOTE = ord('"')
# A double holds so many digits and each of these powers exactly, so their quotient is rounded once.
_EXACT_DIGITS, _INTEGER_DIGITS = 15, 18
_POWERS = np.array([float(10**x) for x in range(_EXACT_DIGITS + 1)])
_GAVE_UP, _SUCCESS = 0, 1


def _field(b: Builder, data: Memory, at: Cell, end: Var, between: Var, quote: Var) -> list[Var]:
    """The start and the end of the field at `at`, which moves on to the delimiter after it."""
    is_quoted = (at.value < end) & data[at.value].equals(quote)
    skipped, stop = is_quoted.convert(ir.I64), b.select(is_quoted, quote, between)
    at.set(start := at.value + skipped)
    with b.repeat():
        b.break_if(at.value >= end)
        b.break_if((byte := data[at.value]).equals(stop))
        b.leave_if(byte.equals(quote) | byte.equals(ord("\n")) | byte.equals(ord("\r")), _GAVE_UP)
        at.set(at.value + 1)
    at.set((finish := at.value) + skipped)
    b.leave_if(at.value > end, _GAVE_UP)
    b.leave_if((at.value < end) & data[at.value].differs(between), _GAVE_UP)
    return [start, finish]


def _number(b: Builder, data: Memory, start: Var, end: Var, is_float: Var, powers: Memory) -> Var:
    """An integer, or the bits of a double."""
    at, value, digits, point = Cell(b, start), Cell(b), Cell(b), Cell(b, -1)
    with b.repeat():
        b.break_if((at.value >= end) | data[at.value].differs(ord(" ")))
        at.set(at.value + 1)
    first = at.value
    is_negative = data[first].equals(ord("-"))
    at.set(first + is_negative.convert(ir.I64))
    with b.repeat():
        b.break_if(at.value >= end)
        digit = data[at.value] - ord("0")
        with b.when(digit.equals(ord(".") - ord("0")) & (point.value < 0) & is_float):
            point.set(digits.value)
        with b.otherwise():
            b.break_if((digit < 0) | (digit > 9))
            value.set(value.value * 10 + digit)
            digits.set(digits.value + 1)
        at.set(at.value + 1)
    b.leave_if(digits.value.equals(0), _GAVE_UP)
    with b.when(~is_float):
        b.leave_if((at.value < end) | (digits.value > _INTEGER_DIGITS), _GAVE_UP)
        value.set(b.select(is_negative, -value.value, value.value))
    with b.when(is_float & at.value.equals(end) & (digits.value <= _EXACT_DIGITS)):
        places = b.select(point.value < 0, 0, digits.value - point.value)
        size = value.value.convert(ir.F64) / powers[places]
        value.set(b.select(is_negative, -size, size).bitcast(ir.I64))
    with b.otherwise(), b.when(is_float):
        arguments = data.address(first), (stopped := b.local()), b.constant(0, POINTER)
        value.set(b.call("PyOS_string_to_double", ir.F64, *arguments).bitcast(ir.I64))
        b.leave_if(b.load(stopped, POINTER).differs(data.address(end)), _GAVE_UP)
    return value.value


@routine(data=ir.U8, bounds=ir.I64, kinds=ir.I64, powers=ir.F64, spans=ir.I64, numbers=ir.I64)
def _read_rows(
    b: Builder,
    data: Memory,
    bounds: Memory,
    count: Var,
    kinds: Memory,
    width: Var,
    between: Var,
    quote: Var,
    powers: Memory,
    spans: Memory,
    numbers: Memory,
) -> int:
    """A zero byte follows each row. The results are by column."""
    with counting(b, count) as row:
        at, end = Cell(b, bounds[row] + row), bounds[row + 1] + row
        with counting(b, width) as column:
            b.leave_if(at.value > end, _GAVE_UP)
            place, (start, finish) = column * count + row, _field(b, data, at, end, between, quote)
            spans[place * 2], spans[place * 2 + 1] = start, finish
            with b.when((start < finish) & kinds[column].differs(_KINDS[ir.STRING])):
                is_float = kinds[column].equals(_KINDS[ir.F64])
                numbers[place] = _number(b, data, start, finish, is_float, powers)
            at.set(at.value + 1)
        b.leave_if(at.value <= end, _GAVE_UP)
    return _SUCCESS


def decode(
    rows: Sequence[bytes], defaults: Sequence[ir.Array], delimiter: bytes, has_quotes: bool
) -> list[ir.Array] | None:
    """An array for each of `defaults`, or None."""
    if any(x.dtype not in _KINDS for x in defaults):
        return None
    data = np.frombuffer(b"\0".join([*rows, b""]), ir.U8)
    kinds, shape = np.array([_KINDS[x.dtype] for x in defaults]), (len(defaults), len(rows))
    spans, numbers = np.empty((*shape, 2), ir.I64), np.zeros(shape, ir.I64)
    layout = kinds, len(kinds), delimiter[0], _QUOTE if has_quotes else -1
    if (
        _read_rows.call(data, bounds_of(rows), len(rows), *layout, _POWERS, spans, numbers)
        == _GAVE_UP
    ):
        return None
    columns, are_empty = [], spans[..., 0] == spans[..., 1]
    for at, (default, has_gaps) in enumerate(zip(defaults, are_empty.any(1), strict=True)):
        if default.dtype == ir.STRING:
            column = cut(data, spans[at])
        elif default.dtype in ir.FLOATS:
            with np.errstate(over="ignore"):
                column = numbers[at].view(ir.F64).astype(default.dtype)
        elif not np.array_equal(column := numbers[at].astype(default.dtype), numbers[at]):
            return None
        if has_gaps:
            if not default.size:
                return None
            column[are_empty[at]] = default.item()
        columns.append(column)
    return columns
