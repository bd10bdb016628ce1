"""One entry point's code for one instruction set: it fills a frame and calls `run`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from graphc import ir
from graphc.backends.cpu import frame as layout
from graphc.backends.cpu.main import call_run
from graphc.backends.cpu.program import Program
from graphc.backends.cpu.standalone.signature import Signature, Status, shape_name
from graphc.backends.cpu.standalone.workspace import Workspace, aligned
from graphc.backends.llvm import Data
from graphc.ir import sizes
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Procedure, Var

_CONTEXT = {"weights": POINTER, "variables": POINTER, "workspace": POINTER, "bytes": ir.I64}


class Location(NamedTuple):
    block: Literal["weights", "variables"]
    offset: int


@dataclass
class Call:
    """Defines `name`, and `name.workspace`, which says how many bytes that needs."""

    name: str
    signature: Signature
    program: Program
    # The outputs' types as the program knows them.
    outputs: Sequence[ir.TensorType]
    # For each frame word that holds a constant's or a variable's address, where that is.
    places: dict[int, Location]
    # What to return for each of the program's checks.
    statuses: list[int]

    def data(self) -> list[Data]:
        table = [Status.OK] * layout.FIRST_CHECK + [*self.statuses]
        table[layout.OUT_OF_MEMORY] = Status.CAPACITY_TOO_SMALL
        return [Data("statuses", np.array(table, "<i4").tobytes())]

    def procedures(self) -> list[Procedure]:
        b, given = self._start(f"{self.name}.workspace", ir.I64, {})
        b.leave(Workspace(b, self.program, self.signature, self._pool(given)).bytes)
        return [b.procedure, self._call()]

    def _start(
        self, name: str, returns: ir.DType, others: dict[str, ir.DType]
    ) -> tuple[Builder, dict[str, Var]]:
        parameters = {"pool": POINTER, **{x.name: ir.I64 for x in self.signature.sizes}, **others}
        b = Builder(name, parameters, returns, exported=True, straight=True)
        b.symbols.update(zip(self.signature.sizes, b.parameters[1:], strict=False))
        return b, dict(zip(parameters, b.parameters, strict=True))

    def _call(self) -> Procedure:
        signature, frame = self.signature, self.program.frame
        arrays = dict.fromkeys(signature.pointers, POINTER)
        b, given = self._start(self.name, ir.I32, _CONTEXT | arrays)
        parts = Workspace(b, self.program, signature, self._pool(given))
        b.leave_if(given["bytes"] < parts.bytes, Status.WORKSPACE_TOO_SMALL)
        base = aligned(b, given["workspace"])
        words = {
            layout.POOL: given["pool"],
            layout.ARENA: b.address(base, ir.U8, parts.arena),
            layout.SCRATCH: b.address(base, ir.U8, b.symbol(parts.scratch)),
        }
        for word, (start, length) in zip(frame.growing, parts.growing, strict=True):
            words |= {word: b.address(base, ir.U8, b.symbol(start)), word + 1: length}
        for word, (block, offset) in self.places.items():
            words[word] = b.address(given[block], ir.U8, offset)
        for slots, ports in (frame.arguments, signature.inputs), (frame.outputs, signature.outputs):
            words |= {word: given[port.name] for word, port in zip(slots, ports, strict=False)}
        words |= {word: b.index(x) for x, word in self.program.symbols.items() if x in b.symbols}
        filled = self._frame(b, base, given)
        for word, value in words.items():
            b.store(filled, word, value)
        status = self._run(b, filled)
        with b.when(status.differs(layout.SUCCESS)):
            b.leave(b.load(b.global_address("statuses"), ir.I32, b.symbol(status)))
        self._hand_over(b, filled, given)
        b.leave(Status.OK)
        return b.procedure

    def _hand_over(self, b: Builder, base: Var, given: dict[str, Var]) -> None:
        """Copy out the outputs that were made in the workspace because data decided their sizes."""
        program = self.program
        outputs = zip(self.signature.outputs, self.outputs, program.frame.outputs, strict=True)
        for port, type, word in outputs:
            if not self.signature.reports_shape(port):
                continue
            for symbol in sizes.in_order(sizes.symbols_in(type.shape)):
                b.symbols[symbol] = b.load(base, ir.I64, program.symbols[symbol])
            for axis, (size, room) in enumerate(zip(type.shape, port.type.shape, strict=True)):
                b.store(given[shape_name(port)], axis, b.index(size))
                if size != room:
                    b.leave_if(b.index(size) > b.index(room), Status.CAPACITY_TOO_SMALL)
            length = b.index(type.size * type.dtype.itemsize)
            self._copy_out(b, base, given[port.name], b.load(base, POINTER, word), length)

    # What a library for GPUs does otherwise

    def _pool(self, given: dict[str, Var]) -> Var:
        return given["pool"]

    def _frame(self, b: Builder, workspace: Var, given: dict[str, Var]) -> Var:
        return workspace

    def _run(self, b: Builder, frame: Var) -> Var:
        return call_run(b, frame)

    def _copy_out(self, b: Builder, frame: Var, destination: Var, source: Var, size: Var) -> None:
        b.copy(destination, source, size)
