"""The IR as text, for people to read and for `parser.parse` to read back.

    graphc.ir 1
    function (%x: f32[n, 4], %w: f32[4, 2], %go: bool) {
      %c0: f32[4, 2] = constant [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]
      %0: f32[n, 2] = dot %x, %w {spec="mk,kn->mn"}  # dense/MatMul model.py:14
      %1: f32[v, 2] = if %go binds v {
        %2: f32[n, 2] = mul %0, f32(0.5)
        yield %2
      } else {
        yield %c0
      }
      %3: f32[4, 2] = add %w, %c0
      return %1 updating %w = %3
    }

A line holds one node: results, primitive, operands, `{attributes}`, the symbols that it `binds`,
its first region's `(parameters) {`, and its origin. Names and numbers follow from the program's
structure alone, so equal programs print alike.
"""

from __future__ import annotations

import functools
import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphc.ir import sizes
from graphc.ir.core import Function, Node, Origin, Region, Value
from graphc.ir.host import HostFunction
from graphc.ir.literals import show_element
from graphc.ir.sizes import Expr, Symbol
from graphc.ir.types import DTYPE_NAMES

HEADER = "graphc.ir 1"
WORDS: dict[str, Any] = {"true": True, "false": False, "none": None}
RESERVED = frozenset(
    {*WORDS, *DTYPE_NAMES.values(), *sizes.FUNCTIONS, "inf", "nan", "binds", "updating"}
)
# Constants with more elements than this are shortened to half as many.
SHOWN_ELEMENTS = 16
_PLAIN = re.compile(r'[^\s"]+')


@dataclass
class Listing:
    """Text, and the line of each node, of each region's results, and (None) of the parameters."""

    lines: list[str] = field(default_factory=list)
    places: dict[Node | Region | None, int] = field(default_factory=dict)

    def quote(self, message: str, line: int, column: int | None = None) -> str:
        """`message` with the place that it is about, which counts from 0."""
        text = self.lines[line]
        if column is None:
            column = len(text) - len(text.lstrip())
        start = max(column - 100, 0)
        excerpt = f"{text[start : column + 200]}\n{' ' * (column - start)}^"
        return f"line {line + 1}, column {column + 1}: {message}\n{excerpt}"


@dataclass
class Numbering:
    """The numbers of unnamed values and of constants. Listings that share one agree on them."""

    values: dict[Value, int] = field(default_factory=dict)
    constants: dict[Value, int] = field(default_factory=dict)


def to_text(function: Function, full: bool = False) -> str:
    """Unless `full`, large constants are cut short and origins name files without folders."""
    return "\n".join(to_listing(function, full).lines) + "\n"


def to_bare_text(function: Function) -> str:
    """Without origins, so it is the same wherever a program builds the function."""
    printer = _Printer(False, Numbering())
    printer.shows_origins = False
    return "\n".join(printer.function(function).lines)


def to_listing(
    function: Function, full: bool = False, numbering: Numbering | None = None
) -> Listing:
    return _Printer(full, numbering or Numbering()).function(function)


_basename = functools.lru_cache(os.path.basename)


def _word(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else json.dumps(text)


class _Names:
    """Gives each thing one name of its own, as close to the one it asks for as is safe."""

    def __init__(self, separator: str, reserved: Iterable[str] = ()) -> None:
        self.given: dict[object, str] = {}
        self.taken = set(reserved)
        self.repeats: Counter[str] = Counter()
        self.separator = separator

    def __call__(self, thing: object, wish: str) -> str:
        if thing not in self.given:
            name = base = re.sub(r"^(?=\d|$)|\W", "_", wish, flags=re.ASCII)
            while name in self.taken:
                self.repeats[base] += 1
                name = f"{base}{self.separator}{self.repeats[base]}"
            self.taken.add(name)
            self.given[thing] = name
        return self.given[thing]


class _Printer:
    shows_origins = True

    def __init__(self, full: bool, numbering: Numbering) -> None:
        self.full = full
        self.body = Listing()
        self.numbering = numbering
        self.constants: dict[Value, int] = {}
        self.value_names = _Names(".")
        self.host_names = _Names(".")
        self.symbol_names = _Names("", RESERVED)

    def function(self, function: Function) -> Listing:
        for size in (size for x in function.parameters for size in x.shape):
            if isinstance(size, Symbol):
                self.symbol(size)
        head = [HEADER, f"function ({self.definitions(function.parameters)}) {{"]
        for node in function.nodes:
            self.node(node, "  ")
        self.line("  " + self.ending(function), function)
        head += map(self.constant, self.constants)
        places = {place: line + len(head) for place, line in self.body.places.items()}
        return Listing([*head, *self.body.lines, "}"], {None: 1, **places})

    def ending(self, function: Function) -> str:
        names = dict(enumerate(map(self.value, function.parameters)))
        returned = f"return {self.values(function.outputs)}".rstrip()
        pairs = zip(function.updated, function.results[len(function.outputs) :], strict=False)
        updates = ", ".join(f"{names.get(at, at)} = {self.value(x)}" for at, x in pairs)
        return f"{returned} updating {updates}" if updates else returned

    def line(self, text: str, place: Node | Region | None = None) -> None:
        if place is not None:
            self.body.places[place] = len(self.body.lines)
        self.body.lines.append(text)

    def node(self, node: Node, indent: str) -> None:
        binds = ", ".join(map(self.symbol, node.binds))
        results = self.definitions(node.results)
        attributes = ", ".join(f"{k}={self.attribute(x)}" for k, x in node.attributes.items())
        parts = [
            results and f"{results} =",
            node.primitive.name,
            self.values(node.operands),
            attributes and f"{{{attributes}}}",
            binds and f"binds {binds}",
            self.opening(node.regions[0]) if node.regions else "",
        ]
        self.line(indent + " ".join(filter(None, parts)) + self.origin(node.origin), node)
        for position, region in enumerate(node.regions):
            if position:
                self.line(f"{indent}}} else {self.opening(region)}")
            for inner in region.nodes:
                self.node(inner, indent + "  ")
            self.line(f"{indent}  yield {self.values(region.results)}".rstrip(), region)
        if node.regions:
            self.line(indent + "}")

    def opening(self, region: Region) -> str:
        return f"({self.definitions(region.parameters)}) {{" if region.parameters else "{"

    def origin(self, origin: Origin | None) -> str:
        if origin is None or not self.shows_origins:
            return ""
        op, file = map(_word, (origin.op, origin.file if self.full else _basename(origin.file)))
        return f"  # {op} {file}:{origin.line}" + " gradient" * origin.is_gradient

    def definitions(self, values: Iterable[Value]) -> str:
        return ", ".join(f"{self.value(x)}: {x.type.show(self.symbol)}" for x in values)

    def values(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.value, values))

    def value(self, x: Value) -> str:
        if x.constant is not None and not x.shape:
            return f"{DTYPE_NAMES[x.dtype]}({show_element(x.constant[()], x.dtype)})"
        if x.constant is not None:
            known = self.numbering.constants
            return f"%c{self.constants.setdefault(x, known.setdefault(x, len(known)))}"
        if x.name:
            return "%" + self.value_names(x, re.sub(r"^(?=c\d+$)", "_", x.name))
        return f"%{self.numbering.values.setdefault(x, len(self.numbering.values))}"

    def constant(self, x: Value) -> str:
        assert x.constant is not None
        is_whole = self.full or x.constant.size <= SHOWN_ELEMENTS
        shown = x.constant.flat[: None if is_whole else SHOWN_ELEMENTS // 2]
        elements = [show_element(element, x.dtype) for element in shown] + ["..."] * (not is_whole)
        return f"  {self.definitions([x])} = constant [{', '.join(elements)}]"

    def symbol(self, symbol: Symbol) -> str:
        return self.symbol_names(symbol, symbol.name)

    def attribute(self, item: object) -> str:
        match item:
            case None | bool() | np.bool_():
                return str(item).lower()
            case int() | np.integer() | float():
                return str(item)
            case Expr():
                return sizes.show(item, self.symbol)
            case str():
                return json.dumps(item)
            case np.dtype():
                return DTYPE_NAMES[item]
            case tuple():
                return f"[{', '.join(map(self.attribute, item))}]"
            case HostFunction():
                return "@" + self.host_names(item, item.name)
        return f"<{type(item).__name__}>"
