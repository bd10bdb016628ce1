"""Products with tridiagonal matrices, and their systems, in time linear in the order."""

from __future__ import annotations

from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.ops.math.solvers import SINGULAR
from graphc.tf import arrays, control, debugging, math
from graphc.tf.linalg.matrices import diag_part, matrix_transpose


def _padded(x: Tensor, axis: int, before: int, after: int) -> Tensor:
    paddings = [[0, 0]] * len(x.shape)
    paddings[axis] = [before, after]
    return arrays.pad(x, paddings)


def _columns(diagonals: Any, layout: str) -> list[Tensor]:
    """For each row of the matrix, what lies above, on and below the diagonal."""
    if layout == "compact":
        upper, main, lower = arrays.unstack(diagonals, 3, -2)
    elif layout == "sequence":
        upper, main, lower = map(convert_to_tensor, diagonals)
    elif layout == "matrix":
        x = convert_to_tensor(diagonals)
        x.shape[-1].assert_is_compatible_with(x.shape[-2])
        upper, main, lower = map(diag_part, [x[..., :-1, 1:], x, x[..., 1:, :-1]])
    else:
        raise ValueError(f"diagonals_format must be compact, sequence or matrix, not {layout!r}")
    # The outer two may come with an element that lies outside the matrix.
    order = arrays.shape(main)[-1]
    upper, lower = upper[..., : order - 1], lower[..., arrays.shape(lower)[-1] - order + 1 :]
    return [x[..., None] for x in (_padded(upper, -1, 0, 1), main, _padded(lower, -1, 1, 0))]


def tridiagonal_matmul(
    diagonals: Any, rhs: Any, diagonals_format: str = "compact", name: str | None = None
) -> Tensor:
    with name_scope(name, "TridiagonalMatMul", [rhs]):
        upper, main, lower = _columns(diagonals, diagonals_format)
        x = convert_to_tensor(rhs, main.dtype)
        following, previous = _padded(x[..., 1:, :], -2, 0, 1), _padded(x[..., :-1, :], -2, 1, 0)
        return upper * following + main * x + lower * previous


def _solve(upper: Tensor, main: Tensor, lower: Tensor, rhs: Tensor, pivots: bool) -> Tensor:
    """Rows come first. Each is held as its three coefficients, then its right-hand sides."""

    def eliminate(state: Any, row: Tensor) -> Any:
        held = state[0]
        swaps = (math.abs(row[..., :1]) > math.abs(held[..., :1])) & pivots
        pivot, other = arrays.where_v2(swaps, row, held), arrays.where_v2(swaps, held, row)
        return shifted(other - math.div_no_nan(other[..., :1], pivot[..., :1]) * pivot), pivot

    def shifted(row: Tensor) -> Tensor:
        return arrays.concat([row[..., 1:3], arrays.zeros_like(row[..., :1]), row[..., 3:]], -1)

    def substitute(later: Any, row: Tensor) -> Any:
        known = row[..., 1:2] * later[0] + row[..., 2:3] * later[1]
        return (row[..., 3:] - known) / row[..., :1], later[0]

    rows = arrays.concat([lower, main, upper, rhs], -1)
    # A last row of zeros pushes out the row that is held.
    first, zeros = shifted(rows[0]), arrays.zeros_like(rhs[0])
    _, reduced = control.scan(eliminate, _padded(rows[1:], 0, 0, 1), (first, first))
    is_regular = debugging.Assert(math.reduce_all(math.not_equal(reduced[..., 0], 0)), [SINGULAR])
    reduced = control.with_dependencies([is_regular], reduced)
    return control.scan(substitute, reduced, (zeros, zeros), reverse=True)[0]


def tridiagonal_solve(
    diagonals: Any,
    rhs: Any,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    name: str | None = None,
    partial_pivoting: bool = True,
) -> Tensor:
    with name_scope(name, "TridiagonalSolve", [rhs]):
        columns = _columns(diagonals, diagonals_format)
        rhs, rank = convert_to_tensor(rhs, columns[1].dtype), len(columns[1].shape)
        is_vector = len(rhs.shape) < rank
        rhs = rhs[..., None] if is_vector else matrix_transpose(rhs) if transpose_rhs else rhs
        rows_first = list(range(rank))
        rows_first[0], rows_first[-2] = rank - 2, 0
        upper, main, lower, rhs = (
            arrays.transpose(x, rows_first)
            for x in [*columns, math.conj(rhs) if conjugate_rhs else rhs]
        )
        solution = arrays.transpose(_solve(upper, main, lower, rhs, partial_pivoting), rows_first)
        return solution[..., 0] if is_vector else solution
