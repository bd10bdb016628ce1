"""Whether generated code and the interpreter differ by more than rounding can explain."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from graphc import ir
from graphc.ir import Node
from graphc.ir.interpreter import Run

# How many units in the last place one operation may be off, generously.
_ULPS = 8
# Generated code may stray this many times as far as the noisy run does.
_MARGIN = 4
_ROUNDED = {
    *(ir.add, ir.sub, ir.mul, ir.div, ir.sqrt, ir.pow, ir.exp, ir.expm1, ir.log, ir.log1p),
    *(ir.sin, ir.cos, ir.atan2, ir.tanh, ir.logistic, ir.erf, ir.erfc),
}


class _NoisyRun(Run):
    """Rounds each float badly, to see how far that carries: through a cancellation, or an argmax."""

    def __init__(self) -> None:
        super().__init__()
        self.random = np.random.default_rng(0)

    def node(self, node: Node, operands: list[ir.Array]) -> list[ir.Array]:
        results = super().node(node, operands)
        is_sum = node.primitive in (ir.DOT, ir.SCATTER, ir.SCAN, ir.REDUCE)
        if node.attributes.get("combine", "add") not in ("add", "mul"):
            return results
        if not (is_sum or node.primitive in _ROUNDED) or node.result.dtype not in ir.INEXACT:
            return results
        (x,) = results
        size = np.nan_to_num(np.abs(_widened(x)), posinf=0)
        if is_sum and x.size:
            # What cancels in a sum leaves its error behind.
            terms = np.nan_to_num(np.abs(_widened(operands[0])), posinf=0)
            size = size + (terms.sum() / x.size if node.primitive is ir.REDUCE else size.mean())
        noise = self.random.uniform(-_ULPS, _ULPS, x.shape) * _limit(x, "eps") * size
        return [np.asarray(x + noise).astype(x.dtype)]


def _widened(x: ir.Array) -> ir.Array:
    return x.astype(np.complex128 if x.dtype in ir.COMPLEX else np.float64)


def _limit(x: ir.Array, name: str) -> float:
    return float(getattr(ml_dtypes.finfo(x.dtype), name))  # type: ignore[no-untyped-call]


def noisy_results(function: ir.Function, arguments: Sequence[ir.Array]) -> list[ir.Array]:
    with np.errstate(all="ignore"):
        return _NoisyRun().function(function, arguments)


def difference(got: Any, want: ir.Array, noisy: ir.Array | None = None) -> str | None:
    """How two results differ, if by more than `noisy` differs from `want`."""
    got = np.asarray(got, want.dtype)
    if noisy is not None and noisy.shape != want.shape:
        return None
    if got.shape != want.shape:
        return f"has shape {list(got.shape)}, not {list(want.shape)}"
    if want.dtype == ir.STRING and not all(isinstance(x, bytes) for x in want.flat):
        return None  # Python's own objects, such as datasets, have no value to compare.
    wrong = np.asarray(got != want)
    if want.dtype != ir.STRING and (noisy is not None or want.dtype in ir.INEXACT):
        with np.errstate(all="ignore"):
            wrong &= _is_far(got, want, want if noisy is None else noisy)
    if not wrong.any():
        return None
    at = tuple(map(int, np.argwhere(wrong)[0]))
    place = f"{wrong.sum()} of {wrong.size} elements"
    return f"differs in {place}: at {list(at)} it is {got[at]}, not {want[at]}"


def _is_far(got: ir.Array, want: ir.Array, noisy: ir.Array) -> Any:
    a, b, c = map(_widened, (got, want, noisy))
    allowed = _MARGIN * np.nan_to_num(np.abs(c - b), posinf=0).max(initial=0)
    if want.dtype in ir.INEXACT:
        # Generated code flushes denormals.
        tiny = _limit(want, "tiny")
        allowed = allowed + _ULPS * (
            _limit(want, "eps") * np.nan_to_num(np.abs(b), posinf=0) + tiny
        )
    elif not allowed:
        return True
    is_stable = np.isfinite(b) == np.isfinite(c)
    return is_stable & ~(np.abs(a - b) <= allowed) & ~(np.isnan(a) & np.isnan(b))
