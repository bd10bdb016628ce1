"""Reading and writing the diagonals and bands of matrices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Operation
from graphc.ir import Size, Value, sizes
from graphc.ops.math.matrices import (
    diagonal_matrix,
    diagonal_numbers,
    main_diagonal,
    matrix_shape,
)

# How the diagonals above and below the main one sit in a row that is longer than they are.
ALIGNMENTS = ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")


def _diagonal_range(k: Value) -> tuple[int, int]:
    numbers = ir.to_constant(k).ravel().tolist()
    if k.rank > 1 or len(numbers) not in (1, 2) or numbers[0] > numbers[-1]:
        raise ir.ShapeError(f"k must be one diagonal, or the lowest and the highest, not {numbers}")
    return numbers[0], numbers[-1]


def _gather_last_two(x: Value, first: Value, second: Value) -> Value:
    """`x[..., first, second]`, for matrices of indices."""
    order = [x.rank - 2, x.rank - 1, *range(x.rank - 2)]
    picked = ir.gather(ir.transpose(x, order), [first, second])
    return ir.transpose(picked, ir.inverse_permutation(order))


@dataclass
class _Band:
    """The diagonals `low` to `high` of a matrix. Packed, each is a row, and the highest is first."""

    rows: Size
    columns: Size
    low: int
    high: int
    align: str = "LEFT_LEFT"

    def __post_init__(self) -> None:
        if self.align not in ALIGNMENTS:
            raise ValueError(f"align must be one of {', '.join(ALIGNMENTS)}, not '{self.align}'")
        for reach, size in [(-self.low, self.rows), (self.high, self.columns)]:
            if reach > 0:
                message = (
                    f"diagonals {self.low} to {self.high} are not all in a {{}} by {{}} matrix"
                )
                ir.require_at_most(reach + 1, size, message, self.rows, self.columns)

    @property
    def packed_shape(self) -> tuple[Size, Size]:
        width = sizes.minimum(self.rows + min(self.high, 0), self.columns - max(self.low, 0))
        return self.high - self.low + 1, sizes.maximum(width, 0)

    def shape_outside(self, batch: ir.Shape) -> ir.Shape:
        """As ops take and give the diagonals: a single one has no axis of its own."""
        return batch + self.packed_shape[self.low == self.high :]

    def _length(self, number: Value) -> Value:
        return ir.minimum(self.rows + ir.minimum(number, 0), self.columns - ir.maximum(number, 0))

    def _indent(self, number: Value) -> Value:
        above, below = (side == "RIGHT" for side in self.align.split("_"))
        to_right = ((number > 0) & above) | ((number < 0) & below)
        return ir.select(to_right, self.packed_shape[1] - self._length(number), 0)

    def read(self, x: Value, padding: Value) -> Value:
        if self.low == self.high == 0:
            return main_diagonal(x)
        number = self.high - ir.iota(self.packed_shape, 0)
        along = ir.iota(self.packed_shape, 1) - self._indent(number)
        picked = _gather_last_two(x, along - ir.minimum(number, 0), along + ir.maximum(number, 0))
        packed = ir.select((along >= 0) & (along < self._length(number)), picked, padding)
        return ir.reshape(packed, self.shape_outside(x.shape[:-2]))

    def write(self, diagonals: Value, batch: ir.Shape, elsewhere: Value) -> Value:
        shape = (self.rows, self.columns)
        diagonals = ir.expect_shape(diagonals, self.shape_outside(batch), "diagonal")
        packed = ir.reshape(diagonals, batch + self.packed_shape)
        number = diagonal_numbers(shape)
        if self.low == self.high:  # Each column has one element of it, so a view will do.
            before = max(self.low, 0)
            after = sizes.maximum(self.columns - before - self.packed_shape[1], 0)
            row = ir.slice_axis(ir.pad_axis(packed, -1, before, after), -1, 0, self.columns)
            spread = ir.views.stretch_to(row, batch + shape)
        else:
            along = ir.minimum(ir.iota(shape, 0), ir.iota(shape, 1)) + self._indent(number)
            spread = _gather_last_two(packed, self.high - number, along)
        return ir.select((number >= self.low) & (number <= self.high), spread, elsewhere)


def _expect_vectors(diagonal: Value, rank: int = 1) -> Value:
    if diagonal.rank < rank:
        raise ir.ShapeError(f"diagonal must have rank {rank} or more, but has rank {diagonal.rank}")
    return diagonal


@op("MatrixDiag", "T -> T")
def MatrixDiag(diagonal: Value) -> Value:
    return diagonal_matrix(_expect_vectors(diagonal))


@op("MatrixDiagV3", "T, int32, int32, int32, T -> T")
def MatrixDiagV3(
    diagonal: Value,
    k: Value,
    num_rows: Value,
    num_cols: Value,
    padding_value: Value,
    *,
    align: str = "RIGHT_LEFT",
) -> Value:
    """A size of -1 is the least that holds the diagonals; if both are, the matrix is square."""
    low, high = _diagonal_range(k)
    packed_rank = 1 if low == high else 2
    width = _expect_vectors(diagonal, packed_rank).shape[-1]
    given = [ir.to_integer(num_rows), ir.to_integer(num_cols)]
    least = [width - min(high, 0), width + max(low, 0)]
    absent = [sizes.is_negative(size) for size in given]
    square = absent[0] * absent[1]
    rows, columns = (
        ir.non_negative(
            size + unset * (fit - size) + square * (sizes.maximum(*least) - fit), "a matrix's size"
        )
        for size, fit, unset in zip(given, least, absent, strict=True)
    )
    band = _Band(rows, columns, low, high, align)
    padding = ir.expect_rank(padding_value, 0, "padding_value")
    return band.write(diagonal, diagonal.shape[:-packed_rank], padding)


@op("MatrixDiagV2", "T, int32, int32, int32, T -> T")
def MatrixDiagV2(
    diagonal: Value, k: Value, num_rows: Value, num_cols: Value, padding_value: Value
) -> Any:
    return MatrixDiagV3.lower(diagonal, k, num_rows, num_cols, padding_value, align="LEFT_LEFT")


@op("MatrixDiagPart", "T -> T")
def MatrixDiagPart(input: Value) -> Value:
    return main_diagonal(input)


@op("MatrixDiagPartV3", "T, int32, T -> T")
def MatrixDiagPartV3(
    input: Value, k: Value, padding_value: Value, *, align: str = "RIGHT_LEFT"
) -> Value:
    _, rows, columns = matrix_shape(input)
    padding = ir.expect_rank(padding_value, 0, "padding_value")
    return _Band(rows, columns, *_diagonal_range(k), align).read(input, padding)


@op("MatrixDiagPartV2", "T, int32, T -> T")
def MatrixDiagPartV2(input: Value, k: Value, padding_value: Value) -> Any:
    return MatrixDiagPartV3.lower(input, k, padding_value, align="LEFT_LEFT")


@op("MatrixSetDiagV3", "T, T, int32 -> T")
def MatrixSetDiagV3(input: Value, diagonal: Value, k: Value, *, align: str = "RIGHT_LEFT") -> Value:
    for axis, size in enumerate(diagonal.shape[: len(matrix_shape(input)[0])]):
        input = ir.expect_size(input, axis, size, "the input")
    batch, rows, columns = matrix_shape(input)
    return _Band(rows, columns, *_diagonal_range(k), align).write(diagonal, batch, input)


@op("MatrixSetDiagV2", "T, T, int32 -> T")
def MatrixSetDiagV2(input: Value, diagonal: Value, k: Value) -> Any:
    return MatrixSetDiagV3.lower(input, diagonal, k, align="LEFT_LEFT")


def _shape_around_diagonal(op: Operation) -> list[TensorShape]:
    matrices, diagonal = (x.shape for x in op.inputs)
    return [matrices.merge_with(diagonal[:-1].concatenate([None, None]))]


@op("MatrixSetDiag", "T, T -> T", fallback_shapes=_shape_around_diagonal)
def MatrixSetDiag(input: Value, diagonal: Value) -> Any:
    return MatrixSetDiagV3.lower(input, diagonal, ir.constant(0))


@op("MatrixBandPart", "T, Tindex, Tindex -> T", Tindex=INDICES)
def MatrixBandPart(input: Value, num_lower: Value, num_upper: Value) -> Value:
    """A negative count keeps that whole triangle."""
    _, rows, columns = matrix_shape(input)
    number = diagonal_numbers(input.shape)
    sides = []
    for count, distance, size in [(num_lower, -number, rows), (num_upper, number, columns)]:
        count = ir.convert(ir.expect_rank(count, 0, "a number of diagonals"), ir.I64)
        ir.check(count <= size, "a band of {} diagonals is too wide for a side of {}", count, size)
        sides.append((count < 0) | (distance <= count))
    return ir.select(sides[0] & sides[1], input, ir.zeros((), input.dtype))


@op("Diag", "T -> T", T=ir.NUMBERS)
def Diag(diagonal: Value) -> Value:
    return ir.reshape(diagonal_matrix(ir.flatten(_expect_vectors(diagonal))), diagonal.shape * 2)


@op("DiagPart", "T -> T", T=ir.NUMBERS)
def DiagPart(input: Value) -> Value:
    if not input.rank or input.rank % 2:
        raise ir.ShapeError(f"input must have an even, non-zero rank, but has rank {input.rank}")
    half = input.shape[: input.rank // 2]
    square = ir.reshape(ir.expect_shape(input, half * 2, "input"), [sizes.product(half)] * 2)
    return ir.reshape(main_diagonal(square), half)
