"""Arithmetic, reductions, special functions and linear algebra."""

from graphc.ops.math import (
    bits,
    complex,
    diagonals,
    einsum,
    elementwise,
    factorizations,
    fourier,
    gamma,
    incomplete,
    products,
    reductions,
    roots,
    solvers,
    special,
    transcendental,
)
