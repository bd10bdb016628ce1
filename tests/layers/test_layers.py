"""What has no recorded answer: errors, configs, randomness and sessions."""

import json

import numpy as np
import pytest

import graphc as tf

L, K, slim = tf.keras.layers, tf.keras.backend, tf.contrib.slim


def batch(*shape):
    return tf.placeholder(tf.float32, [None, *shape])


LAYERS = [
    (lambda: L.Dense(3, "relu", kernel_regularizer="l2", bias_constraint="non_neg"), (5, 4)),
    (lambda: L.Conv2DTranspose(2, 3, 2, output_padding=1), (None, 4, 3)),
    (lambda: L.DepthwiseConv2D(2, dilation_rate=2), (6, 6, 3)),
    (lambda: L.BatchNormalization(renorm=True), (4,)),
    (lambda: L.Embedding(5, 2, mask_zero=True, input_length=3), (3,)),
    (lambda: L.Reshape((-1, 2)), (3, 4)),
    (lambda: L.SpatialDropout2D(0.5, "channels_first"), (2, 3, 3)),
    (lambda: L.UpSampling1D(3), (None, 2)),
    (lambda: L.ZeroPadding2D(((1, 0), (2, 3))), (4, 4, 1)),
    (lambda: L.TimeDistributed(L.Conv1D(2, 2)), (None, 5, 3)),
]


@pytest.mark.parametrize(("make", "shape"), LAYERS)
def test_a_config_survives_json_and_gives_the_same_layer(make, shape):
    layer = make()
    predicted = layer.compute_output_shape((None, *shape))
    y = layer(batch(*shape))
    text = json.dumps(L.serialize(layer))
    copy = L.deserialize(json.loads(text))
    assert copy(batch(*shape)).shape.as_list() == y.shape.as_list() == predicted.as_list()
    assert json.dumps(L.serialize(copy)) == text
    assert copy.count_params() == layer.count_params()


@pytest.mark.parametrize(
    "make",
    [
        lambda **format: L.Conv1D(2, 3, padding="causal", **format),
        lambda **format: L.Conv2D(2, 3, 2, "same", **format),
        lambda **format: L.Conv2DTranspose(2, 3, 2, **format),
        lambda **format: L.Conv3D(2, 2, **format),
        lambda **format: L.SeparableConv1D(2, 3, **format),
        lambda **format: L.AvgPool1D(**format),
        lambda **format: L.MaxPool2D(**format),
    ],
)
def test_channels_first_is_channels_last_transposed(make):
    last, first = make(data_format="channels_last"), make(data_format="channels_first")
    x = np.random.default_rng(0).normal(size=(2, *[5] * last.rank, 3)).astype(np.float32)
    want, got = last(x), first(np.moveaxis(x, -1, 1))
    weights = [np.random.default_rng(1).normal(size=w.shape) for w in last.get_weights()]
    last.set_weights(weights)
    first.set_weights(weights)
    np.testing.assert_allclose(np.moveaxis(K.eval(got), 1, -1), K.eval(want), atol=1e-5)


@pytest.mark.parametrize(
    ("make", "variance"),
    [
        (lambda: L.Dropout(0.5), 2.0),
        (lambda: L.GaussianNoise(1.0), 2.0),
        (lambda: L.GaussianDropout(0.5), 2.0),
        (lambda: L.AlphaDropout(0.3), 1.0),
    ],
)
def test_noise_follows_the_learning_phase(make, variance):
    tf.set_random_seed(0)
    np.random.seed(0)
    x, values = batch(100), np.random.default_rng(0).normal(size=(200, 100)).astype(np.float32)
    run = K.function([x, K.learning_phase()], [make()(x)])
    np.testing.assert_array_equal(run([values, 0])[0], values)
    (noisy,) = run([values, 1])
    assert np.mean(noisy != values) > 0.99
    assert (noisy.mean(), noisy.var()) == pytest.approx((0, variance), abs=0.15)


def test_calls_are_recorded():
    first, second = L.Dense(2), L.Dropout(0.5)
    x = batch(3)
    hidden = first(x)
    outputs = [second(hidden, training=True), second(first(x))]
    assert outputs[1]._keras_history == (second, 1, 0)
    assert second.inbound_nodes[0].arguments == {"training": True}
    assert second.inbound_nodes[0].inbound_layers == [first]
    assert (first.input, first.output, first.output_shape) == (x, hidden, (None, 2))
    assert second.get_output_at(1) is outputs[1]


def test_the_training_flag_reaches_layers_inside():
    class Inner(L.Layer):
        def call(self, x, **kwargs):
            return x + int(kwargs.get("training", 5))

    outer = L.TimeDistributed(Inner())
    flags = [{"training": True}, {"training": False}, {}]
    found = K.batch_get_value([outer(tf.zeros([1, 1, 1]), **flag) for flag in flags])
    assert np.ravel(found).tolist() == [1, 0, 5]


def test_sizes_may_be_dimensions():
    x = batch(4, 4, 6)
    y = slim.conv2d_transpose(x, x.shape[3] // 2, x.shape[1:3], 2)
    assert tf.layers.dense(y, x.shape[3]).shape.as_list() == [None, 8, 8, 6]


def test_keras_initialises_only_what_has_no_value():
    given = L.Embedding(2, 1, weights=[np.array([[1.0], [2.0]])])(tf.constant([1, 0]))
    np.testing.assert_array_equal(K.eval(given), [[2], [1]])
    dense = L.Dense(1, kernel_initializer="zeros")
    dense(given)
    with tf.Session() as session:
        dense.kernel.load([[7.0]], session)
        assert [w.tolist() for w in dense.get_weights()] == [[[7.0]], [0.0]]


def test_lambda_takes_arguments_and_never_loads_code():
    def scaled(x, factor, training=None):
        return x * factor * (2 if training else 1)

    layer = L.Lambda(scaled, output_shape=(2,), arguments={"factor": 3.0}, name="mine")
    np.testing.assert_array_equal(K.eval(layer(tf.ones([1, 2]), training=True)), [[6, 6]])
    assert layer.output_shape == (1, 2)
    assert layer.compute_output_shape((5, 9)) == [5, 2]
    assert L.Lambda(lambda x: x[:, :1]).compute_output_shape((5, 9)) == [5, 1]
    stored = {**layer.get_config(), "function": ["4wEAAAA=", None, None], "function_type": "lambda"}
    with pytest.raises(ValueError, match=r"custom_objects\['mine'\]"):
        L.Lambda.from_config(stored)
    assert L.Lambda.from_config(stored, {"mine": scaled}).function is scaled


def test_a_layer_may_be_built_inside_a_loop():
    def step(i, x):
        return i + 1, tf.layers.dense(
            x, 1, kernel_initializer=tf.constant_initializer(2), kernel_regularizer=tf.nn.l2_loss
        )

    _, y = tf.while_loop(lambda i, x: i < 3, step, (0, tf.ones([1, 1])))
    assert K.batch_get_value([y, tf.losses.get_regularization_loss()]) == [8, 2]


def shared_with_another_width():
    layer = L.Dense(2)
    layer(batch(3))
    layer(batch(4))


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: L.Dense(), TypeError, "Dense.*units"),
        (lambda: L.Dense(2, unit=3), TypeError, "unit"),
        (lambda: L.Dense(2, "rellu"), ValueError, "Unknown activation function: rellu"),
        (lambda: L.Dense(2, "Catalog"), ValueError, "Unknown activation"),
        (lambda: L.deserialize({"class_name": "lazy", "config": {}}), ValueError, "Unknown layer"),
        (lambda: L.Dense(2)(batch(None)), ValueError, "needs the size of axis -1"),
        (shared_with_another_width, ValueError, "expected axis -1 to have size 3"),
        (lambda: L.Conv2D(1, 3)(batch(4, 4)), ValueError, "conv2d.*expected ndim=4"),
        (lambda: L.Conv2D(1, (3, 3, 3)), ValueError, "kernel_size"),
        (lambda: L.Conv2D(1, 3, padding="causal"), ValueError, "padding"),
        (lambda: L.Reshape((5, -1))(batch(3, 4)), ValueError, "cannot give"),
        (lambda: L.Add()(batch(2)), ValueError, "list of at least 2"),
        (lambda: L.BatchNormalization(3)(batch(2)), ValueError, "Invalid axis"),
        (
            lambda: tf.layers.dense(batch(2), 1, reuse=True),
            ValueError,
            "dense/kernel does not exist",
        ),
        (lambda: tf.layers.dense(batch(2), 1, unit=1), TypeError, r"dense\(\).*unit"),
        (lambda: slim.conv2d(batch(2, 2, 1), 1), TypeError, r"convolution2d\(\).*kernel_size"),
        (lambda: slim.arg_scope([tf.nn.relu]).__enter__(), ValueError, "relu is not decorated"),
        (
            lambda: tf.get_variable("w", [2, 2], partitioner=lambda **_: [2, 2]),
            ValueError,
            "one axis",
        ),
    ],
)
def test_bad_input_is_named(build, error, message):
    with pytest.raises(error, match=message):
        build()
