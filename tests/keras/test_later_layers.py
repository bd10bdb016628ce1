"""Files in which tf_keras has made layers of plain functions."""

import numpy as np
import pytest
import tf_keras

import graphc as tf
from tests.oracle import eager_tensorflow
from tests.recorded import sample

X = sample("x", 2, 3, 4)


def with_functions(peer):
    x = tf_keras.Input([3, 4])
    gate = peer.sigmoid(tf_keras.layers.Dense(4)(x))
    y = peer.concat([(1 - gate) * x + 0.5, peer.nn.silu(x[..., ::2]) / 3], -1)
    y = peer.reshape(peer.transpose(y, [0, 2, 1]), [peer.shape(x)[0], -1])
    first, second = peer.split(peer.where(y > 0, y, -peer.square(y)), 2, 1)
    mean = peer.reduce_mean(peer.stack([peer.cast(first, "float64")]), [0], keepdims=False)
    return tf_keras.Model(x, [mean, peer.nn.softmax(second[:, None, 1:4])])


def test_functions_between_layers(tmp_path):
    with eager_tensorflow() as peer:
        original = with_functions(peer)
        original.save(tmp_path / "theirs.h5")
        with tf.Graph().as_default():
            model = tf.keras.models.load_model(tmp_path / "theirs.h5")
            results = model.predict(X)
            model.save(tmp_path / "ours.h5")
        again = tf_keras.models.load_model(tmp_path / "ours.h5")(X)
        for want, *others in zip(original(X), results, again, strict=True):
            np.testing.assert_allclose(others, [want, want], atol=1e-6)


@pytest.mark.parametrize("function", ["io.write_file", "numpy_function", "math.__getattr__"])
def test_a_file_names_only_arithmetic(function):
    config = {"class_name": "TFOpLambda", "config": {"function": function}}
    with pytest.raises(ValueError, match="does not load"):
        tf.keras.layers.deserialize(config)
    assert tf.keras.layers.deserialize(config, {function: abs}).function is abs
