"""Strings as Unicode code points, and back. Rows of code points come flat, with their splits."""

from __future__ import annotations

import codecs
import itertools
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.ir import Value
from graphc.ops.host.calls import call, map_elements

REPLACEMENT = 0xFFFD
_OUTPUT_ENCODINGS = ("UTF-8", "UTF-16-BE", "UTF-32-BE")
# A lone surrogate is in no decoded text, so it can stand for the bytes that did not decode.
_MALFORMED = "\ud800"
codecs.register_error("graphc.mark", lambda error: (_MALFORMED, error.end))


def _replacement(errors: str, character: int) -> Callable[[Any], str]:
    """What takes the place of something malformed."""
    if errors not in ("strict", "replace", "ignore"):
        raise ValueError(f"errors is strict, replace or ignore, not {errors!r}")
    if not _is_character(character):
        raise ValueError(f"replacement_char {character} is not a Unicode character")

    def replace(_: Any) -> str:
        if errors == "strict":
            raise ValueError("Invalid formatting on input string")
        return chr(character) if errors == "replace" else ""

    return replace


def _is_character(point: int) -> bool:
    return 0 <= point <= sys.maxunicode and not 0xD800 <= point <= 0xDFFF


def _decoder(
    encoding: str, replace: Callable[[Any], str], controls: bool
) -> Callable[[bytes], str]:
    try:
        b" ".decode(encoding, "ignore")
    except LookupError:
        raise ValueError(f"Could not create converter for input encoding: {encoding}") from None
    unwanted = re.compile(f"[{_MALFORMED}\x00-\x1f]" if controls else _MALFORMED)
    return lambda data: unwanted.sub(replace, data.decode(encoding, "graphc.mark"))


def _checked_output(encoding: str) -> str:
    if encoding not in _OUTPUT_ENCODINGS:
        raise ValueError(f"output_encoding is one of {_OUTPUT_ENCODINGS}, not {encoding!r}")
    return encoding


def _splits(rows: Iterable[str]) -> list[int]:
    return list(itertools.accumulate(map(len, rows), initial=0))


@op("UnicodeDecode", "string -> Tsplits, int32", Tsplits=INDICES)
def UnicodeDecode(
    input: Value,
    *,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = REPLACEMENT,
    replace_control_characters: bool = False,
    Tsplits: ir.DType = ir.I64,
) -> list[Value]:
    replace = _replacement(errors, replacement_char)
    decode = _decoder(input_encoding, replace, replace_control_characters)

    def run(texts: ir.Array) -> list[Any]:
        rows = list(map(decode, texts.flat))
        return [_splits(rows), np.frombuffer("".join(rows).encode("utf-32-le"), "<i4")]

    return call("unicode_decode", run, [input], [(Tsplits, [input.size + 1]), (ir.I32, [None])])


@op(
    "UnicodeEncode",
    "int32, Tsplits -> string",
    Tsplits=INDICES,
    ranks={"input_values": 1, "input_splits": 1},
)
def UnicodeEncode(
    input_values: Value,
    input_splits: Value,
    *,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = REPLACEMENT,
) -> Value:
    replace, encoding = _replacement(errors, replacement_char), _checked_output(output_encoding)

    def run(points: ir.Array, splits: ir.Array) -> list[Any]:
        if splits[0] != 0 or splits[-1] != len(points) or (np.diff(splits) < 0).any():
            raise ValueError("input_splits must rise from 0 to the number of input_values")
        text = [chr(x) if _is_character(x) else replace(x) for x in points.tolist()]
        return [["".join(text[a:b]).encode(encoding) for a, b in itertools.pairwise(splits)]]

    operands = [ir.expect_rank(x, 1, "each input") for x in (input_values, input_splits)]
    ir.require_at_most(1, input_splits.size, "input_splits must not be empty")
    return call("unicode_encode", run, operands, [(ir.STRING, [input_splits.size - 1])])[0]


@op("UnicodeTranscode", "string -> string")
def UnicodeTranscode(
    input: Value,
    *,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = REPLACEMENT,
    replace_control_characters: bool = False,
) -> Value:
    replace, encoding = _replacement(errors, replacement_char), _checked_output(output_encoding)
    decode = _decoder(input_encoding, replace, replace_control_characters)
    return map_elements("unicode_transcode", lambda data: decode(data).encode(encoding), [input])
