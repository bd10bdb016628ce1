"""Reductions over the rows that share a label. Each is one scatter."""

from __future__ import annotations

from typing import Any

from graphc import ir
from graphc.graph import dtypes
from graphc.graph.registry import INDICES, OpDef, op
from graphc.ir import Size, Value
from graphc.ops.arrays.creation import scalar
from graphc.ops.arrays.data_dependent import as_rows, previous, size_to_hold
from graphc.ops.arrays.indexing import gather
from graphc.ops.precision import widen

_COMBINERS = {"Sum": "add", "Prod": "mul", "Max": "maximum", "Min": "minimum"}


def count_labels(labels: Value, count: Size, dtype: ir.DType = ir.I64) -> Value:
    """How often each of `count` labels occurs. Other labels are left out."""
    return ir.scatter(ir.zeros([count], dtype), [labels], ir.constant(1, dtype), "add")


def _combined(rows: Value, labels: Value, count: Size, combine: str, start: Any = None) -> Value:
    start = ir.reductions.identity_of(combine, rows.dtype) if start is None else start
    return ir.scatter(ir.full((count, *rows.shape[1:]), start, rows.dtype), [labels], rows, combine)


def reduce_segments(rows: Value, labels: Value, count: Size, kind: str) -> Value:
    """The Sum, Prod, Max, Min, Mean or SqrtN of each segment. Only a product of nothing is not 0."""
    result = _combined(widen(rows), labels, count, _COMBINERS.get(kind, "add"))
    if kind not in ("Sum", "Prod"):
        members = ir.expand_dims(count_labels(labels, count), *range(1, rows.rank))
        divisor = ir.maximum(members, 1)
        if kind in ("Max", "Min"):
            result = ir.select(members > 0, result, 0)
        elif result.dtype in ir.INTEGERS:
            wide = ir.convert(result, ir.I64)
            result = ir.sign(wide) * (ir.abs(wide) // divisor)
        else:
            divisor = ir.convert(divisor, result.dtype)
            result /= ir.sqrt(divisor) if kind == "SqrtN" else divisor
    return ir.convert(result, rows.dtype)


def _reduce_sorted(data: Value, labels: Value, kind: str, count: Size | None = None) -> Value:
    rows, labels = as_rows(data, ir.expect_rank(labels, 1, "segment_ids"), "segment_ids")
    ir.check(previous(labels) <= labels, "segment ids must be >= 0 and must not decrease")
    if count is not None:
        ir.check_indices(labels, count, "segment id")
    return reduce_segments(rows, labels, size_to_hold(labels) if count is None else count, kind)


def _dtypes_of(kind: str) -> frozenset[ir.DType]:
    return {"Max": ir.REALS, "Min": ir.REALS, "SqrtN": ir.FLOATS}.get(kind, ir.NUMBERS)


def _sorted(kind: str) -> OpDef:
    @op(
        f"Segment{kind}",
        "T, Tindices -> T",
        T=_dtypes_of(kind),
        Tindices=INDICES,
        ranks={"segment_ids": 1},
    )
    def lower(data: Value, segment_ids: Value) -> Value:
        return _reduce_sorted(data, segment_ids, kind)

    return lower


def _unsorted(kind: str) -> OpDef:
    @op(
        f"UnsortedSegment{kind}",
        "T, Tindices, Tnumsegments -> T",
        T=_dtypes_of(kind),
        Tindices=INDICES,
        Tnumsegments=INDICES,
        ranks={"num_segments": 0},
    )
    def lower(data: Value, segment_ids: Value, num_segments: Value) -> Value:
        """Rows with a negative label are dropped. An empty Max or Min is the last finite number."""
        rows, labels = as_rows(data, segment_ids, "segment_ids")
        count, highest = ir.to_size(num_segments, "num_segments"), ir.reduce_max(labels)
        ir.check(
            ir.convert(highest, ir.I64) < count, "segment id {} is not in [0, {})", highest, count
        )
        if kind not in ("Max", "Min"):
            return reduce_segments(rows, labels, count, kind)
        limits = dtypes.as_dtype(rows.dtype)
        start = limits.min if kind == "Max" else limits.max
        return _combined(rows, labels, count, _COMBINERS[kind], start)

    return lower


def _sparse(kind: str) -> tuple[OpDef, OpDef]:
    """The ops that gather their rows first: without a number of segments, and with one."""
    options: dict[str, Any] = {
        "T": _dtypes_of(kind),
        **dict.fromkeys(["Tidx", "Tsegmentids", "Tnumsegments"], INDICES),
        "ranks": {"indices": 1, "segment_ids": 1, "num_segments": 0},
    }

    @op(f"SparseSegment{kind}", "T, Tidx, Tsegmentids -> T", **options)
    def plain(
        data: Value, indices: Value, segment_ids: Value, *, sparse_gradient: bool = False
    ) -> Value:
        return reduce_gathered(data, indices, segment_ids, kind)

    @op(f"SparseSegment{kind}WithNumSegments", "T, Tidx, Tsegmentids, Tnumsegments -> T", **options)
    def counted(
        data: Value,
        indices: Value,
        segment_ids: Value,
        num_segments: Value,
        *,
        sparse_gradient: bool = False,
    ) -> Value:
        return reduce_gathered(data, indices, segment_ids, kind, ir.to_size(num_segments))

    return plain, counted


def reduce_gathered(
    data: Value, indices: Value, labels: Value, kind: str, count: Size | None = None
) -> Value:
    return _reduce_sorted(gather(data, ir.expect_rank(indices, 1, "indices")), labels, kind, count)


SORTED = {kind: _sorted(kind) for kind in (*_COMBINERS, "Mean")}
UNSORTED = {kind: _unsorted(kind) for kind in _COMBINERS}
SPARSE = {kind: _sparse(kind) for kind in ("Sum", "Mean", "SqrtN")}


@op("Bincount", "int32, int32, T -> T", T=ir.REALS, ranks={"arr": 1, "size": 0, "weights": 1})
def Bincount(arr: Value, size: Value, weights: Value) -> Value:
    """No weights at all stand for ones. Values from `size` on are left out."""
    ir.check(arr >= 0, "Input arr must be non-negative!")
    count = ir.to_size(size, "size")
    if weights.size == 0:
        return count_labels(arr, count, weights.dtype)
    weights = ir.expect_shape(ir.flatten(weights), [arr.size], "weights")
    return _combined(weights, ir.flatten(arr), count, "add")


@op("DenseBincount", "Tidx, Tidx, T -> T", Tidx=INDICES, T=ir.REALS, ranks={"size": 0})
def DenseBincount(
    input: Value, size: Value, weights: Value, *, binary_output: bool = False
) -> Value:
    """`Bincount` of a vector, or of each row of a matrix."""
    if input.rank > 2:
        raise ir.ShapeError(f"the input must have at most 2 axes, but has {input.rank}")
    ir.check(input >= 0, "Input arr must be non-negative!")
    count, ids = ir.to_size(scalar(size, "size"), "size"), ir.convert(input, ir.I64)
    rows = input.shape[:1] if input.rank == 2 else ()
    if rows:
        width = ir.from_sizes([count], ir.I64)
        starts = ir.iota(input.shape) * width
        ids = ir.select(ids < width, ids + starts, -1)
    if binary_output or weights.size == 0:
        weights = ir.full(input.shape, 1, weights.dtype)
    weights = ir.flatten(ir.expect_shape(weights, input.shape, "weights"))
    totals = _combined(weights, ir.flatten(ids), count * (rows[0] if rows else 1), "add")
    return ir.reshape(ir.minimum(totals, 1) if binary_output else totals, (*rows, count))


@op(
    "HistogramFixedWidth",
    "T, T, int32 -> dtype",
    T=ir.REALS,
    dtype=INDICES,
    ranks={"values": 1, "value_range": 1, "nbins": 0},
)
def HistogramFixedWidth(
    values: Value, value_range: Value, nbins: Value, *, dtype: ir.DType = ir.I32
) -> Value:
    count = ir.to_size(scalar(nbins, "nbins"), "nbins")
    ir.require_at_most(1, count, "nbins should be a positive number, but got {}", count)
    low, high = (
        ir.index_axis(ir.expect_shape(value_range, [2], "value_range"), 0, n) for n in (0, 1)
    )
    ir.check(low < high, "value_range should satisfy value_range[0] < value_range[1]")
    ir.check(~ir.is_nan(values), "Histogram values must not contain NaN")
    start, end, points = (ir.convert(x, ir.F64) for x in (low, high, values))
    bins = (ir.maximum(points, start) - start) / ((end - start) / count)
    return count_labels(ir.convert(ir.minimum(bins, count - 1), ir.I64), count, dtype)
