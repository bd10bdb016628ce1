"""The call from Python. The launcher has filled the frame, and reads the results out of it."""

from __future__ import annotations

from graphc import ir
from graphc.backends.cpu.main import call_run
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Procedure


def entry() -> Procedure:
    b = Builder("entry", {"frame": POINTER}, ir.I64, exported=True, straight=True)
    b.leave(call_run(b, b.parameters[0]))
    return b.procedure
