"""A whole function in the loop IR: its kernels, its memory plan, and the `run` that joins them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from graphc import ir
from graphc.backends.cpu.frame import Frame
from graphc.backends.cpu.main import SCRATCH_GAP, Main
from graphc.backends.cpu.timing import Timer
from graphc.ir import Node, Region, Symbol
from graphc.ir.loops import Procedure
from graphc.ir.target import Target
from graphc.passes.lower.kernels import Kernels
from graphc.passes.lower.launch import Launch
from graphc.passes.plan_memory import MemoryPlan, plan_memory


@dataclass
class Program:
    procedures: list[Procedure]
    frame: Frame
    memory: MemoryPlan
    # The frame words through which sizes come in and go out.
    symbols: dict[Symbol, int]
    # About how many vector instructions a run takes, or None if that depends on its inputs.
    work: int | None
    # For each growing buffer, the sizes that it must take, each as the factors of its bytes.
    reservations: list[list[ir.Shape]]
    launches: dict[Node, list[Launch]]


def lower_to_loops(
    function: ir.Function, target: Target, timed: bool = False, shared: Kernels | None = None
) -> Program:
    """If `timed`, the function's last parameter is a log: see `graphc.backends.cpu.timing`.

    With `shared`, the kernels are left in that, and are not among the program's procedures.
    """
    kernels = shared or Kernels(target)
    launches = {node: kernels.launches(node) for node in launched_nodes(function)}
    memory = plan_memory(function)
    scratch_bytes = max((kernel.scratch_bytes for kernel in kernels), default=0)
    if scratch_bytes and target.threads > 1:
        scratch_bytes += SCRATCH_GAP
    timer = Timer(function) if timed else None
    main = Main(function, target, launches, memory, scratch_bytes, timer)
    procedures = [] if shared else [kernel.procedure for kernel in kernels]
    procedures += timer.procedures if timer else []
    return Program(
        [*procedures, main.b.procedure],
        main.frame,
        memory,
        main.symbols,
        main.work if main.is_bounded else None,
        main.reservations,
        launches,
    )


def launched_nodes(region: Region) -> Iterable[Node]:
    return region.outermost(ir.FUSED, ir.TILED)
