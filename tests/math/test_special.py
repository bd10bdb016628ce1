"""Special functions: values against SciPy, edges and gradients against TensorFlow."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose
from scipy import special

import graphc
from tests.math.building import with_gradients
from tests.oracle import assert_matches_tensorflow, evaluate

POSITIVE = np.concatenate([np.geomspace(1e-8, 1e8, 49), np.linspace(0.05, 30, 100)])
SIGNED = np.concatenate([POSITIVE, -np.linspace(0.013, 40.1, 60)])
UNIT = np.concatenate(
    [np.geomspace(1e-300, 0.1, 40), np.linspace(0, 1, 41), 1 - np.geomspace(1e-15, 0.1, 20)]
)
SHAPES = np.array([[1e-3], [0.5], [1], [2], [7.3], [100], [3000]])
CASES = {
    "lgamma": (special.gammaln, [SIGNED], 1e-13, 2e-14),
    "digamma": (special.digamma, [SIGNED], 1e-12, 1e-14),
    "zeta": (special.zeta, [np.array([[1.01], [2], [3], [7.5], [30]]), SIGNED], 1e-11, 0),
    "polygamma": (special.polygamma, [np.arange(6.0)[:, None], SIGNED], 1e-11, 1e-14),
    "bessel_i0e": (special.i0e, [SIGNED], 1e-14, 0),
    "bessel_i1e": (special.i1e, [SIGNED], 1e-14, 0),
    "erfinv": (special.erfinv, [np.concatenate([UNIT, -UNIT])], 1e-14, 0),
    "ndtri": (special.ndtri, [UNIT], 1e-14, 0),
    "igamma": (special.gammainc, [SHAPES, SHAPES * np.geomspace(0.01, 100, 101)], 1e-10, 1e-290),
    "igammac": (special.gammaincc, [SHAPES, SHAPES * np.geomspace(0.01, 100, 101)], 1e-10, 1e-290),
    "betainc": (special.betainc, [SHAPES[:, None], SHAPES, UNIT[30:]], 1e-8, 1e-14),
}


@pytest.mark.parametrize("name", CASES)
def test_double_precision(name):
    reference, inputs, rtol, atol = CASES[name]
    [got], _ = evaluate(graphc, "fed", lambda tf, *xs: getattr(tf.math, name)(*xs), *inputs)
    assert_allclose(got, reference(*inputs), rtol, atol)


def test_incomplete_gamma_of_large_parameters():
    a = np.array([[9e4], [1.1e5], [1e7], [1e12]])
    x = a + np.sqrt(a) * np.array([-4, -1, -1e-3, 0, 0.5, 4])
    got, _ = evaluate(graphc, "fed", lambda tf, a, x: [tf.igamma(a, x), tf.igammac(a, x)], a, x)
    assert_allclose(got, [special.gammainc(a, x), special.gammaincc(a, x)], rtol=1e-7)


def test_edges():
    def build(tf, x):
        names = ["lgamma", "digamma", "erfinv", "ndtri", "bessel_i0e", "bessel_i1e"]
        column = tf.constant([[-1.0], [0.0], [1.0], [2.0], [2.5], [3.0]])
        pairs = [f(column, x[:-2]) for f in (tf.zeta, tf.igamma, tf.igammac)]
        return [getattr(tf.math, name)(x) for name in names], pairs, tf.betainc(2.0, 3.0, x)

    assert_matches_tensorflow(build, [0.0, 1.0, 2.0, -1.0, -2.5, inf, nan], ways=["fed"])


def test_gradients():
    def build(tf, a, x):
        names = [
            "lgamma",
            "digamma",
            "bessel_i0",
            "bessel_i1",
            "bessel_i1e",
            "log_sigmoid",
            "lbeta",
        ]
        ys = [getattr(tf.math, name)(a) for name in names]
        ys += [tf.math.erfinv(x), tf.math.ndtri(x), tf.igamma(a, 9 * x), tf.igammac(a, 9 * x)]
        held = tf.stop_gradient(a)
        ys += [tf.zeta(held + 1, x), tf.polygamma(tf.floor(held), x), tf.betainc(held, held + 1, x)]
        return with_gradients(tf, ys, [a, x])

    a, x = np.array([0.3, 1.0, 2.0, 5.5, 22.0]), np.array([0.9, 0.5, 0.7, 0.2, 0.99])
    assert_matches_tensorflow(build, a, x, ways=["fed"], rtol=1e-8, atol=1e-12)
