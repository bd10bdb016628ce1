import numpy as np
import pytest

import graphc as tf
from tests.nn.support import check, normal, raw
from tests.oracle import assert_same

ACTIVATIONS = ["relu", "relu6", "elu", "selu", "softplus", "softsign", "leaky_relu", "swish"]
KINKS = np.float32([-100, -6, -1e-4, 0, 1e-4, 0.5, 6, 7, 100])


def test_activations_at_their_kinks():
    check(
        lambda tf, *xs: [getattr(tf.nn, f)(x) for f, x in zip(ACTIVATIONS, xs, strict=True)],
        *[KINKS] * len(ACTIVATIONS),
        atol=1e-6,
    )


def test_activation_gradient_ops():
    names = ["Relu", "Relu6", "Elu", "Selu", "Softplus", "Softsign", "LeakyRelu"]
    check(
        lambda tf, g, x: [raw(tf, f"{name}Grad", g, x) for name in names], normal(9), KINKS, order=0
    )


def test_softmax():
    def build(tf, x):
        return [f(x, axis) for f in (tf.nn.softmax, tf.nn.log_softmax) for axis in (None, 0, -2)]

    check(build, normal(2, 3, 5), order=2)


def test_half_precision():
    def build(tf, x):
        return [tf.nn.softmax(x), tf.nn.softplus(x), tf.nn.l2_loss(x), *tf.nn.moments(x, [0])]

    check(build, normal(4, 33, dtype=np.float16), order=0, rtol=4e-3, atol=1e-3)


def test_cross_entropies():
    def build(tf, x, y, ids):
        y = tf.nn.softmax(y)
        return [
            tf.nn.softmax_cross_entropy_with_logits(labels=y, logits=x),
            tf.nn.softmax_cross_entropy_with_logits_v2(y, x),
            tf.nn.sparse_softmax_cross_entropy_with_logits(labels=ids, logits=x),
        ]

    x, y, ids = normal(2, 3, 4), normal(2, 3, 4, seed=1), np.int64([[0, 3, 1], [2, 2, 0]])
    check(build, x, y, ids)
    # TensorFlow's second derivatives leave out the terms that mix logits and labels.
    check(lambda tf, x: build(tf, x, y, ids), x, order=2, ways=["fed"])
    check(
        lambda tf, x, y: tf.nn.softmax_cross_entropy_with_logits_v2(y, x, 1),
        normal(2, 3, 4),
        normal(2, 3, 4, seed=1),
        ways=["fed"],
    )


def test_elementwise_losses():
    def build(tf, x, y):
        return [
            tf.nn.sigmoid_cross_entropy_with_logits(labels=y, logits=x),
            tf.nn.log_poisson_loss(y * 3 + 0.1, x / 50, True),
            tf.nn.l2_loss(x),
            tf.nn.zero_fraction(x),
        ]

    labels = np.linspace(0, 1, 9, dtype=np.float32)
    check(build, KINKS, labels)
    check(lambda tf, x, y: tf.nn.weighted_cross_entropy_with_logits(y, x, 2.5), normal(9), labels)


@pytest.mark.parametrize("label", [-1, 3])
def test_label_out_of_range(sess, label):
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=[label], logits=[[1.0, 2, 3]])
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"label {label} is not in"):
        sess.run(loss)


def test_in_top_k():
    scores = np.float32([[1, 1, 0], [0, 2, 1], [np.nan, 0, 1], [3, 2, 1], [3, 2, 1]])
    check(
        lambda tf, x, ids: [tf.nn.in_top_k(x, ids, k) for k in (1, 2)],
        scores,
        [1, 2, 2, 3, 2],
        order=0,
    )


def test_bias():
    def build(tf, x, b):
        return [
            tf.nn.bias_add(x, b),
            tf.nn.bias_add(x, b, "NCHW"),
            tf.nn.xw_plus_b(x[0], x[1], b),
            tf.nn.crelu(x),
        ]

    check(build, normal(2, 3, 3), normal(3))
    with pytest.raises(ValueError, match="must have shape"):
        tf.nn.bias_add(tf.zeros([2, 3]), [1.0])


def test_moments_and_normalisation():
    def build(tf, x, w):
        mean, variance = tf.nn.moments(x, [0, 1])
        statistics = tf.nn.sufficient_statistics(x, [0], 0.5)
        return [
            tf.nn.batch_normalization(x, mean, variance, w, w * 2, 1e-3),
            tf.nn.weighted_moments(x, [2], w * w, keep_dims=True),
            tf.nn.normalize_moments(*statistics),
            tf.nn.l2_normalize(x, 1),
        ]

    check(build, normal(3, 2, 4), normal(4))


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_fused_batch_norm(layout):
    def build(tf, x, scale, offset):
        training = tf.nn.fused_batch_norm(x, scale, offset, data_format=layout)
        frozen = tf.nn.fused_batch_norm(
            x, scale, offset, [1.0, 2, 3], [2.0, 1, 4], 0.1, layout, False
        )
        return [training[0], *map(tf.stop_gradient, training[1:]), frozen[0]]

    check(build, normal(2, 3, 4, 3), normal(3), normal(3, seed=1), order=2, ways=["fed"], atol=1e-3)


def test_normalisation_gradient_ops():
    def build(tf, x, g, scale):
        saved = raw(
            tf, "FusedBatchNormV3", x, scale, scale, scale, scale, exponential_avg_factor=0.3
        )
        return [
            *saved[:3],
            *raw(tf, "FusedBatchNormGradV3", g, x, scale, *saved[3:])[:3],
            raw(tf, "LRNGrad", g, x, tf.nn.lrn(x, 1), depth_radius=1),
            raw(tf, "BiasAddGrad", g),
        ]

    check(build, normal(2, 3, 2, 4), normal(2, 3, 2, 4, seed=1), normal(4), order=0)


def test_local_response_normalization():
    check(
        lambda tf, x: [tf.nn.lrn(x, 2, 1.5, 0.3, beta) for beta in (0.5, 0.75, 1.2)],
        normal(1, 2, 2, 7),
    )


def test_fake_quantization():
    def build(tf, x, low, high):
        return [
            tf.fake_quant_with_min_max_args(x, -1, 1.3, 4),
            tf.fake_quant_with_min_max_vars(x, low[0], high[0], 3, True),
            tf.fake_quant_with_min_max_vars(x, low[0] * 0, high[0] * 0),
            tf.fake_quant_with_min_max_vars_per_channel(x, low, high),
        ]

    check(build, normal(9, 3), [-0.7, 0.2, -2.0], [0.9, 1.1, -0.5])


@pytest.mark.parametrize("op_type", ["BlockLSTM", "BlockLSTMV2"])
def test_block_lstm(op_type):
    def build(tf, *inputs):
        outputs = raw(tf, op_type, np.int64(3), *inputs, use_peephole=True, cell_clip=0.8)
        return [outputs[1][:3], outputs[6][:3]]

    states, peepholes = (
        [normal(2, 3, seed=s) for s in range(2)],
        [normal(3, seed=s) for s in range(3)],
    )
    values = normal(4, 2, 2), *states, normal(5, 12), *peepholes, normal(12)
    check(build, *values, order=0)
    if op_type == "BlockLSTM":  # TensorFlow differentiates the other with this one's gate order.
        check(lambda tf, *inputs: raw(tf, op_type, np.int64(4), *inputs)[6], *values, ways=["fed"])


def test_cells():
    x, h = normal(2, 2), normal(2, 3)
    check(
        lambda tf, *inputs: list(raw(tf, "GRUBlockCell", *inputs)),
        x,
        h,
        normal(5, 6),
        normal(5, 3),
        normal(6),
        normal(3),
        order=0,
    )
    check(
        lambda tf, *inputs: list(raw(tf, "LSTMBlockCell", *inputs)),
        x,
        h,
        -h,
        normal(5, 12),
        *[normal(3)] * 3,
        normal(12),
        order=0,
    )


def test_inputs_of_unknown_rank(sess):
    def build(x, ids):
        image = tf.nn.bias_add(tf.nn.conv2d(x, normal(2, 2, 2, 3), 1, "SAME"), normal(3))
        logits = tf.nn.max_pool(tf.nn.dropout(image, 0.5, seed=1), 2, 2, "VALID")
        return [
            tf.nn.softmax(x, 1),
            tf.nn.moments(x, [0, 1]),
            tf.nn.softmax_cross_entropy_with_logits_v2(tf.nn.softmax(x), x, 1),
            tf.nn.sparse_softmax_cross_entropy_with_logits(labels=ids, logits=x),
            tf.nn.embedding_lookup([normal(1, 2), normal(1, 2, seed=1)], ids, max_norm=1),
            tf.gradients(logits, x),
        ]

    values = normal(2, 4, 4, 2), np.int32(normal(2, 4, 4) > 0)
    inputs = tf.placeholder(tf.float32), tf.placeholder(tf.int32)
    got = sess.run(build(*inputs), dict(zip(inputs, values, strict=True)))
    want = sess.run(build(*map(tf.constant, values)))
    for pair in zip(tf.nest.flatten(got), tf.nest.flatten(want), strict=True):
        assert_same(*pair)
