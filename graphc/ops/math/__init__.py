"""Arithmetic, reductions, special functions and linear algebra."""

from graphc.ops.math import complex, elementwise, products, reductions, transcendental
