"""The code that times a program's kernels. Only a program compiled for profiling has it.

It writes to a log of 64-bit words: a count of events, then TOTALS for each timed node, then
an EVENT for each time that one ran, as far as there is room.
"""

from __future__ import annotations

import time

from graphc import ir
from graphc.ir import Node, Region
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Procedure, Var
from graphc.passes import costs

TOTALS = ("calls", "nanoseconds", "operations", "bytes")
EVENT = ("node", "start", "end")
MAX_EVENTS = 100_000


def timed_nodes(region: Region) -> list[Node]:
    """The kernels and host calls, in the log's order."""
    return list(region.outermost(ir.FUSED, ir.TILED, ir.HOST_CALL))


def first_event(node_count: int) -> int:
    return 1 + len(TOTALS) * node_count


def log_words(function: ir.Function) -> int:
    return first_event(len(timed_nodes(function))) + len(EVENT) * MAX_EVENTS


class Timer:
    def __init__(self, function: ir.Function) -> None:
        self.numbers = {node: number for number, node in enumerate(timed_nodes(function))}
        self.procedures = [_now(), _record(first_event(len(self.numbers)))]

    def start(self, b: Builder) -> Var:
        return b.call("now", ir.I64)

    def stop(self, b: Builder, log: Var, node: Node, start: Var) -> None:
        work = b.index(costs.operations(node)), b.index(costs.traffic(node))
        b.call("record", None, log, self.numbers[node], start, *work)


def _now() -> Procedure:
    b = Builder("now", {}, ir.I64, straight=True)
    moment = b.local(2)
    b.call("clock_gettime", ir.I32, b.constant(time.CLOCK_MONOTONIC, ir.I32), moment)
    b.leave(b.load(moment, ir.I64, 0) * 10**9 + b.load(moment, ir.I64, 1))
    return b.procedure


def _record(events: int) -> Procedure:
    numbers = dict.fromkeys(["node", "start", "operations", "bytes"], ir.I64)
    b = Builder("record", {"log": POINTER, **numbers}, straight=True)
    log, node, start, operations, size = b.parameters
    end = b.call("now", ir.I64)
    totals = 1 + len(TOTALS) * b.symbol(node)
    for at, amount in enumerate([b.index(1), end - start, operations, size]):
        b.store(log, totals + at, b.load(log, ir.I64, totals + at) + amount)
    count = b.load(log, ir.I64)
    with b.when(count < MAX_EVENTS):
        event = events + len(EVENT) * b.symbol(count)
        for at, word in enumerate([node, start, end]):
            b.store(log, event + at, word)
        b.store(log, 0, count + 1)
    return b.procedure
