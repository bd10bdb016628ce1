"""Compilations, memory and failures, as a session's user meets them."""

import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphc as tf
from graphc import compiler


@pytest.fixture
def compiled(monkeypatch):
    """The executables made so far."""
    made, original = [], compiler.compile_function

    def record(*arguments):
        made.append(original(*arguments))
        return made[-1]

    monkeypatch.setattr(compiler, "compile_function", record)
    return made


def test_five_hundred_batch_sizes_cost_three_compilations(sess, compiled):
    x, y = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.float32, [None, 1])
    loss = tf.reduce_sum(tf.matmul(x, tf.ones([3, 1])) - y)
    for n in range(500):
        assert sess.run(loss, {x: np.ones((n, 3)), y: np.ones((n, 1))}) == 2 * n
    assert len(compiled) == 3


@pytest.mark.parametrize("sparse", [False, True])
def test_updates_are_in_place(sess, compiled, sparse):
    table, ids = tf.Variable(tf.ones([50000, 8])), tf.placeholder(tf.int32, [4])
    loss = tf.reduce_sum(tf.square(tf.gather(table, ids) if sparse else table))
    step = tf.train.GradientDescentOptimizer(0.25).minimize(loss)
    sess.run(table.initializer)
    sess.run(step, {ids: [0, 1, 2, 3]})
    assert compiled[-1].frame.arena_bytes < 4096
    assert sess.run(table)[3:5, 0].tolist() == [0.5, 1 if sparse else 0.5]


def test_large_results_are_never_shared(sess):
    x = tf.placeholder(tf.float32, [])
    out = tf.fill([1 << 18], x)
    views = [sess.run(out, {x: float(i)})[::2] for i in range(20)]
    assert [view[-1] for view in views] == list(range(20))


def test_runs_keep_no_references(sess):
    x = tf.placeholder(tf.float32, [None])
    outputs, fed = [x * 2, tf.reduce_sum(x), tf.where(x > 0)], np.ones(5, np.float32)
    sess.run(outputs, {x: fed})
    counts = [sys.getrefcount(item) for item in (fed, fed.dtype, x)]
    for _ in range(100):
        results = sess.run(outputs, {x: fed})
    first = weakref.ref(results[0])
    del results
    assert first() is None
    assert [sys.getrefcount(item) for item in (fed, fed.dtype, x)] == counts


def test_closing_a_session_unloads_its_code(compiled):
    x = tf.placeholder(tf.float32, [2])
    with tf.Session() as sess:
        sess.run(x + 1, {x: [1, 2]})
    library = weakref.ref(compiled.pop().library)
    gc.collect()
    assert library() is None


@pytest.mark.parametrize("shape", [[2**40, 2**40], [2**31, 2**33], [2**45, 1]])
def test_absurd_sizes_raise(sess, shape):
    size = tf.placeholder(tf.int64, [2])
    out = tf.cumsum(tf.ones(size), axis=1)
    with pytest.raises(tf.errors.ResourceExhaustedError):
        sess.run(out, {size: shape})
    assert sess.run(out, {size: [1, 2]}).tolist() == [[1, 2]]


def test_locked_updates_from_many_threads_all_count(sess):
    total = tf.Variable(tf.zeros([1 << 19]))
    bump = tf.assign_add(total, tf.ones([1 << 19]), use_locking=True).op
    sess.run(total.initializer)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: sess.run(bump), range(200)))
    assert (sess.run(total) == 200).all()


def test_python_sees_denormals_inside_and_after_a_run(sess):
    tiny = np.float32(1e-38)
    x = tf.placeholder(tf.float32, [])
    inside = tf.py_func(lambda: tiny / np.float32(100), [], tf.float32)
    flushed, seen = sess.run([x * 0.01, inside], {x: tiny})
    assert flushed == 0 < seen == tiny / np.float32(100)


def test_results_do_not_depend_on_the_run(sess):
    x = tf.placeholder(tf.float32, [100003, 7])
    out, fed = tf.reduce_sum(tf.exp(x), 0), np.random.default_rng(0).random((100003, 7), np.float32)
    assert len({sess.run(out, {x: fed}).tobytes() for _ in range(50)}) == 1


@pytest.mark.parametrize("value", [0.5, np.float64(0.5), np.float32(0.5), np.array(0.5)])
def test_scalar_feeds(sess, value):
    rate, flag = tf.placeholder(tf.float32, []), tf.placeholder(tf.bool, [])
    out = tf.where(flag, rate, -rate)
    assert [sess.run(out, {rate: value, flag: x}) for x in (True, False, True)] == [0.5, -0.5, 0.5]


def test_strings_from_different_places_compare_by_value(sess):
    x = tf.placeholder(tf.string, [3])
    joined = tf.strings.join([x, "!"])
    feeds = {x: [b"a", b"b", b"a"]}
    assert sess.run(joined[::-1][:2], feeds).tolist() == [b"a!", b"b!"]
    assert sess.run(tf.equal(joined, "a!"), feeds).tolist() == [True, False, True]
