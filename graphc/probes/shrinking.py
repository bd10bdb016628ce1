"""Cutting a function down to the few nodes that still show a fault."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from graphc import ir
from graphc.ir import Node, Size, Symbol, Value, sizes
from graphc.ir.core import clone
from graphc.ir.interpreter import Run

# Each try is a compilation.
_MAX_TRIES = 300


class Case(NamedTuple):
    function: ir.Function
    arguments: Sequence[ir.Array]


def shrink(whole: Case, run: Run, fails: Callable[[Case], bool]) -> Case:
    """Drop ever smaller runs of nodes while the rest `fails`. `run` has interpreted `whole`."""
    kept = [node for node in whole.function.nodes if not _calls_host(node)]
    if not fails(best := _part(whole.function, kept, run)):
        return whole
    length, tries = max(len(kept) // 2, 1), 0
    while length:
        start, before = 0, len(kept)
        while start < len(kept) and (tries := tries + 1) <= _MAX_TRIES:
            fewer = kept[:start] + kept[start + length :]
            if fails(case := _part(whole.function, fewer, run)):
                kept, best = fewer, case
            else:
                start += length
        length = 1 if length == 1 and len(kept) < before else length // 2
    return best


def _calls_host(node: Node) -> bool:
    return any(x.primitive is ir.HOST_CALL for x in ir.Region([], [node]).walk())


def _part(function: ir.Function, nodes: Sequence[Node], run: Run) -> Case:
    """`nodes` alone. What the others gave them becomes parameters, with the values that `run` saw."""
    made = dict.fromkeys(x for node in nodes for x in node.results)
    used = dict.fromkeys(x for node in nodes for x in node.inputs if x.constant is None)
    updates = {old: new for old, new in function.updates.items() if old in used and new in made}
    inputs = [x for x in used if x not in made]
    # Sizes stay symbolic if a parameter still tells them.
    free = {size for x in inputs for size in x.shape if isinstance(size, Symbol)}
    free -= {symbol for node in function.nodes for symbol in node.binds}
    symbols: dict[Symbol, Size] = {key: n for key, n in run.sizes.items() if key not in free}
    values = {
        x: Value(ir.TensorType(x.dtype, sizes.substitute(x.shape, symbols)), x.name) for x in inputs
    }
    parameters = list(values.values())
    copies = [clone(node, values, symbols) for node in nodes]
    wanted = set(function.outputs)
    outputs = [x for x in made if x in wanted or not (x in used or x in updates.values())]
    results = [values[x] for x in (*outputs, *updates.values())]
    updated = list(map(inputs.index, updates))
    return Case(ir.Function(parameters, copies, results, updated), run.read(inputs))
