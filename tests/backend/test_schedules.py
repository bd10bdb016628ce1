"""Sizes that reach each schedule: packing, blocks of the reduction, tiles of rows, threads."""

import os
import re

import numpy as np
import pytest

from graphc import compiler, ir
from tests.backend.native import run_native
from tests.backend.test_random_programs import ISAS


def check(build, *shapes, symbolic=False, dtype=np.float32, constants=(), updated=()):
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=shape).astype(dtype) for shape in shapes]
    fixed = [ir.constant(rng.normal(size=shape).astype(dtype)) for shape in constants]
    rows = ir.Symbol()
    types = [
        ir.TensorType(
            x.dtype, tuple(rows if symbolic and n == shapes[0][0] else n for n in x.shape)
        )
        for x in arrays
    ]
    function = ir.trace(lambda *inputs: build(*inputs, *fixed), *types)
    function.updated = list(updated)
    expected = ir.interpret(function, *arrays)
    for got, want in zip(run_native(function, *arrays, threads=2), expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=2e-5 * np.abs(want).max())
    return function


@pytest.fixture(autouse=True, params=ISAS[:2])
def isa(request, monkeypatch):
    monkeypatch.setenv("GRAPHC_ISA", request.param)


@pytest.mark.parametrize("spec", ["mk,kn->mn", "km,kn->mn", "mk,nk->mn", "km,nk->nm"])
@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(1, 301, 67), (203, 911, 131), (9, 601, 1003), (19, 203, 1001), (515, 70, 1), (5, 9001, 7)],
)
def test_products(spec, m, k, n):
    extents = {"m": m, "k": k, "n": n}
    shapes = [tuple(extents[label] for label in term) for term in spec.split("->")[0].split(",")]
    check(lambda a, b: [ir.dot(a, b, spec) + 1], *shapes, symbolic=m == 19)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_product_with_packed_constant(dtype):
    check(lambda x, w: [ir.matmul(x, w)], (3, 7, 300), constants=[(3, 300, 150)], dtype=dtype)


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("shape", [(1003, 10), (131, 517), (9, 5, 700)])
def test_softmax_rows(shape, symbolic):
    def softmax(x):
        e = ir.exp(x - ir.reduce_max(x, [-1], keepdims=True))
        return [e / ir.reduce_sum(e, [-1], keepdims=True), ir.reduce_sum(e, [0])]

    check(softmax, shape, symbolic=symbolic)


@pytest.mark.parametrize("symbolic", [False, True])
def test_narrow_network_with_gradients(symbolic):
    def step(x, first, second):
        hidden = ir.tanh(ir.matmul(x, first))
        for _ in range(3):
            hidden = ir.tanh(ir.matmul(hidden, second * 0.2))
        loss = ir.reduce_sum(hidden * hidden)
        return [loss, *ir.gradients([loss], [ir.constant(1, ir.F32)], [first, second])]

    function = check(step, (1237, 3), (3, 19), (19, 19), symbolic=symbolic)
    (chain,) = (node for node in function.nodes if node.primitive is ir.TILED)
    assert chain["rows_in_lanes"] or symbolic


@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)])
@pytest.mark.parametrize("shape", [(3001, 7, 5), (3, 5, 20011)])
def test_reductions(shape, axes):
    check(lambda x: [ir.reduce_sum(x * x, axes), ir.reduce_max(x, axes)], shape)


@pytest.mark.parametrize("order", [(0, 2, 1), (2, 1, 0), (1, 2, 0), (1, 0, 2)])
def test_transposes(order):
    check(lambda x: [ir.transpose(x, order) * 2], (37, 5, 131))


def test_distances_to_centres():
    def nearest(x, centres):
        gap = ir.expand_dims(x, 1) - centres
        return [ir.reduce_min(ir.reduce_sum(gap * gap, [2]), [1])]

    check(nearest, (997, 13), (45, 13))


@pytest.mark.parametrize("spec", ["mk,kn->mn", "mk,nk->mn"])
def test_products_with_few_columns(spec):
    check(lambda a, b: [ir.dot(a, b, spec)], (101, 17001), (17001, 5)[:: 1 if "kn" in spec else -1])


@pytest.mark.parametrize("count", [1, 31, 56, 57, 112, 113, 4099])
@pytest.mark.parametrize("symbolic", [False, True])
def test_sorts_are_stable(count, symbolic):
    def order(x):
        return [ir.convert(ir.argsort(ir.transpose(ir.round(x * 3), [1, 0])), ir.F32)]

    check(order, (count, 3), symbolic=symbolic)


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_sorts_cover_the_whole_range_of_a_type(dtype):
    x = np.frombuffer(np.random.default_rng(0).bytes(4 * 300 * int(dtype[1])), dtype).copy()
    x = x.reshape(4, 300)
    x[1], x[2] = x[0, 0], np.arange(300) % 7
    x[3, :4] = [np.nan, np.inf, -0.0, 0] if x.dtype.kind == "f" else ir.types.limits(x.dtype) * 2
    if x.dtype.kind == "f":
        x[np.abs(x) < np.finfo(dtype).tiny] *= 0
    for rows in (x, x[:, :20]):
        function = ir.trace(lambda x: [ir.argsort(x)], ir.TensorType(x.dtype, rows.shape))
        np.testing.assert_array_equal(
            run_native(function, rows)[0], np.argsort(rows, kind="stable")
        )


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "u4"])
def test_vectors_of_integers_divide_exactly(dtype):
    low, high = ir.types.limits(np.dtype(dtype))
    values = np.array([low, low + 1, -7, -1, 0, 1, 2, 3, 7, high - 1, high]).astype(dtype)
    a, b = (x.ravel() for x in np.meshgrid(values, values))
    function = ir.trace(lambda a, b: [a // b, a % b], *[ir.TensorType(a.dtype, a.shape)] * 2)
    expected = ir.interpret(function, a, b)
    np.testing.assert_array_equal(run_native(function, a, b), expected)


@pytest.mark.parametrize("width", [2, 3, 4])
@pytest.mark.parametrize(("dtype", "symbolic"), [("f4", False), ("f8", True), ("f2", True)])
def test_columns_of_narrow_rows(width, dtype, symbolic):
    def turn(x):
        columns = [ir.index_axis(x, 1, at) for at in range(width)]
        return [ir.stack(columns[::-1], 1), ir.pad(columns[-1], [3], [2]) * 2]

    check(turn, (203, width), symbolic=symbolic, dtype=dtype)


@pytest.mark.parametrize(
    ("batch", "side", "taps", "symbolic"), [(1, 45, 3, False), (9, 14, 5, False), (6, 13, 3, True)]
)
def test_winograd(batch, side, taps, symbolic):
    def convolve(x, w, grad):
        windows = ir.window(ir.window(x, 2, side, taps), 1, side, taps)
        return [ir.dot(windows, w, "nxiyjc,ijcf->nxyf"), ir.dot(windows, grad, "nxiyjc,nxyf->ijcf")]

    padded = side + taps - 1
    shapes = (batch, padded, padded, 70), (taps, taps, 70, 90), (batch, side, side, 90)
    function = check(convolve, *shapes, symbolic=symbolic)
    assert sum(node.primitive is ir.DOT for node in function.walk()) > 10


@pytest.mark.parametrize(("width", "taps", "features"), [(32, 7, 4), (37, 9, 3)])
def test_convolutions_with_few_channels_take_pixels_in_groups(width, taps, features):
    def convolve(x, w):
        windows = ir.window(ir.window(x, 2, width, taps), 1, 4, 3, 2)
        return [ir.dot(windows, w, "nxiyjc,ijcf->nxyf")]

    shape, filter = (2, 9, width + taps - 1, 5), (3, taps, 5, features)
    function = check(convolve, shape, symbolic=True, constants=[filter])
    (product,) = (node for node in function.walk() if node.primitive is ir.DOT)
    assert width not in product.results[0].shape


@pytest.mark.parametrize(
    ("image", "filter"),
    [((1, 23, 24, 70), (3, 3, 70, 90)), ((9, 18, 17, 40), (5, 5, 40, 70)), ((2, 9, 43, 5), (3, 9, 5, 3))],
)  # fmt: skip
@pytest.mark.parametrize("symbolic", [False, True])
def test_a_nan_or_an_infinity_reaches_only_the_outputs_that_read_it(image, filter, symbolic):
    rng = np.random.default_rng(0)
    x, w = (rng.normal(size=shape).astype(np.float32) for shape in (image, filter))
    x.flat[[0, x.size - 1, *rng.integers(x.size, size=4)]] = [np.nan, np.inf, -np.inf] * 2
    height, width = np.subtract(image[1:3], filter[:2]) + 1

    def convolve(x):
        windows = ir.window(ir.window(x, 2, int(width), filter[1]), 1, int(height), filter[0])
        result = ir.dot(windows, ir.constant(w), "nxiyjc,ijcf->nxyf")
        return [ir.pad(ir.maximum(result, -9), [0, 1, 1, 0], [0, 1, 1, 0])]

    batch = ir.Symbol() if symbolic else image[0]
    function = ir.trace(convolve, ir.TensorType(x.dtype, (batch, *image[1:])))
    (expected,) = ir.interpret(function, x)
    (result,) = run_native(function, x, threads=2)
    assert any(node.primitive is ir.MEND for node in function.walk())
    assert np.isinf(expected).any() and np.isfinite(expected).mean() > 0.5
    np.testing.assert_allclose(result, expected, atol=2e-3)


def test_threads_split_a_large_variable_by_its_rows():
    def step(x, w):
        hidden = ir.tanh(ir.matmul(x, w))
        return [hidden, w - ir.matmul(x, hidden, transpose_a=True)]

    function = check(step, (10, 701), (701, 130), updated=[1])
    assert function.nodes[0].attributes["rows"] == 701


def test_a_tiled_row_is_copied_in_runs_and_not_gathered():
    def tile(x):
        return [-ir.reshape(ir.stretch_to(ir.expand_dims(x, 1), (40, 5, 50)), (40, 250))]

    function = check(tile, (40, 50))
    assert (40, 5, 50) in [node.result.shape for node in function.walk() if node.regions]


@pytest.mark.parametrize(("m", "k", "n"), [(784, 100, 1000), (8, 512, 96), (30, 700, 1003)])
def test_a_register_tile_stays_in_registers(m, k, n):
    types = ir.TensorType(ir.F32, (m, k)), ir.TensorType(ir.F32, (k, n))
    text = compiler.stage_text(ir.trace(lambda a, b: [ir.matmul(a, b)], *types), "asm")
    loops = [x.partition("\tj")[0] for x in text.split(".LBB") if "vfmadd" in x.partition("\tj")[0]]
    assert loops or "sse4" in os.environ["GRAPHC_ISA"]
    assert not any(re.search(r"[yz]mm.*%rsp|%rsp.*[yz]mm", loop) for loop in loops)


@pytest.mark.parametrize("gap", [1, 3])
def test_padding_is_zero_where_all_lanes_read_one_element(gap):
    check(lambda x: [ir.pad(x, [0, 0], [0, gap], interior=[0, gap])], (3, 1))
