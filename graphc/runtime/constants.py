"""Swapping a function's constants for the values that stand for them when it runs."""

from __future__ import annotations

from collections.abc import Callable

from graphc import ir


def replace_constants(function: ir.Function, replace: Callable[[ir.Value], ir.Value]) -> None:
    """`replace` sees every use of every value, and gives back those that it leaves alone."""
    for region in function.walk_regions():
        region.results = list(map(replace, region.results))
        for node in region.nodes:
            node.operands = list(map(replace, node.operands))
