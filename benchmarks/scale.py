"""Compile time and memory of an unrolled recurrent net's training step, as its graph grows."""

from __future__ import annotations

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np


def measure(operations: int) -> str:
    import graphc as tf

    def megabytes() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    steps, memory, start = operations // 8, megabytes(), time.process_time()
    xs = tf.placeholder(tf.float32, [steps, 8, 16])
    weights, bias = tf.Variable(tf.eye(16) * 0.5), tf.Variable(tf.zeros([16]))
    state = tf.zeros([8, 16])
    for step in range(steps):
        state = tf.tanh(tf.matmul(state, weights) + bias + xs[step])
    train = tf.train.AdamOptimizer().minimize(tf.reduce_sum(state))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        built = time.process_time()
        sess.run(train, {xs: np.ones(xs.shape, np.float32)})
        return (
            f"{len(sess.graph.get_operations()):7} ops: built in {built - start:.1f} s, "
            f"compiled in {time.process_time() - built:.1f} s, {megabytes() - memory:.0f} MB"
        )


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or ["10000", "100000"]):
        with ProcessPoolExecutor(1) as process:
            print(process.submit(measure, count).result())
