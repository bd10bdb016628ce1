"""Forks, Ctrl-C, threads and running out of memory."""

import gc
import os
import signal
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphc as tf
from graphc.ops.data import prefetching
from tests.robustness.children import allow_memory, assert_survives
from tests.robustness.test_files import in_fork


def prefetched():
    return tf.data.Dataset.from_generator(lambda: range(50), tf.int64).prefetch(2)


def fork_while_compiling():
    x, sess, done = tf.placeholder(tf.float32, [300, 300]), tf.Session(), threading.Event()
    feeds, products = {x: np.ones((300, 300))}, [x @ x + n for n in range(1000)]

    def compile_more():
        for product in products[10:]:
            if not done.is_set():
                sess.run(product, feeds)

    def child(n):
        signal.alarm(60)
        assert sess.run(products[0], feeds)[0, 0] + n == sess.run(products[n], feeds)[0, 0]

    sess.run(products[0], feeds)
    (thread := threading.Thread(target=compile_more)).start()
    try:
        assert [in_fork(lambda: child(n)) for n in range(1, 9)] == [0] * 8  # noqa: B023
    finally:
        done.set()
        thread.join()


def fork_while_prefetching():
    prefetching._IDLE_SECONDS = 600
    elements = iter(prefetched())
    next(elements)
    (thread,) = [x for x in threading.enumerate() if x.name == "prefetch"]
    for _ in range(3):  # It may have been woken, and not yet have run.
        time.sleep(0.1)
        while sys._current_frames()[thread.ident].f_code.co_name != "wait":
            time.sleep(0.01)
    assert in_fork(lambda: signal.alarm(60) or list(elements) != list(range(1, 50))) == 0


def run_out_of_memory():
    size, sess = tf.placeholder(tf.int32, []), tf.Session()
    ramp = tf.cumsum(tf.ones([size]))
    doubled = tf.while_loop(
        lambda x: tf.size(x, out_type=tf.int64) < tf.to_int64(size),
        lambda x: tf.concat([x, x], 0),
        [tf.ones([1])],
        [tf.TensorShape([None])],
    )
    variable = tf.Variable(tf.ones([size]), validate_shape=False)
    fetches = [ramp, ramp[-1], doubled, variable.initializer, tf.py_func(len, [ramp], tf.int64)]
    sess.run(fetches, {size: 2})
    allow_memory(400 << 20)
    for fetch in fetches:
        with pytest.raises(tf.errors.ResourceExhaustedError):
            sess.run(fetch, {size: 1 << 29})
        assert sess.run(variable).tolist() == [1, 1]
    assert sess.run(ramp, {size: 3}).tolist() == [1, 2, 3]


def run_without_room_for_threads():
    x = tf.placeholder(tf.float32, [500, 500])
    sess, fed = (
        tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=200)),
        np.ones(x.shape),
    )
    tf.Session().run(x + 1, {x: fed})
    allow_memory(200 << 20)
    assert (sess.run(x @ x, {x: fed}) == 500).all()


def interrupt():
    count, sess = tf.Variable(0.0), tf.Session()
    endless = tf.while_loop(lambda x: x >= 0, lambda x: tf.abs(tf.sin(x)), [count])
    never = tf.data.Dataset.range(9).repeat().filter(lambda x: x < 0)
    bump = tf.assign_add(count, 1, use_locking=True)
    fetches = [
        endless,
        [endless, bump],
        tf.FIFOQueue(1, tf.int32).dequeue(),
        never.make_one_shot_iterator().get_next(),
        never.prefetch(1).make_one_shot_iterator().get_next(),
    ]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for fetch in fetches:
        sess.run(count.initializer)
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
            sess.run(fetch)
        assert sess.run(bump) in (1, 2)
    sess.close()


def close_under_running_threads():
    for _ in range(5):
        tf.reset_default_graph()
        x, weights, sess = tf.placeholder(tf.float32), tf.Variable(tf.ones([99, 99])), tf.Session()
        total, has_run = tf.reduce_sum(x @ weights), threading.Semaphore(0)
        sess.run(weights.initializer)

        def work(rows, x=x, total=total, sess=sess, has_run=has_run):
            with pytest.raises((RuntimeError, tf.errors.OpError)):
                while True:
                    assert sess.run(total, {x: np.ones((rows, 99), "f")}) == rows * 99 * 99
                    has_run.release()

        with ThreadPoolExecutor(4) as threads:
            results = threads.map(work, [1, 20, 300, 300])
            assert all(has_run.acquire(timeout=60) for _ in range(200))
            sess.close()
            list(results)


@pytest.mark.parametrize(
    "scenario",
    [
        fork_while_compiling,
        fork_while_prefetching,
        run_out_of_memory,
        run_without_room_for_threads,
        interrupt,
        close_under_running_threads,
    ],
)
def test_the_process_survives(scenario):
    assert_survives(scenario)


def test_a_session_that_is_dropped_while_it_prefetches_is_freed(monkeypatch):
    monkeypatch.setattr(prefetching, "_IDLE_SECONDS", 0.01)
    element, sess = prefetched().make_one_shot_iterator().get_next(), tf.Session()
    for n in range(5):
        assert sess.run(element) == n
        for thread in [x for x in threading.enumerate() if x.name == "prefetch"]:
            thread.join(60)
    store = weakref.ref(sess.store)
    del sess
    gc.collect()
    assert store() is None
