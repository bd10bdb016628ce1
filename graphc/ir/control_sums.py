"""Summing gradients over the trips of a loop, at the cost of the rows that each trip touches.

A trip that reads one row of a large tensor has a gradient that is zeros but for that row, and one
that appends to a tensor passes on a prefix of its gradient. Taken literally, either would make a
loop's gradient quadratic in its trips.
"""

from __future__ import annotations

from typing import NamedTuple

from graphc import ir
from graphc.ir import sizes
from graphc.ir.core import Node, Value, building
from graphc.ir.types import TensorType


class _Rows(NamedTuple):
    """`updates`, to be added at `indices`."""

    indices: list[Value]
    updates: Value


def carry(loop: Node, initial: Value, type: TensorType) -> Value:
    """Give a finished loop one more parameter. The caller appends its next value to the body."""
    loop.operands.append(initial)
    loop.results.append(Value(type, node=loop))
    loop.regions[0].parameters.append(Value(type))
    return loop.regions[0].parameters[-1]


def _padded_rows(x: Value) -> _Rows | None:
    """Zeros around a piece whose place is known only at run time, as a scatter."""
    node = x.made_by(ir.PAD)
    if (
        node is None
        or ir.splat_of(node.operands[1]) != 0
        or not sizes.symbols_in(node["low"] + node["high"])
    ):
        return None
    piece = node.operands[0]
    count = 1 + max(
        axis for axis in range(x.rank) if not axis or piece.shape[axis] != x.shape[axis]
    )
    indices = [
        ir.iota(piece.shape[:count], axis) * (node["interior"][axis] + 1) + node["low"][axis]
        for axis in range(count)
    ]
    return _Rows(indices, piece)


def _terms(x: Value) -> tuple[list[Value], list[_Rows]]:
    """`x` as a sum of whole tensors and of rows."""
    dense: list[Value] = []
    rows: list[_Rows] = []
    pending, seen = [x], set()
    while pending:
        x = pending.pop()
        node = None if x in seen else x.node  # Opening a shared sum twice could take forever.
        seen.add(x)
        if ir.splat_of(x) == 0:
            continue
        if node is not None and node.primitive in (ir.add, ir.ASSUME_SHAPE) and all(y.rank for y in node.operands):
            pending += node.operands
        elif node is not None and node.primitive is ir.SCATTER and node["combine"] == "add":
            rows.append(_Rows(node.operands[2:], node.operands[1]))
            pending.append(node.operands[0])
        elif (padded := _padded_rows(x)) is not None:
            rows.append(padded)
        else:
            dense.append(x)
    return dense, rows


def _is_prefix(node: Node | None) -> bool:
    return (
        node is not None
        and node.primitive is ir.SLICE
        and set(node["starts"]) == {0}
        and set(node["steps"]) == {1}
        and node.result.shape[1:] == node.operands[0].shape[1:]
    )


def rebased(x: Value, base: Value | None, onto: Value) -> Value | None:
    """If `x` is `base` plus some rows, `onto` plus the same rows. A `base` of None is zeros.

    `x` may be just a prefix of that along axis 0. Then so is the part of the result that counts.
    """
    dense, rows = _terms(x)
    while base is not None and len(dense) == 1 and (node := dense[0].node) and _is_prefix(node):
        dense, more = _terms(node.operands[0])
        rows += more
    if base is not None and len(dense) > 1:
        # One term is the base itself, or a prefix of it, and the other starts from zeros.
        rest = [term for term in dense if rebased(term, base, onto) is not onto]
        if len(rest) != len(dense) - 1:
            return None
        dense, base = rest, None
    result: Value | None = None
    if dense == ([] if base is None else [base]):
        result = onto
    elif len(dense) == 1 and (node := dense[0].node) and node.primitive in (ir.IF, ir.WHILE):
        through = _through_branches if node.primitive is ir.IF else _through_loop
        result = through(node, node.results.index(dense[0]), base, onto)
    for indices, updates in rows:
        result = result and ir.scatter(result, indices, updates, "add")
    return result


def _through_branches(node: Node, position: int, base: Value | None, onto: Value) -> Value | None:
    results = []
    for branch in node.regions:
        with building(branch):
            if (result := rebased(branch.results[position], base, onto)) is None:
                return None
        results.append(result)
    if results == [onto, onto]:
        return onto
    for branch, result in zip(node.regions, results, strict=True):
        branch.results.append(result)
    node.results.append(Value(onto.type, node=node))
    return node.results[-1]


def _through_loop(node: Node, position: int, base: Value | None, onto: Value) -> Value | None:
    (body,) = node.regions
    if rebased(node.operands[position + 1], base, onto) is not onto:
        return None
    parameter = carry(node, onto, onto.type)
    with building(body):
        result = rebased(body.results[position + 1], body.parameters[position], parameter)
    body.results.append(result or parameter)
    return result and (onto if result is parameter else node.results[-1])
