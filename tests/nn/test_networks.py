"""Passes that work across layers: layouts, folded scales, and products that write into padding."""

import re

import pytest

import graphc
from tests.oracle import assert_matches_tensorflow
from tests.recorded import sample


def network(tf, x, layout):
    """A frozen inverted residual block and pooling. TensorFlow runs it with channels last."""
    first = layout == "NCHW" and tf is graphc
    layout = "NCHW" if first else "NHWC"

    def normalized(x, name):
        count = int(x.shape[1 if first else 3])
        scale, offset, mean, variance = (sample(name + part, count) + 0.6 for part in "somv")
        options = {"data_format": layout, "is_training": False}
        return tf.nn.fused_batch_norm(x, scale, offset, mean, variance, **options)[0]

    def convolved(x, convolve, *shape):
        y = convolve(x, sample("w", *shape), [1] * 4, "SAME", data_format=layout)
        return tf.nn.relu6(normalized(y, str(shape)))

    x = convolved(tf.transpose(x, [0, 3, 1, 2]) if first else x, tf.nn.conv2d, 3, 3, 3, 8)
    y = convolved(x, tf.nn.conv2d, 1, 1, 8, 40)
    y = convolved(y, tf.nn.depthwise_conv2d, 3, 3, 40, 1)
    y = tf.concat([x + convolved(y, tf.nn.conv2d, 1, 1, 40, 8), x], 1 if first else 3)
    y = tf.nn.max_pool(convolved(y, tf.nn.conv2d, 1, 1, 16, 20) - 9, 3, 2, "SAME", layout)
    return tf.reduce_mean(y, 2 if first else 1)[:, 3:4, 3:4], tf.reduce_sum(y)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize("batch", [1, 9])
def test_a_frozen_network(layout, batch):
    def build(tf, x):
        x.set_shape([None, 26, 23, 3])
        return network(tf, x, layout)

    assert_matches_tensorflow(build, sample("x", batch, 26, 23, 3), ways=["fed", "symbolic"])


def test_channels_first_costs_no_transposition_between_layers():
    x = graphc.placeholder(graphc.float32, [1, 26, 23, 3])
    text = graphc.compile(network(graphc, x, "NCHW")[1], x).ir("optimized")
    assert not re.search(r"transpose %\d", text)
    assert "margins" in text
    assert " = mul " not in text
