"""What a FULL_TRACE run costs, beside a plain run and beside TensorFlow's."""

import numpy as np
import tensorflow.compat.v1 as tensorflow
from timing import median_seconds

import graphc

SIZES = {"small": (8, 32), "large": (256, 1024)}


def microseconds(tf, batch, width):
    """Of a plain and of a traced training step."""
    with tf.Graph().as_default(), tf.Session() as sess:
        x = h = tf.placeholder(tf.float32, [None, width])
        for _ in range(3):
            h = tf.tanh(tf.matmul(h, tf.Variable(tf.random_normal([width, width], stddev=0.05))))
        train = tf.train.GradientDescentOptimizer(0.01).minimize(tf.reduce_mean(h * h))
        sess.run(tf.global_variables_initializer())
        feeds = {x: np.ones((batch, width), np.float32)}
        options = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
        runs = (
            lambda: sess.run(train, feeds),
            lambda: sess.run(train, feeds, options=options, run_metadata=tf.RunMetadata()),
        )
        return [1e6 * median_seconds(run, 0.5, at_least=10) for run in runs]


if __name__ == "__main__":
    print(f"{'':16}{'graphc, us':>12}{'TensorFlow':>12}{'ratio':>8}")
    for name, size in SIZES.items():
        ours, theirs = (microseconds(tf, *size) for tf in (graphc, tensorflow))
        for kind, a, b in zip(("plain", "traced"), ours, theirs, strict=True):
            print(f"{name + ', ' + kind:16}{a:12.1f}{b:12.1f}{b / a:8.1f}")
