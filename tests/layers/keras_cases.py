"""Keras's layers and backend. TensorFlow 1.15's answers are in keras_cases.json."""

import json

import numpy as np

from tests.layers.support import fed, fingerprint, run_layers
from tests.recorded import sample

FIRST = {"data_format": "channels_first"}
STEPS, IMAGE, VOLUME = (2, 7, 3), (2, 6, 5, 3), (2, 4, 3, 4, 2)


def case_dense_and_activations(tf):
    L = tf.keras.layers
    names = [
        "elu",
        "exponential",
        "hard_sigmoid",
        "linear",
        "selu",
        "softmax",
        "softplus",
        "softsign",
    ]
    return run_layers(
        tf,
        (L.Dense(4, "relu", kernel_regularizer="l1_l2", activity_regularizer="l2"), (2, 3)),
        (
            L.Dense(
                2, use_bias=False, kernel_constraint="max_norm", kernel_initializer="he_normal"
            ),
            STEPS,
        ),
        *[(L.Activation(name), STEPS) for name in names],
        (L.ActivityRegularization(0.5, 0.25), STEPS),
        (L.LeakyReLU(0.25), STEPS),
        (L.PReLU(shared_axes=[1]), IMAGE),
        (L.ELU(0.5), STEPS),
        (L.ThresholdedReLU(0.125), STEPS),
        (L.Softmax(1), STEPS),
        (L.ReLU(0.25, 0.5, 0.125), STEPS),
    )


def case_convolutions(tf):
    L = tf.keras.layers
    return run_layers(
        tf,
        (L.Conv1D(2, 3, padding="causal", dilation_rate=2), STEPS),
        (L.Conv2D(2, (3, 2), 2, "same", activation="tanh"), IMAGE),
        (L.Conv3D(2, 2), VOLUME),
        (L.Conv2DTranspose(2, 3, 2), IMAGE),
        (L.Conv2DTranspose(2, (3, 4), 2, "same", output_padding=(0, 1)), IMAGE),
        (L.Conv3DTranspose(1, 2, (1, 2, 3), "same"), VOLUME),
        (L.DepthwiseConv2D(3, depth_multiplier=2), IMAGE),
        (L.SeparableConv1D(2, 3, 2, depth_multiplier=2), STEPS),
        (L.SeparableConv2D(2, 2, padding="same", dilation_rate=2), IMAGE),
        (L.LocallyConnected1D(2, 3, 2), STEPS),
        (L.LocallyConnected2D(2, (3, 2), (2, 1)), IMAGE),
        (L.LocallyConnected2D(2, 2, **FIRST), IMAGE),
        (L.TimeDistributed(L.Conv2D(2, 2)), VOLUME),
    )


def case_pooling_and_reshaping(tf):
    L = tf.keras.layers
    return run_layers(
        tf,
        (L.MaxPool1D(), STEPS),
        (L.AvgPool1D(3, 2, "same"), STEPS),
        (L.MaxPool2D((2, 3), 1), IMAGE),
        (L.AvgPool3D(), VOLUME),
        (L.GlobalMaxPool2D(**FIRST), IMAGE),
        (L.GlobalAvgPool1D(), STEPS),
        (L.GlobalAvgPool3D(), VOLUME),
        (L.Reshape((15, 2, 3)), IMAGE),
        (L.Flatten(**FIRST), IMAGE),
        (L.Permute((3, 1, 2)), IMAGE),
        (L.RepeatVector(3), (2, 3)),
        (L.UpSampling1D(3), STEPS),
        (L.UpSampling2D((2, 3), **FIRST), IMAGE),
        (L.UpSampling2D(interpolation="bilinear"), IMAGE),
        (L.UpSampling3D((1, 2, 1)), VOLUME),
        (L.ZeroPadding1D((1, 2)), STEPS),
        (L.ZeroPadding2D((1, 2), **FIRST), IMAGE),
        (L.ZeroPadding3D(), VOLUME),
        (L.Cropping1D((2, 0)), STEPS),
        (L.Cropping2D(((1, 0), (0, 2)), **FIRST), IMAGE),
        (L.Cropping3D(), VOLUME),
    )


def case_merges_and_attention(tf):
    L = tf.keras.layers
    kinds = [L.Add, L.Multiply, L.Average, L.Maximum, L.Minimum]
    return run_layers(
        tf,
        *[(kind(), [STEPS, (2, 3), STEPS]) for kind in kinds],
        (L.Subtract(), [STEPS, STEPS]),
        (L.Concatenate(1), [STEPS, (2, 1, 3)]),
        (L.Dot(1, normalize=True), [(2, 3), (2, 3)]),
        (L.Dot((1, 2)), [STEPS, (2, 4, 7)]),
        (L.Attention(use_scale=True, causal=True), [STEPS, (2, 7, 2), STEPS]),
        (L.AdditiveAttention(), [STEPS, (2, 4, 3)]),
    )


def case_normalization_in_training(tf):
    L = tf.keras.layers
    tf.keras.backend.set_learning_phase(1)
    return run_layers(
        tf,
        (L.BatchNormalization(momentum=0.5), IMAGE),
        (L.BatchNormalization(1, 0.5, scale=False, beta_regularizer="l2"), STEPS),
        (L.BatchNormalization([1, 2], 0.5), STEPS),
        (L.BatchNormalization(momentum=0.5, virtual_batch_size=2), (4, 3)),
        (
            L.BatchNormalization(
                momentum=0.5, renorm=True, renorm_clipping={"rmin": 0.5, "dmax": 0.05}
            ),
            STEPS,
        ),
        (L.LayerNormalization([1, 3]), IMAGE),
        (L.Dropout(0.5, (None, 1, 3), seed=1), STEPS),
        (L.SpatialDropout1D(0.5, seed=2), STEPS),
    )


def case_masks(tf):
    L = tf.keras.layers
    ids = tf.constant([[1, 2, 0], [3, 0, 0]])
    words = L.Embedding(4, 2, mask_zero=True, embeddings_initializer="ones")(ids)
    steps = L.Masking(1.0)(tf.constant([[[1.0, 1.0], [1.0, 2.0], [3.0, 4.0]]] * 2))
    carried = [
        words,
        steps,
        L.Dropout(0.5)(words),
        L.TimeDistributed(L.Dense(1, kernel_initializer="ones"))(words),
        L.add([words, steps]),
        L.concatenate([words, steps]),
        L.concatenate([words, steps], 1),
        L.Attention()([words, steps]),
    ]
    return tf.keras.backend.get_session().run(
        [carried, [x._keras_mask for x in carried], L.GlobalAvgPool1D()(steps)]
    )


def case_nested_layers(tf):
    L = tf.keras.layers

    class Block(L.Layer):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.steps = [L.Dense(3, kernel_regularizer="l2")]
            self.steps.append(L.BatchNormalization())
            self.last = {"a": L.Dense(2, trainable=False)}

        def build(self, input_shape):
            self.gain = self.add_weight("gain", [input_shape[-1]], initializer="ones")
            self.calls = tf.Variable(0, trainable=False, name="calls")

        def call(self, x, training=None):
            self.add_loss(tf.reduce_sum(x))
            return self.last["a"](self.steps[1](self.steps[0](x * self.gain)))

    def state():
        groups = [block.trainable_weights, block.non_trainable_weights, block.weights]
        counts = [block.losses, block.updates, block.get_updates_for(x)]
        return [[[w.name for w in group] for group in groups], [len(found) for found in counts]]

    block, x = Block(), tf.placeholder(tf.float32, [None, 4])
    block(x, training=True)
    block(tf.placeholder(tf.float32, [None, 4]), training=False)
    before = state()
    block.trainable = False
    return before, state()[1], [w.name for w in block.trainable_weights], block.count_params()


def case_constraints_and_initializers(tf):
    C, w = tf.keras.constraints, tf.constant(sample("w", 3, 4) * 4)
    constraints = [C.MaxNorm(1.5), C.NonNeg(), C.UnitNorm(1), C.MinMaxNorm(1.5, 2.0, 0.5)]
    names = [
        "uniform",
        "normal",
        "truncated_normal",
        "glorot_normal",
        "lecun_uniform",
        "orthogonal",
        "identity",
    ]
    configs = [tf.keras.initializers.serialize(tf.keras.initializers.get(x)) for x in names]
    return tf.Session().run([c(w) for c in constraints]), json.dumps(configs, sort_keys=True)


def case_backend(tf):
    K = tf.keras.backend
    x, cube = fed(tf, "x", (2, 3)), fed(tf, "cube", STEPS)
    p, hot = tf.abs(x) + 0.1, tf.constant([[0.0, 1, 0], [1, 0, 0]])
    image, scale = fed(tf, "image", IMAGE), K.variable([1.0, 2, 3])
    logits = K.softmax(cube)
    tensors = [
        K.dot(cube, K.transpose(x)),
        K.dot(x, K.permute_dimensions(cube, (0, 2, 1))),
        K.batch_dot(cube, x, (2, 1)),
        K.mean(x > 0, 1),
        K.std(cube, [0, 1], True),
        K.sqrt(x),
        K.clip(x, -0.1, 0.2),
        K.repeat_elements(cube, 2, 1),
        K.batch_flatten(cube),
        K.switch(x[:, 0] > x[:, 1], cube, -cube),
        K.in_test_phase(x, -x),
        K.binary_crossentropy(hot, p),
        K.binary_crossentropy(hot, K.sigmoid(x * 80)),
        K.categorical_crossentropy(hot, p),
        K.categorical_crossentropy(hot, K.softmax(x * 80)),
        K.sparse_categorical_crossentropy(tf.constant([[1.0], [2.0]]), p),
        *K.normalize_batch_in_training(image, scale, scale, [0, 1, 2]),
        K.ctc_batch_cost(
            tf.constant([[0, 1], [1, 0]]), logits, tf.constant([[7], [5]]), tf.constant([[2], [1]])
        ),
        K.cast(K.ctc_decode(logits, [7, 5])[0][0], "float32"),
        K.arange(4, dtype="float32"),
        K.gradients(K.sum(K.square(x)), [x])[0],
    ]
    count, step = K.zeros(()), K.placeholder(())
    advance = K.function([step], [step * 2], updates=[(count, count + step)])
    results = [advance([np.float32(2)]), advance([np.float32(3)]), K.get_value(count)]
    return [fingerprint(y) for y in K.batch_get_value(tensors)], results


def case_call_heeds_training(tf):
    """A program may go round `__call__`. Batch normalisation shows which mode it got."""
    L, x = tf.keras.layers, tf.placeholder_with_default(sample("x", 4, 2, 3), [None, 2, 3])
    start = tf.keras.Input((2, 3))
    layers = [
        tf.keras.Model(start, L.BatchNormalization()(start)),
        tf.keras.Sequential([L.BatchNormalization()]),
        L.TimeDistributed(L.BatchNormalization()),
    ]
    for layer in layers:
        layer(x)
    both = L.Bidirectional(L.SimpleRNN(1, "linear", False, "ones", "zeros", dropout=0.9999))
    both(x)
    tensors = [layer.call(x, mode) for layer in [*layers, both] for mode in (True, False)]
    return [fingerprint(y) for y in tf.keras.backend.batch_get_value(tensors)]
