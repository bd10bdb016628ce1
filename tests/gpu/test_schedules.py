"""Each schedule is chosen where it should be, is right at awkward sizes, and assembles well."""

import re

import numpy as np
import pytest

from graphc import compiler, ir
from tests.gpu import fake_driver
from tests.gpu.conftest import ON_HARDWARE
from tests.gpu.support import run_on_gpu

N = ir.Symbol()
TOLERANCES = {ir.F64: 1e-12, ir.F32: 2e-5, ir.F16: 4e-3, ir.BF16: 3e-2}


def softmax(x):
    e = ir.exp(x - ir.reduce_max(x, [-1], keepdims=True))
    return e / ir.reduce_sum(e, [-1], keepdims=True)


def normalize(x):
    centred = x - ir.reduce_sum(x, [-1], keepdims=True) / x.shape[-1]
    return centred / ir.sqrt(ir.reduce_sum(centred * centred, [-1], keepdims=True))


def attention(q, k, v):
    return ir.matmul(softmax(ir.matmul(q, k, transpose_b=True) * 0.2), v)


def windows(x):
    x = ir.pad(x, [0, 1, 1, 0], [0, 1, 1, 0])
    return ir.window(ir.window(x, 2, x.shape[2] - 2, 3), 1, x.shape[1] - 2, 3)


def convolve(x, filters):
    return ir.maximum(ir.dot(windows(x), filters, "nhawbc,abco->nhwo"), 0)


def filter_gradient(x, grad):
    return ir.dot(windows(x), grad, "nhawbc,nhwo->abco")


def scatter(combine):
    def build(x, updates, rows):
        return ir.scatter(x, [ir.convert(rows * 9, ir.I32)], updates, combine)

    return build


def product(transpose_a=False, transpose_b=False):
    return lambda a, b: ir.tanh(ir.matmul(a, b, transpose_a, transpose_b) * 0.1)


def coarse_sort(x):
    return ir.argsort(ir.floor(x * 8))


# By name: the function, its arguments' shapes, and its kernels. N stands for 37.
CASES = {
    "map": (lambda x, y: x * y + 1, [(33, 64), (64,)], "map"),
    "odd_map": (lambda x, y: x * y + 1, [(N, 31), (N, 1)], "map"),
    "transposition": (lambda x: ir.transpose(x, [0, 2, 1]) * 2, [(2, N, 65)], "transpose"),
    "row_sums": (lambda x: ir.reduce_sum(x, [1]), [(N, 1028)], "reduce"),
    "short_maxima": (lambda x: ir.reduce_max(x, [1]), [(300, 3)], "reduce"),
    "column_sums": (lambda x: ir.reduce_sum(x, [0]), [(65, 1028)], "reduce"),
    "long_column_sums": (lambda x: ir.reduce_sum(x, [0]) + 1, [(3001, 20)], "reduce combine"),
    "total": (lambda x: ir.reduce_sum(x * x), [(N, 2000)], "reduce combine"),
    "softmax": (softmax, [(N, 1000)], "rows"),
    "narrow_softmax": (softmax, [(300, 2, 5)], "rows"),
    "normalization": (normalize, [(3, 5, 768)], "rows"),
    "attention": (attention, [(2, 40, 16), (2, 72, 16), (2, 72, 24)], "rows"),
    "long_attention": (attention, [(65, 8), (1000, 8), (1000, 8)], "rows"),
    "product": (product(), [(N, 72), (72, 136)], "product"),
    "odd_product": (product(), [(3, 17, 33), (3, 33, 9)], "product"),
    "first_transposed": (product(transpose_a=True), [(40, 72), (40, 24)], "product"),
    "second_transposed": (product(transpose_b=True), [(72, 40), (24, 40)], "product"),
    "deep_product": (product(transpose_a=True), [(1100, 16), (1100, 8)], "product combine"),
    "matrix_by_vector": (product(), [(1, 100), (100, 70)], "reduce"),
    "convolution": (convolve, [(2, 7, 9, 8), (3, 3, 8, 24)], "product"),
    "filter_gradient": (filter_gradient, [(N, 4, 5, 3), (N, 4, 5, 8)], "product combine"),
    "scan": (lambda x: ir.cumulative(x, "add", 1), [(2, 4500)], "scan"),
    "long_scan": (lambda x: ir.cumulative(x, "add", 0), [(17000,)], "scan scan map"),
    "tiny_softmax": (softmax, [(1, 10)], "rows"),
    "grey_convolution": (convolve, [(2, 6, 8, 1), (3, 3, 1, 8)], "product"),
    "tall_product": (product(), [(2048, 8), (8, 130)], "product"),
    "scan_down": (lambda x: ir.cumulative(x, "maximum", 0), [(N, 1030)], "scan"),
    "short_sorts": (coarse_sort, [(N, 11)], "argsort"),
    "long_sorts": (coarse_sort, [(2, 1100)], "argsort merge merge merge"),
    "scatter_add": (scatter("add"), [(12, 8), (N, 8), (N,)], None),
    "scatter_set": (scatter("set"), [(12, 3), (600, 3), (600,)], None),
}
PRODUCTS = [name for name, (_, _, kernels) in CASES.items() if "product" in (kernels or "")]


def build(name, dtype=ir.F32):
    body, shapes, _ = CASES[name]
    return ir.trace(lambda *xs: [body(*xs)], *(ir.TensorType(dtype, shape) for shape in shapes))


def check(name, dtype=ir.F32, tolerance=None):
    function, rng = build(name, dtype), np.random.default_rng(0)
    shapes = [ir.sizes.substitute(x.shape, {N: 37}) for x in function.parameters]
    arguments = [rng.normal(size=shape).astype(dtype) for shape in shapes]
    (expected,) = (x.astype(float) for x in ir.interpret(function, *arguments))
    (found,) = (x.astype(float) for x in run_on_gpu(function, *arguments))
    error = np.abs(found - expected).max() / np.abs(expected).max()
    assert error <= (tolerance or TOLERANCES[dtype])
    return error


@pytest.mark.parametrize("name", CASES)
def test_both_thread_orders_match_the_interpreter(name, install):
    for backward in (False, True):
        counts = install(orders=(backward,))
        check(name)
    if kernels := CASES[name][2]:
        assert (
            counts["launch"] == sum(counts[x] for x in set(kernels.split())) == len(kernels.split())
        )


@pytest.mark.skipif(not ON_HARDWARE, reason="needs a GPU")
@pytest.mark.parametrize("name", CASES)
def test_the_hardware_matches_the_interpreter(name):
    check(name)


@pytest.mark.parametrize("dtype", [ir.F16, ir.BF16, ir.F64], ids=str)
@pytest.mark.parametrize("name", [*PRODUCTS, "attention", "row_sums"])
def test_other_floats(name, dtype, gpu):
    check(name, dtype)


@pytest.mark.parametrize("name", PRODUCTS[:4])
def test_tf32_is_used_only_when_asked_for(name, gpu, monkeypatch):
    assert "mma" not in compiler.stage_text(build(name), "ptx")
    monkeypatch.setenv("GRAPHC_TF32", "1")
    assert check(name, tolerance=3e-3) > TOLERANCES[ir.F32]


def test_scatters_have_the_bits_of_a_serial_loop(gpu):
    assert check("scatter_add") == 0


def large(body, dtype, *shapes):
    types = [ir.TensorType(dtype, shape) for shape in shapes]
    return compiler.stage_text(ir.trace(lambda *xs: [body(*xs)], *types), "ptx")


def test_memory_moves_sixteen_bytes_at_a_time():
    for body in (lambda x: ir.tanh(x) + 1, softmax, lambda x: ir.reduce_sum(x, [1])):
        loads = re.findall(r"ld\.global\S*", large(body, ir.F32, (4096, 1024)))
        assert loads and set(loads) <= {"ld.global.v4.b32", "ld.global.v2.b64"}
    assert "shfl.sync" in large(softmax, ir.F32, (4096, 1024))


@pytest.mark.skipif(not fake_driver.find_ptxas(), reason="needs ptxas")
@pytest.mark.parametrize("dtype", [ir.F32, ir.BF16, ir.F16, ir.F64], ids=str)
@pytest.mark.parametrize(
    ("body", "shapes"),
    [
        (product(), [(4096, 4096)] * 2),
        (product(transpose_b=True), [(N, 1000), (4096, 1000)]),
        (product(), [(4095, 1001), (1001, 4093)]),
        (convolve, [(32, 56, 56, 64), (3, 3, 64, 128)]),
        (attention, [(96, 512, 64)] * 3),
    ],
    ids=["product", "transposed", "odd", "convolution", "attention"],
)
def test_large_products_spill_nothing(body, shapes, dtype):
    ptx = large(body, dtype, *shapes)
    assert ("cp.async.cg" in ptx) == (shapes[0][-1] % 8 == 0)
    assert ("mma.sync" in ptx) == ("ldmatrix" in ptx) == (dtype.itemsize == 2)
    for architecture in ("sm_80", "sm_90"):
        kernels = fake_driver.assemble(ptx, architecture)
        assert kernels and not any(spilled for _, spilled in kernels.values())
