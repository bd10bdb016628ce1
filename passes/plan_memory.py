"""Gives every stored value a buffer, and every buffer its place.

Results are made where they are wanted when nothing still needs what is there: a variable's new
value over its old one, a loop's next value over its current one, an output in the caller's array.
Elsewhere a copy follows. Buffers that are never alive together share memory.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from graphc import ir
from graphc.ir import Node, Region, Value, sizes
from graphc.ir.core import symbols_of
from graphc.passes.fuse_into_pads import has_margins
from graphc.passes.heap import Heap
from graphc.passes.stage import Stage, is_literal, squeezed
from graphc.passes.storage import ALIASES, updated_operand
from graphc.passes.tuning import nominal, round_up

# Buffers start on cache lines, which vectors then never straddle and threads never share.
LINE = 64


@dataclass(eq=False)
class Buffer:
    """`position` counts among its kind: bytes in the arena, and buffers for the others.

    A "growing" buffer is for sizes unknown at compile time: it is enlarged as the program runs.
    A "part" lies `position` bytes into `whole`.
    """

    kind: Literal["argument", "output", "constant", "arena", "growing", "part"]
    position: int = 0
    size: int = 0
    whole: Buffer | None = None


class Move(NamedTuple):
    """A copy of `value` from one buffer to another."""

    value: Value
    source: Buffer
    destination: Buffer


@dataclass
class MemoryPlan:
    buffers: dict[Value, Buffer] = field(default_factory=dict)
    # The copies that end each region, in a safe order.
    moves: dict[Region, list[Move]] = field(default_factory=dict)
    # Where a loop's body leaves whether to go on.
    conditions: dict[Node, Buffer] = field(default_factory=dict)
    outputs: list[Buffer] = field(default_factory=list)
    arena_bytes: int = 0
    growing_count: int = 0

    def buffer(self, x: Value) -> Buffer:
        x = base(x)
        if x not in self.buffers:
            assert x.constant is not None, x
            self.buffers[x] = Buffer("constant")
        return self.buffers[x]


def base(x: Value) -> Value:
    while x.node is not None and x.node.primitive in ALIASES:
        x = x.node.operands[0]
    return x


def _new_buffer(x: Value) -> Buffer:
    if isinstance(size := x.nbytes, int):
        return Buffer("arena", size=round_up(size, LINE))
    return Buffer("growing", size=1)


def plan_memory(function: ir.Function) -> MemoryPlan:
    plan = MemoryPlan({x: Buffer("argument", at) for at, x in enumerate(function.parameters)})
    given = symbols_of(function.parameters)
    for at, x in enumerate(function.outputs):
        is_foreseeable = sizes.symbols_in(x.shape) <= given
        plan.outputs.append(Buffer("output", at) if is_foreseeable else Buffer("growing", size=1))
    variables = [plan.buffers[x] for x in function.updates]
    _Placer(plan, function, {}).place(plan.outputs + variables)
    _share_memory(function, plan)
    return plan


def continued_operand(node: Node, position: int) -> Value | None:
    """The input that a result starts as, so that giving both one buffer saves a copy."""
    if node.primitive is ir.WHILE:
        return node.operands[position + 1]
    if node.primitive is ir.IF:
        outer = set(node.inputs)
        return next((x for r in node.regions if (x := base(r.results[position])) in outer), None)
    if node.primitive is ir.FUSED:
        (body,) = node.regions
        if (updated := updated_operand(node.root)) and base(updated).node not in body.nodes:
            return base(updated)
    return None


class _Placer:
    """Chooses buffers for the values of one region."""

    def __init__(self, plan: MemoryPlan, region: Region, overwrites: dict[Any, bool]) -> None:
        self.plan = plan
        self.region = region
        # The answers of `Stage.can_overwrite` so far. Most stages of a long function are alike.
        self.overwrites = overwrites
        self.times = {node: time for time, node in enumerate(region.nodes)}
        self.last_use = {base(x): time for node, time in self.times.items() for x in node.inputs}
        self.last_use.update(dict.fromkeys(map(base, region.results), len(region.nodes)))
        self.tenants: dict[Buffer, list[Value]] = defaultdict(list)
        for x in self.last_use:
            if x in plan.buffers:
                self.tenants[plan.buffers[x]].append(x)

    def place(self, destinations: Sequence[Buffer]) -> None:
        """The region's results go to `destinations`."""
        plan, region = self.plan, self.region
        # Variables come last among a function's results, and gain most from being in place.
        for x, destination in reversed(list(zip(region.results, destinations, strict=True))):
            self._place_chain(x, destination)
        for node in reversed(region.nodes):
            for x in node.results:
                if node.primitive not in ALIASES and x not in plan.buffers:
                    self._place_chain(x, _new_buffer(x))
            self._place_pieces(node)
        for node in region.nodes:
            self._enter(node)
        plan.moves[region] = self._moves(region, destinations)

    def _place_pieces(self, node: Node) -> None:
        """Have a concatenation's pieces made right where they belong, if that is one run of bytes."""
        concat = node.root if node.primitive is ir.FUSED else node
        if concat.primitive is not ir.CONCAT or squeezed(concat.result.shape[: concat["axis"]]):
            return
        whole = self.plan.buffers[node.result]
        is_result = self.last_use.get(node.result) == len(self.times)
        if whole.kind != "arena" or len(self.tenants[whole]) > 1 or is_result:
            return
        position = 0
        for piece in concat.operands:
            x = base(piece)
            if x.node in self.times and x not in self.plan.buffers and x.size == piece.size:
                self.plan.buffers[x] = Buffer("part", position, whole=whole)
            position += nominal(piece.size) * piece.dtype.itemsize * (piece.size != 0)

    def _enter(self, node: Node) -> None:
        if node.primitive in (ir.IF, ir.WHILE):
            destinations = [self.plan.buffers[x] for x in node.results]
            if node.primitive is ir.WHILE:
                self.plan.buffers.update(zip(node.regions[0].parameters, destinations, strict=True))
                self.plan.conditions[node] = Buffer("arena", size=LINE)
                destinations = [self.plan.conditions[node], *destinations]
            for inner in node.regions:
                _Placer(self.plan, inner, self.overwrites).place(destinations)

    def _span(self, x: Value) -> tuple[int, int]:
        born = self.times.get(x.node, -1) if x.node else -1
        return born, self.last_use.get(x, born)

    def _place_chain(self, last: Value, buffer: Buffer) -> None:
        """Put `last` in `buffer` if it fits there, and as many as can be of those that it continues."""
        chain: list[Value] = []
        earlier: Value | None = last
        while earlier is not None and (x := base(earlier)).node in self.times and x.node:
            # Under another name for its size, a value may be larger until a check has run, or on
            # a loop's earlier trips. Only a growing buffer has room for that.
            if x in self.plan.buffers or (buffer.kind != "growing" and x.size != last.size):
                break
            chain.append(x)
            earlier = continued_operand(x.node, x.node.results.index(x))
        if buffer.kind == "argument" and chain and not self._starts_from(chain[-1], buffer):
            # A step that fails half way must not leave some other tensor in a variable.
            chain = chain[:1] if chain[0].made_by(ir.FUSED) else []
        for x in chain:
            # A chain is placed backward, so only its latest link and the first tenant can clash.
            tenants = self.tenants[buffer]
            if not all(self._can_share(x, other) for other in tenants[:1] + tenants[1:][-1:]):
                return
            self.plan.buffers[x] = buffer
            self.tenants[buffer].append(x)

    def _starts_from(self, x: Value, buffer: Buffer) -> bool:
        assert x.node is not None
        earlier = continued_operand(x.node, x.node.results.index(x))
        sources = [earlier] if x.node.primitive is ir.WHILE and earlier else x.node.inputs
        return any(self.plan.buffers.get(base(source)) is buffer for source in sources)

    def _can_share(self, a: Value, b: Value) -> bool:
        old, new = sorted((a, b), key=self._span)
        (old_born, old_dies), (new_born, _) = self._span(old), self._span(new)
        if old_born == new_born or old_dies != new_born:
            return old_born != new_born and old_dies < new_born
        node = new.node
        assert node is not None
        position = node.results.index(new)
        if node.primitive is ir.WHILE:
            starts_as_old = base(node.operands[position + 1]) is old
            return starts_as_old and [*map(base, node.inputs)].count(old) == 1
        if node.primitive is ir.FUSED:
            return self._can_overwrite(node, old, position)
        return node.primitive is ir.IF

    def _can_overwrite(self, node: Node, source: Value, position: int) -> bool:
        """Whether a fused node's result can take the memory of an input that nothing else needs."""
        (body,), root = node.regions, node.root
        if root.primitive is ir.SCATTER and source in Stage(body, root.operands[1:]).inputs:
            return False
        if root.primitive in (ir.CONCAT, ir.SCATTER):
            return source is continued_operand(node, position)
        if root.primitive in (ir.SCAN, ir.ARGSORT) or has_margins(node):
            return False
        stage = Stage(body, body.results)
        key = (stage.key, stage.inputs.index(source), position)
        if key not in self.overwrites:
            self.overwrites[key] = stage.can_overwrite(source, position)
        return self.overwrites[key]

    def _moves(self, region: Region, destinations: Sequence[Buffer]) -> list[Move]:
        moves = [
            Move(x, self.plan.buffer(x), to)
            for x, to in zip(region.results, destinations, strict=True)
        ]
        moves = [move for move in moves if move.source is not move.destination]
        overwritten = {move.destination for move in moves}
        set_aside = []
        for at, (x, source, destination) in enumerate(moves):
            if source in overwritten:
                set_aside.append(Move(x, source, spare := _new_buffer(x)))
                moves[at] = Move(x, spare, destination)
        return set_aside + moves


def _lifetimes(region: Region, plan: MemoryPlan, spans: dict[Buffer, list[int]], time: int) -> int:
    """Number the region's steps from `time`, and stretch each buffer's span over its uses."""

    def touch(buffers: Sequence[Buffer]) -> None:
        for buffer in buffers:
            spans.setdefault(buffer.whole or buffer, [time, time])[1] = time

    for node in region.nodes:
        used = [plan.buffer(x) for x in (*node.inputs, *node.results) if not is_literal(base(x))]
        used += [plan.conditions[node]] if node in plan.conditions else []
        touch(used)
        for inner in node.regions if node.primitive in (ir.IF, ir.WHILE) else ():
            time = _lifetimes(inner, plan, spans, time + 1)
        touch(used)
        time += 1
    touch([buffer for move in plan.moves[region] for buffer in move[1:]])
    touch([plan.buffer(x) for x in region.results])
    return time + 1


def lifetimes(function: ir.Function, plan: MemoryPlan) -> dict[Buffer, list[int]]:
    """The first and the last step at which each buffer is in use."""
    spans: dict[Buffer, list[int]] = {}
    _lifetimes(function, plan, spans, 0)
    return spans


def _share_memory(function: ir.Function, plan: MemoryPlan) -> None:
    spans = lifetimes(function, plan)
    events = [
        (time, ends, buffer) for buffer, span in spans.items() for ends, time in enumerate(span)
    ]
    heaps = {"arena": Heap(), "growing": Heap()}
    for _, ends, buffer in sorted(events, key=lambda event: event[:2]):
        if buffer.kind in heaps and ends:
            heaps[buffer.kind].release(buffer.position, buffer.size)
        elif buffer.kind in heaps:
            buffer.position = heaps[buffer.kind].take(buffer.size)
    plan.arena_bytes, plan.growing_count = heaps["arena"].top, heaps["growing"].top
