"""Checks what every pass may assume of a function, and must leave true.

- A value is a constant, or is defined once, before its uses, in their region or one around it.
  Its `node` is the node that defines it. A constant has its array's type.
- So is a symbol. The function binds those that stand alone as a size of a parameter, and a node
  binds its `binds`. Only `bind` binds signed symbols. No size in a type is provably negative.
- An attribute holds the kind of thing that `attributes.KINDS` gives for its name.
- A primitive with a type rule has one result, of the type that the rule gives.
- `if` takes a boolean scalar. Each of its two regions yields its result types.
- `while` takes a boolean scalar and values of its result types. Its region takes those types, and
  yields a boolean scalar and those types.
- `fused` and `tiled` take nothing. Their one region yields their result types.
- In those rules a symbol that the node binds stands for any one size. Like the symbols of a
  `host_call`, it stands alone as a size of some result, which is how it gets its value.
- `check` takes a boolean scalar and an i64 scalar for each detail. `bind` takes an i64 scalar.
  `host_call` takes as many i64 scalars first as it has `trips`.
- A parameter is updated at most once, with a value of its own type.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np

from graphc.ir import sizes
from graphc.ir.attributes import KINDS
from graphc.ir.core import Function, Node, Primitive, Region, Value
from graphc.ir.elementwise import BITCAST, CONVERT, Elementwise
from graphc.ir.errors import InvalidIRError
from graphc.ir.host import HostFunction
from graphc.ir.sizes import Expr, Size, Symbol
from graphc.ir.text import Listing, to_listing
from graphc.ir.types import ANY, BOOL, I64, TensorType

FLAG = TensorType(BOOL, ())
INTEGER = TensorType(I64, ())


def verify(function: Function, source: Listing | None = None) -> None:
    """Raises InvalidIRError, quoting the line of `source` or else of `to_text(function)`."""
    walk = _Walk()
    try:
        walk.function(function)
    except InvalidIRError as error:
        listing = source or to_listing(function)
        raise InvalidIRError(listing.quote(str(error), listing.places[walk.place])) from None


def _require(holds: object, message: str) -> None:
    if not holds:
        raise InvalidIRError(message)


def _types(values: Iterable[Value]) -> list[TensorType]:
    return [x.type for x in values]


def _lone_symbols(values: Iterable[Value]) -> set[Symbol]:
    return {size for x in values for size in x.shape if isinstance(size, Symbol)}


class _Walk:
    """Follows the scopes of values and symbols. `place` is what is being checked."""

    def __init__(self) -> None:
        self.place: Node | Region | None = None
        self.defined: set[Value | Symbol] = set()
        self.visible: dict[Value | Symbol, None] = {}  # A stack that is quick to search.

    def function(self, function: Function) -> None:
        for x in function.parameters:
            self.bind(_lone_symbols([x]) - self.defined)
            self.define([x], None)
        self.region(function, [])
        updated = function.updated
        _require(len(set(updated)) == len(updated), "a parameter is updated twice")
        _require(
            len(updated) <= len(function.results)
            and all(0 <= at < len(function.parameters) for at in updated),
            "each update needs a parameter and a result",
        )
        for old, new in function.updates.items():
            _require(old.type == new.type, f"a parameter of {old.type} is updated with {new.type}")

    def region(self, region: Region, parameters: Sequence[Value]) -> None:
        depth = len(self.visible)
        self.define(parameters, None)
        for node in region.nodes:
            self.node(node)
        self.place = region
        self.use(region.results, "result")
        while len(self.visible) > depth:
            self.visible.popitem()

    def node(self, node: Node) -> None:
        self.place = node
        name = node.primitive.name
        self.use(node.operands, "operand")
        for key, item in node.attributes.items():
            if key in KINDS and not KINDS[key][1](item):
                raise InvalidIRError(f"the attribute {key} must be {KINDS[key][0]}")
        self.use_symbols(tuple(node.attributes.values()))
        if name == "while":  # The others' symbols have no value until their regions have run.
            self.bind(node.binds)
        for region in node.regions:
            self.region(region, region.parameters)
            self.place = node
        if name != "while":
            self.bind(node.binds, signed=name == "bind")
        self.define(node.results, node)
        contract, regions = _CONTRACTS.get(name, (_by_type_rule, 0))
        _require(len(node.regions) == regions, f"{name} has {regions} region(s)")
        contract(node)
        if name != "bind" and node.binds:
            _require(
                _lone_symbols(node.results).issuperset(node.binds),
                f"each symbol that {name} binds must be a size of one of its results",
            )

    def bind(self, symbols: Iterable[Symbol], signed: bool = False) -> None:
        for symbol in symbols:
            _require(symbol not in self.defined, f"the symbol {symbol} is bound twice")
            _require(
                (symbol.bounds[0] < 0) == signed,
                f"the symbol {symbol} must {'' if signed else 'not '}be signed",
            )
            self.defined.add(symbol)
            self.visible[symbol] = None

    def define(self, values: Iterable[Value], node: Node | None) -> None:
        for x in values:
            _require(x not in self.defined and x.constant is None, "a value is defined twice")
            _require(x.node is node, "a value's `node` is not the one that defines it")
            _require(x.dtype in ANY, f"{x.dtype} is not an element type")
            _require(isinstance(x.shape, tuple), f"the shape {x.shape} is not a tuple")
            for size in x.shape:
                _require(isinstance(size, int | Expr), f"{size!r} is not a size")
                if sizes.bounds(size)[1] < 0:
                    raise InvalidIRError(f"{x.type} has a negative size")
            self.use_symbols(x.shape)
            self.defined.add(x)
            self.visible[x] = None

    def use(self, values: Iterable[Value], role: str) -> None:
        for position, x in enumerate(values, 1):
            if x.constant is not None:
                _require(x.type == (x.constant.dtype, x.constant.shape), "a constant is mistyped")
            elif x not in self.visible:
                why = "is out of scope" if x in self.defined else "is not defined before its use"
                raise InvalidIRError(f"{role} {position} {why}")

    def use_symbols(self, item: object) -> None:
        for symbol in sizes.symbols_in(item):
            if symbol not in self.visible:
                why = "is out of scope" if symbol in self.defined else "is not bound before its use"
                raise InvalidIRError(f"the symbol {symbol} {why}")


def _match(
    what: str,
    values: Sequence[Value],
    wanted: Sequence[TensorType],
    free: Collection[Symbol] = (),
) -> None:
    """Require that `values` have the `wanted` types, for some choice of the `free` symbols."""
    chosen: dict[Symbol, Size] = {}
    for x, type in zip(values, wanted, strict=False):
        for actual, size in zip(x.shape, type.shape, strict=False):
            if isinstance(size, Symbol) and size in free:
                chosen.setdefault(size, actual)
    if _types(values) != [(type.dtype, sizes.substitute(type.shape, chosen)) for type in wanted]:
        expected, found = (", ".join(map(str, types)) for types in (wanted, _types(values)))
        raise InvalidIRError(f"{what} must be ({expected}), not ({found})")


def _attributes(node: Node, **kinds: type) -> None:
    for key, kind in kinds.items():
        _require(
            isinstance(node.attributes.get(key), kind),
            f"{node.primitive} needs the attribute {key}, of type {kind.__name__}",
        )


@functools.cache
def arity_of(primitive: Primitive) -> int | None:
    """Elementwise type rules take any number of operands, but their NumPy meanings do not."""
    if not isinstance(primitive, Elementwise) or primitive in (BITCAST, CONVERT):
        return None
    meaning: Any = primitive.numpy
    if isinstance(meaning, np.vectorize):
        meaning = meaning.pyfunc
    return getattr(meaning, "nin", None) or len(inspect.signature(meaning).parameters)


def _by_type_rule(node: Node) -> None:
    rule = node.primitive.type_rule
    if rule is None:
        raise InvalidIRError(f"{node.primitive} has neither a type rule nor a contract")
    _require(not node.binds, f"{node.primitive} binds no symbols")
    count = len(node.operands)
    if (arity := arity_of(node.primitive)) not in (None, count):
        raise InvalidIRError(f"{node.primitive} takes {arity} operand(s), not {count}")
    try:
        type = rule(*_types(node.operands), **node.attributes)
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        # A rule is a plain function: with the wrong operands or attributes it fails as one.
        raise InvalidIRError(f"invalid {node.primitive}: {error}") from None
    if _types(node.results) != [type]:
        _match(f"the results of {node.primitive}", node.results, [type])


def _yields_results(node: Node, operands: Sequence[TensorType] = ()) -> None:
    _match(f"the operands of {node.primitive}", node.operands, operands)
    for region in node.regions:
        _match(f"the region parameters of {node.primitive}", region.parameters, [])
        _match(f"what {node.primitive} yields", region.results, _types(node.results), node.binds)


def _while(node: Node) -> None:
    (body,), carried = node.regions, _types(node.results)
    _match("the operands of while", node.operands, [FLAG, *carried], node.binds)
    _match("the region parameters of while", body.parameters, carried)
    _match("what while yields", body.results, [FLAG, *carried], node.binds)


def _check(node: Node) -> None:
    optional = {"guards_sizes": bool} if "guards_sizes" in node.attributes else {}
    _attributes(node, message=str, code=str, **optional)
    details = len(node.operands) - 1
    _match("the operands of check", node.operands, [FLAG, *[INTEGER] * details])
    _match("the results of check", node.results, [])
    _require(node["message"].count("{}") >= details, "the message needs a {} for each detail")


def _bind(node: Node) -> None:
    _match("the operands of bind", node.operands, [INTEGER])
    _match("the results of bind", node.results, [])
    _require(len(node.binds) == 1, "bind binds one symbol")


def _host_call(node: Node) -> None:
    _attributes(node, function=HostFunction, mode=str, trips=int)
    _require(node["mode"] in ("pure", "effect", "recall"), f"{node['mode']!r} is not a mode")
    trips = node["trips"]
    _require(0 <= trips <= len(node.operands), f"host_call cannot have {trips} trip counters")
    _match("the trip counters of host_call", node.operands[:trips], [INTEGER] * trips)


def _custom_derivative(node: Node) -> None:
    passed = node.operands[: len(node.results)]
    _match("the results of custom_derivative", node.results, _types(passed))


# For each primitive without a type rule: what checks it, and how many regions it has.
_CONTRACTS: dict[str, tuple[Callable[[Node], None], int]] = {
    "if": (lambda node: _yields_results(node, [FLAG]), 2),
    "while": (_while, 1),
    "fused": (_yields_results, 1),
    "tiled": (_yields_results, 1),
    "check": (_check, 0),
    "bind": (_bind, 0),
    "host_call": (_host_call, 0),
    "custom_derivative": (_custom_derivative, 0),
}
