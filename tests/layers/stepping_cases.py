"""Where Keras's results turn on how it takes steps. The answers are in stepping_cases.json."""

import numpy as np

from tests.recorded import initialize, sample


def case_time_distributed(tf):
    L = tf.keras.layers

    class Centred(L.Layer):
        def call(self, x):
            return x - tf.reduce_mean(x, 0)

        def compute_output_shape(self, shape):
            return shape

    results = []
    for batch in (3, None):
        x = tf.placeholder_with_default(sample("x", 3, 2, 1), [batch, 2, 1])
        for layer in (
            L.BatchNormalization(),
            Centred(),
            tf.keras.Sequential([L.BatchNormalization()]),
        ):
            y = L.TimeDistributed(layer)(x, training=True)
            results += [y, *tf.gradients(y * y * x, x)]
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(results)


def case_a_gru_drops_from_its_state(tf):
    """At this rate every mask is zero."""
    x, h, results = tf.constant(sample("x", 1, 2, 2)), tf.constant(sample("h", 1, 2)), []
    for kind in (1, 2):
        for after in (False, True):
            options = {"implementation": kind, "reset_after": after, "name": f"gru{kind}{after}"}
            layer = tf.keras.layers.GRU(2, recurrent_dropout=0.999999, **options)
            results += [layer(x, h, training=mode) for mode in (True, False)]
    with tf.Session() as session:
        initialize(tf, session)
        return np.stack(session.run(results))


def case_tensorboards_positional_arguments(tf):
    made = [
        tf.keras.callbacks.TensorBoard("logs", 2, 8, False, False, True),
        tf.contrib.keras.callbacks.TensorBoard("logs", 2, False, True, 50),
    ]
    return [[x.histogram_freq, x.write_graph, x.write_images, x.update_freq] for x in made]
