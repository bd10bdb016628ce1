"""Numbers as text or as raw bytes, and back."""

from __future__ import annotations

import base64
import re
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Value
from graphc.ops.host.calls import as_bytes, call, map_elements


def _format_spec(dtype: ir.DType, precision: int, style: str, width: int, fill: str) -> str:
    """The printf conversion for one number."""
    if dtype not in ir.INEXACT and (precision >= 0 or style):
        raise ValueError(f"precision, scientific and shortest are not supported for {dtype}")
    if fill not in ("", " ", "+", "-", "0", "#"):
        raise ValueError(f"Fill argument not supported: {fill!r}")
    layout = fill + (str(width) if width >= 0 else "") + (f".{precision}" if precision >= 0 else "")
    return "%" + layout + (style or ("f" if dtype in ir.INEXACT else "d"))


@op("AsString", "T -> string")
def AsString(
    input: Value,
    *,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
) -> Value:
    if scientific and shortest:
        raise ValueError("Cannot select both scientific and shortest notation")
    spec = _format_spec(input.dtype, precision, "e" * scientific + "g" * shortest, width, fill)

    def show(x: Any) -> bytes:
        if isinstance(x, bytes):
            return x.ljust(width) if fill == "-" else x.rjust(width)
        if isinstance(x, bool):
            return b"true" if x else b"false"
        return (
            f"({spec % x.real},{spec % x.imag})" if isinstance(x, complex) else spec % x
        ).encode()

    return map_elements("as_string", show, [input])


def parse_number(text: bytes, dtype: ir.DType) -> int | float:
    """Like Python's own parsers, less their underscores, plus C's hexadecimal floats."""
    if dtype in ir.INTEGERS:
        low, high = ir.types.limits(dtype)
        if re.fullmatch(rb"\s*-?\d+\s*", text) and low <= int(text) <= high:
            return int(text)
    elif re.fullmatch(rb"(?i)\s*[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)\s*", text):
        return float(text)
    elif re.fullmatch(rb"(?i)\s*[-+]?0x[\da-f]+\s*", text):
        return int(text, 16)
    raise ValueError(f"could not correctly convert string to {dtype}: {text!r}")


@op(
    "StringToNumber",
    "string -> out_type",
    out_type=frozenset({ir.F32, ir.F64, ir.I32, ir.I64, ir.U32, ir.U64}),
)
def StringToNumber(string_tensor: Value, *, out_type: ir.DType = ir.F32) -> Value:
    return map_elements("to_number", lambda x: parse_number(x, out_type), [string_tensor], out_type)


def summarized(x: ir.Array, edge: int, depth: int = 0) -> bytes:
    """A tensor as `tf.print` shows it: `edge` items at each end of an axis, or all for -1."""
    if x.ndim == 0:
        item = x.item()
        if isinstance(item, bytes):
            return b'"%s"' % _escaped(item) if depth else item
        return _shortest(item, x.dtype).encode()
    items = [summarized(x[at, ...], edge, depth + 1) for at in _shown(len(x), edge)]
    if len(items) < len(x):
        items.insert(edge, b"...")
    between = b"\n" * (x.ndim - 1) + b" " * (depth + 1) if x.ndim > 1 else b" "
    return b"[%s]" % between.join(items)


def _shown(length: int, edge: int) -> list[int]:
    return (
        [*range(edge), *range(length - edge, length)]
        if 0 <= 2 * edge < length
        else [*range(length)]
    )


def _escaped(text: bytes) -> bytes:
    named = {b"\n": b"n", b"\r": b"r", b"\t": b"t", b'"': b'"', b"'": b"'", b"\\": b"\\"}
    pattern = rb"""[\x00-\x1f\x7f"'\\]"""
    return re.sub(pattern, lambda found: b"\\" + named.get(found[0], b"%03o" % found[0][0]), text)


def _shortest(number: Any, dtype: ir.DType) -> str:
    """The digits that a type always holds, or else as many as give the same number back."""
    if dtype in ir.COMPLEX:
        return f"{number.real:g}{number.imag:+g}j"
    if dtype not in ir.FLOATS:
        return str(int(number))
    kind, few, many = (np.float64, 15, 17) if dtype == ir.F64 else (np.float32, 6, 9)
    short = f"{number:.{few}g}"
    return short if kind(short) == number else f"{number:.{many}g}"


@op("StringFormat", "*T -> string", shapes=lambda op: [()])
def StringFormat(
    inputs: list[Value], *, template: str = "%s", placeholder: str = "%s", summarize: int = 3
) -> Value:
    first, *others = as_bytes(template).split(as_bytes(placeholder))
    if len(others) != len(inputs):
        raise ir.ShapeError(
            f"the template has {len(others)} placeholders for {len(inputs)} tensors"
        )

    def fill(*arrays: ir.Array) -> list[bytes]:
        pairs = zip(arrays, others, strict=True)
        return [first + b"".join(summarized(x, summarize) + text for x, text in pairs)]

    return call("format", fill, inputs, [(ir.STRING, ())])[0]


@op("DecodeRaw", "string -> out_type", out_type=ir.NUMBERS | {ir.BOOL})
def DecodeRaw(bytes: Value, *, out_type: ir.DType, little_endian: bool = True) -> Value:
    def decode(texts: ir.Array) -> list[ir.Array]:
        lengths = {len(text) for text in texts.flat} or {0}
        if len(lengths) > 1:
            raise ValueError(f"DecodeRaw requires input strings to all be the same size: {lengths}")
        count, rest = divmod(lengths.pop(), out_type.itemsize)
        if rest:
            raise ValueError(f"the length of each string must be a multiple of {out_type.itemsize}")
        numbers = np.frombuffer(b"".join(texts.flat), ir.U8 if out_type == ir.BOOL else out_type)
        return [(numbers if little_endian else numbers.byteswap()).reshape(*texts.shape, count)]

    return call("decode_raw", decode, [bytes], [(out_type, [*bytes.shape, None])])[0]


@op("EncodeBase64", "string -> string")
def EncodeBase64(input: Value, *, pad: bool = False) -> Value:
    dropped = b"" if pad else b"="
    return map_elements(
        "encode_base64", lambda x: base64.urlsafe_b64encode(x).rstrip(dropped), [input]
    )


@op("DecodeBase64", "string -> string")
def DecodeBase64(input: Value) -> Value:
    def decode(text: bytes) -> bytes:
        if not re.fullmatch(rb"[\w-]*={0,2}", text):
            raise ValueError(f"Invalid character found in base64: {text!r}")
        return base64.urlsafe_b64decode(text + b"=" * (-len(text) % 4))

    return map_elements("decode_base64", decode, [input])
