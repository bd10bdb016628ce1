import pickle

import numpy as np
import pytest

import graphc
from graphc import ir
from graphc.backends.cpu.host import host_target
from graphc.passes.quantize import quantize
from tests.backend.native import run_native

# The largest error, as a part of the largest result.
ERRORS = {"bfloat16": 0.01, "int8": 0.03}


def dense(x, weights):
    return ir.dot(x, weights, "mk,kn->mn")


def convolution(x, weights):
    padded = ir.pad(x, [0, 1, 1, 0], [0, 1, 1, 0])
    windows = ir.window(ir.window(padded, 2, 3, 3, 2), 1, 5, 3)
    return ir.dot(windows, weights, "nxiyjc,ijcf->nxyf")


def traced(layer, x, weights, precision):
    function = ir.trace(lambda x: [layer(x, ir.constant(weights))], ir.TensorType(ir.F32, x.shape))
    quantize(function, precision)
    ir.verify(function)
    return function


def random(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape, np.float32)


@pytest.mark.parametrize("precision", ERRORS)
@pytest.mark.parametrize("narrower_isa", [False, True])
@pytest.mark.parametrize(
    ("layer", "shape", "weights_shape"),
    [
        (dense, (1, 64), (64, 40)),
        (dense, (13, 2052), (2052, 70)),
        (convolution, (2, 5, 6, 36), (3, 3, 36, 33)),
    ],
)
def test_narrow_products(layer, shape, weights_shape, precision, narrower_isa, monkeypatch):
    if narrower_isa and host_target().triple.startswith("x86"):
        monkeypatch.setenv("GRAPHC_ISA", "sse4")
    x, weights = random(*shape), random(*weights_shape)
    (exact,) = ir.interpret(traced(layer, x, weights, "float32"), x)
    function = traced(layer, x, weights, precision)
    assert f'words="{precision}"' in ir.to_text(function)
    (meant,) = ir.interpret(function, x)
    scale = np.abs(exact).max()
    assert 0 < np.abs(meant - exact).max() < ERRORS[precision] * scale
    np.testing.assert_allclose(run_native(function, x)[0], meant, 0, 1e-5 * scale)


@pytest.mark.parametrize("precision", ERRORS)
def test_a_row_does_not_depend_on_the_others(precision):
    x, weights = random(4, 32), random(32, 32)
    (alone,) = run_native(traced(dense, x[:1], weights, precision), x[:1])
    x[1], x[2], x[3, 5] = 0, 1e6, np.nan
    (together,) = run_native(traced(dense, x, weights, precision), x)
    np.testing.assert_allclose(together[:1], alone, 1e-5, 1e-5)
    assert not together[1].any()
    assert np.isnan(together[3]).all()


def test_small_products_stay_as_they_are():
    assert "words" not in ir.to_text(traced(dense, random(4, 8), random(8, 64), "int8"))


@pytest.mark.parametrize("precision", ERRORS)
def test_a_compiled_function_reports_its_cost_and_keeps_its_precision(precision, tmp_path):
    x, sample = graphc.placeholder(graphc.float32, [None, 64]), random(5, 64)
    y = graphc.matmul(x, random(48, 64), transpose_b=True, name="y")
    function, exact = graphc.compile(y, x, precision=precision), sample @ random(48, 64).T
    error = np.abs(function(sample) - exact).max() / np.abs(exact).max()
    assert 1e-4 < error < ERRORS[precision]
    assert function.accuracy_cost(sample) == {"y:0": pytest.approx(error, abs=1e-5)}
    function.export(tmp_path)
    for copy in (pickle.loads(pickle.dumps(function)), graphc.load(tmp_path)):
        np.testing.assert_allclose(copy(sample), function(sample), 1e-4, 1e-4)


def test_an_unknown_precision_is_refused():
    with pytest.raises(ValueError, match="'int4' is not a precision"):
        graphc.compile(graphc.constant(1.0), precision="int4")


@pytest.mark.parametrize("dtype", [ir.U8, ir.I8])
@pytest.mark.parametrize(
    ("layer", "shape", "weights_shape"),
    [(dense, (7, 68), (68, 40)), (convolution, (2, 5, 6, 36), (3, 3, 36, 33))],
)
def test_products_of_bytes_are_exact(layer, shape, weights_shape, dtype):
    rng = np.random.default_rng(0)
    x, zero = (rng.integers(256, size=size).astype(dtype) for size in (shape, ()))
    weights = ir.constant(rng.integers(-128, 128, weights_shape), ir.I32)
    function = ir.trace(
        lambda x, zero: [layer(ir.convert(x, ir.I32) - ir.convert(zero, ir.I32), weights)],
        ir.TensorType(dtype, shape),
        ir.TensorType(dtype, ()),
    )
    (exact,) = ir.interpret(function, x, zero)
    np.testing.assert_array_equal(run_native(function, x, zero)[0], exact)
    assert ("words" in ir.to_text(function)) == host_target().multiplies_words("int8")


def test_narrow_products_are_refused_for_a_gpu():
    x = graphc.placeholder(graphc.float32, [8, 64])
    function = graphc.compile(graphc.matmul(x, random(64, 64)), x, precision="int8")
    with pytest.raises(NotImplementedError, match="int8 weights are for the CPU alone"):
        function.ir("ptx")


@pytest.mark.parametrize("sign", [1, -1])
def test_inputs_of_one_sign_get_all_eight_bits(sign):
    x = sign * np.arange(255, dtype=np.float32).repeat(4)[None]
    weights = np.eye(x.size, dtype=np.float32)
    np.testing.assert_allclose(run_native(traced(dense, x, weights, "int8"), x)[0], x, 1e-6)
