"""Summing gradients over the trips of a loop, at the cost of the rows that each trip touches.

A trip that reads one row of a large tensor has a gradient that is zeros but for that row, and one
that appends to a tensor passes on a prefix of its gradient. Taken literally, either would make a
loop's gradient quadratic in its trips.
"""

from __future__ import annotations

from typing import NamedTuple

from graphc import ir
from graphc.ir import sizes
from graphc.ir.control import add_result, carry
from graphc.ir.core import Node, Value, building, cursor

# A scatter costs more for each element than a vectorised sum, so it has to skip most of them.
_SPARSITY = 32


class _Rows(NamedTuple):
    """`updates`, to be added at `indices`."""

    indices: list[Value]
    updates: Value


def _padded_rows(x: Value) -> _Rows | None:
    """Zeros around a piece that is small, or whose place is known only at run time, as a scatter."""
    if (node := ir.pieces.zero_padding(x)) is None:
        return None
    piece = node.operands[0]
    is_small = sizes.at_most(piece.size * _SPARSITY, x.size)
    if not (is_small or sizes.symbols_in(node["low"] + node["high"])):
        return None
    padded = [axis for axis in range(x.rank) if piece.shape[axis] != x.shape[axis]]
    count = 1 + max(padded, default=0)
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
        if (
            node
            and node.primitive in (ir.add, ir.ASSUME_SHAPE)
            and all(y.rank for y in node.operands)
        ):
            pending += node.operands
        elif node is not None and node.primitive is ir.SCATTER and node["combine"] == "add":
            rows.append(_Rows(node.operands[2:], node.operands[1]))
            pending.append(node.operands[0])
        elif (padded := _padded_rows(x)) is not None:
            rows.append(padded)
        else:
            dense.append(x)
    return dense, rows


def _is_prefix(node: Node) -> bool:
    return (
        node.primitive is ir.SLICE
        and set(node["starts"]) == {0}
        and set(node["steps"]) == {1}
        and node.result.shape[1:] == node.operands[0].shape[1:]
    )


def rebased(x: Value, base: Value | None, onto: Value) -> Value | None:
    """If `x` is `base` plus some rows, `onto` plus the same rows. A `base` of None is zeros.

    `x` may be just a prefix of that along axis 0. Then so is the part of the result that counts.
    `onto` is a parameter of the region being built.
    """
    assert cursor.nodes is not None
    if x.shape[1:] != onto.shape[1:]:
        return None
    return _Rebaser().rebased(x, base, onto, cursor.nodes[:])


class _Rebaser:
    """`later` lists, in order, the nodes that come after `onto` and so may be made to use it."""

    def __init__(self) -> None:
        self._known: dict[tuple[Value, Value | None, Value], Value | None] = {}

    def rebased(self, x: Value, base: Value | None, onto: Value, later: list[Node]) -> Value | None:
        terms, rows = _terms(x)
        from_regions: list[tuple[int, Value]] = []
        missing = base
        for term in terms:
            node = term.node
            if term is missing:
                missing = None
            elif node is not None and base is not None and _is_prefix(node):
                more_terms, more_rows = _terms(node.operands[0])
                terms += more_terms
                rows += more_rows
            elif node is not None and node.primitive in (ir.IF, ir.WHILE) and node in later:
                from_regions.append((later.index(node), term))
            else:
                return None
        first = 0
        for position, term in sorted(from_regions, key=lambda pair: pair[0]):
            if position < first:
                return None
            result = missing and self._through(term, missing, onto, later[first:position])
            missing = None if result else missing
            result = result or self._through(term, None, onto, later[first:position])
            if result is None:
                return None
            first, onto = first if result is onto else position + 1, result
        if missing:
            return None
        for indices, updates in rows:
            onto = ir.scatter(onto, indices, updates, "add")
        return onto

    def _through(
        self, x: Value, base: Value | None, onto: Value, later: list[Node]
    ) -> Value | None:
        """For the result of a branch or a loop, which gets another result if need be."""
        assert x.node is not None
        if (x, base, onto) not in self._known:
            through = self._through_branches if x.node.primitive is ir.IF else self._through_loop
            self._known[x, base, onto] = through(x.node, x.node.results.index(x), base, onto, later)
        return self._known[x, base, onto]

    def _through_branches(
        self, node: Node, position: int, base: Value | None, onto: Value, later: list[Node]
    ) -> Value | None:
        results = []
        for branch in node.regions:
            with building(branch):
                result = self.rebased(branch.results[position], base, onto, later + branch.nodes)
            if result is None:
                return None
            results.append(result)
        return onto if results == [onto, onto] else add_result(node, results)

    def _through_loop(
        self, node: Node, position: int, base: Value | None, onto: Value, later: list[Node]
    ) -> Value | None:
        (body,) = node.regions
        if self.rebased(node.operands[position + 1], base, onto, later) is not onto:
            return None
        parameter = carry(node, onto, onto.type)
        with building(body):
            result = rebased(body.results[position + 1], body.parameters[position], parameter)
        body.results.append(result or parameter)
        return result and (onto if result is parameter else node.results[-1])
