"""GRAPHC_CHECK=nan: stop at the first op whose result holds a NaN."""

from __future__ import annotations

from graphc import ir
from graphc.ir import Region, Value
from graphc.passes.remove_dead_code import remove_dead_code


def check_for_nans(function: ir.Function) -> None:
    """Check what leaves each op. Inside one, a NaN may be computed only to be selected away."""
    remove_dead_code(function)
    leaving, read = set(function.results), set(function.results)
    for node in function.walk():
        read.update(node.operands)
        leaving.update(x for x in node.operands if x.node and x.node.origin != node.origin)
        leaving.update(x for region in node.regions for x in region.results)
    given = Region()
    with ir.building(given):
        for x in function.parameters:
            if x in read:  # A variable that holds NaN can still be given a new value.
                _check(x, f"{x.name or 'an input'} already holds a NaN when the step starts")
    _add_checks(function, leaving)
    function.nodes[:0] = given.nodes


def _add_checks(region: Region, leaving: set[Value]) -> None:
    nodes, region.nodes = region.nodes, []
    for node in nodes:
        region.nodes.append(node)
        for inner in node.regions:
            _add_checks(inner, leaving)
        name = node.origin.op if node.origin else node.primitive.name
        culprit = f"the gradient of {name}" if node.origin and node.origin.is_gradient else name
        with ir.building(region, node.origin):
            for x in node.results:
                if x in leaving and not node.regions:
                    _check(x, f"{culprit} produced the first NaN")


def _check(x: Value, message: str) -> None:
    if x.dtype in ir.INEXACT:
        ir.check(ir.equal(x, x), message)
