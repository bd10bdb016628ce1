"""Eager training loops, beside TensorFlow 2's eager mode.

    python benchmarks/eager.py [--threads N] [NAME ...]

Both run the same code in processes of their own. With one thread the figures are CPU time.
"""

import argparse
import itertools
import json
import subprocess
import sys

import numpy as np
from timing import clock_for, median_seconds

SECONDS = 1.5


def variable(tf, *shape):
    return tf.Variable(np.random.RandomState(0).randn(*shape).astype(np.float32) * 0.05)


def perceptron(tf, *sizes):
    pairs = itertools.pairwise(sizes)
    layers = [(variable(tf, m, n), variable(tf, n)) for m, n in pairs]

    def network(x):
        for w, b in layers[:-1]:
            x = tf.nn.relu(tf.matmul(x, w) + b)
        return tf.matmul(x, layers[-1][0]) + layers[-1][1]

    return network, [x for layer in layers for x in layer]


def convolutional(tf):
    weights = [variable(tf, 3, 3, 1, 16), variable(tf, 3, 3, 16, 32), variable(tf, 7 * 7 * 32, 10)]

    def network(x):
        for w in weights[:2]:
            x = tf.nn.max_pool(tf.nn.relu(tf.nn.conv2d(x, w, [1] * 4, "SAME")), 2, 2, "SAME")
        return tf.matmul(tf.reshape(x, [-1, 7 * 7 * 32]), weights[2])

    return network, weights


def recurrent(tf):
    weights = [variable(tf, 16, 64), variable(tf, 64, 64), variable(tf, 64, 10)]

    def network(x):
        state = tf.zeros([x.shape[0], 64])
        for row in tf.unstack(x, axis=1):
            state = tf.tanh(tf.matmul(row, weights[0]) + tf.matmul(state, weights[1]))
        return tf.matmul(state, weights[2])

    return network, weights


# A network, its arguments, and the shape of a batch.
MODELS = {
    "softmax": (perceptron, (16, 10), (16, 16)),
    "mlp_small": (perceptron, (32, 64, 64, 10), (16, 32)),
    "mlp": (perceptron, (784, 512, 512, 10), (256, 784)),
    "cnn": (convolutional, (), (64, 28, 28, 1)),
    "rnn": (recurrent, (), (32, 20, 16)),
}


def measure(tf, name, reads_loss, clock):
    """Seconds a step, and the loss after five."""
    make, arguments, shape = MODELS[name]
    (network, weights), optimizer = make(tf, *arguments), tf.train.AdamOptimizer(1e-3)
    x, labels = np.random.RandomState(1).randn(*shape).astype(np.float32), np.arange(shape[0]) % 10

    def step():
        with tf.GradientTape() as tape:
            logits = network(tf.constant(x))
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
            loss = tf.reduce_mean(losses)
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return float(loss) if reads_loss else loss

    def run(count):
        for _ in range(count):
            loss = step()
        weights[0].numpy()  # Nothing is left to run.
        return float(loss)

    loss = run(5)
    return median_seconds(lambda: run(20), SECONDS, clock=clock) / 20, loss


def serve(engine, names, threads):
    if engine == "graphc":
        import graphc as tf

        tf.enable_eager_execution(tf.ConfigProto(intra_op_parallelism_threads=threads))
    else:
        import tensorflow.compat.v1 as tf

        tf.config.threading.set_intra_op_parallelism_threads(threads)
    clock = clock_for(threads)
    print(json.dumps([measure(tf, x, reads, clock) for x in names for reads in (False, True)]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--engine", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.engine:
        serve(options.engine, options.names, options.threads)
        return
    command = [sys.executable, __file__, *options.names, f"--threads={options.threads}", "--engine"]
    ours, theirs = (json.loads(subprocess.check_output([*command, x])) for x in ("graphc", "tf"))
    print("| Loop | graphc, µs | TensorFlow, µs | Ratio |\n|---|---|---|---|")
    titles = [name + suffix for name in options.names for suffix in ("", ", reading the loss")]
    for title, (own, loss), (other, expected) in zip(titles, ours, theirs, strict=True):
        np.testing.assert_allclose(loss, expected, rtol=1e-3, err_msg=title)
        print(f"| {title} | {own * 1e6:.0f} | {other * 1e6:.0f} | {other / own:.1f} |")


if __name__ == "__main__":
    main()
