"""Decides whether every correct implementation computes nearly the same values for a program.

The program runs twice in the interpreter: as it is, and with noise of the size of rounding errors
added wherever an implementation is free to round otherwise.
"""

import ml_dtypes
import numpy as np

from graphc import ir
from graphc.ir import sizes
from graphc.ir.interpreter import Run

# Of an array's largest magnitude, or of 1 if that is more.
TOLERANCES = {ir.F16: 3e-2, ir.BF16: 1.5e-1, ir.F32: 1e-4, ir.F64: 1e-11}
MAX_ELEMENTS = 1_200_000
MAX_PRODUCTS = 100_000_000

JUMPING = {"equal", "not_equal", "less", "less_equal", "floor", "ceil", "round", "floor_mod"}
APPROXIMATED = {"div", "sqrt", "pow", "atan2", "floor_mod", "sin", "cos", "erf", "erfc"}
APPROXIMATED |= {"exp", "expm1", "log", "log1p", "tanh", "logistic"}


class Untame(Exception):
    """The program is too big, or its values depend too much on rounding."""


def assert_close(got, want, strictness=1):
    """Compares two arrays, or two lists of them: floats within `TOLERANCES`, the rest exactly."""
    if isinstance(want, list | tuple):
        assert len(got) == len(want)
        for position, pair in enumerate(zip(got, want, strict=True)):
            try:
                assert_close(*pair, strictness)
            except AssertionError as error:
                raise AssertionError(f"result {position}: {error}") from None
        return
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), (got.dtype, got.shape, want.shape)
    if want.dtype not in TOLERANCES:
        np.testing.assert_array_equal(got, want)
        return
    wide = want.astype(np.float64)
    scale = np.abs(wide[np.isfinite(wide)]).max(initial=1)
    tolerance = scale * TOLERANCES[want.dtype] / strictness
    np.testing.assert_allclose(got.astype(np.float64), wide, rtol=0, atol=tolerance)


def _is_coarse(x):
    """Sums and products of such numbers are not rounded, in whatever order they are taken."""
    return x.dtype in (ir.F32, ir.F64) and bool(((x * 64 % 1 == 0) & (abs(x) <= 64)).all())


def _arithmetic(node):
    name = "add" if node.primitive.name in ("sub", "dot") else node.primitive.name
    return node.attributes.get("combine", name)


class _CleanRun(Run):
    """Notes which values are `inexact`, and refuses to let them decide anything."""

    def __init__(self):
        super().__init__()
        self.inexact = set()

    def node(self, node, operands):
        self.limit_work(node, operands)
        name, is_exact = node.primitive.name, self.inexact.isdisjoint(node.operands)
        if name == "while":
            self.inexact.update(x for x in node.regions[0].parameters if x.dtype in ir.FLOATS)
        to_integers = name in ("convert", "argsort") and node.result.dtype not in ir.FLOATS
        if not is_exact and (name in JUMPING or name == "bitcast" or to_integers):
            raise Untame
        if name == "reduce" and node["combine"] == "mul" and node.result.dtype in ir.FLOATS:
            # In some order the factors above 1 would overflow before they meet a zero.
            growth = np.log2(np.maximum(np.abs(operands[0].astype(np.float64)), 1))
            if (growth.sum(node["axes"]) > 100).any():
                raise Untame
        results = super().node(node, operands)
        if name in ("convert", "bitcast"):
            self.limit_conversion(node, *operands, *results)
        if node.regions or name in APPROXIMATED:
            is_exact = False
        elif _arithmetic(node) in ("add", "mul"):
            is_long_product = node.attributes.get("combine") == "mul"
            is_exact &= not is_long_product and all(map(_is_coarse, operands + results))
        if not is_exact:
            self.inexact.update(x for x in node.results if x.dtype in ir.FLOATS)
        return results

    def limit_work(self, node, operands):
        if node.primitive.type_rule is not None:
            count = sizes.substitute(node.result.size, self.sizes)
            is_dot = node.primitive is ir.DOT
            products = (count * operands[0].size * operands[1].size) ** 0.5 if is_dot else 0
            if count > MAX_ELEMENTS or products > MAX_PRODUCTS:
                raise Untame

    def limit_conversion(self, node, x, result):
        if node.primitive is ir.BITCAST:  # The sign of a zero, NaN and denormals may all differ.
            floats = [abs(a.astype(np.float64)) for a in (x, result) if a.dtype in ir.FLOATS]
            if not all(((a > 1e-4) & (a < 1e4)).all() for a in floats):
                raise Untame
        elif x.dtype in ir.FLOATS and result.dtype in ir.INTEGERS:
            in_range = np.trunc(x.astype(np.float64)) == result
            if not in_range.all():
                raise Untame


class _NoisyRun(Run):
    def __init__(self, inexact):
        super().__init__()
        self.inexact = inexact
        self.rng = np.random.default_rng(0)

    def node(self, node, operands):
        results = super().node(node, operands)
        rounds = node.primitive.name in APPROXIMATED or node.primitive is ir.CONVERT
        rounds |= _arithmetic(node) in ("add", "mul")
        if not rounds or node.result not in self.inexact:
            return results
        wide = results[0].astype(np.float64)
        scale = abs(wide)
        if _arithmetic(node) == "add":  # A sum's error is that of its terms, even if they cancel.
            squares = [x.astype(np.float64) ** 2 if x.dtype in ir.FLOATS else x for x in operands]
            rule = np.add if node.primitive is ir.sub else node.primitive.numpy
            scale = np.maximum(scale, np.sqrt(rule(*squares, **node.attributes)))
        dtype = node.result.dtype
        ulps = 1 if dtype.itemsize == 2 else 4
        noise = self.rng.choice([-ulps, ulps], wide.shape) * float(ml_dtypes.finfo(dtype).eps)
        return [np.asarray(wide + scale * noise).astype(dtype)]


class Referee:
    """Follows a program that is being built, one region after another."""

    def __init__(self):
        self.clean = _CleanRun()
        self.noisy = _NoisyRun(self.clean.inexact)

    def feed(self, parameter, array):
        for run in (self.clean, self.noisy):
            run.define([parameter], [array], sizes.symbols_in(parameter.shape))

    def judge(self, region):
        """The arrays of the region's results. Raises `Untame`."""
        with np.errstate(all="ignore"):
            clean, noisy = self.clean.region(region), self.noisy.region(region)
        if not all(np.isfinite(x.astype(np.float64)).all() for x in clean):
            raise Untame
        try:
            assert_close(noisy, clean, strictness=4)
        except AssertionError:
            raise Untame from None
        return clean
