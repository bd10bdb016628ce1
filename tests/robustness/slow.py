"""Long lives and huge tensors. `make test-all` runs these, which need 3 GB."""

import gc
import os

import numpy as np
import pytest

import graphc as tf
from tests.robustness.children import assert_survives, memory
from tests.robustness.test_files import kill_at_each_step

LONG = 2**31 + 64


def usage():
    gc.collect()
    with open("/proc/self/maps") as maps:
        counts = [len(os.listdir(f"/proc/self/{x}")) for x in ("task", "fd")]
        return np.array([memory()[1] >> 20, len(list(maps)), *counts])


def assert_steady(repeat, count):
    seen = []
    for _ in range(12):
        for _ in range(count // 10):
            repeat()
        seen.append(usage())
    # Megabytes, mappings, threads and open files.
    assert (seen[-1] - seen[1] <= [4, 20, 1, 0]).all(), seen


def training():
    x = tf.placeholder(tf.float32, [None, 8])
    loss = tf.reduce_mean(tf.layers.dense(x, 8, tf.tanh) ** 2)
    return [tf.train.AdamOptimizer().minimize(loss), loss], {x: np.ones((4, 8), np.float32)}


def test_a_million_steps(sess):
    fetches, feeds = training()
    sess.run(tf.global_variables_initializer())
    assert_steady(lambda: sess.run(fetches, feeds), 10**6)


def test_a_thousand_sessions():
    dataset = tf.data.Dataset.range(99).map(lambda x: x + 1).prefetch(1)
    element = dataset.make_one_shot_iterator().get_next() * 2

    def use():
        with tf.Session() as sess:
            assert sess.run(element) == 2

    assert_steady(use, 1000)


@pytest.mark.parametrize(
    ("build", "ending"),
    [
        (lambda x: x + 1, [10, 8]),
        (lambda x: tf.concat([x, x[-2:-1]], 0), [7, 9]),
        (lambda x: tf.pad(x, [[1, 1]]), [7, 0]),
        (lambda x: tf.gather(x, np.int64([0, LONG - 2])), [0, 9]),
        (lambda x: tf.reduce_max(tf.reshape(x, [-1, 64]), 1), [0, 9]),
        (lambda x: tf.stack([tf.argmax(x), tf.count_nonzero(x)]), [LONG - 2, 2]),
    ],
)
def test_over_two_billion_elements(sess, build, ending):
    x, fed = tf.placeholder(tf.uint8, [None]), np.zeros(LONG, np.uint8)
    fed[-2:] = 9, 7
    assert sess.run(build(x), {x: fed})[-2:].tolist() == ending


def test_a_kill_during_an_export(tmp_path):
    assert_survives(kill_at_each_step, "libraries", str(tmp_path))
