import numpy as np
import pytest

import graphc as tf
from tests.layers import stepping_cases
from tests.recorded import assert_matches_record, cases_of, sample


@pytest.mark.parametrize("case", cases_of(stepping_cases))
def test_matches_tensorflow(case):
    assert_matches_record(case)


def test_each_step_moves_the_averages_once():
    """TensorFlow 1.15 fails to train this model."""
    x, inner = sample("x", 4, 3, 2), tf.keras.layers.BatchNormalization(momentum=0.5)
    model = tf.keras.Sequential([tf.keras.layers.TimeDistributed(inner, batch_input_shape=x.shape)])
    model.compile("sgd", "mse")
    model.train_on_batch(x, x)
    model.predict(x)
    np.testing.assert_allclose(model.get_weights()[2], [1 / 8, 1 / 4, 1 / 2] @ x.mean(0), atol=1e-6)


def test_the_losses_of_the_steps_are_added():
    class Penalised(tf.keras.layers.Layer):
        def call(self, x):
            self.add_loss(tf.reduce_sum(x))
            return x

    x, layer = sample("x", 4, 3, 2), tf.keras.layers.TimeDistributed(Penalised())
    layer(tf.constant(x))
    np.testing.assert_allclose(tf.keras.backend.batch_get_value(layer.losses), [x.sum()], 1e-5)
