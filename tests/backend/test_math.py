"""The math functions, compiled, against references of higher precision."""

import itertools
import math

import llvmlite.binding as llvm
import mpmath
import numpy as np
import pytest
import scipy.special

from graphc.passes.math import FUNCTIONS
from tests.backend.vectors import apply_to_arrays

F32, F64 = np.dtype(np.float32), np.dtype(np.float64)


def precisely(function):
    """For float64 operands, with results as long doubles."""

    def element(x):
        with mpmath.workprec(90):
            return np.longdouble(mpmath.nstr(function(float(x)), 25))

    def reference(x):
        result = getattr(scipy.special, function.__name__)(x.astype(F64)).astype(np.longdouble)
        moderate = np.flatnonzero((abs(x) < 27) & (x != 0))
        result[moderate] = [element(x) for x in x[moderate]]
        return result

    return reference


# A reference, the greatest error in ulps for float32 and float64, and intervals worth sampling.
CASES = {
    "exp": (np.exp, 3, 1.5, [(-1, 1), (-105, 90), (-750, 712)]),
    "expm1": (np.expm1, 3, 3, [(-2, 2), (-45, 90), (700, 712)]),
    "log": (np.log, 2, 2, [(0.5, 2), (0.99, 1.01), (0, 100)]),
    "log1p": (np.log1p, 2.5, 2.5, [(-1, 2), (-0.01, 0.01)]),
    "tanh": (np.tanh, 4, 4, [(-1, 1), (-22, 22)]),
    "logistic": (lambda x: 1 / (1 + np.exp(-x)), 4, 3, [(-20, 20), (-90, 45), (-712, -700)]),
    "sin": (np.sin, 1, 3.5, [(-7, 7), (-1e4, 1e4), (0, 2**46)]),
    "cos": (np.cos, 1, 3.5, [(-7, 7), (-1e4, 1e4), (0, 2**46)]),
    "erf": (scipy.special.erf, 7, 3, [(-1, 1), (-6.5, 6.5)]),
    "erfc": (scipy.special.erfc, 5, 5, [(-2, 2), (-6, 10), (0, 28)]),
    "atan2": (np.arctan2, 3, 3, [(-1, 1), (-100, 100)]),
    "pow": (np.power, 0.6, 1.5, [(0, 2), (-9, 9), (0, 140)]),
    "floor_mod": (np.mod, 0.6, 0.6, [(-1, 1), (-100, 100)]),
}
TWO_OPERANDS = ("atan2", "pow", "floor_mod")
each_function = pytest.mark.parametrize("name", FUNCTIONS)
each_dtype = pytest.mark.parametrize("dtype", [F32, F64], ids=str)


@pytest.fixture(params=["", "sse4"], ids=["host", "unfused"], autouse=True)
def instruction_set(request, monkeypatch):
    if request.param and not llvm.get_host_cpu_features().get("sse4.2"):
        pytest.skip("only x86-64 can be held to code without fused multiply-adds")
    monkeypatch.setenv("GRAPHC_ISA", request.param)


def run(name, dtype, *operands):
    return apply_to_arrays(FUNCTIONS[name], *(np.asarray(x, dtype) for x in operands))


def ulp_errors(name, *operands):
    dtype, reference = operands[0].dtype, CASES[name][0]
    info = np.finfo(dtype)
    if dtype == F64 and np.finfo(np.longdouble).eps == info.eps:
        pytest.skip("the reference needs long doubles")
    if dtype == F64 and name in ("erf", "erfc"):
        reference = precisely(getattr(mpmath, name))
    got = run(name, dtype, *operands)
    with np.errstate(all="ignore"):
        exact = reference(*(x.astype(F64 if dtype == F32 else np.longdouble) for x in operands))
        want = exact.astype(dtype)
        errors = abs(got - exact) / np.ldexp(exact.dtype.type(info.eps), np.frexp(exact)[1] - 1)
    flushed = (abs(exact) < info.tiny * (1 + 4 * info.eps)) & (abs(got) <= info.tiny)
    same_limit = ~np.isfinite(want) & ((got == want) | (np.isnan(got) & np.isnan(want)))
    return np.where(flushed | same_limit, 0, np.nan_to_num(errors, nan=np.inf))


def assert_accurate(name, *operands):
    dtype = operands[0].dtype
    if dtype == F64 and name in ("sin", "cos"):
        operands = [x[~(np.isfinite(x) & (abs(x) > 2**46))] for x in operands]
    if name == "floor_mod":  # Remainders by tiny numbers may be denormal.
        operands = [x[~(abs(operands[1]) < 1e-25) | (operands[1] == 0)] for x in operands]
    errors = ulp_errors(name, *operands)
    worst = [x[errors.argmax()] for x in operands]
    assert errors.max() <= CASES[name][1 if dtype == F32 else 2], worst


def samples(rng, name, dtype, count):
    """From the function's intervals, and from all normal numbers."""
    anywhere = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype)
    anywhere = np.where(abs(anywhere) >= np.finfo(dtype).tiny, anywhere, dtype.type(1))
    parts = [rng.uniform(low, high, count).astype(dtype) for low, high in CASES[name][3]]
    return np.concatenate([anywhere, *parts])


@each_function
@each_dtype
def test_errors_are_a_few_ulps(name, dtype):
    rng = np.random.default_rng(0)
    count = 1500 if dtype == F64 and name.startswith("erf") else 50_000
    operands = [samples(rng, name, dtype, count) for _ in range(1 + (name in TWO_OPERANDS))]
    assert_accurate(name, *operands)


@each_function
@each_dtype
def test_special_values(name, dtype):
    info = np.finfo(dtype)
    values = [0, info.tiny, 0.5, 1, 2, 3, 1e10, info.max, np.inf, np.nan]
    values = np.array(values + [-x for x in map(float, values)], dtype)
    operands = np.array(list(itertools.product(values, repeat=1 + (name in TWO_OPERANDS)))).T
    assert_accurate(name, *operands)
    with np.errstate(all="ignore"):
        want = CASES[name][0](*operands)
    zeros = want == 0
    got = run(name, dtype, *operands)
    np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(want[zeros]))


@pytest.mark.parametrize("name", ["exp", "expm1", "logistic"])
@each_dtype
def test_every_number_near_the_ends_of_the_range(name, dtype):
    info = np.finfo(dtype)
    ends = np.log(np.array([info.tiny, info.max], dtype))
    near = ends[:, None] + np.spacing(ends)[:, None] * np.arange(-50, 50, dtype=dtype)
    assert_accurate(name, np.concatenate([near.ravel(), -near.ravel()]))


@pytest.mark.parametrize("name", ["sin", "cos"])
@each_dtype
def test_angles_near_zeros(name, dtype):
    quadrants = np.concatenate([np.arange(20_000), np.geomspace(1e4, 2**45, 20_000).round()])
    assert_accurate(name, (quadrants * (math.pi / 2)).astype(dtype))


def test_huge_float64_angles_give_a_point_on_the_circle():
    x = np.geomspace(2.0**46, 1e308, 1000)
    np.testing.assert_allclose(np.hypot(run("sin", F64, x), run("cos", F64, x)), 1, rtol=1e-15)


@each_dtype
def test_powers_near_overflow_and_underflow(dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    x = np.concatenate([rng.uniform(0.5, 2, 20_000), 1 + rng.uniform(-1e-4, 1e-4, 20_000)])
    logarithms = rng.choice(np.log([info.tiny, info.max]), x.size) * rng.uniform(0.9, 1.01, x.size)
    assert_accurate("pow", x.astype(dtype), (logarithms / np.log(x)).astype(dtype))


@each_dtype
def test_powers_that_are_floats_are_exact(dtype):
    info = np.finfo(dtype)
    cases = [(x, y, x**y) for x in range(-300, 300) for y in range(40) if abs(x**y) < 2**info.nmant]
    cases += [(2, y, 2.0**y) for y in range(info.minexp, info.maxexp)] + [(2, info.maxexp, np.inf)]
    cases += [(x * x, 0.5, x) for x in range(1000)]
    x, y, want = np.array(cases, dtype).T
    np.testing.assert_array_equal(run("pow", dtype, x, y), want)


@each_dtype
@pytest.mark.parametrize(
    ("name", "low", "middle"), [("tanh", -1, 0), ("erf", -1, 0), ("logistic", 0, 0.5)]
)
def test_sigmoids_stay_within_their_limits_and_reach_them(name, low, middle, dtype):
    x = np.concatenate([[-800, 0, 40], np.linspace(-45, 45, 400_000)])
    y = run(name, dtype, x)
    assert (y.min(), y.max()) == (low, 1)
    assert y[:3].tolist() == [low, middle, 1]


@each_dtype
@pytest.mark.parametrize(("name", "x", "y"), [("exp", 0, 1), ("cos", 0, 1), ("erfc", 0, 1)])
def test_exact_values(name, x, y, dtype):
    assert run(name, dtype, [x]).tolist() == [y]


@pytest.mark.parametrize("name", TWO_OPERANDS)
@each_dtype
def test_one_operand_may_be_a_scalar(name, dtype):
    x, function = np.linspace(0.1, 3, 40, dtype=dtype), FUNCTIONS[name]
    for order in (1, -1):
        got = apply_to_arrays(
            lambda v, order=order: function(*[v, v.builder.constant(1.5, dtype)][::order]), x
        )
        np.testing.assert_array_equal(got, run(name, dtype, *[x, np.full_like(x, 1.5)][::order]))
