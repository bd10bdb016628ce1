"""Regular expressions. RE2 runs them, as in TensorFlow, in time that is linear in the text."""

from __future__ import annotations

import functools
import re
from typing import Any

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Value
from graphc.ops.arrays.creation import scalar
from graphc.ops.host.calls import as_bytes, as_text, map_elements

# One character of UTF-8, or one byte of anything else.
_CHARACTER = re.compile(rb"[\xc0-\xff][\x80-\xbf]{0,3}|.?", re.DOTALL)


@functools.lru_cache(maxsize=128)
def _compile(pattern: bytes) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = as_text(error.args[0])
        raise ValueError(f"Invalid pattern: {as_text(pattern)}, error: {reason}") from None


@functools.lru_cache(maxsize=128)
def _parts(rewrite: bytes, groups: int) -> list[bytes | int]:
    """Its pieces of text, and the numbers of the groups between them."""
    parts: list[Any] = re.split(rb"\\(.?)", rewrite)
    for at in range(1, len(parts), 2):
        if parts[at].isdigit() and int(parts[at]) <= groups:
            parts[at] = int(parts[at])
        elif parts[at] != b"\\":
            raise ValueError(f"Invalid rewrite: {as_text(rewrite)}")
    return parts


def _replace(text: bytes, pattern: bytes, rewrite: bytes, everywhere: bool) -> bytes:
    compiled, copied, position = _compile(pattern), 0, 0
    pieces: list[bytes] = []
    while position <= len(text) and (match := compiled.search(text, position)):
        start, end = match.span()
        if pieces and end == copied:  # An empty match does not count where another has just ended.
            position += len(_CHARACTER.findall(text, end, end + 4)[0]) or 1
            continue
        pieces.append(text[copied:start])
        parts = _parts(rewrite, compiled.groups)
        pieces += [match[x] or b"" if isinstance(x, int) else x for x in parts]
        copied = position = end
        if not everywhere:
            break
    return b"".join([*pieces, text[copied:]])


def _replaced(input: Value, pattern: Value, rewrite: Value, everywhere: bool) -> Value:
    operands = [input, scalar(pattern, "pattern"), scalar(rewrite, "rewrite")]
    return map_elements(
        "regex_replace", functools.partial(_replace, everywhere=everywhere), operands
    )


def _matches(input: Value, pattern: Value) -> Value:
    def match(text: bytes, pattern: bytes) -> bool:
        return _compile(pattern).fullmatch(text) is not None

    return map_elements("regex_full_match", match, [input, scalar(pattern, "pattern")], ir.BOOL)


def _constant(text: str) -> Value:
    return ir.constant(as_bytes(text), ir.STRING)


@op("RegexReplace", "string, string, string -> string", ranks={"pattern": 0, "rewrite": 0})
def RegexReplace(
    input: Value, pattern: Value, rewrite: Value, *, replace_global: bool = True
) -> Value:
    return _replaced(input, pattern, rewrite, replace_global)


@op("StaticRegexReplace", "string -> string")
def StaticRegexReplace(
    input: Value, *, pattern: str, rewrite: str, replace_global: bool = True
) -> Value:
    return _replaced(input, _constant(pattern), _constant(rewrite), replace_global)


RegexFullMatch = op("RegexFullMatch", "string, string -> bool", ranks={"pattern": 0})(_matches)


@op("StaticRegexFullMatch", "string -> bool")
def StaticRegexFullMatch(input: Value, *, pattern: str) -> Value:
    return _matches(input, _constant(pattern))
