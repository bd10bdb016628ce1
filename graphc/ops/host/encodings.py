"""Numbers as text or as raw bytes, and back."""

from __future__ import annotations

import base64
import re
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Value
from graphc.ops.host.calls import call, map_elements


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
