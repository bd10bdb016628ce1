"""How a call divides the caller's workspace. Nothing in it moves or grows during the call."""

from __future__ import annotations

import functools
from collections.abc import Set

from graphc import ir
from graphc.backends.cpu import pool as pools
from graphc.backends.cpu.frame import TOO_MANY_BYTES
from graphc.backends.cpu.main import product_in_floats
from graphc.backends.cpu.program import Program
from graphc.backends.cpu.standalone.signature import Signature
from graphc.ir import Size, Symbol, sizes
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import Var
from graphc.passes.plan_memory import LINE
from graphc.passes.tuning import round_up


def depends_on_data(program: Program, given: Set[Symbol]) -> bool:
    given = {*given, pools.THREAD_COUNT}
    return any(not sizes.symbols_in(tuple(x)) <= given for x in program.reservations)


def _magnitude(size: Size, given: Set[Symbol], capacity: Symbol) -> Size:
    """A bound on `abs(size)`, if no symbol that depends on data exceeds the capacity."""

    def of(x: Size) -> Size:
        return _magnitude(x, given, capacity)

    if sizes.symbols_in(size) <= given:
        return sizes.maximum(size, -size)
    if isinstance(size, Symbol):
        is_limited = size.limit is not None and size.bounds[0] >= 0
        return sizes.minimum(capacity, of(size.limit or 0)) if is_limited else capacity
    if isinstance(size, sizes.Call):
        if size.function in ("div", "mod"):
            return of(size.arguments[size.function == "mod"])
        return functools.reduce(sizes.maximum, map(of, size.arguments))
    return sizes.total(abs(c) * sizes.product(map(of, atoms)) for atoms, c in sizes.terms_of(size))


def aligned(b: Builder, pointer: Var) -> Var:
    """The first cache line that starts in `pointer`'s memory."""
    return b.address(pointer, ir.U8, b.symbol(-pointer.bitcast(ir.I64) & (LINE - 1)))


class Workspace:
    """The frame, the arena, the growing buffers, and each thread's scratch, as offsets."""

    def __init__(self, b: Builder, program: Program, signature: Signature, pool: Var) -> None:
        frame, given = program.frame, {*signature.sizes, pools.THREAD_COUNT}
        pools.count_threads(b, pool)
        self.arena = round_up(8 * frame.size, LINE)
        end = b.index(min(self.arena + round_up(frame.arena_bytes, LINE), TOO_MANY_BYTES))
        # Each one's start and length.
        self.growing: list[tuple[Var, Var]] = []
        for wanted in program.reservations:
            if (capacity := signature.capacity) is not None:
                wanted = [tuple(_magnitude(n, given, capacity) for n in x) for x in wanted]
            most = b.constant(0, ir.F64)
            for factors in dict.fromkeys(wanted):
                most = b.maximum(most, product_in_floats(b, factors))
            length = (b.minimum(most, TOO_MANY_BYTES).convert(ir.I64) + (LINE - 1)) & -LINE
            self.growing.append((end, length))
            end += length
        self.scratch = end
        self.bytes = end + b.index(pools.THREAD_COUNT) * frame.scratch_bytes + (LINE - 1)
