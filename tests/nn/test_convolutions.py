import itertools

import numpy as np
import pytest

import graphc as tf
from graphc import ir
from graphc.ops.arrays.gradients import pull_back
from graphc.ops.nn.convolution import Convolution
from graphc.ops.nn.windows import Sliding, windows
from graphc.passes.costs import operations
from graphc.passes.remove_dead_code import remove_dead_code
from tests.nn.support import check, normal, raw, with_gradients
from tests.oracle import assert_same, evaluate


@pytest.mark.parametrize(
    ("width", "strides", "padding"),
    [
        ((3, 3), (1, 1), "SAME"),
        ((3, 2), (1, 1), "VALID"),
        ((3, 3), (2, 2), "SAME"),
        ((4, 5), (2, 3), "VALID"),
        ((1, 2), (2, 3), "SAME"),
        ((2, 3), (1, 2), [[0, 0], [3, 0], [1, 4], [0, 0]]),
    ],
)
def test_conv2d(width, strides, padding):
    check(
        lambda tf, x, w: tf.nn.conv2d(x, w, strides, padding),
        normal(2, 7, 8, 3),
        normal(*width, 3, 4),
    )


def test_second_derivatives():
    check(
        lambda tf, x, w: tf.nn.conv2d(x, w, 2, "SAME"),
        normal(1, 5, 4, 2),
        normal(3, 3, 2, 2),
        order=2,
        ways=["fed"],
    )


def test_one_and_three_dimensions():
    check(lambda tf, x, w: tf.nn.conv1d(x, w, 2, "SAME"), normal(2, 9, 3), normal(3, 3, 2))
    check(
        lambda tf, x, w: tf.nn.convolution(x, w, "SAME", [1, 2, 2]),
        normal(1, 3, 4, 5, 2),
        normal(2, 2, 3, 2, 3),
        ways=["fed"],
    )


def test_atrous():
    check(
        lambda tf, x, w: tf.nn.atrous_conv2d(x, w, 2, "SAME"),
        normal(1, 7, 6, 2),
        normal(3, 2, 2, 3),
        ways=["fed"],
    )


def test_depthwise_and_separable():
    x, w = normal(2, 6, 5, 3), normal(3, 3, 3, 2)
    check(lambda tf, x, w: tf.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME"), x, w)
    check(
        lambda tf, x, w, p: tf.nn.separable_conv2d(x, w, p, [1] * 4, "VALID", [2, 1]),
        x,
        w,
        normal(1, 1, 6, 4),
        ways=["fed"],
    )


def test_transposed():
    check(
        lambda tf, x, w: tf.nn.conv2d_transpose(x, w, [tf.shape(x)[0], 7, 8, 2], 2),
        normal(2, 4, 4, 3),
        normal(5, 4, 2, 3),
    )
    check(
        lambda tf, x, w: tf.nn.conv_transpose(x, w, [2, 10, 2], 3, "VALID"),
        normal(2, 3, 3),
        normal(2, 2, 3),
        ways=["fed"],
    )


def test_filter_gradient_op():
    check(
        lambda tf, x, g: tf.nn.conv2d_backprop_filter(x, [2, 3, 3, 2], g, [1, 2, 1, 1], "SAME"),
        normal(2, 5, 4, 3),
        normal(2, 3, 4, 2),
    )


def same_in_graphc(build, reference, *values):
    """For what TensorFlow's CPU kernels lack."""
    got, want = (evaluate(tf, "fed", with_gradients(f), *values)[0] for f in (build, reference))
    for pair in zip(got, want, strict=True):
        assert_same(*pair, atol=1e-4)


def test_groups_are_separate_convolutions():
    def apart(tf, x, w):
        pairs = zip(tf.split(x, 2, 3), tf.split(w, 2, 3), strict=True)
        return tf.concat([tf.nn.conv2d(a, b, [1, 2], "SAME") for a, b in pairs], 3)

    same_in_graphc(
        lambda tf, x, w: tf.nn.conv2d(x, w, [1, 2], "SAME"),
        apart,
        normal(2, 4, 5, 4),
        normal(3, 3, 2, 6),
    )


def test_channels_first():
    def transposed(tf, x, w):
        y = tf.nn.conv2d(tf.transpose(x, [0, 2, 3, 1]), w, [2, 1], "SAME")
        return tf.transpose(y, [0, 3, 1, 2])

    same_in_graphc(
        lambda tf, x, w: tf.nn.conv2d(x, w, [1, 1, 2, 1], "SAME", data_format="NCHW"),
        transposed,
        normal(2, 3, 5, 4),
        normal(3, 2, 3, 2),
    )


def test_stride_with_dilation():
    same_in_graphc(
        lambda tf, x, w: tf.nn.conv2d(x, w, 2, "VALID", dilations=2),
        lambda tf, x, w: tf.nn.conv2d(x, w, 1, "VALID", dilations=2)[:, ::2, ::2],
        normal(1, 9, 8, 2),
        normal(3, 2, 2, 2),
    )


def test_empty_batch(sess):
    x, w = tf.zeros([0, 5, 5, 2]), tf.ones([3, 3, 2, 4])
    y = tf.nn.conv2d(x, w, 2, "SAME")
    y, for_x, for_w = sess.run([y, *tf.gradients(y, [x, w])])
    assert (y.shape, for_x.shape) == ((0, 3, 3, 4), (0, 5, 5, 2))
    assert_same(for_w, np.zeros([3, 3, 2, 4], np.float32))


def test_input_gradient_of_a_filter_as_wide_as_the_image_multiplies_no_padding():
    convolution = Convolution(Sliding.parse(4, [1, 1, 1, 1], "VALID"), channels_first=False)
    function = ir.trace(
        lambda w, g: [convolution.input_gradient((1, 9, 50, 1), w, g)],
        ir.TensorType(ir.F32, (3, 50, 1, 4)),
        ir.TensorType(ir.F32, (1, 7, 1, 4)),
    )
    remove_dead_code(function)
    products = [node for node in function.nodes if node.primitive is ir.DOT]
    assert sum(map(operations, products)) == 2 * 7 * 3 * 50 * 4


def test_strided_input_gradient_multiplies_no_inserted_zeros():
    convolution = Convolution(Sliding.parse(4, [1, 2, 2, 1], "SAME"), channels_first=False)
    function = ir.trace(
        lambda w, g: [convolution.input_gradient((1, 8, 8, 1), w, g)],
        ir.TensorType(ir.F32, (3, 3, 1, 1)),
        ir.TensorType(ir.F32, (1, 4, 4, 1)),
    )
    weights = sum(node.operands[1].size for node in function.nodes if node.primitive is ir.DOT)
    assert weights == 9


@pytest.mark.parametrize(
    ("shape", "strides", "padding", "message"),
    [
        ([1, 2, 5, 2], 1, "VALID", "does not fit in 2"),
        ([1, 5, 5, 3], 1, "SAME", "depth 3"),
        ([1, 5, 5, 2], [2, 1, 1, 1], "SAME", "batch and depth"),
        ([1, 5, 5, 2], 0, "SAME", "positive"),
        ([1, 5, 5, 2], 1, "same", "padding"),
        ([5, 5, 2], 1, "SAME", "rank 4"),
    ],
)
def test_bad_convolutions(shape, strides, padding, message):
    with pytest.raises(ValueError, match=message):
        tf.nn.conv2d(tf.zeros(shape), tf.zeros([3, 3, 2, 2]), strides, padding)


def test_wrong_output_shape_fails_at_run_time(sess):
    shape = tf.placeholder(tf.int32, [4])
    y = tf.nn.conv2d_transpose(tf.ones([1, 2, 2, 1]), tf.ones([3, 3, 1, 1]), shape, 2)
    with pytest.raises(tf.errors.InvalidArgumentError, match="out_backprop"):
        sess.run(y, {shape: [1, 9, 9, 1]})


@pytest.mark.parametrize(
    ("ksize", "strides", "padding"), [(2, 2, "VALID"), (3, 2, "SAME"), ([2, 3], [3, 1], "SAME")]
)
def test_pooling_with_ties(ksize, strides, padding):
    def build(tf, x):
        return [pool(x, ksize, strides, padding) for pool in (tf.nn.max_pool, tf.nn.avg_pool)]

    check(build, normal(2, 7, 6, 2).round())


def test_pooling_in_other_ranks():
    check(
        lambda tf, x: [tf.nn.max_pool1d(x, 3, 2, "SAME"), tf.nn.pool(x, [2], "AVG", "VALID", [3])],
        normal(2, 8, 2),
        ways=["fed"],
    )
    check(
        lambda tf, x: [tf.nn.max_pool3d(x, 2, 2, "SAME"), tf.nn.avg_pool3d(x, 2, 1, "SAME")],
        normal(1, 3, 4, 5, 2),
        ways=["fed"],
    )


def test_argmax_and_gradient_ops():
    window = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}

    def build(tf, x, g):
        top, where = tf.nn.max_pool_with_argmax(x, **window)
        return [
            top,
            where,
            tf.nn.max_pool_with_argmax(x, **window, include_batch_in_index=True).argmax,
            raw(tf, "MaxPoolGradWithArgmax", x, g, where, **window),
            raw(tf, "MaxPoolGrad", x, top, g, **window),
            raw(tf, "MaxPoolGradV2", x, top, g, window["ksize"], window["strides"], padding="SAME"),
            raw(tf, "AvgPoolGrad", tf.shape(x), g, **window),
        ]

    check(build, normal(2, 5, 5, 2).round(), normal(2, 3, 3, 2), order=0)


def test_morphology_and_patches():
    def build(tf, x, w):
        options = [1, 2, 1, 1], [1, 1, 2, 1], "SAME"
        patches = tf.extract_image_patches(x, [1, 2, 3, 1], *options)
        return [tf.nn.dilation2d(x, w, *options), tf.nn.erosion2d(x, w, *options), patches]

    check(build, normal(2, 5, 6, 2), normal(3, 2, 2))


def test_gradient_inside_a_loop_with_a_growing_image():
    def build(tf, x, w):
        def body(i, x):
            y = tf.nn.max_pool(tf.nn.conv2d(x, w, 2, "SAME"), 2, 1, "SAME")
            return i + 1, tf.concat([x, tf.tile(y, [1, 1, 2, 1])], 1)

        shapes = [tf.TensorShape([]), tf.TensorShape([1, None, 4, 2])]
        return tf.while_loop(lambda i, x: i < 2, body, [0, x], shapes)[1]

    check(build, normal(1, 3, 4, 2), normal(3, 3, 2, 2), ways=["fed"])


def test_input_gradient_by_phases_in_every_small_geometry():
    """Against the windows' own derivative, with sizes known early and only at run time."""
    rng = np.random.default_rng(0)
    for size, width, stride, low in itertools.product(
        (4, 5, 7), range(1, 5), range(1, 5), (None, 0, 3)
    ):
        paddings = None if low is None else ((0, 0), (low, 1), (0, 0))
        sliding = Sliding((1, stride, 1), (1, 1, 1), paddings)
        convolution = Convolution(sliding, channels_first=False)
        count = sliding.axis(1, size, width).windows
        arrays = [rng.normal(size=shape) for shape in ((1, size, 2), (width, 2, 3), (1, count, 3))]

        def both(x, w, g, convolution=convolution):
            axes = {1: convolution.sliding.axis(1, x.shape[1], w.shape[0])}
            plain = pull_back(lambda x: ir.dot(windows(x, axes), w, "nxic,icf->nxf"), x, g)
            return [convolution.input_gradient(x.shape, w, g), plain]

        known = [x.shape for x in arrays]
        late = [(1, ir.Symbol(), 2), (ir.Symbol(), 2, 3), (1, ir.Symbol(), 3)]
        for shapes in (known, late):
            function = ir.trace(both, *(ir.TensorType(ir.F64, shape) for shape in shapes))
            ir.erase_custom_derivatives(function)
            assert_same(*ir.interpret(function, *arrays))
