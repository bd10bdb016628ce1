"""Transcendental functions as branch-free arithmetic in the loop IR, for every target.

Each takes and returns `Var`s of float32 or float64, and is named as its primitive is. They are
within a few units in the last place whether or not the target fuses `fma`, and right at
infinities, NaN and signed zeros. They count on denormals being flushed to zero.
"""

from __future__ import annotations

from collections.abc import Callable

from graphc.ir.loops import Var
from graphc.passes.math.error_function import erf, erfc
from graphc.passes.math.exponentials import exp, expm1, logistic, tanh
from graphc.passes.math.floats import with_sign_of
from graphc.passes.math.logarithms import log, log1p
from graphc.passes.math.power import pow
from graphc.passes.math.trigonometry import atan2, cos, sin


def floor_mod(x: Var, y: Var) -> Var:
    """The remainder with the sign of `y`."""
    b = x.builder
    rest = b.apply("remainder", x, y)
    crosses = rest.differs(0) & ((rest < 0) ^ (y < 0))
    return with_sign_of(y, abs(b.select(crosses, rest + y, rest)))


FUNCTIONS: dict[str, Callable[..., Var]] = {
    function.__name__: function
    for group in (
        (exp, expm1, log, log1p, tanh, logistic, sin, cos, erf, erfc),
        (atan2, pow, floor_mod),
    )
    for function in group
}
