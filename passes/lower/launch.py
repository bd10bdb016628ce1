"""How kernels are called.

A kernel is a procedure `(arguments, first task, end task, scratch)`. `arguments` points to a word
for each tensor's address, each pick and each symbol; `scratch` belongs to the thread. A nest
inside a `tiled` node takes a tile's number and its count of rows in place of the tasks.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from graphc import ir
from graphc.ir import Node, Size, Symbol, Value, sizes
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Procedure, Var
from graphc.passes.lower.arithmetic import memory_dtype
from graphc.passes.plan_memory import LINE


@dataclass
class Kernel:
    procedure: Procedure
    symbols: list[Symbol]
    tasks: Size
    # About how many vector instructions all the tasks take.
    work: Size
    scratch_bytes: int
    # Tiles of unknown size that follow those bytes, each as the factors of its own.
    growing_scratch: Sequence[ir.Shape] = ()

    def renamed(self, names: Mapping[Symbol, Symbol]) -> Kernel:
        """The same procedure, launched for other sizes."""
        described = tuple(self.symbols), self.tasks, self.work, tuple(self.growing_scratch)
        symbols, tasks, work, growing = sizes.substitute(described, names)
        return Kernel(self.procedure, list(symbols), tasks, work, self.scratch_bytes, growing)


def room_for(factors: ir.Shape) -> Size:
    """Their product, in whole cache lines."""
    return sizes.ceil_div(sizes.product(factors), LINE) * LINE


@dataclass(eq=False)
class Launch:
    kernel: Kernel
    inputs: Sequence[Value]
    outputs: Sequence[Value]
    # See `Stage.picks`.
    picks: Sequence[Size] = ()
    # How many elements into the output it starts writing.
    offset: Size = 0
    # It only copies this input to the output, so it is not needed if it is there already.
    copies: Value | None = None
    # The bytes of a buffer of its own that it needs, passed after the outputs.
    workspace: Size = 0

    @property
    def word_count(self) -> int:
        return len(self.inputs) + len(self.outputs) + len(self.picks) + len(self.kernel.symbols) + 1

    def pass_arguments(
        self, b: Builder, arguments: Var, pointer_of: Callable[[Value], Var], *workspace: Var
    ) -> None:
        outputs = [
            b.address(pointer_of(x), memory_dtype(x.dtype), self.offset) for x in self.outputs
        ]
        numbers = [*map(b.index, self.picks), *map(b.index, self.kernel.symbols)]
        for at, word in enumerate([*map(pointer_of, self.inputs), *outputs, *workspace, *numbers]):
            b.store(arguments, at, word)


def pieces_of(concat: Node) -> Iterator[tuple[Value, Size]]:
    """Each operand, with the offset of its first element in the result."""
    offset: Size = 0
    for piece in concat.operands:
        yield piece, offset
        offset += sizes.product(piece.shape[concat["axis"] :])


def symbols_to_pass(
    nodes: Sequence[Node], shapes: Sequence[ir.Shape], picks: Sequence[Symbol]
) -> list[Symbol]:
    used = sizes.symbols_in(tuple(shapes)).union(*(node.symbols() for node in nodes))
    return sizes.in_order(used.difference(picks))


def op_names(nodes: Sequence[Node]) -> str:
    return ", ".join(dict.fromkeys(x.origin.op for x in nodes if x.origin))


class KernelBuilder:
    """A kernel being built from `nodes`, with its arguments loaded."""

    def __init__(
        self,
        name: str,
        nodes: Sequence[Node],
        shapes: Sequence[ir.Shape],
        picks: Sequence[Symbol] = (),
        straight: bool = False,
    ) -> None:
        parameters = {"arguments": POINTER, "first": ir.I64, "end": ir.I64, "scratch": POINTER}
        self.b = b = Builder(name, parameters, straight=straight)
        arguments, self.first, self.end, self.scratch = b.parameters
        self.pointers = [b.load(arguments, POINTER, at) for at in range(len(shapes))]
        self.symbols = symbols_to_pass(nodes, shapes, picks)
        for at, symbol in enumerate([*picks, *self.symbols], len(shapes)):
            b.symbols[symbol] = b.load(arguments, ir.I64, at)
            b.symbols[symbol].name = symbol.name
        b.procedure.comment = op_names(nodes)

    def tasks(self, count: Size) -> Iterator[Size]:
        if count == 1:
            return iter([0])
        first, end = self.b.symbol(self.first), self.b.symbol(self.end)
        return self.b.loop(first, end, limit=count, never_empty=True, name="task")

    def finish(self, tasks: Size, work: Size, scratch_bytes: int = 0) -> Kernel:
        return Kernel(self.b.procedure, self.symbols, tasks, work, scratch_bytes)
