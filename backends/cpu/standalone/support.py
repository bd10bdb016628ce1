"""What `run` and its kernels call, where there is no Python, no allocator and no libm."""

from __future__ import annotations

import math

from graphc import ir
from graphc.backends.cpu import pool as pools
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Procedure


def _launch() -> Procedure:
    b = Builder("graphc_launch", {"pool": POINTER, **pools.JOB}, straight=True)
    pool, kernel, arguments, tasks, _, scratch, _ = b.parameters
    with b.when(pool.equals(0)):
        b.call(kernel, None, arguments, 0, tasks, scratch)
    with b.otherwise():
        b.call(b.load(pool, POINTER, pools.LAUNCHER), None, *b.parameters)
    return b.procedure


def _reserve() -> Procedure:
    b = Builder("graphc_reserve", {"slot": POINTER, "size": ir.F64}, ir.I64, straight=True)
    slot, size = b.parameters
    b.leave((size > b.load(slot, ir.I64, 1).convert(ir.F64)).convert(ir.I64))
    return b.procedure


def _call_host() -> Procedure:
    """Only loops call it, to look for Ctrl-C."""
    b = Builder("graphc_call_host", {"frame": POINTER, "number": ir.I64}, ir.I64, straight=True)
    b.leave(0)
    return b.procedure


def remainder(name: str, dtype: ir.DType) -> Procedure:
    """Long division in base two, in which every subtraction is exact."""
    b = Builder(name, {"x": dtype, "y": dtype}, dtype, straight=True)
    x, y = b.parameters
    divisor, rest, step = abs(y), b.local(), b.local()
    b.leave_if(~((abs(x) < math.inf) & (divisor > 0)), b.constant(math.nan, dtype))
    b.leave_if(abs(x) < divisor, x)
    b.store(rest, 0, abs(x))
    b.store(step, 0, divisor)
    with b.repeat():
        doubled = b.load(step, dtype) * 2
        b.break_if(doubled > abs(x))
        b.store(step, 0, doubled)
    with b.repeat():
        left, multiple = b.load(rest, dtype), b.load(step, dtype)
        b.break_if(multiple < divisor)
        b.store(rest, 0, b.select(left < multiple, left, left - multiple))
        b.store(step, 0, multiple * 0.5)
    left = b.load(rest, dtype)
    b.leave(b.select(x < 0, -left, left))
    return b.procedure


def procedures() -> list[Procedure]:
    """LLVM spells a float remainder as a call to `fmod`, which then finds these."""
    remainders = [remainder("fmodf", ir.F32), remainder("fmod", ir.F64)]
    return [_launch(), _reserve(), _call_host(), *remainders]
