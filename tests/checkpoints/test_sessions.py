import json
import logging

import pytest

import graphc as tf


@pytest.fixture
def count():
    return tf.assign_add(tf.train.get_or_create_global_step(), 1)


class Recorder(tf.train.SessionRunHook):
    def __init__(self, request=None):
        self.calls, self.request = [], request

    def after_create_session(self, session, coord):
        self.calls.append("created")

    def before_run(self, run_context):
        return self.request

    def after_run(self, run_context, run_values):
        self.calls.append(run_values.results)

    def end(self, session):
        self.calls.append("end")


def test_hooks_fetch_feed_and_log(count, caplog):
    x = tf.placeholder(tf.int64, name="x")
    recorder, final = (
        Recorder(tf.train.SessionRunArgs({"sum": x + count})),
        tf.train.FinalOpsHook(count),
    )
    hooks = [recorder, final, tf.train.FeedFnHook(lambda: {x: 10})]
    hooks += [tf.train.LoggingTensorHook({"step": count}, 2), tf.train.StopAtStepHook(last_step=3)]
    with (
        caplog.at_level(logging.INFO, "tensorflow"),
        tf.train.MonitoredSession(hooks=hooks) as session,
    ):
        with pytest.raises(RuntimeError, match="Same tensor is fed"):
            session.run(count, {x: 1})
        assert [session.run(count) for _ in iter(session.should_stop, True)] == [1, 2, 3]
    assert recorder.calls == ["created", {"sum": 11}, {"sum": 12}, {"sum": 13}, "end"]
    assert [text[:8] for text in caplog.messages] == ["step = 1", "step = 3"]
    assert (final.final_ops_values, count.graph.finalized) == (4, False)


def test_the_end_of_the_input_ends_the_session():
    item = tf.train.range_input_producer(3, num_epochs=1, shuffle=False).dequeue()
    recorder, seen = Recorder(), []
    with tf.train.SingularMonitoredSession([recorder]) as session:
        while not session.should_stop():
            seen.append(session.run(item))
    assert (seen, recorder.calls[-1]) == ([0, 1, 2], "end")


def test_a_nan_loss_saves_no_checkpoint(count, tmp_path):
    hooks = [tf.train.NanTensorHook(tf.sqrt(1.5 - tf.cast(count, tf.float32)))]
    session = tf.train.MonitoredTrainingSession(checkpoint_dir=tmp_path, hooks=hooks)
    with pytest.raises(tf.train.NanLossDuringTrainingError), session:
        for _ in range(3):
            session.run(count)
    assert tf.train.latest_checkpoint(tmp_path) == str(tmp_path / "model.ckpt-0")


def test_an_aborted_step_is_tried_in_a_new_session(count):
    failures, recorder = [tf.errors.AbortedError(None, None, "preempted")], Recorder()

    def step(context):
        result = context.run_with_hooks(count)
        if failures:
            raise failures.pop()
        return result

    with tf.train.MonitoredSession(hooks=[recorder]) as session:
        assert session.run_step_fn(step) == 1
    assert recorder.calls == ["created", None, "created", None, "end"]


def test_a_model_that_is_not_ready_is_reported(count):
    with pytest.raises(RuntimeError, match="not initialized: global_step"):
        tf.train.MonitoredTrainingSession(scaffold=tf.train.Scaffold(init_op=tf.no_op()))
    with pytest.raises(tf.errors.DeadlineExceededError, match="global_step"):
        tf.train.MonitoredTrainingSession(is_chief=False, max_wait_secs=0)


def test_a_supervisor_initialises_then_restores(count, tmp_path):
    tf.summary.scalar("one", 1.0)
    started = []
    supervisor = tf.train.Supervisor(logdir=tmp_path, init_fn=started.append, save_model_secs=0)
    for expected in (1, 2):
        with supervisor.managed_session() as session:
            assert session.run(count) == expected
            supervisor.saver.save(session, supervisor.save_path, supervisor.global_step)
            supervisor.summary_computed(session, session.run(supervisor.summary_op))
    events = [x for path in tmp_path.glob("events*") for x in tf.train.summary_iterator(path)]
    assert {1, 2} <= {x.step for x in events if x.summary.value}
    assert len(started) == 1
    with pytest.raises(KeyError), supervisor.managed_session():
        raise KeyError


def test_a_supervisor_saves_by_itself(count, tmp_path):
    with tf.train.Supervisor(logdir=tmp_path).managed_session():
        path = next(tf.train.checkpoints_iterator(tmp_path, timeout=0.05, timeout_fn=lambda: False))
    assert tf.train.load_variable(path, "global_step") == 0


def test_the_profiler_hook_writes_timelines(count, tmp_path):
    with tf.train.MonitoredSession(
        hooks=[tf.train.ProfilerHook(2, output_dir=tmp_path)]
    ) as session:
        for _ in range(5):
            session.run(count)
    timelines = {x.name: json.loads(x.read_text()) for x in tmp_path.glob("*.json")}
    assert sorted(timelines) == ["timeline-3.json", "timeline-5.json"]
    assert timelines["timeline-3.json"]["traceEvents"]
