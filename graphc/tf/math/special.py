"""Special functions."""

from __future__ import annotations

from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.ops.math import gamma, incomplete, special
from graphc.ops.nn.activations import Softplus
from graphc.tf.math.arguments import unary
from graphc.tf.math.elementwise import negative
from graphc.tf.math.reductions import reduce_sum

__all__ = [
    "bessel_i0",
    "bessel_i0e",
    "bessel_i1",
    "bessel_i1e",
    "betainc",
    "digamma",
    "erfinv",
    "igamma",
    "igammac",
    "lbeta",
    "lgamma",
    "log_sigmoid",
    "ndtri",
    "polygamma",
    "zeta",
]

lgamma = unary(gamma.Lgamma)
digamma = unary(gamma.Digamma)
bessel_i0 = unary(special.BesselI0)
bessel_i1 = unary(special.BesselI1)
bessel_i0e = unary(special.BesselI0e)
bessel_i1e = unary(special.BesselI1e)
erfinv = unary(special.Erfinv)
ndtri = unary(special.Ndtri)


def polygamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    return gamma.Polygamma(a, x, name=name)


def zeta(x: Any, q: Any, name: str | None = None) -> Tensor:
    return gamma.Zeta(x, q, name=name)


def igamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    return incomplete.Igamma(a, x, name=name)


def igammac(a: Any, x: Any, name: str | None = None) -> Tensor:
    return incomplete.Igammac(a, x, name=name)


def betainc(a: Any, b: Any, x: Any, name: str | None = None) -> Tensor:
    return incomplete.Betainc(a, b, x, name=name)


def lbeta(x: Any, name: str | None = None) -> Tensor:
    """The logarithm of the multivariate beta function, over the last axis."""
    with name_scope(name, "lbeta", [x]):
        x = convert_to_tensor(x, name="x")
        return reduce_sum(lgamma(x), -1) - lgamma(reduce_sum(x, -1))


def log_sigmoid(x: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "LogSigmoid", [x]) as scope:
        return negative(Softplus(negative(x)), name=scope)
