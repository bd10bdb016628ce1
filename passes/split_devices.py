"""Cuts a function into parts that each run on one device, and those into waves that run at once.

A branch or a loop is not cut. What asks for no device runs on the first, but in parts of its own:
sharing one with that device's tower would make the other towers wait for it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from graphc import ir
from graphc.ir import Node, Symbol, Value, sizes
from graphc.ir.core import append, clone, symbols_of
from graphc.passes.grouping import is_fence
from graphc.passes.remove_dead_code import remove_dead_code


@dataclass(frozen=True)
class Placement:
    """The device that holds a step's variables, and by their names, the ops that ask for one."""

    first: int
    asked: Mapping[str, int] = field(default_factory=dict)


@dataclass
class Part:
    function: ir.Function
    device: int
    wave: int
    # What its parameters and outputs are in the whole. A symbol is a scalar, but goes in as the
    # first size of an empty tensor if it cannot be negative: the host then knows it at once.
    takes: list[Value | Symbol]
    gives: list[Value | Symbol]


class _Spot(NamedTuple):
    wave: int
    device: int | None


def _after(spots: Iterable[_Spot], device: int | None) -> _Spot:
    return _Spot(max((x.wave + (x.device != device) for x in spots), default=0), device)


def _assign(function: ir.Function, placement: Placement) -> dict[_Spot, list[Node]]:
    groups: dict[_Spot, list[Node]] = defaultdict(list)
    spots: dict[Value | Symbol, _Spot] = {}
    fences: set[_Spot] = set()
    # Python is called after all earlier effects, and checks fail only after its earlier calls.
    effects: set[_Spot] = set()
    calls: set[_Spot] = set()
    # Scalars that follow from sizes alone. Their checks come first, and hold up no tower.
    simple: set[Value] = set()
    for node in function.nodes:
        inputs, symbols = [x for x in node.inputs if x.constant is None], node.symbols()
        device = placement.asked.get(node.origin.op) if node.origin else None
        if simple.issuperset(inputs) and not node.regions and not any(x.rank for x in node.results):
            simple.update(node.results)
            device = None
        needs = {spots[x] for x in spots.keys() & {*inputs, *symbols}}
        needs.update(fences if symbols else ())
        calls_host = any(x.primitive is ir.HOST_CALL for x in ir.Region([], [node]).walk())
        if node.has_effect or calls_host:
            needs |= effects if calls_host else calls
        spot = _after(needs, device)
        groups[spot].append(node)
        spots.update(dict.fromkeys([*node.results, *node.binds], spot))
        if is_fence(node):
            fences.add(spot)
        if node.has_effect:
            effects.add(spot)
            calls.update([spot] * calls_host)
    return groups


def split_devices(function: ir.Function, placement: Placement) -> list[Part]:
    """In the order of their waves. The last part has the outputs and updates, and a wave to itself."""
    if set(placement.asked.values()) <= {placement.first}:
        return [Part(function, placement.first, 0, [*function.parameters], [*function.outputs])]
    remove_dead_code(function)
    groups = _assign(function, placement)
    last = _after(groups, None)
    groups.setdefault(last, [])
    parts: list[Part] = []
    needed: set[Value | Symbol] = set()
    for spot in sorted(groups, key=lambda x: x.wave, reverse=True):
        nodes = groups[spot]
        made: list[Value | Symbol] = [x for node in nodes for x in node.results]
        made += [x for node in nodes for x in node.binds]
        gives: list[Value | Symbol] = (
            [*function.results] if spot == last else [x for x in made if x in needed]
        )
        outlined, takes = _outline(nodes, gives, list(function.updates) if spot == last else [])
        device = placement.first if spot.device is None else spot.device
        parts.append(Part(outlined, device, spot.wave, takes, gives[: len(outlined.outputs)]))
        needed.update(takes)
    return parts[::-1]


def _outline(
    nodes: list[Node], gives: list[Value | Symbol], variables: list[Value]
) -> tuple[ir.Function, list[Value | Symbol]]:
    region = ir.Region([], list(nodes))
    with ir.building(region):
        region.results = [ir.from_size(x) if isinstance(x, Symbol) else x for x in gives]
    tensors = list(dict.fromkeys(variables + [x for x in region.captures() if x.constant is None]))
    symbols = sizes.in_order(region.symbols() | symbols_of(tensors))
    function, copies, renewed = ir.Function(), dict[Value, Value](), dict[Symbol, ir.Size]()
    signed = frozenset(x for x in symbols if x.bounds[0] < 0)

    def parameter(dtype: ir.DType, shape: Iterable[ir.Size], name: str = "") -> Value:
        function.parameters.append(Value(ir.TensorType(dtype, tuple(shape)), name))
        return function.parameters[-1]

    with ir.building(function):
        for symbol in symbols:
            if symbol in signed:
                append(Node(ir.BIND, [parameter(ir.I64, ())], {}, [], binds=[symbol]))
            else:
                parameter(ir.U8, (symbol, 0))
        for x in tensors:
            shape = (Symbol() if signed & sizes.symbols_in(n) else n for n in x.shape)
            copies[x] = ir.assume_shape(parameter(x.dtype, shape, x.name), x.shape)
    function.nodes += [clone(node, copies, renewed) for node in region.nodes]
    function.results = [copies.get(x, x) for x in region.results]
    function.updated = [len(symbols) + at for at in range(len(variables))]
    return function, [*symbols, *tensors]
