"""Traced runs and profiles. Times are checked only for being there and in order."""

import json

import numpy as np
import pytest

import graphc as tf
from graphc import compiler

FULL_TRACE = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
ONE_THREAD = tf.ConfigProto(intra_op_parallelism_threads=1)


def test_a_traced_run_is_still_one_run():
    x, w = tf.placeholder(tf.float32, [None, 8]), tf.Variable(tf.ones([8, 4]))
    y, update = tf.matmul(x, w, name="product"), tf.assign_add(w, tf.ones([8, 4]))
    sess, metadata = tf.Session(config=ONE_THREAD), tf.RunMetadata()
    sess.run(w.initializer)
    for expected in (8, 16):
        result = sess.run({"y": y, "_": update}, {x: np.ones((2, 8))}, FULL_TRACE, metadata)
        assert result["y"].tolist() == [[expected] * 4] * 2
    (device,) = metadata.step_stats.dev_stats
    assert [x.node_name for x in device.node_stats].count("product") == 1
    starts = [x.all_start_nanos for x in device.node_stats]
    assert starts == sorted(starts) and starts[0] > 10**18
    saved = tf.RunMetadata.FromString(metadata.SerializeToString())
    timeline = tf.timeline.Timeline(saved.step_stats)
    events = json.loads(timeline.generate_chrome_trace_format())["traceEvents"]
    (event,) = [x for x in events if x["name"] == "product"]
    assert event["ph"] == "X" and event["args"]["line"].startswith("test_profile.py:")
    assert "product" in timeline.table() and "GFLOP/s" in timeline.table()
    sess.run(y, {x: np.ones((2, 8))}, run_metadata=metadata)
    assert not metadata.step_stats.dev_stats


def test_only_traced_runs_have_clocks(sess, monkeypatch):
    texts, original = [], compiler.to_object
    monkeypatch.setattr(compiler, "to_object", lambda *x: texts.append(x[0]) or original(*x))
    x = tf.placeholder(tf.float32, [3])
    call = sess.make_callable(tf.exp(x * 1.2345), [x], accept_options=True)
    call([1, 2, 3])
    call([1, 2, 3], options=FULL_TRACE, run_metadata=tf.RunMetadata())
    assert ["clock_gettime" in text for text in texts] == [False, True]


def test_a_step_in_two_stages_and_a_host_call(sess):
    x = tf.placeholder(tf.float32, [2])
    y = tf.exp(
        tf.py_func(np.negative, [tf.sin(x, name="before")], tf.float32, name="call"), name="after"
    )
    sess.run(y, {x: [1, 2]}, FULL_TRACE, metadata := tf.RunMetadata())
    names = [x.node_name for x in metadata.step_stats.dev_stats[0].node_stats]
    assert (names[0], names[-1]) == ("before", "after") and "call" in names


@pytest.mark.parametrize("symbolic", [False, True])
def test_work_is_counted_for_each_trip(symbolic):
    x, w = tf.placeholder(tf.float32, [None, 16]), tf.placeholder(tf.float32, [16, 16])
    trips = tf.placeholder(tf.int32, [])
    _, y = tf.while_loop(lambda i, h: i < trips, lambda i, h: (i + 1, h @ w), (0, x))
    function = tf.compile(y, [x, w, trips], tf.Session(config=ONE_THREAD))
    function.shapes = {x: ["n", 16]}
    samples = {trips: 7} if symbolic else {x: np.ones((5, 16)), trips: 7}
    with pytest.warns(UserWarning, match="making up"):
        profile = function.subject(samples).profile(runs=2)
    (product,) = [x for x in profile.kernels.values() if x.name.startswith(("dot", "rows"))]
    rows = 1 if symbolic else 5
    assert (product.calls, product.operations) == (14, 14 * 2 * rows * 16 * 16)
    assert product.bytes == 14 * 4 * (2 * rows * 16 + 16 * 16)


def test_a_gather_is_charged_for_its_rows_only():
    table, rows = tf.Variable(tf.zeros([1000, 8])), tf.placeholder(tf.int32, [3])
    profile = tf.compile(tf.gather(table, rows), rows).profile([1, 2, 3], runs=1)
    assert max(x.bytes for x in profile.kernels.values()) == 2 * 3 * 8 * 4 + 3 * 4


def test_profiling_leaves_variables_alone(sess):
    count, step = tf.Variable(0.0), tf.placeholder(tf.float32, [])
    sess.run(count.initializer)
    assert tf.compile(tf.assign_add(count, step), step, sess).profile(1, runs=5).runs == 5
    assert sess.run(count) == 0


def test_a_long_loop_overflows_only_the_trace():
    limit = tf.placeholder(tf.int32, [])
    function = tf.compile(tf.while_loop(lambda i: i < limit, lambda i: i + 1, [0]), limit)
    profile = function.profile(120_000, runs=1)
    assert len(profile.events) == 100_000
    assert max(x.calls for x in profile.kernels.values()) == 120_000
