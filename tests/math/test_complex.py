"""Complex ops against TensorFlow, and their expansion against the interpreter."""

import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose

from graphc import ir
from graphc.ir import complex as cx
from graphc.ir.verifier import verify
from graphc.passes.expand_complex import expand_complex
from tests.math.building import random, with_gradients
from tests.oracle import assert_matches_tensorflow

FUNCTIONS = (
    "abs angle real imag conj negative square reciprocal sqrt rsqrt exp expm1 log log1p sigmoid "
    "sin cos tan sinh cosh tanh asinh acosh atanh reduce_sum reduce_mean reduce_prod cumsum"
)


def test_functions_and_gradients():
    def build(tf, z, x):
        ys = [getattr(tf.math, name)(z) for name in FUNCTIONS.split()]
        w = tf.complex(x, 2 * x)
        ys += [z * w, z / w, z**w, z**3, tf.squared_difference(z, w), tf.cast(x, z.dtype) * z]
        rest = tf.sign(z), tf.asin(z), tf.acos(z), tf.atan(z), tf.transpose(z, conjugate=True)
        return with_gradients(tf, ys[:-2] + ys[-1:], [z, x]), ys[-2], rest, tf.equal(z, z[0])

    z = random(2, 3, dtype=np.complex128)
    assert_matches_tensorflow(build, z, random(3), ways=["fed"], rtol=1e-9, atol=1e-12)


def assert_expansion_agrees(body, *arrays, symbolic=False):
    size = ir.Symbol()
    shapes = [(size, *x.shape[1:]) if symbolic else x.shape for x in arrays]
    function = ir.trace(body, *map(ir.TensorType, (x.dtype for x in arrays), shapes))
    ir.erase_custom_derivatives(function)

    def interleaved(x):
        return np.stack([x.real, x.imag], -1) if x.dtype.kind == "c" else x

    wanted = ir.interpret(function, *arrays)
    expand_complex(function)
    verify(function)
    assert not any(
        x.dtype in ir.COMPLEX for n in function.walk() for x in (*n.operands, *n.results)
    )
    for got, want in zip(ir.interpret(function, *map(interleaved, arrays)), wanted, strict=True):
        assert (got.dtype, got.shape) == (interleaved(want).dtype, interleaved(want).shape)
        got = got.view(want.dtype)[..., 0] if want.dtype.kind == "c" else got
        assert_allclose(got, want, rtol=3e-6 if want.dtype in (ir.C64, ir.F32) else 1e-13)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_expanding_elementwise_primitives(dtype):
    def body(z, w):
        unary = [ir.neg, ir.sqrt, ir.exp, ir.expm1, ir.log, ir.log1p, ir.tanh, ir.logistic, ir.sin]
        unary += [ir.cos, cx.real, cx.imag, cx.conj, cx.magnitude]
        binary = [ir.add, ir.sub, ir.mul, ir.div, ir.pow, ir.equal, ir.not_equal]
        casts = [ir.convert(z, ir.C64), ir.convert(z, ir.I32), ir.convert(cx.real(z), z.dtype)]
        rest = [z * 2j, cx.complex(cx.real(z), 1), ir.select(cx.real(z) < 0, z, 1j), w]
        return [f(z) for f in unary] + [f(z, w) for f in binary] + casts + rest

    z = np.concatenate([random(20, dtype=dtype), [-4, 9, 2j, -60 + 1j]]).astype(dtype)
    assert_expansion_agrees(body, z, random(24, dtype=dtype))


def test_expansion_keeps_its_range():
    z = np.array([0, 1e30 + 1e30j, 1e-30j, complex(-1, -0.0)], np.complex64)
    assert_expansion_agrees(
        lambda z: [cx.magnitude(z), ir.sqrt(z), ir.pow(z, 0), z / (2e30 + 1e30j)], z
    )
    assert_expansion_agrees(
        lambda z: [ir.exp(z), ir.tanh(z), 1 / z], np.array([inf, -inf], complex)
    )


@pytest.mark.parametrize("symbolic", [False, True])
def test_expanding_other_primitives(symbolic):
    def body(z):
        index = ir.constant([2, 0, 2])
        rows = ir.gather(z, [index])
        return [
            ir.transpose(ir.pad_axis(z, 0, 1, 2, 3j), [1, 0]),
            ir.concat([ir.reverse(z, [1]), ir.constant(np.full((1, 3), 1j))], 0),
            ir.window(z, 1, 2, 2),
            ir.matmul(z, z, transpose_a=True),
            *(ir.reduce(z, combine, [0]) for combine in ("add", "mul")),
            *(ir.cumulative(z, combine, 1) for combine in ("add", "mul")),
            *(ir.scatter(z, [index], rows, combine) for combine in ("set", "add", "mul")),
        ]

    assert_expansion_agrees(body, random(4, 3, dtype=complex), symbolic=symbolic)


def test_expanding_regions_and_host_calls():
    def body(z):
        def step(trip, w):
            [w] = ir.cond(trip < 1, lambda: [ir.concat([w, z], 0)], lambda: [w * 1j])
            return [w]

        def host(w, first, count):
            return w[:count] * first, np.abs(first)

        [w] = ir.repeat(3, step, [z])
        operands = [w, ir.index_axis(z, 0, 0), ir.constant(3)]
        picked, size = ir.host_call("host", host, operands, [(z.dtype, [None]), (ir.F64, [])], True)
        return [w, picked + 1, size]

    assert_expansion_agrees(body, random(2, dtype=complex))
