"""What one loop nest of a `fused` node computes, and where in memory it reads."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from graphc import ir
from graphc.ir import Node, Region, Shape, Size, Symbol, Value, sizes
from graphc.ir.core import clone
from graphc.ir.reductions import dot_labels
from graphc.ir.views import element_behind_views
from graphc.passes.merge_duplicates import constant_key
from graphc.passes.tuning import nominal

Index = tuple[Size, ...]
REDUCTIONS = (ir.REDUCE, ir.DOT)
# These have loops of their own. Their operands fuse into them, but no reader does.
STANDALONE = (ir.CONCAT, ir.SCATTER, ir.SCAN, ir.ARGSORT)
# A shorter axis is more likely coordinates or channels than the steps of a sequence.
_MIN_STEPS = 5


def is_literal(x: Value) -> bool:
    """A scalar constant is spelt in the code, not read from memory."""
    return x.constant is not None and not x.rank


def squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def unsqueezed(index: Sequence[Size], shape: Shape) -> Index:
    """An index that leaves out the axes of size 1, as an index into `shape`."""
    positions = iter(index)
    return tuple(0 if size == 1 else next(positions) for size in shape)


@dataclass(frozen=True)
class Read:
    """An input and the index read from it; or with no input, positions that the nest computes."""

    source: Value | None
    index: Index
    # Whether it happens once for each term of the reduction, rather than for each result.
    in_reduction: bool
    # The index as an offset into the input.
    offset: Size
    # Whether only a `mend` needs it, so that no schedule should cater for it.
    is_rare: bool = False


class Stage:
    """`outputs`, values of one shape inside `region`, as a function of its inputs.

    `kept` and `reduced` are symbols that range over the outputs' axes and over those that the
    stage's reduction, if it has one, combines. Axes of size 1 have none.
    """

    def __init__(
        self, region: Region, outputs: Sequence[Value], inside: set[Node] | None = None
    ) -> None:
        self.outputs = list(outputs)
        self.shape = squeezed(outputs[0].shape)
        inside = inside or set(region.nodes)
        numbers: dict[Value, int] = {}
        self.nodes: list[Node] = []
        self.inputs: list[Value] = []
        # The positions at which its slices take one step of a sequence. They are arguments to the
        # kernel and no part of `key`, so that the steps of an unrolled loop share their code.
        self.picks: list[int] = []
        structure: list[Any] = []
        pending = [(x, False) for x in reversed(outputs)]
        while pending:
            x, is_ready = pending.pop()
            if x in numbers:
                continue
            if x.node is None or x.node not in inside:
                literal = x.constant if is_literal(x) else None
                structure.append(x.type if literal is None else constant_key(literal))
                self.inputs += [x] if literal is None else []
            elif is_ready:
                attributes = self._without_picks(x.node)
                structure.append(
                    (x.node.primitive, *map(numbers.get, x.node.operands), *attributes)
                )
                self.nodes.append(x.node)
            else:
                pending += [(x, True), *((operand, False) for operand in reversed(x.node.operands))]
                continue
            numbers[x] = len(numbers)
        # Stages with equal keys do the same to their inputs, so they can share one procedure.
        self.key = (*structure, *map(numbers.get, outputs))
        self.reduction = next((node for node in self.nodes if node.primitive in REDUCTIONS), None)

    def _without_picks(self, node: Node) -> Iterable[Any]:
        """A node's attributes, less the positions that this adds to `picks`."""
        if not (picked := _picked_axes(node)):
            return node.attributes.values()
        self.picks += [node["starts"][axis] for axis in picked]
        starts = tuple(None if axis in picked else at for axis, at in enumerate(node["starts"]))
        return (node.attributes | {"starts": starts}).values()

    def generalized(self) -> tuple[Stage, list[Symbol]]:
        """The same stage with a symbol for each of `picks`."""
        if not self.picks:
            return self, []
        symbols: list[Symbol] = []
        copies: dict[Value, Value] = {}
        nodes = [clone(node, copies, {}) for node in self.nodes]
        for node in nodes:
            for axis in _picked_axes(node):
                symbols.append(Symbol("step", node.operands[0].shape[axis]))
                node.attributes["starts"] = ir.replaced(node["starts"], axis, symbols[-1])
        return Stage(Region([], nodes), [copies.get(x, x) for x in self.outputs]), symbols

    @functools.cached_property
    def kept(self) -> list[Symbol]:
        return [Symbol("i", size) for size in self.shape]

    @functools.cached_property
    def reduced_shape(self) -> Shape:
        return () if self.reduction is None else reduced_shape_of(self.reduction)

    @functools.cached_property
    def reduced(self) -> list[Symbol]:
        return [Symbol("k", size) for size in self.reduced_shape]

    @property
    def is_product(self) -> bool:
        return self.reduction is not None and self.reduction.primitive is ir.DOT

    @property
    def reduced_dtype(self) -> ir.DType:
        assert self.reduction is not None
        return self.reduction.result.dtype

    @property
    def combine(self) -> str:
        assert self.reduction is not None
        return str(self.reduction.attributes.get("combine", "add"))

    @property
    def words(self) -> str | None:
        return self.reduction.attributes.get("words") if self.reduction else None

    def terms(self, kept: Sequence[Size], reduced: Sequence[Size]) -> list[tuple[Value, Index]]:
        """Where each operand of the reduction is read, for one term of one result."""
        assert self.reduction is not None
        return terms_of(self.reduction, unsqueezed(kept, self.reduction.result.shape), reduced)

    @functools.cached_property
    def reads(self) -> list[Read]:
        found: list[Read] = []
        inside = set(self.nodes)
        seen: set[tuple[Value, Index, bool, bool]] = set()
        pending = [(x, unsqueezed(self.kept, x.shape), False, False) for x in self.outputs]
        while pending:
            x, index, in_reduction, is_rare = item = pending.pop()
            node = x.node
            if item in seen or is_literal(x):
                continue
            seen.add(item)
            if node is None or node not in inside:
                found.append(Read(x, index, in_reduction, sizes.linearize(index, x.shape), is_rare))
            elif node is self.reduction:
                pending += [(*term, True, is_rare) for term in self.terms(self.kept, self.reduced)]
            elif node.primitive is ir.MEND:
                terms = terms_of(node, index, [Symbol("k", n) for n in reduced_shape_of(node)])
                pending += [(*term, in_reduction, True) for term in terms]
                pending.append((node.operands[0], index, in_reduction, is_rare))
            else:
                operands, positions = _operand_indices(node, index)
                pending += [(*operand, in_reduction, is_rare) for operand in operands]
                found += [Read(None, (at,), in_reduction, at, is_rare) for at in positions]
        return found

    def reads_of(self, source: Value) -> list[Read]:
        return [read for read in self.reads if read.source is source]

    @functools.cached_property
    def _term_nodes(self) -> set[Node]:
        """Those that compute the reduction's first operand."""
        if self.reduction is None:
            return set()
        return set(Stage(Region([], self.nodes), self.reduction.operands[:1]).nodes)

    def cost(self, in_reduction: bool) -> int:
        """About how many instructions one term of the reduction, or else one result, takes."""
        return 1 + sum(
            node.primitive.cost
            for node in self.nodes
            if isinstance(node.primitive, ir.Elementwise)
            and (node in self._term_nodes) == in_reduction
            and node.result.rank
        )

    def work(self, lanes: int) -> Size:
        """About how many vector instructions the stage takes in all."""
        loads = sum(
            read.source is not None and bool(read.offset)
            for read in self.reads
            if not (read.in_reduction or read.is_rare)
        )
        each: Size = self.cost(False) + 2 * (loads + len(self.outputs))
        results, terms = sizes.product(self.shape), sizes.product(self.reduced_shape)
        columns = self.shape[-1] if self.shape else 1
        # `run` is how many neighbouring elements there are to fill a vector.
        if self.reduction is None:
            run = results
        elif self.is_product:
            run, each = columns, each + terms * self.cost(True)
        else:
            run, each = columns * terms, each + terms * (self.cost(True) + 2)
        return results * each // min(lanes, nominal(run))

    def can_overwrite(self, source: Value, output: int) -> bool:
        """Whether an output can take an input's memory: each element is read just before it goes."""
        x = self.outputs[output]
        place = sizes.linearize(self.kept, self.shape)
        same_size = (source.size, source.dtype.itemsize) == (x.size, x.dtype.itemsize)
        reads = self.reads_of(source)
        return same_size and all(not read.in_reduction and read.offset == place for read in reads)


def _labelled(node: Node) -> tuple[list[tuple[Value, Sequence[Any]]], Sequence[Any]]:
    """The operands that a node combines, with labels for their axes, and its result's labels."""
    if node.primitive is ir.REDUCE:
        axes = range(node.operands[0].rank)
        return [(node.operands[0], axes)], [axis for axis in axes if axis not in node["axes"]]
    *terms, result = dot_labels(node["spec"])
    return list(zip(node.operands[-2:], terms, strict=True)), result


def reduced_shape_of(node: Node) -> Shape:
    ((x, labels), *_), kept = _labelled(node)
    return squeezed(tuple(n for label, n in zip(labels, x.shape, strict=True) if label not in kept))


def terms_of(node: Node, index: Index, reduced: Sequence[Size]) -> list[tuple[Value, Index]]:
    """Where each operand is read, for the term at `reduced` of the result at `index`."""
    operands, kept = _labelled(node)
    positions, inner = dict(zip(kept, index, strict=True)), iter(reduced)
    first, labels = operands[0]
    for label, size in zip(labels, first.shape, strict=True):
        if label not in positions:
            positions[label] = 0 if size == 1 else next(inner)
    return [(x, tuple(positions[label] for label in labels)) for x, labels in operands]


def _picked_axes(node: Node) -> list[int]:
    if node.primitive is not ir.SLICE:
        return []
    axes = enumerate(zip(node.operands[0].shape, node["starts"], node["shape"], strict=True))
    return [
        axis
        for axis, (size, start, count) in axes
        if count == 1 and isinstance(start, int) and sizes.at_most(_MIN_STEPS, size)
    ]


def pad_source(node: Node, index: Index) -> Index:
    """Where in its operand an element of a `pad` would come from."""
    return tuple(
        (i - low) // (gap + 1)
        for i, low, gap in zip(index, node["low"], node["interior"], strict=True)
    )


def _operand_indices(node: Node, index: Index) -> tuple[list[tuple[Value, Index]], Sequence[Size]]:
    """Where `node` reads its operands, and the positions that it also needs as numbers."""
    primitive = node.primitive
    if primitive.reindex:
        return [(node.operands[0], node.source_index(index))], ()
    if primitive is ir.PAD:
        x, fill = node.operands
        guarded = [
            i for i, old, new in zip(index, x.shape, node.result.shape, strict=True) if old != new
        ]
        return [(x, pad_source(node, index)), (fill, ())], guarded
    if primitive is ir.GATHER:
        x, *indices = node.operands
        outer, inner = index[: indices[0].rank], index[indices[0].rank :]
        # An index that is data is some function of its own position, and not a linear one.
        picked = [
            known
            if (known := position_in(i, outer)) is not None
            else sizes.Call("max", (0, *outer, Symbol("picked")), (0, math.inf))
            for i in indices
        ]
        return [(x, (*picked, *inner)), *((i, outer) for i in indices)], ()
    if primitive is ir.IOTA:
        return [], index
    return [(x, index if x.rank else ()) for x in node.operands], ()


def position_in(x: Value, index: Index) -> Size | None:
    """The element of `x` as an index expression, if `x` is just a view of an iota."""
    source, position = element_behind_views(x, index)
    return position[0] if source.made_by(ir.IOTA) else None
