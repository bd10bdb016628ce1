"""The Levenshtein distance between sequences, for a whole batch at a time."""

from __future__ import annotations

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Shape, Value, sizes
from graphc.ops.arrays.data_dependent import counted
from graphc.ops.arrays.segments import count_labels
from graphc.ops.arrays.sparse.entries import Entries


def _sequences(x: Entries, batch: Shape) -> tuple[Value, Value]:
    """A matrix with each sequence's elements at the front of its row, and their lengths."""
    x = x.sorted()
    rows, count = Entries(x.places[:-1], x.values, batch).offsets(), sizes.product(batch)
    lengths = count_labels(rows, count)
    starts = ir.cumulative(lengths, "add", 0, exclusive=True)
    empty = ir.zeros((count, counted(ir.reduce_max(lengths))), x.values.dtype)
    return ir.scatter(empty, [rows, ir.iota(rows.shape) - ir.take(starts, rows)], x.values), lengths


def _levenshtein(a: Value, a_lengths: Value, b: Value, b_lengths: Value) -> Value:
    count, width = b.shape
    column = ir.iota((count, width + 1), 1)

    def next_row(i: Value, costs: Value) -> list[Value]:
        differs = ir.convert(ir.not_equal(ir.expand_dims(ir.take(a, i, 1), 1), b), ir.I64)
        replaced = ir.pad_axis(ir.slice_axis(costs, 1, 0, width) + differs, 1, 1, 0, i + 1)
        best = ir.minimum(costs + 1, replaced)
        # Inserting costs one for each column crossed, so a running minimum covers all insertions.
        best = ir.cumulative(best - column, "minimum", 1) + column
        return [ir.select(ir.expand_dims(i < a_lengths, 1), best, costs)]

    (costs,) = ir.repeat(a.shape[1], next_row, [column])
    return ir.gather(costs, [ir.iota([count]), b_lengths])


@op("EditDistance", "int64, T, int64, int64, T, int64 -> float32", differentiable=False)
def EditDistance(
    hypothesis_indices: Value,
    hypothesis_values: Value,
    hypothesis_shape: Value,
    truth_indices: Value,
    truth_values: Value,
    truth_shape: Value,
    *,
    normalize: bool = True,
) -> Value:
    hypothesis = Entries.of(hypothesis_indices, hypothesis_values, hypothesis_shape)
    truth = Entries.of(truth_indices, truth_values, truth_shape)
    if not len(hypothesis.shape) == len(truth.shape) >= 2:
        raise ir.ShapeError("hypothesis and truth must have one rank, of at least 2")
    batch = tuple(map(sizes.maximum, hypothesis.shape[:-1], truth.shape[:-1]))
    wanted, lengths = _sequences(truth, batch)
    distance = ir.convert(_levenshtein(*_sequences(hypothesis, batch), wanted, lengths), ir.F32)
    if normalize:
        distance = ir.select(distance > 0, distance / ir.convert(lengths, ir.F32), 0)
    return ir.reshape(distance, batch)
