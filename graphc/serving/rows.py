"""A proof, on the IR, that a function treats each row of a batch by itself.

Requests may then run as one batch. The rows lie along the one axis whose size is a multiple of the
batch size: `n * k` elements, of which each `k` belong to a row. The proof is conservative: what no
rule covers is mixed, and no output or check may depend on that.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence

from graphc import ir
from graphc.ir import Node, Value, sizes
from graphc.ir.reductions import dot_labels


class PositiveSymbol(ir.Symbol):
    """Empty requests are never batched, so the tests that ops make for them may fold away."""

    def __init__(self) -> None:
        super().__init__()
        self.bounds = (1, math.inf)


class _Kind(enum.Enum):
    # Each row's part comes from that row alone. Without rows, it is the same for any batch.
    SEPARATE = enum.auto()
    # Each element's own place on the axis of the rows.
    POSITION = enum.auto()
    # An integer or flag that is no less for a batch than for any part of it.
    LARGEST = enum.auto()
    # One that is no greater. A check of it passes for a batch only if it does for each request.
    SMALLEST = enum.auto()
    MIXED = enum.auto()


def are_independent(function: ir.Function, rows: ir.Symbol) -> bool:
    """Whether running several batches as one gives each its own results, or else fails."""
    proof = _Proof(rows)
    return (
        not function.updated
        and proof.follow(function)
        and all(proof.is_separate(x) and x.shape[:1] == (rows,) for x in function.outputs)
    )


class _Proof:
    def __init__(self, rows: ir.Symbol) -> None:
        self.rows = rows
        # Parameters and constants are not listed, and are separate.
        self.kinds: dict[Value, _Kind] = {}

    def kind(self, x: Value) -> _Kind:
        return self.kinds.get(x, _Kind.SEPARATE)

    def has_rows(self, item: object) -> bool:
        return self.rows in sizes.symbols_in(item)

    def axes(self, x: Value) -> list[int]:
        return [axis for axis, size in enumerate(x.shape) if self.has_rows(size)]

    def layout(self, x: Value) -> list[tuple[int, ir.Size]]:
        return [(axis, x.shape[axis]) for axis in self.axes(x)]

    def is_separate(self, x: Value) -> bool:
        extents = [size for _, size in self.layout(x)]
        return (
            self.kind(x) is _Kind.SEPARATE
            and len(extents) <= 1
            and all(n == (sizes.stride_of(n, self.rows) or 0) * self.rows for n in extents)
        )

    def is_shared(self, x: Value) -> bool:
        return self.kind(x) is _Kind.SEPARATE and not self.has_rows(x.shape)

    def follow(self, region: ir.Region) -> bool:
        """Give each value its kind. False if something that must be separate is not."""
        for node in region.nodes:
            if node.primitive is ir.CHECK:
                holds = self._is_bound(node.operands[0], _Kind.SMALLEST)
            elif node.regions:
                holds = self._follow_regions(node)
            elif node.primitive in (ir.BIND, ir.HOST_CALL):
                values = [*node.operands, *node.results]
                holds = not node.has_effect and all(map(self.is_shared, values))
            else:
                self.kinds[node.result], holds = self._kind_from(node), True
            if not holds:
                return False
        return True

    def _follow_regions(self, node: Node) -> bool:
        """All rows take one path, and what the regions hand on keeps its rows in place."""
        if not all(map(self.follow, node.regions)):
            return False
        flags, handed = node.operands[:1], [x.results for x in node.regions]
        if node.primitive is ir.WHILE:
            flags, handed = [*flags, handed[0][0]], [node.operands[1:], handed[0][1:]]
        return all(map(self.is_shared, flags)) and all(
            self.is_separate(x) and self.layout(x) == self.layout(result)
            for values in handed
            for x, result in zip(values, node.results, strict=True)
        )

    def _kind_from(self, node: Node) -> _Kind:
        result, operands = node.result, node.operands
        # Such as a fixed size, cut from a shape that also has the batch size.
        if ir.known.is_exact(result):
            return _Kind.SEPARATE
        if node.primitive is ir.IOTA and self.is_separate(result) and self.axes(result):
            return _Kind.POSITION
        if not self.axes(result):
            return self._kind_without_rows(node)
        if not self.is_separate(result):
            return _Kind.MIXED
        if node.primitive in (ir.GATHER, ir.SCATTER):
            return _Kind.SEPARATE if self._indexes_within_rows(node) else _Kind.MIXED
        if all(map(self.is_separate, operands)) and self._keeps_rows(node):
            return _Kind.SEPARATE
        is_position = (
            node.primitive in (ir.RESHAPE, ir.BROADCAST, ir.TRANSPOSE)
            and self.kind(operands[0]) is _Kind.POSITION
            and self._keeps_rows(node)
            and self.layout(operands[0])[0][1] == self.layout(result)[0][1]
        )
        return _Kind.POSITION if is_position else _Kind.MIXED

    def _is_bound(self, x: Value, kind: _Kind) -> bool:
        return self.kind(x) is kind or self.is_shared(x)

    def _grows_with_rows(self, size: ir.Size) -> bool:
        stride = sizes.stride_of(size, self.rows)
        return stride is not None and stride != 0 and sizes.at_most(0, stride)

    def _kind_without_rows(self, node: Node) -> _Kind:
        """Checks gather all the rows into one flag, as in `max(indices) < limit`."""
        primitive, operands = node.primitive, node.operands
        if primitive is ir.known.SIZE and self._grows_with_rows(node["value"]):
            return _Kind.LARGEST
        if all(map(self.is_shared, operands)):
            return _Kind.MIXED if self.has_rows((*node.attributes.values(),)) else _Kind.SEPARATE
        if primitive is ir.REDUCE and node.result.dtype not in ir.INEXACT:
            kinds = {"maximum": _Kind.LARGEST, "minimum": _Kind.SMALLEST}
            kind = kinds.get(node["combine"], _Kind.MIXED)
            return kind if self.is_separate(operands[0]) else _Kind.MIXED
        wanted: Sequence[_Kind] = ()
        if primitive in (ir.less, ir.less_equal):
            wanted = _Kind.LARGEST, _Kind.SMALLEST
        elif primitive in (ir.and_, ir.or_) and node.result.dtype == ir.BOOL:
            wanted = _Kind.SMALLEST, _Kind.SMALLEST
        return (
            _Kind.SMALLEST if wanted and all(map(self._is_bound, operands, wanted)) else _Kind.MIXED
        )

    def _keeps_rows(self, node: Node) -> bool:
        """For a node whose operands and result each have one axis of rows at most."""
        primitive, x, result = node.primitive, node.operands[0], node.result
        (axis,) = self.axes(result)
        is_in_place = self.layout(x) == self.layout(result)
        if isinstance(primitive, ir.Elementwise) or primitive in (ir.TRANSPOSE, ir.REDUCE):
            return True
        if primitive is ir.BROADCAST:
            return is_in_place or (not self.axes(x) and x.shape[axis : axis + 1] in ((), (1,)))
        if primitive is ir.RESHAPE:
            before = [sizes.product(x.shape[:old]) for old in self.axes(x)]
            return before == [sizes.product(result.shape[:axis])]
        if primitive is ir.DOT:
            terms = zip(dot_labels(node["spec"]), [*node.operands, result], strict=True)
            return len({labels[at] for labels, y in terms for at in self.axes(y)}) == 1
        if primitive is ir.SLICE:
            is_whole = (node["starts"][axis], node["steps"][axis]) == (0, 1)
            return is_in_place and is_whole and not self.has_rows(node["starts"])
        if primitive is ir.PAD:
            margins = node["low"], node["high"], node["interior"]
            return all(margin[axis] == 0 for margin in margins) and not self.has_rows(margins)
        if primitive in (ir.CONCAT, ir.SCAN, ir.WINDOW):
            settings = (*node.attributes.values(),)
            return (
                node["axis"] not in self.axes(x)
                and bool(self.axes(x))
                and not self.has_rows(settings)
            )
        if primitive is ir.ARGSORT:
            return axis != x.rank - 1
        return primitive in (ir.ASSUME_SHAPE, ir.STORE) and is_in_place

    def _indexes_within_rows(self, node: Node) -> bool:
        """An index along the rows must be each element's own position."""
        count = 1 if node.primitive is ir.GATHER else 2
        data, indices = node.operands[:count], node.operands[count:]
        # A scatter's updates must have rows too, or the rows' writes could meet.
        if not all(map(self.is_separate, data)) or not all(map(self.axes, data[1:])):
            return False
        extents = dict(self.layout(data[0]))
        return all(
            self.kind(index) is _Kind.POSITION and self.layout(index)[0][1] == extents[axis]
            if axis in extents
            else self.is_separate(index)
            for axis, index in enumerate(indices)
        )
