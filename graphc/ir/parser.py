"""Reads the text that `text.to_text` writes. Blank lines and `#` comments may be added to it."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np

from graphc.ir import sizes
from graphc.ir.core import PRIMITIVES, Function, Node, Origin, Region, Value, constant
from graphc.ir.errors import InvalidIRError
from graphc.ir.host import HostFunction
from graphc.ir.literals import read_element
from graphc.ir.sizes import Size, Symbol
from graphc.ir.text import HEADER, RESERVED, WORDS, Listing
from graphc.ir.types import COMPLEX, DTYPE_NAMES, PART_OF, Array, DType, TensorType
from graphc.ir.verifier import verify

T = TypeVar("T")
HostFunctions = Mapping[str, Callable[..., Sequence[Any]]]

_DTYPES = {name: dtype for dtype, name in DTYPE_NAMES.items()}
_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
_TOKEN = re.compile(rf"#.*|{_STRING}|\d[\d.]*e[-+]\d+|[%@]?[\w.]+|\S", re.ASCII)
_ORIGIN = re.compile(rf'# ({_STRING}|[^\s"]+) ({_STRING}|[^\s"]+):(-?\d{{1,18}})( gradient)?')
_FLOAT = re.compile(r"inf|nan|\d+(\.\d*)?e[-+]?\d+|\d+\.\d*", re.ASCII)
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_END = ""


def parse(text: str, host_functions: HostFunctions | None = None) -> Function:
    """The verified function that `text` spells. `host_functions` says what each `@name` calls."""
    parser = _Parser(text, host_functions or {})
    try:
        function = parser.function()
    except RecursionError:
        parser.fail("the nesting is too deep")
    verify(function, parser.listing)
    return function


class _Tokens:
    """The tokens of one line at a time. `token` is the next one, or `_END`."""

    def __init__(self, text: str) -> None:
        self.listing = Listing(re.split(r"\r?\n", text))
        self.row = -1
        self.token = _END
        self.next_line()

    def next_line(self) -> None:
        if self.token != _END:
            self.expected("the end of the line")
        self.matches: list[re.Match[str]] = []
        while not self.matches and self.row + 1 < len(self.listing.lines):
            self.row += 1
            self.matches = list(_TOKEN.finditer(self.listing.lines[self.row]))
            has_comment = self.matches and self.matches[-1][0].startswith("#")
            self.comment = self.matches.pop()[0] if has_comment else ""
        self.at = 0
        self.token = self.peek(0)

    def peek(self, ahead: int) -> str:
        return self.matches[self.at + ahead][0] if self.at + ahead < len(self.matches) else _END

    def take(self) -> str:
        token = self.token
        self.at += 1
        self.token = self.peek(0)
        return token

    def accept(self, token: str) -> bool:
        return self.token == token and bool(self.take())

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self.accept(token):
                self.expected(f"'{token}'")

    def name(self, what: str) -> str:
        return self.take() if _NAME.fullmatch(self.token) else self.expected(what)

    def separated(self, item: Callable[[], T]) -> list[T]:
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def enclosed(self, brackets: str, item: Callable[[], T]) -> list[T]:
        self.expect(brackets[0])
        items = [] if self.token == brackets[1] else self.separated(item)
        self.expect(brackets[1])
        return items

    def expected(self, what: str) -> NoReturn:
        ending = "the end of the line" if self.matches else "the end of the text"
        self.fail(f"expected {what}, not {repr(self.token) if self.token else ending}")

    def fail(self, message: str, back: int = 0) -> NoReturn:
        """Blame the next token, or one that many before it."""
        end = self.matches[-1].end() if self.matches else 0
        columns = [*(x.start() for x in self.matches), end]
        column = columns[min(self.at - back, len(self.matches))]
        raise InvalidIRError(self.listing.quote(message, self.row, column)) from None


class _Parser(_Tokens):
    """Names last for the whole function, so that it is the verifier that judges scopes."""

    def __init__(self, text: str, host_functions: HostFunctions) -> None:
        super().__init__(text)
        self.values: dict[str, Value] = {}
        self.symbols: dict[str, Symbol] = {}
        self.host_functions = host_functions
        self.call_sites: dict[str, HostFunction] = {}

    def function(self) -> Function:
        self.expect(*HEADER.split())
        self.next_line()
        self.listing.places[None] = self.row
        self.expect("function")
        function = Function()
        self.region(function, "return")
        if self.accept("updating"):
            self.separated(lambda: self.update(function))
        self.close()
        self.next_line()
        if self.token != _END:
            self.expected("the end of the text")
        return function

    def update(self, function: Function) -> None:
        target = self.operand()
        if target not in function.parameters:
            self.fail("only a parameter can be updated", back=1)
        self.expect("=")
        function.updated.append(function.parameters.index(target))
        function.results.append(self.operand())

    def region(self, region: Region, terminator: str) -> None:
        """From the parameters to the results."""
        if self.token == "(":
            region.parameters = self.named(self.enclosed("()", self.definition))
        self.expect("{")
        self.next_line()
        while not self.accept(terminator):
            if self.token in (_END, "}", "return", "yield"):
                self.expected(f"a node or '{terminator}'")
            self.statement(region)
            self.next_line()
        self.listing.places[region] = self.row
        region.results = self.operands()

    def close(self) -> None:
        self.next_line()
        self.expect("}")

    def statement(self, region: Region) -> None:
        definitions = []
        if self.token.startswith("%"):
            definitions = self.separated(self.definition)
            self.expect("=")
        if len(definitions) == 1 and self.accept("constant"):
            name, type = definitions[0]
            self.values[name] = constant(self.array(type))
            return
        name = self.name("a primitive")
        if name not in PRIMITIVES:
            self.fail(f"there is no primitive called {name}", back=1)
        node = Node(PRIMITIVES[name], self.operands(), {}, [])
        node.origin = self.origin()
        self.listing.places[node] = self.row
        if self.token == "{" and self.peek(1) != _END:
            node.attributes = dict(self.enclosed("{}", self.keyed_attribute))
        if self.accept("binds"):
            node.binds = tuple(self.separated(lambda: self.symbol(signed=name == "bind")))
        node.results = self.named(definitions, node)
        regions: list[Region] = []
        while self.accept("else") if regions else self.token in ("(", "{"):
            regions.append(Region())
            self.region(regions[-1], "yield")
            self.close()
        node.regions = regions
        function = node.attributes.get("function")
        if isinstance(function, HostFunction) and node.attributes.get("mode") == "recall":
            function.remembered = True
        region.nodes.append(node)

    def origin(self) -> Origin | None:
        match = _ORIGIN.fullmatch(self.comment)
        if match is None:
            return None
        op, file = (json.loads(x) if x.startswith('"') else x for x in match.group(1, 2))
        return Origin(op, file, int(match[3]), bool(match[4]))

    def definition(self) -> tuple[str, TensorType]:
        if not self.token.startswith("%") or self.token == "%":
            self.expected("a name such as %x")
        if self.token in self.values:
            self.fail(f"{self.token} is defined twice")
        name = self.take()
        self.expect(":")
        dtype = self.dtype()
        shape = self.enclosed("[]", self.size) if self.token == "[" else []
        return name, TensorType(dtype, tuple(shape))

    def named(
        self, definitions: list[tuple[str, TensorType]], node: Node | None = None
    ) -> list[Value]:
        for name, type in definitions:
            if name in self.values:
                self.fail(f"{name} is defined twice", back=self.at)
            self.values[name] = Value(type, "" if name[1:].isdigit() else _stem(name), node)
        return [self.values[name] for name, _ in definitions]

    def operands(self) -> list[Value]:
        has_any = self.token.startswith("%") or self.token in _DTYPES
        return self.separated(self.operand) if has_any else []

    def operand(self) -> Value:
        if self.token in _DTYPES:
            dtype = self.dtype()
            self.expect("(")
            value = constant(self.element(dtype), dtype)
            self.expect(")")
            return value
        if not self.token.startswith("%"):
            self.expected("a value such as %x or f32(1.0)")
        if self.token not in self.values:
            self.fail(f"{self.token} is not defined")
        return self.values[self.take()]

    def dtype(self) -> DType:
        return _DTYPES[self.take()] if self.token in _DTYPES else self.expected("an element type")

    def array(self, type: TensorType) -> Array:
        shape = [size for size in type.shape if isinstance(size, int) and size >= 0]
        if len(shape) != len(type.shape):
            self.fail(f"a constant cannot have the type {type}", back=self.at)
        elements = self.enclosed("[]", lambda: self.element(type.dtype))
        if len(elements) != math.prod(shape):
            self.fail(f"{type} has {math.prod(shape)} elements, not {len(elements)}", back=1)
        return np.array(elements, type.dtype).reshape(shape)

    def element(self, dtype: DType) -> Any:
        if self.token == "...":
            self.fail("this constant was shortened: print the function with --full or full=True")
        if dtype in COMPLEX:
            parts = self.enclosed("()", lambda: self.element(PART_OF[dtype]))
            if len(parts) != 2:
                self.fail("a complex number has two parts", back=1)
            return np.array(parts).view(dtype)[0]
        text = "-" * self.accept("-") + self.take()
        try:
            return read_element(text, dtype)
        except (ValueError, OverflowError):
            self.fail(f"{text or 'nothing'} is not an element of {DTYPE_NAMES[dtype]}", back=1)

    def keyed_attribute(self) -> tuple[str, Any]:
        key = self.name("an attribute's name")
        self.expect("=")
        return key, self.attribute()

    def attribute(self) -> Any:
        if self.token == "[":
            return tuple(self.enclosed("[]", self.attribute))
        if self.token in WORDS:
            return WORDS[self.take()]
        if self.token in _DTYPES:
            return self.dtype()
        if len(self.token) > 1 and self.token.startswith('"'):
            return json.loads(self.take())
        if self.token.startswith("@"):
            return self.call_site()
        if _FLOAT.fullmatch(self.peek(self.token == "-")):
            return float("-" * self.accept("-") + self.take())
        return self.size()

    def call_site(self) -> HostFunction:
        if self.token not in self.call_sites:
            name = _stem(self.token)
            call = self.host_functions.get(self.token[1:], self.host_functions.get(name))
            if call is None:
                self.fail(f"host_functions has nothing for {self.token}")
            self.call_sites[self.token] = HostFunction(name, call)
        return self.call_sites[self.take()]

    def size(self) -> Size:
        size = self.term()
        while self.token in ("+", "-"):
            size = size + self.term() if self.take() == "+" else size - self.term()
        return size

    def term(self) -> Size:
        size = self.factor()
        while self.accept("*"):
            size *= self.factor()
        return size

    def factor(self) -> Size:
        if self.accept("-"):
            return -self.factor()
        if self.accept("("):
            size = self.size()
            self.expect(")")
            return size
        if self.token.isascii() and self.token.isdigit():
            if len(self.token) > 19 or int(self.token) >= 2**63:
                self.fail("this number does not fit in 64 bits")
            return int(self.take())
        if self.token not in sizes.FUNCTIONS:
            return self.symbol()
        name = self.take()
        arguments = self.enclosed("()", self.size)
        if len(arguments) < 2 or (len(arguments) > 2 and name in ("div", "mod")):
            self.fail(f"{name} cannot take {len(arguments)} argument(s)", back=1)
        return sizes.FUNCTIONS[name](*arguments)

    def symbol(self, signed: bool = False) -> Symbol:
        name = self.expected("a size") if self.token in RESERVED else self.name("a size")
        if name not in self.symbols:
            self.symbols[name] = Symbol(name, signed=signed)
        return self.symbols[name]


def _stem(token: str) -> str:
    """The name in `%name.2` or `@name.2`."""
    return re.sub(r"\.\d+$", "", token[1:])
