"""Ops that run in Python, applied to all the elements of a block in one call."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.plan import Plan
from graphc.graph.shapes import TensorShape
from graphc.graph.step_function import lower_step
from graphc.graph.store import Store
from graphc.graph.tensor import Operation, Tensor
from graphc.ops.data.code_stages import check_unnoticed
from graphc.ops.input.stacking import Ragged, column_of, rows_of

# Ops that are one slow call into Python, which takes the name or the contents of a file.
FILE_CALLS = {"ReadFile", *(f"Decode{x}" for x in ("Jpeg", "Png", "Gif", "Bmp"))}
_SPLITS = ("StringSplit", "StringSplitV2")
# Ops that treat each item of one input by itself, with the place of that input.
_ITEM_BY_ITEM = {
    "LookupTableFindV2": 1,
    **dict.fromkeys(FILE_CALLS, 0),
    **dict.fromkeys(["DecodeCSV", "DecodeRaw", "DecodeBase64", "StringToNumber", *_SPLITS], 0),
    **dict.fromkeys(["ParseExample", "ParseExampleV2", "ParseSingleExample"], 0),
    **dict.fromkeys([f"StringToHashBucket{x}" for x in ("", "Fast", "Strong")], 0),
    **dict.fromkeys(["RegexReplace", "StaticRegexReplace", "StaticRegexFullMatch"], 0),
    **dict.fromkeys(["AsString", "StringLength", "StringLower", "StringUpper", "StringStrip"], 0),
}


def items_input(op: Operation, varying: Collection[Tensor]) -> Tensor | None:
    """The input whose items `op` takes one by one, if nothing else changes from element to element."""
    if op.type not in _ITEM_BY_ITEM or op.control_inputs:
        return None
    others = list(op.inputs)
    items = others.pop(_ITEM_BY_ITEM[op.type])
    shapes = map(TensorShape, op.attributes.get("dense_shapes", ()))
    has_rank = items.shape.rank == 0 if op.type in FILE_CALLS else items.shape.rank is not None
    is_plain = has_rank and all(x.is_fully_defined() for x in shapes)
    return (
        items if is_plain and items in varying and not any(x in varying for x in others) else None
    )


def _shaped_like(source: Any, items: ir.Array, ends: ir.Array) -> Any:
    """`items` has one for each of those of `source`."""
    if not isinstance(source, Ragged):
        return items.reshape(source.shape + items.shape[1:])
    runs = Ragged.cut(items, ends)
    if source.rows[0].ndim == 1:
        return runs
    return Ragged(x.reshape(y.shape + x.shape[1:]) for x, y in zip(runs, source, strict=True))


class _Entries:
    """A sparse matrix with a row for each item, as a sparse tensor for each element."""

    def __init__(self, indices: ir.Array, values: ir.Array, ends: ir.Array, rank: int) -> None:
        self._indices, self._values, self._skipped = indices, values, 1 - rank
        self._heights = np.diff(ends, prepend=0)
        self._ends = np.searchsorted(indices[:, 0], ends)
        self._owners = np.repeat(np.arange(len(ends)), np.diff(self._ends, prepend=0))
        self._starts = ends - self._heights

    def indices(self) -> Ragged:
        own = self._indices.copy()
        own[:, 0] -= self._starts[self._owners]
        return Ragged.cut(np.ascontiguousarray(own[:, self._skipped :]), self._ends)

    def values(self) -> Ragged:
        return Ragged.cut(self._values, self._ends)

    def shapes(self) -> ir.Array:
        widths = np.zeros_like(self._heights)
        np.maximum.at(widths, self._owners, self._indices[:, 1] + 1)
        return np.stack([self._heights, widths][self._skipped :], 1)


class FileStage:
    """The op's Python function, called directly for each element."""

    def __init__(self, op: Operation, store: Store) -> None:
        self._op = op
        plan = Plan(op.graph, op.outputs, [], op.inputs, scope=op.subgraph)
        types = {op.inputs[0]: ir.TensorType(ir.STRING, ())}
        (node,) = lower_step(plan, types, {}, store).function.nodes
        self._call = node["function"].call

    def run(self, columns: dict[Tensor, Any], captured: Mapping[Tensor, ir.Array]) -> None:
        (source,), (result,) = self._op.inputs, self._op.outputs
        found = [self._call(x)[0] for x in rows_of(columns[source])]
        # Stacking would copy every image, only for a loop to take them apart again.
        columns[result] = Ragged(found) if result.shape.rank else column_of(found, ir.STRING)


class HostStage:
    """The op is interpreted, since it is little more than a call into Python."""

    def __init__(
        self, op: Operation, captured: Sequence[Tensor], used: Collection[Tensor], store: Store
    ) -> None:
        self._op, self._used, self._store = op, used, store
        self._input = op.inputs[_ITEM_BY_ITEM[op.type]]
        self._plan = Plan(op.graph, op.outputs, [], [self._input, *captured], scope=op.subgraph)
        self._lowered: dict[Any, ir.Function] = {}

    def _interpret(self, items: ir.Array, captured: Mapping[Tensor, ir.Array]) -> list[ir.Array]:
        if (shapes := tuple(x.shape for x in captured.values())) not in self._lowered:
            types = {self._input: ir.TensorType(items.dtype, (ir.Symbol("items"),))}
            types |= {x: ir.TensorType(array.dtype, array.shape) for x, array in captured.items()}
            check_unnoticed(lowered := lower_step(self._plan, types, {}, self._store))
            self._lowered[shapes] = lowered.function
        return ir.interpret(self._lowered[shapes], items, *captured.values())

    def run(self, columns: dict[Tensor, Any], captured: Mapping[Tensor, ir.Array]) -> None:
        op, source = self._op, columns[self._input]
        if isinstance(source, Ragged):
            items, ends = np.concatenate(source.rows, None), np.cumsum([x.size for x in source])
        else:
            items, ends = source.ravel(), np.arange(1, len(source) + 1) * source[:1].size
        results = self._interpret(items, captured)
        # Results begin with the indices of all sparse tensors, their values, and their shapes.
        count = 1 if op.type in _SPLITS else len(op.attributes.get("sparse_types", ()))
        for at in range(count):
            entries = _Entries(results[at], results[count + at], ends, self._input.shape.rank or 0)
            parts = entries.indices, entries.values, entries.shapes
            tensors = zip(op.outputs[at::count], parts, strict=False)
            columns.update((x, make()) for x, make in tensors if x in self._used)
        for tensor, result in zip(op.outputs[3 * count :], results[3 * count :], strict=True):
            columns[tensor] = _shaped_like(source, result, ends)
