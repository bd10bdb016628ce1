"""The square root and logarithm of a matrix, from SciPy's Schur methods."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Value
from graphc.ops.math.matrices import (
    SOLVABLE,
    adjoint,
    adjoint_product,
    expect_square,
    lapack,
    with_adjoint_rule,
)
from graphc.runtime import extras


def _scipy(name: str, operands: Sequence[Value]) -> list[Value]:
    """A function of square matrices. A result is NaN if its dtype has no such value."""
    extras.require("scipy", f"The matrix function {name}")
    import scipy.linalg

    def function(*arrays: ir.Array) -> ir.Array:
        results = np.full_like(arrays[0], np.nan)
        for at in np.ndindex(results.shape[:-2] if results.size else 0):
            if all(np.isfinite(x[at]).all() for x in arrays):
                found = getattr(scipy.linalg, name)(*(x[at] for x in arrays))
                if np.iscomplexobj(results):
                    results[at] = found
                elif not found.imag.any():
                    results[at] = found.real
        return results

    function.__name__ = name
    return lapack(function, operands, [operands[0].shape], f"{name} did not converge.")


def _sylvester(a: Value, rhs: Value) -> Value:
    """The x for which ax + xa = rhs."""

    def rule(grad: Value, x: Value, a: Value, rhs: Value) -> list[Value]:
        back = _sylvester(adjoint(a), grad)
        return [-adjoint_product(back, x, adj_y=True) - adjoint_product(x, back, adj_x=True), back]

    return with_adjoint_rule(_scipy("solve_sylvester", [a, a, rhs]), [a, rhs], rule)[0]


@op("MatrixSquareRoot", "T -> T", T=SOLVABLE)
def MatrixSquareRoot(input: Value) -> Value:
    matrix = expect_square(input)
    return with_adjoint_rule(
        _scipy("sqrtm", [matrix]), [matrix], lambda grad, root, _: [_sylvester(adjoint(root), grad)]
    )[0]


@op("MatrixLogarithm", "T -> T", T=ir.COMPLEX, differentiable=False)
def MatrixLogarithm(input: Value) -> Value:
    return _scipy("logm", [expect_square(input)])[0]
