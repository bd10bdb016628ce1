"""The loop IR: structured SSA over scalars, vectors and pointers, shared by every target.

An instruction is an op name, operands and attributes. Those with blocks are:

    loop    operands start, stop, then carried values; its block takes the index and those
    when    runs its first block if the operand is true, else its second, if it has one
    repeat  runs its block until a `break` or a `return`

`graphc.ir.loop_builder` builds it, and a back end spells each instruction in its own language.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from graphc.ir import sizes
from graphc.ir.sizes import Size
from graphc.ir.types import DTYPE_NAMES, DType

if TYPE_CHECKING:
    from graphc.ir.loop_builder import Builder

POINTER: DType = np.dtype("V8")
Scalar: TypeAlias = "Var | int | float"


def _operator(name: str, reflected: bool = False) -> Any:
    if reflected:
        return lambda self, other: self.builder.apply(name, other, self)
    return lambda self, *others: self.builder.apply(name, self, *others)


class Var:
    """A scalar (`lanes == 1`) or a vector. Operators build instructions, and spread scalars.

    `>>` follows the dtype's sign. A constant has a `value` (one for each lane, in a tuple, if
    they differ) and no block.
    """

    __slots__ = ("block", "builder", "dtype", "expression", "lanes", "name", "value")

    def __init__(
        self,
        builder: Builder,
        dtype: DType,
        lanes: int,
        block: Block | None,
        value: Any = None,
        name: str = "",
    ) -> None:
        self.builder = builder
        self.dtype = dtype
        self.lanes = lanes
        self.block = block
        self.value = value
        self.name = name
        # The index arithmetic that it computes, which dumps show in place of the instructions.
        self.expression: Size | None = None

    if TYPE_CHECKING:

        def _binary(self, other: Scalar) -> Var: ...
        def _unary(self) -> Var: ...

        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _binary
        __truediv__ = __rtruediv__ = __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = _binary
        __lt__ = __le__ = __gt__ = __ge__ = equals = differs = _binary
        __neg__ = __abs__ = __invert__ = _unary
    else:
        __add__, __radd__ = _operator("add"), _operator("add", True)
        __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
        __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
        __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)
        __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
        __lshift__, __rshift__ = _operator("shift_left"), _operator("shift_right")
        __lt__, __gt__ = _operator("less"), _operator("less", True)
        __le__, __ge__ = _operator("less_equal"), _operator("less_equal", True)
        equals, differs = _operator("equal"), _operator("not_equal")
        __neg__, __abs__, __invert__ = _operator("neg"), _operator("abs"), _operator("not")

    def convert(self, dtype: DType) -> Var:
        """The same number in another type. Floats become integers by truncation."""
        return self.builder.cast("convert", self, dtype)

    def bitcast(self, dtype: DType) -> Var:
        return self.builder.cast("bitcast", self, dtype)


@dataclass(eq=False, slots=True)
class Instruction:
    op: str
    results: Sequence[Var]
    operands: Sequence[Var]
    attribute: Any = None
    blocks: Sequence[Block] = ()


@dataclass(eq=False)
class Block:
    parent: Block | None = None
    # Whether it runs at least once each time its parent reaches it.
    always_runs: bool = False
    parameters: list[Var] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)
    results: list[Var] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.depth: int = 0 if self.parent is None else self.parent.depth + 1

    def walk(self) -> Iterator[Instruction]:
        for item in self.instructions:
            yield item
            for block in item.blocks:
                yield from block.walk()


@dataclass(eq=False)
class Procedure:
    name: str
    body: Block
    returns: DType | None = None
    exported: bool = False
    # Whether it takes so little of the time that its code is best made quickly.
    is_cold: bool = False
    # What it was made from, for dumps.
    comment: str = ""


def to_text(procedures: Sequence[Procedure]) -> str:
    return "\n".join(line for procedure in procedures for line in _Printer().procedure(procedure))


class _Printer:
    def __init__(self) -> None:
        self.names: dict[Var, str] = {}
        self.taken: dict[str, int] = {}

    def name(self, var: Var) -> str:
        if var.block is None:
            return repr(var.value)
        if var.expression is not None:
            return f"({sizes.show(var.expression, lambda s: self.name(var.builder.symbols[s]))})"
        if var not in self.names:
            count = self.taken[var.name] = self.taken.get(var.name, -1) + 1
            self.names[var] = f"{var.name or '%'}{count if count or not var.name else ''}"
        return self.names[var]

    def declare(self, variables: Sequence[Var]) -> str:
        def type_of(var: Var) -> str:
            return DTYPE_NAMES.get(var.dtype, "ptr") + (f"x{var.lanes}" if var.lanes > 1 else "")

        return ", ".join(f"{self.name(var)}: {type_of(var)}" for var in variables)

    def procedure(self, procedure: Procedure) -> Iterator[str]:
        yield from (f"# {line}" for line in procedure.comment.splitlines())
        yield f"procedure {procedure.name}({self.declare(procedure.body.parameters)}) {{"
        yield from self.block(procedure.body, "  ")
        yield "}\n"

    def block(self, block: Block, indent: str) -> Iterator[str]:
        for item in block.instructions:
            if item.results and item.results[0].expression is not None:
                continue
            words = [item.op, ", ".join(map(self.name, item.operands))]
            if isinstance(item.attribute, np.dtype):
                words.append(f"[{DTYPE_NAMES.get(item.attribute, 'ptr')}]")
            elif item.attribute is not None:
                words.append(f"[{item.attribute}]")
            defined = f"{self.declare(item.results)} =" if item.results else ""
            head = " ".join(filter(None, [defined, *words]))
            for inner in item.blocks:
                parameters = f" ({self.declare(inner.parameters)})" if inner.parameters else ""
                yield f"{indent}{head}{parameters} {{"
                yield from self.block(inner, indent + "  ")
                head = "} else"
            yield indent + ("}" if item.blocks else head)
        if block.results:
            yield f"{indent}yield {', '.join(map(self.name, block.results))}"
