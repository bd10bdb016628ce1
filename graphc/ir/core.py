"""The tensor IR: typed SSA values, nodes that apply primitives, and nested regions.

A region uses the values and symbols of the regions around it directly. Constants belong to no
region. Calling a primitive appends a node to the region being built (see `building`).
"""

from __future__ import annotations

import contextlib
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from graphc import ir
from graphc.ir import sizes
from graphc.ir.sizes import Shape, Size, Symbol
from graphc.ir.types import Array, DType, TensorType

Operand: TypeAlias = "Value | Size | float | complex"


class Origin(NamedTuple):
    """The graph operation, and the line of the user's program, that a node came from."""

    op: str
    file: str
    line: int
    # Whether the node is part of that operation's gradient.
    is_gradient: bool = False


class Value:
    """A tensor: a node's result, a region's parameter, or a constant.

    `known` is what building has worked out about its elements: an array of its dtype, or for
    integers an object array of sizes, with None where an element is unknown.
    """

    __slots__ = ("constant", "known", "name", "node", "type")
    __array_ufunc__ = None  # NumPy scalars on the left defer to the operators below.

    def __init__(self, type: TensorType, name: str = "", node: Node | None = None) -> None:
        self.type = type
        self.name = name
        self.node = node
        self.constant: Array | None = None
        self.known: Array | None = None

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def rank(self) -> int:
        return len(self.type.shape)

    @property
    def size(self) -> Size:
        return self.type.size

    @property
    def nbytes(self) -> Size:
        return self.type.size * self.type.dtype.itemsize

    def made_by(self, primitive: Primitive) -> Node | None:
        return self.node if self.node is not None and self.node.primitive is primitive else None

    def __repr__(self) -> str:
        return f"<{self.node.primitive.name if self.node else self.name or 'value'}: {self.type}>"

    def __add__(self, other: Operand) -> Value:
        return ir.add(self, other)

    def __radd__(self, other: Operand) -> Value:
        return ir.add(other, self)

    def __sub__(self, other: Operand) -> Value:
        return ir.sub(self, other)

    def __rsub__(self, other: Operand) -> Value:
        return ir.sub(other, self)

    def __mul__(self, other: Operand) -> Value:
        return ir.mul(self, other)

    def __rmul__(self, other: Operand) -> Value:
        return ir.mul(other, self)

    def __truediv__(self, other: Operand) -> Value:
        return ir.div(self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return ir.div(other, self)

    def __floordiv__(self, other: Operand) -> Value:
        return ir.floor_div(self, other)

    def __mod__(self, other: Operand) -> Value:
        return ir.floor_mod(self, other)

    def __neg__(self) -> Value:
        return ir.neg(self)

    def __and__(self, other: Operand) -> Value:
        return ir.and_(self, other)

    def __or__(self, other: Operand) -> Value:
        return ir.or_(self, other)

    def __xor__(self, other: Operand) -> Value:
        return ir.xor(self, other)

    def __invert__(self) -> Value:
        return ir.not_(self)

    def __lshift__(self, other: Operand) -> Value:
        return ir.shift_left(self, other)

    def __rshift__(self, other: Operand) -> Value:
        return ir.shift_right(self, other)

    def __lt__(self, other: Operand) -> Value:
        return ir.less(self, other)

    def __le__(self, other: Operand) -> Value:
        return ir.less_equal(self, other)

    def __gt__(self, other: Operand) -> Value:
        return ir.less(other, self)

    def __ge__(self, other: Operand) -> Value:
        return ir.less_equal(other, self)


def symbols_of(values: Iterable[Value]) -> frozenset[Symbol]:
    """The symbols in their shapes."""
    return sizes.symbols_in(tuple(x.shape for x in values))


def constant(data: Any, dtype: DType | None = None) -> Value:
    array = np.asarray(data, dtype)
    value = Value(TensorType(array.dtype, array.shape))
    value.constant = value.known = array
    return value


@dataclass(eq=False)
class Primitive:
    """One operation of the IR, with all that defines it.

    `type_rule(*types, **attributes)` serves the builder and the verifier; without one, a node
    declares its own result types. `numpy(*arrays, **attributes)` serves the interpreter and the
    folder. `vjp(grad, out, *operands, **attributes)` gives a gradient or None for each operand;
    a primitive without a type rule gets `vjp(node, grads)` and answers for `node.inputs`.
    A view has `reindex(index, operand_shape, **attributes)`: where an element comes from.
    """

    name: str
    type_rule: Callable[..., TensorType] | None = None
    numpy: Callable[..., Any] | None = None
    vjp: Callable[..., Sequence[Value | None]] | None = None
    reindex: Callable[..., Sequence[Size]] | None = None
    # Its meaning on object arrays of sizes, where it has one; see `Value.known`.
    on_sizes: Callable[..., Any] | None = None
    # Whether a node must run even if nothing uses its results.
    has_effect: Callable[[Node], bool] | None = None

    def __post_init__(self) -> None:
        PRIMITIVES[self.name] = self

    def __repr__(self) -> str:
        return self.name

    def emit(self, *operands: Value, **attributes: Any) -> Value:
        assert self.type_rule is not None
        type = self.type_rule(*[x.type for x in operands], **attributes)
        node = append(Node(self, operands, attributes, [type]))
        node.result.known = ir.known.propagate(node)
        return node.result


PRIMITIVES: dict[str, Primitive] = {}


class Node:
    """A primitive applied to operands. `binds` lists the symbols that it gives a value."""

    __slots__ = ("attributes", "binds", "operands", "origin", "primitive", "regions", "results")

    def __init__(
        self,
        primitive: Primitive,
        operands: Iterable[Value],
        attributes: dict[str, Any],
        types: Iterable[TensorType],
        regions: Sequence[Region] = (),
        binds: Iterable[Symbol] = (),
    ) -> None:
        self.primitive = primitive
        self.operands = list(operands)
        self.attributes = attributes
        self.results = [Value(type, node=self) for type in types]
        self.regions = regions
        self.binds = tuple(binds)
        self.origin = cursor.origin

    def __getitem__(self, attribute: str) -> Any:
        return self.attributes[attribute]

    def __repr__(self) -> str:
        return f"<{self.primitive.name} node>"

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def inputs(self) -> list[Value]:
        """The operands, then the outer values that the regions use."""
        if not self.regions:
            return self.operands
        return self.operands + list(dict.fromkeys(x for r in self.regions for x in r.captures()))

    @property
    def is_plain(self) -> bool:
        """Whether it only computes one result from its operands: no regions, symbols or effects."""
        return self.primitive.type_rule is not None

    @property
    def root(self) -> Node:
        """Of a `fused` node, the last one inside. It says what kind of loops the nest has."""
        return self.regions[0].nodes[-1]

    def source_index(self, index: Sequence[Size]) -> tuple[Size, ...]:
        """Of a view, where in its operand the element at `index` is."""
        assert self.primitive.reindex is not None
        return tuple(self.primitive.reindex(index, self.operands[0].shape, **self.attributes))

    @property
    def has_effect(self) -> bool:
        if self.regions:
            return any(node.has_effect for region in self.regions for node in region.nodes)
        return self.primitive.has_effect is not None and self.primitive.has_effect(self)

    def symbols(self) -> frozenset[Symbol]:
        """The symbols that this node needs from before it."""
        shapes = [x.shape for x in (*self.operands, *self.results)]
        used = sizes.symbols_in((*shapes, *self.attributes.values()))
        for region in self.regions:
            used |= region.symbols()
        return used.difference(self.binds) if used else used


@dataclass(eq=False)
class Region:
    parameters: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)

    def captures(self) -> list[Value]:
        """The constants and outer values used here, in order of first use."""
        inside = {*self.parameters, *(x for node in self.nodes for x in node.results)}
        used = [x for node in self.nodes for x in node.inputs] + self.results
        return list(dict.fromkeys(x for x in used if x not in inside))

    def symbols(self) -> frozenset[Symbol]:
        """The outer symbols used here."""
        used = set(symbols_of(self.results))
        for node in reversed(self.nodes):
            used.difference_update(node.binds)
            used.update(node.symbols())
        return frozenset(used)

    def readers(self) -> Counter[Value]:
        """How often this region's own nodes take each value. A node's regions count once."""
        return Counter(x for node in self.nodes for x in node.inputs)

    def walk(self) -> Iterator[Node]:
        """Every node, each before those of its own regions."""
        for node in self.nodes:
            yield node
            for region in node.regions:
                yield from region.walk()

    def walk_regions(self) -> list[Region]:
        """This region, and all that are inside it."""
        return [self, *(region for node in self.walk() for region in node.regions)]

    def outermost(self, *primitives: Primitive) -> Iterator[Node]:
        """The nodes that apply one of `primitives`, but for those inside another that does."""
        for node in self.nodes:
            if node.primitive in primitives:
                yield node
            else:
                for region in node.regions:
                    yield from region.outermost(*primitives)


@dataclass(eq=False)
class Function(Region):
    """A whole program. The symbols in its parameters' shapes take their values from the arguments.

    The last `len(updated)` results are the new values of the parameters at those positions:
    variables, which pure code reads and returns, and memory planning updates in place.
    """

    updated: list[int] = field(default_factory=list)

    @property
    def outputs(self) -> list[Value]:
        return self.results[: len(self.results) - len(self.updated)]

    @property
    def updates(self) -> dict[Value, Value]:
        targets = [self.parameters[position] for position in self.updated]
        return dict(zip(targets, self.results[len(self.outputs) :], strict=True))


class _Cursor(threading.local):
    """Where this thread's new nodes go."""

    nodes: list[Node] | None = None
    origin: Origin | None = None
    # The trip counters of the loops being built, outermost first.
    trips: tuple[Value, ...] = ()


cursor = _Cursor()


def append(node: Node) -> Node:
    assert cursor.nodes is not None, "primitives are called inside `with ir.building(...)`"
    cursor.nodes.append(node)
    return node


@contextlib.contextmanager
def building(region: Region, origin: Origin | None = None) -> Iterator[None]:
    saved = cursor.nodes, cursor.origin
    cursor.nodes, cursor.origin = region.nodes, origin or cursor.origin
    try:
        yield
    finally:
        cursor.nodes, cursor.origin = saved


def trace(body: Callable[..., Iterable[Value]], *types: TensorType) -> Function:
    """The function that `body` builds from parameters of these types."""
    function = Function([Value(type) for type in types])
    with building(function):
        function.results = list(body(*function.parameters))
    return function


def clone(node: Node, values: dict[Value, Value], symbols: dict[Symbol, Size]) -> Node:
    """A copy of `node` that reads through the two maps, and adds its own definitions to them."""
    binds = [symbol.renewed() for symbol in node.binds]
    symbols.update(zip(node.binds, binds, strict=True))

    def retyped(value: Value) -> TensorType:
        return TensorType(value.dtype, sizes.substitute(value.shape, symbols))

    regions = []
    for old in node.regions:
        new = Region([Value(retyped(x), x.name) for x in old.parameters])
        values.update(zip(old.parameters, new.parameters, strict=True))
        new.nodes = [clone(inner, values, symbols) for inner in old.nodes]
        new.results = [values.get(x, x) for x in old.results]
        regions.append(new)
    attributes = {key: sizes.substitute(item, symbols) for key, item in node.attributes.items()}
    operands = [values.get(x, x) for x in node.operands]
    copy = Node(node.primitive, operands, attributes, map(retyped, node.results), regions, binds)
    copy.origin = node.origin
    values.update(zip(node.results, copy.results, strict=True))
    return copy
