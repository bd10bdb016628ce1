import asyncio
import threading

import numpy as np
import pytest

import graphc as tf
from graphc.serving import functions
from graphc.serving.options import Options
from graphc.serving.scheduler import Scheduler
from graphc.serving.servable import Servable
from tests.serving.servers import save, scaling, serving


def function_of(tmp_path, compute, shape=(None,)):
    def build():
        x = tf.placeholder(tf.int32, shape)
        return {"x": x}, {"y": compute(x)}

    return Servable("m", 1, save(tmp_path / "m", build), Options()).function("")


def feeds(function, values):
    return function.feeds_from({"x": np.array(values, np.int32)})


def together(function, requests, **options):
    """The answers to requests that all arrive before any runs, and the number of runs."""

    async def submit():
        answers = [scheduler.submit(function, feeds(function, x)) for x in requests]
        return await asyncio.gather(*answers, return_exceptions=True)

    scheduler = Scheduler(Options(**options))
    answers = asyncio.run(submit())
    scheduler.close()
    assert scheduler.queued == 0
    return [
        type(x) if isinstance(x, Exception) else x["y"].tolist() for x in answers
    ], scheduler.runs


def test_a_bad_request_in_a_batch_fails_alone(tmp_path):
    function = function_of(tmp_path, lambda x: tf.gather([10, 11, 12], x))
    assert together(function, [[0], [1, 2], [2]]) == ([[10], [11, 12], [12]], 1)
    assert together(function, [[0], [7], [], [2]])[0] == [
        [10],
        tf.errors.InvalidArgumentError,
        [],
        [12],
    ]
    assert together(function, [[0, 1]] * 4, max_batch_size=5)[1] == 2
    assert together(function, [[0]] * 4, enable_batching=False)[1] == 4


def test_only_rows_of_one_shape_are_joined(tmp_path):
    function = function_of(tmp_path, lambda x: tf.reduce_sum(x, 1), (None, None))
    assert together(function, [[[1]], [[2, 3]], [[4]], [[5, 6]]]) == ([[1], [5], [4], [11]], 2)


def test_rows_that_meet_are_never_batched(tmp_path):
    function = function_of(tmp_path, tf.cumsum)
    assert together(function, [[1, 2], [3], [4]]) == ([[1, 3], [3], [4]], 3)


def test_a_step_with_state_runs_once_for_each_request(tmp_path):
    function = function_of(tmp_path, lambda x: x + tf.assign_add(tf.Variable(0), 1))
    assert together(function, [[0]] * 3) == ([[1], [2], [3]], 3)


def test_a_full_queue_refuses_at_once(tmp_path):
    function = function_of(tmp_path, tf.negative)
    with pytest.raises(tf.errors.UnavailableError):
        together(function, [[1]] * 4, max_queued_requests=3)
    with pytest.raises(tf.errors.UnavailableError):
        together(function, [[1] * 10] * 10, max_request_bytes=40)


def test_only_shapes_seen_to_be_quick_skip_the_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(functions, "_QUICK_SECONDS", np.inf)
    plain = function_of(tmp_path / "a", tf.negative)
    assert plain.run_if_quick(feeds(plain, [1, 2])) is None
    plain.run(feeds(plain, [0, 0]))
    assert plain.run_if_quick(feeds(plain, [1, 2]))["y"].tolist() == [-1, -2]
    looping = function_of(
        tmp_path / "b", lambda x: tf.while_loop(lambda n: n[0] > 0, lambda n: n - 1, [x])
    )
    looping.run(feeds(looping, [0]))
    assert looping.run_if_quick(feeds(looping, [0])) is None


def test_a_stuck_run_times_out_and_overload_is_refused(tmp_path, monkeypatch):
    options = {"rest_api_timeout_in_ms": 50, "max_queued_requests": 1}
    with serving(save(tmp_path / "m", scaling(2)), **options) as client:
        release = threading.Event()
        monkeypatch.setattr(functions.Function, "run", lambda *_: release.wait())
        try:
            assert [client("m:predict", {"inputs": [1, 2]})[0] for _ in range(2)] == [504, 503]
            assert client.states("m") == {1: "AVAILABLE"}
        finally:
            release.set()
