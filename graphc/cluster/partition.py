"""Cuts a step into parts that each run in one place, and those into waves that run at once.

The cut is in the graph, where `passes/split_devices.py` cuts the IR: only the server that holds a
variable knows its shape and whether it has a value, so only that server can lower its users.
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from graphc.cluster.placing import Place, Places, is_handle, is_shared, is_variable
from graphc.graph.plan import Plan, is_flow, on_gradient_paths
from graphc.graph.tensor import Operation, Tensor

# A part repeats these for itself, so they cost no transfer and no wave.
_EVERYWHERE = ("Const", "Placeholder", "NoOp")


class Spot(NamedTuple):
    wave: int
    place: Place


# A tensor as one part gives it. A variable may be read by several. No spot means the user's feed.
Source = tuple[Spot | None, Tensor]


@dataclass
class Part:
    operations: list[Operation] = field(default_factory=list)
    takes: dict[Tensor, Source] = field(default_factory=dict)
    gives: dict[Tensor, None] = field(default_factory=dict)


def _first_wave(spots: Iterable[Spot], place: Place) -> int:
    return max((x.wave + (x.place != place) for x in spots), default=0)


def _is_everywhere(op: Operation) -> bool:
    return op.type in _EVERYWHERE or is_handle(op) or any(x.is_live for x in op.outputs)


def _signals(op: Operation) -> bool:
    """Whether other sessions may wait for it, or it for them.

    The compiler orders such a call and a variable's accesses only by their data. A wave does the rest.
    """
    return any(is_handle(x.op) and is_shared(x.op) for x in op.inputs)


class Partition:
    """`results` says where each fetch comes from."""

    def __init__(self, plan: Plan, places: Places) -> None:
        self._plan, self._places = plan, places
        self._spots: dict[Operation, Spot] = {}
        # For each op, the wave of the last write to each variable that it depends on.
        self._seen: dict[Operation, dict[Operation, int]] = {}
        self._schedule()
        self._postpone_first_wave()
        self.parts: dict[Spot, Part] = collections.defaultdict(Part)
        for op, spot in self._spots.items():
            self.parts[spot].operations.append(op)
        for spot, part in list(self.parts.items()):
            self._gather_inputs(spot, part)
        self.results = [self._result(x) for x in plan.fetches]
        # An op with no part, such as a placeholder that was not fed, may still have to fail.
        if unfed := [x for x in plan.targets if x.type == "Placeholder"]:
            self.parts[Spot(0, None)].operations += unfed

    def waves(self) -> list[list[Spot]]:
        ordered = sorted(self.parts, key=lambda x: x.wave)
        return [list(spots) for _, spots in itertools.groupby(ordered, lambda x: x.wave)]

    def plan_of(self, spot: Spot) -> Plan:
        part = self.parts[spot]
        used = {x.op for op in part.operations for x in op.inputs}
        targets = [op for op in part.operations if op not in used or op.writes]
        done = frozenset(op for op, other in self._spots.items() if other != spot)
        return Plan(self._plan.graph, list(part.gives), targets, part.takes, done)

    def _variable_behind(self, tensor: Tensor) -> Operation | None:
        variable, fed = tensor.variable, self._plan.fed
        is_read = tensor.is_live and variable and fed.isdisjoint([tensor, *variable.outputs])
        return variable if is_read else None

    def _schedule(self) -> None:
        """Gives each op its earliest wave."""
        plan, places = self._plan, self._places
        read_from_afar = {
            variable
            for op in plan.operations
            if not _is_everywhere(op)
            for variable in map(self._variable_behind, op.inputs)
            if variable and places[variable] != places[op]
        }
        # What an op's users have to wait for, beyond the op itself.
        passed_on: dict[Operation, set[Spot]] = {}
        initialized: dict[Operation, int] = {}
        for op in plan.operations:
            sources = [x.op for x in op.inputs if x not in plan.fed]
            seen = self._seen[op] = self._merged([*sources, *op.control_inputs])
            values = {self._spots[x] for x in sources if x in self._spots}
            order = {self._after(x, op) for x in op.control_inputs if x in self._spots}
            order.update(*(passed_on.get(x, ()) for x in (*sources, *op.control_inputs)))
            if _is_everywhere(op):
                passed_on[op] = order
                continue
            if op.type == "Gradients":  # It has no effect, and is cheapest beside the forward pass.
                passed_on[op], order = order, set()
            for variable in filter(None, map(self._variable_behind, op.inputs)):
                # One initialiser may read another's variable without depending on it.
                wave = max(seen.get(variable, 0), initialized.get(variable, 0))
                if op.type in ("Identity", "ReadVariableOp"):
                    wave = max(wave, _first_wave(order, places[variable]))
                if wave:
                    seen = self._seen[op] = {**seen, variable: wave}
                values.add(Spot(wave, places[variable]))
            written = list(filter(is_variable, op.writes))
            # Other tasks read the step's first values before any of them changes.
            earliest = int(not read_from_afar.isdisjoint(written))
            if _signals(op):
                earliest = max(earliest, max(seen.values(), default=-1) + 1)
            wave = max(_first_wave(values | order, places[op]), earliest)
            self._spots[op] = Spot(wave, places[op])
            if written:
                self._seen[op] = seen | dict.fromkeys(written, wave)
                initialized.update({x: wave for x in written if op.name == f"{x.name}/Assign"})

    def _after(self, control: Operation, op: Operation) -> Spot:
        wave, place = self._spots[control]
        is_in_the_way = _signals(control) and not _signals(op) and place == self._places[op]
        return Spot(wave + is_in_the_way, place)

    def _merged(self, sources: Iterable[Operation]) -> dict[Operation, int]:
        """Most ops share the dictionary of one of their sources."""
        distinct = {id(x): x for source in sources if (x := self._seen.get(source))}
        if len(distinct) == 1:
            return next(iter(distinct.values()))
        merged: dict[Operation, int] = {}
        for variable, wave in itertools.chain(*(x.items() for x in distinct.values())):
            merged[variable] = max(wave, merged.get(variable, 0))
        return merged

    def _postpone_first_wave(self) -> None:
        """What needs no other task joins its users, and so fuses with them."""
        users: dict[Operation, set[Spot]] = collections.defaultdict(set)
        for op in reversed(self._plan.operations):
            if (spot := self._spots.get(op)) is not None:
                is_free = spot.wave == 0 and not (
                    _signals(op) or any(x.variable for x in op.inputs)
                )
                if is_free and users[op] and all(x.place == spot.place for x in users[op]):
                    spot = self._spots[op] = min(users[op], key=lambda x: x.wave)
            for source in op.sources:
                users[source].update([spot] if spot else users[op])

    def _gather_inputs(self, spot: Spot, part: Part) -> None:
        """A gradient lowers again what lies on its way in other parts, so needs their inputs too."""
        pending, lowered = list(part.operations), set(part.operations)
        pending += {x.op for x in on_gradient_paths(pending) if x.op in self._spots} - lowered
        lowered.update(pending)
        while pending:
            op = pending.pop()
            for tensor in op.inputs:
                variable = self._variable_behind(tensor)
                if tensor in self._plan.fed:
                    part.takes[tensor] = None, tensor
                elif tensor.is_live and tensor.variable and not variable:
                    part.takes.update({x: (None, x) for x in tensor.variable.outputs})
                elif variable and self._places[variable] != spot.place:
                    read = Spot(self._seen[op].get(variable, 0), self._places[variable])
                    earlier, _ = part.takes.get(variable.outputs[0], (None, None))
                    if earlier is None or earlier.wave < read.wave:
                        part.takes[variable.outputs[0]] = read, variable.outputs[0]
                elif self._spots.get(tensor.op, spot) == spot:
                    continue
                elif not is_flow(tensor):
                    part.takes[tensor] = self._spots[tensor.op], tensor
                elif tensor.op not in lowered:
                    lowered.add(tensor.op)
                    pending.append(tensor.op)
        for source, tensor in part.takes.values():
            if source is not None:
                self.parts[source].gives[tensor] = None

    def _result(self, tensor: Tensor) -> Source:
        if tensor in self._plan.fed:
            return None, tensor
        if variable := self._variable_behind(tensor):  # Its value at the end of the step.
            place = self._places[variable]
            waves = [x.wave + _signals(op) for op, x in self._spots.items() if x.place == place]
            spot = Spot(max(waves, default=0), place)
        elif tensor.is_live and tensor.variable:
            return None, tensor.variable.outputs[0]
        else:
            place = self._places[tensor.op] if is_handle(tensor.op) else None
            spot = self._spots.get(tensor.op, Spot(0, place))
        self.parts[spot].gives[tensor] = None
        return spot, tensor
