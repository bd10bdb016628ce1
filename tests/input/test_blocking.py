"""What wakes a blocked op, and threads that stop together."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import graphc as tf

SOON = 20


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as executor:
        yield executor


def blocked(pool, session, fetch):
    """A run that has been compiled, has timed out once, and is now left to wait."""
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(fetch, options=tf.RunOptions(timeout_in_ms=1))
    future = pool.submit(session.run, fetch)
    with pytest.raises(TimeoutError):
        future.result(0.05)
    return future


def test_closing_a_queue_wakes_its_threads(pool):
    empty, full = tf.FIFOQueue(1, tf.int32, [[]]), tf.FIFOQueue(1, tf.int32)
    with tf.Session() as session:
        session.run(full.enqueue(1))
        takers = [blocked(pool, session, x) for x in (empty.dequeue(), empty.dequeue_many(2))]
        putter = blocked(pool, session, full.enqueue(2))
        session.run([empty.close(), full.close(cancel_pending_enqueues=True)])
        assert all(isinstance(x.exception(SOON), tf.errors.OutOfRangeError) for x in takers)
        assert isinstance(putter.exception(SOON), tf.errors.CancelledError)


def test_a_waiting_enqueue_outlives_a_plain_close(pool):
    queue = tf.FIFOQueue(1, tf.int32, [[]])
    with tf.Session() as session:
        session.run(queue.enqueue(1))
        putter = blocked(pool, session, queue.enqueue_many([[2, 3]]))
        session.run(queue.close())
        assert session.run(queue.dequeue_up_to(9)).tolist() == [1, 2, 3]
        assert putter.result(SOON) is None


def test_closing_a_session_wakes_every_thread(pool):
    release = threading.Event()
    stuck = tf.data.Dataset.from_generator(lambda: [release.wait(SOON)], tf.bool).prefetch(1)
    fetches = [
        tf.FIFOQueue(1, tf.int32).dequeue(),
        tf.contrib.staging.StagingArea([tf.int32], [[]]).get(),
        tf.TextLineReader().read(tf.FIFOQueue(1, tf.string)),
        stuck.make_one_shot_iterator().get_next(),
    ]
    with tf.Session() as session:
        futures = [blocked(pool, session, x) for x in fetches]
    assert all(isinstance(x.exception(SOON), tf.errors.CancelledError) for x in futures)
    release.set()


def test_a_timeout_loses_no_element():
    queue = tf.FIFOQueue(5, tf.int32, [[]])
    with tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=10)) as session:
        session.run(queue.enqueue_many([[1, 2]]))
        with pytest.raises(tf.errors.DeadlineExceededError, match="DequeueMany"):
            session.run(queue.dequeue_many(3))
        assert session.run(queue.dequeue_many(2)).tolist() == [1, 2]


def test_threads_share_an_iterator_and_queues(pool):
    element = tf.data.Dataset.range(400).map(lambda x: x * 2).make_one_shot_iterator().get_next()
    batch = tf.train.shuffle_batch([element], 10, 30, 5, num_threads=3)
    with tf.Session() as session:
        coordinator = tf.train.Coordinator()
        tf.train.start_queue_runners(session, coordinator)
        batches = list(pool.map(session.run, [batch] * 40))
        coordinator.request_stop()
        coordinator.join()
    assert sorted(x for batch in batches for x in batch) == list(range(0, 800, 2))


def test_a_runner_reports_its_failure_to_the_coordinator(tmp_path):
    names = tf.train.string_input_producer([tmp_path / "absent"])
    batch = tf.train.batch([tf.TFRecordReader().read(names)[1]], 2)
    with tf.Session() as session:
        coordinator = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(session, coordinator)
        with pytest.raises(tf.errors.OutOfRangeError):
            session.run(batch)
        with pytest.raises(tf.errors.NotFoundError, match="absent"):
            coordinator.join(threads)


def test_a_looper_stops_with_its_coordinator():
    coordinator, calls = tf.train.Coordinator(), []

    def count():
        calls.append(1)
        if len(calls) == 3:
            raise KeyError("third")

    tf.train.LooperThread.loop(coordinator, 0.001, count)
    with pytest.raises(KeyError, match="third"):
        coordinator.join()
    assert len(calls) == 3


def test_a_queue_chosen_at_run_time():
    queues, index = (
        [tf.FIFOQueue(2, tf.int32, [[]]) for _ in range(2)],
        tf.placeholder(tf.int32, []),
    )
    chosen = tf.QueueBase.from_list(index, queues).dequeue()
    with tf.Session() as session:
        session.run([queue.enqueue(10 + at) for at, queue in enumerate(queues)])
        assert [session.run(chosen, {index: at}) for at in (1, 0)] == [11, 10]
