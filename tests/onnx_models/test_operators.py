"""What the node tests leave out: older operator sets, dynamic sizes and rarer attributes."""

import numpy as np
import onnx
import pytest

from graphc.onnx import backend
from tests.onnx_models.support import assert_matches_onnxruntime, model_of, normal

WEIGHTS = {
    "w": normal(6, 2, 3, 3),
    "t": normal(4, 3, 3, 2),
    "c": np.abs(normal(4)),
    "twice": np.float32([1, 1, 2, 2]),
    "odd": np.float32([1, 1, 1.5, 0.6]),
    "shrink": np.float32([1, 1, 0.6, 0.6]),
    "far": np.int64([-100]),
    "last": np.int64([-1]),
    "least": np.int64([-(2**63)]),
    "pads": np.int64([0, 0, 2, -1, 0, 0, 1, 3]),
}
IMAGE_OPERATORS = [
    (7, "Softmax <axis = 1> (x)"),
    (7, "Slice <starts = [1, -3], ends = [1000, -1], axes = [1, 3]> (x)"),
    (7, 'Pad <pads = [0, 0, 1, 2, 0, 0, 2, 1], value = 1.5> (x)'),
    (7, "Clip <min = -0.5, max = 0.25> (x)"),
    (7, 'Upsample <mode = "linear", scales = [1.0, 1.0, 2.0, 3.0]> (x)'),
    (7, "BatchNormalization (x, c, c, c, c)"),
    (7, "LRN <size = 3, alpha = 0.1> (x)"),
    (9, "Upsample (x, twice)"),
    (10, "Resize (x, odd)"),
    (10, 'Resize <mode = "linear"> (x, odd)'),
    (11, "ReduceL2 <axes = [-1, 1]> (x)"),
    (11, "Unsqueeze <axes = [-1, 1]> (x)"),
    (13, "Slice (x, last, least, last, last)"),
    (13, "Slice (x, far, least, last, last)"),
    (18, 'Resize <mode = "linear", antialias = 1> (x, , shrink)'),
    (13, 'Pad <mode = "edge"> (x, pads)'),
    (13, 'Resize <mode = "cubic"> (x, , odd)'),
    (13, 'Conv <group = 2, strides = [2, 1], auto_pad = "SAME_LOWER"> (x, w)'),
    (13, "Conv <group = 2, dilations = [2, 1], pads = [2, 0, 1, 3]> (x, w)"),
    (13, "ConvTranspose <group = 2, strides = [2, 3], pads = [1, 0, 0, 1], output_padding = [1, 2]> (x, t)"),
    (13, "MaxPool <kernel_shape = [3, 2], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1> (x)"),
    (19, "AveragePool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1, "
     "count_include_pad = 1> (x)"),
    (13, "InstanceNormalization (x, c, c)"),
    (21, "GroupNormalization <num_groups = 2> (x, c, c)"),
]  # fmt: skip


@pytest.mark.parametrize(("opset", "node"), IMAGE_OPERATORS)
def test_with_sizes_that_become_symbolic(opset, node):
    model = model_of(f"g (float[n, 4, h, v] x) => (y) {{ y = {node} }}", opset, **WEIGHTS)
    assert_matches_onnxruntime(
        model, [normal(1, 4, 5, 6)], [normal(2, 4, 7, 9)], [normal(3, 4, 8, 7)]
    )


@pytest.mark.parametrize(
    ("operator", "gates", "attributes", "more"),
    [
        ("RNN", 1, 'activations = ["LeakyRelu", "Tanh"], activation_alpha = [0.3]', ""),
        ("GRU", 3, "linear_before_reset = 1", ""),
        ("GRU", 3, "clip = 0.8", ""),
        ("LSTM", 4, "clip = 0.8", ", h, p"),
        ("LSTM", 4, "input_forget = 1", ", h"),
    ],
)
def test_recurrent_layers_with_lengths(operator, gates, attributes, more):
    model = model_of(
        f"""g (float[t, 3, 2] x, int32[3] lengths) => (y, last) {{
            y, last = {operator} <hidden_size = 5, direction = "bidirectional", {attributes}>
                (x, w, r, b, lengths, h{more})
        }}""",
        w=normal(2, 5 * gates, 2),
        r=normal(2, 5 * gates, 5),
        b=normal(2, 10 * gates),
        h=normal(2, 3, 5),
        p=normal(2, 15),
    )
    assert_matches_onnxruntime(model, [normal(4, 3, 2), np.int32([4, 0, 2])])


@pytest.mark.parametrize("aligned", [0, 1, 2**40])
@pytest.mark.parametrize("size", [[1, 1, 3, 4], [2, 1, 2, 3, 4]])
def test_affine_grids(size, aligned):
    theta = normal(size[0], len(size) - 2, len(size) - 1)
    text = f"g (float[n, a, b] x) => (y) {{ y = AffineGrid <align_corners = {aligned}> (x, size) }}"
    assert_matches_onnxruntime(model_of(text, 20, size=np.int64(size)), [theta])


def test_a_dynamically_quantised_layer():
    model = model_of(
        """g (float[n, 8] x) => (y) {
            q, scale, zero = DynamicQuantizeLinear (x)
            sums = MatMulInteger (q, w, zero, zeros)
            real = Cast <to = 1> (sums)
            y = Mul (real, scale)
        }""",
        w=(normal(8, 3) * 40).astype(np.int8),
        zeros=np.int8([1, 0, -2]),
    )
    assert_matches_onnxruntime(model, [normal(5, 8)], [np.zeros((5, 8), np.float32)])


def test_a_loop_that_stops_early_grows_and_records():
    model = model_of(
        """g (int64 most, float[n] x) => (grown, sums) {
            going = Constant <value = bool {1}> ()
            grown, sums = Loop (most, going, x) <body = b (int64 i, bool c, float[m] v) =>
                (bool again, float[k] next, float total) {
                next = Concat <axis = 0> (v, x)
                total = ReduceSum <keepdims = 0> (next)
                again = Less (total, limit)
            }>
        }""",
        limit=np.float32(10),
    )
    x = np.float32([1, 2])
    assert_matches_onnxruntime(model, *([np.int64(n), x] for n in (0, 2, 2**63 - 1)))


def test_a_sequence_built_in_a_loop():
    model = model_of(
        """g (int64 count, float[2, 3] x) => (joined, last) {
            empty = SequenceEmpty ()
            full = Loop (count, , empty) <body = b (int64 i, bool c, seq(float[2, 3]) s) =>
                (bool again, seq(float[2, 3]) more) {
                factor = Cast <to = 1> (i)
                item = Mul (x, factor)
                more = SequenceInsert (s, item)
                again = Identity (c)
            }>
            joined = ConcatFromSequence <axis = 1> (full)
            last = SequenceAt (full, back)
        }""",
        back=np.int64(-1),
    )
    assert_matches_onnxruntime(model, [np.int64(3), normal(2, 3)])


def test_a_branch_that_decides_a_rank():
    """This is how PyTorch exports `squeeze` of a dynamic axis."""
    model = model_of(
        """g (float[3, n] x) => (y) {
            size = Shape <start = 1> (x)
            single = Equal (size, one)
            z = If (single) <then_branch = a () => (s) { s = Squeeze (x, one) },
                             else_branch = b () => (t) { t = Identity (x) }>
            y = Softmax (z)
        }""",
        one=np.int64([1]),
    )
    assert_matches_onnxruntime(model, *([normal(3, n)] for n in (1, 2, 4, 1, 5)))


def test_functions_take_attributes_and_defaults():
    model = model_of(
        """g (float[n] x) => (y) { h = local.Twice <slope = 0.5> (x)  y = local.Leak (h) }
        <domain: "local", opset_import: ["": 18]>
        Leak <slope: float = 0.25> (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) }
        <domain: "local", opset_import: ["": 18, "local": 1]>
        Twice <slope> (a) => (c) {
            b = local.Leak <slope: float = @slope> (a)
            c = local.Leak <slope: float = @slope> (b)
        }"""
    )
    assert backend.run_model(model, [np.float32([-16, 3])]).y.tolist() == [-1, 3]


def test_random_operators_have_their_distributions():
    model = model_of(
        """g (float[4000] p) => (coins, uniform, gauss) {
            coins = Bernoulli <seed = 1.0> (p)
            uniform = RandomUniformLike <seed = 2.0, low = 2.0, high = 6.0> (p)
            gauss = RandomNormal <seed = 3.0, shape = [4000], mean = -1.0, scale = 3.0> ()
        }"""
    )
    results = backend.run_model(model, np.full(4000, 0.2, np.float32))
    moments = [(x.mean(), x.std()) for x in results]
    np.testing.assert_allclose(moments, [(0.2, 0.4), (4, 4 / 12**0.5), (-1, 3)], rtol=0.12)


def test_the_backend_takes_names_defaults_and_lone_nodes():
    model = model_of("g (float[2] x, float[2] b) => (y) { y = Add (x, b) }", b=np.float32([1, 2]))
    prepared, x = backend.prepare(model), np.float32([10, 20])
    assert prepared.run(x)["y"].tolist() == [11, 22]
    assert prepared.run({"x": x, "b": x})[0].tolist() == [20, 40]
    with pytest.raises(ValueError, match=r"takes \['x'\]"):
        prepared.run({"z": x})
    assert backend.run_node(onnx.helper.make_node("Neg", ["a"], ["b"]), [x])[0].tolist() == [
        -10,
        -20,
    ]
    assert backend.is_compatible(model)
    assert not backend.is_compatible(model, "CUDA")
