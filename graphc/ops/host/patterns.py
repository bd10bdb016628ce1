"""Regular expressions. TensorFlow's are RE2's, so they are translated for Python's engine."""

from __future__ import annotations

import functools
import re
import sys
import unicodedata

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Value
from graphc.ops.arrays.creation import scalar
from graphc.ops.host.calls import as_bytes, as_text, map_elements

_NAMED_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": r"\x00-\x7f",
    "blank": r"\t ",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\t-\r ",
    "upper": "A-Z",
    "word": r"\w",
    "xdigit": "0-9A-Fa-f",
}
_ESCAPE = r"\\[pPx]\{\w+\}|\\[pP]\w|\\."
_CLASS_ITEM = re.compile(rf"\[:\^?\w+:\]|{_ESCAPE}|\[", re.DOTALL)
# A whole character class, an escape, or the end anchor.
_TOKEN = re.compile(rf"\[(\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*)\]|{_ESCAPE}|\$", re.DOTALL)


@functools.cache
def _category(name: str, wanted: bool) -> str:
    """The ranges of the characters that are, or are not, in a Unicode general category."""
    members = bytes(
        unicodedata.category(chr(n)).startswith(name) for n in range(sys.maxunicode + 1)
    )
    if not any(members):
        raise ValueError(f"the character class \\p{{{name}}} is not supported")
    runs = re.finditer(bytes([wanted]) + b"+", members)
    return "".join(f"\\U{run.start():08x}-\\U{run.end() - 1:08x}" for run in runs)


def _class_item(item: str) -> str:
    if item.startswith("[:"):
        if item[2:-2] not in _NAMED_CLASSES:
            raise ValueError(f"the character class {item} is not supported")
        return _NAMED_CLASSES[item[2:-2]]
    if item[1:2] in ("p", "P"):
        return _category(item[2:].strip("{}"), item[1] == "p")
    return (
        f"\\U{int(item[3:-1], 16):08x}" if item.startswith("\\x{") else {"[": r"\["}.get(item, item)
    )


@functools.lru_cache(maxsize=256)
def _compile(pattern: bytes) -> re.Pattern[str]:
    source = as_text(pattern)
    is_multiline = re.search(r"\(\?[a-zA-Z]*m", source) is not None

    def translate(match: re.Match[str]) -> str:
        token = match[0]
        if match[1] is not None:
            return f"[{_CLASS_ITEM.sub(lambda item: _class_item(item[0]), match[1])}]"
        if token == r"\z" or (token == "$" and not is_multiline):
            return r"\Z"  # Python's `$` also matches before a final newline.
        return f"[{_class_item(token)}]" if token[1:2] in ("p", "P") or "{" in token[2:] else token

    try:
        return re.compile(_TOKEN.sub(translate, source), re.ASCII)
    except re.error as error:
        raise ValueError(f"Invalid pattern: {source}, error: {error}") from None


def _replace(text: bytes, pattern: bytes, rewrite: bytes, everywhere: bool) -> bytes:
    compiled, template, last_end = _compile(pattern), as_text(rewrite), -1

    def replacement(match: re.Match[str]) -> str:
        nonlocal last_end
        follows_match, last_end = match.end() == last_end, match.end()
        if follows_match:  # RE2 finds no empty match where another has just ended.
            return ""

        def expand(escape: re.Match[str]) -> str:
            if escape[1] == "\\":
                return "\\"
            if not escape[1].isdigit() or int(escape[1]) > compiled.groups:
                raise ValueError(f"Invalid rewrite: {template}")
            return match[int(escape[1])] or ""

        return re.sub(r"\\(.?)", expand, template)

    return as_bytes(compiled.sub(replacement, as_text(text), 0 if everywhere else 1))


def _replaced(input: Value, pattern: Value, rewrite: Value, everywhere: bool) -> Value:
    operands = [input, scalar(pattern, "pattern"), scalar(rewrite, "rewrite")]
    return map_elements(
        "regex_replace", functools.partial(_replace, everywhere=everywhere), operands
    )


def _matches(input: Value, pattern: Value) -> Value:
    def match(text: bytes, pattern: bytes) -> bool:
        return _compile(pattern).fullmatch(as_text(text)) is not None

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
