"""Queue runners move many elements at once, and that shows in nothing but their speed."""

import time
from pathlib import Path

import numpy as np
import pytest

import graphc as tf
from graphc.formats import images
from graphc.ops.input.queues import Queue
from tests.input import cases


def start(session):
    session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
    coordinator = tf.train.Coordinator()
    return coordinator, tf.train.start_queue_runners(session, coordinator)


def read(path, reader):
    return reader.read(tf.train.string_input_producer([str(path)], num_epochs=1))


@pytest.fixture
def numbers(tmp_path):
    (path := tmp_path / "numbers").write_text("\n".join(map(str, range(1000))))
    return path


@pytest.mark.parametrize("threads", [1, 4])
def test_every_record_arrives_once_and_in_few_blocks(sess, numbers, threads, monkeypatch):
    puts, put = [], Queue.put
    monkeypatch.setattr(Queue, "put", lambda *given: puts.append(1) or put(*given))
    key, line = read(numbers, tf.TextLineReader())
    (x,) = tf.decode_csv(line, [[0]])
    batch = tf.train.batch([key, x * 2], 64, threads, 100, allow_smaller_final_batch=True)
    coordinator, running = start(sess)
    keys, doubled = map(np.concatenate, zip(*cases.drain(tf, sess, batch), strict=True))
    coordinator.request_stop()
    coordinator.join(running)
    assert doubled.tolist() == list(range(0, 2000, 2)) and len(puts) < 100
    assert keys[-1] == f"{numbers}:1000".encode()


def test_a_runner_reads_one_record_more_than_its_queue_holds(sess, numbers):
    reader = tf.TextLineReader()
    tf.train.batch([read(numbers, reader)[1]], 5, capacity=20)
    produced = reader.num_records_produced()
    start(sess)
    while sess.run(produced) < 21:
        time.sleep(0.01)
    time.sleep(0.05)
    assert sess.run(produced) == 21


def test_draws_are_those_of_one_element_at_a_time(sess):
    (x,) = tf.train.slice_input_producer([np.arange(50, dtype="f")], 1, shuffle=False)
    noise = tf.random_uniform([2], seed=5)
    batch = tf.train.batch([x + noise], 50)
    with tf.Session() as other:
        expected = [at + other.run(noise) for at in range(50)]
    start(sess)
    np.testing.assert_array_equal(sess.run(batch), expected)


@pytest.mark.parametrize("fault", ["number", "damage"])
def test_the_elements_before_a_failure_arrive(sess, tmp_path, fault):
    with tf.io.TFRecordWriter(str(path := tmp_path / "records")) as writer:
        for text in [b"1"] * 30 + [b"x"] * (fault == "number") + [b"2"]:
            writer.write(text)
    path.write_bytes(path.read_bytes()[:-1])
    queue = tf.FIFOQueue(100, tf.float32, [[]])
    enqueue = queue.enqueue(tf.strings.to_number(read(path, tf.TFRecordReader())[1]))
    tf.train.add_queue_runner(tf.train.QueueRunner(queue, [enqueue]))
    coordinator, running = start(sess)
    kind = tf.errors.InvalidArgumentError if fault == "number" else tf.errors.DataLossError
    with pytest.raises(kind):
        coordinator.join(running)
    assert sess.run(queue.dequeue_up_to(100)).tolist() == [1] * 30


def test_sentences_are_padded_and_python_is_called_in_order(sess):
    (line,) = tf.train.slice_input_producer([["a b", "", "c d e"]], 2, shuffle=False)
    batch = tf.train.batch([tf.string_split([line]).values], 3, dynamic_pad=True)
    (x,), seen = tf.train.slice_input_producer([np.arange(9)], 1, shuffle=False), []
    echoed = tf.train.batch(
        [tf.py_func(lambda x: seen.append(x) or x, [x], tf.int64)], 9, shapes=[[]]
    )
    start(sess)
    assert sess.run(batch).tolist() == [[b"a", b"b", b""], [b""] * 3, [b"c", b"d", b"e"]]
    assert sess.run(echoed).tolist() == seen == list(range(9))


def test_a_thread_that_waits_for_input_holds_up_no_other(sess):
    source = tf.FIFOQueue(5, tf.int64, [[]])
    echo = tf.py_func(lambda x: x, [source.dequeue()], tf.int64)
    batch = tf.train.batch([echo], 1, num_threads=3, shapes=[[]])
    start(sess)
    for number in range(3):
        sess.run(source.enqueue(number))
        assert sess.run(batch, options=tf.RunOptions(timeout_in_ms=60_000)).tolist() == [number]


def test_whole_files_are_decoded_once_each(sess, tmp_path):
    paths = [str(tmp_path / f"{at}.png") for at in range(40)]
    for at, path in enumerate(paths):
        Path(path).write_bytes(images.encode(np.full((2, 1 + at % 3, 1), at, np.uint8)))
    _, data = tf.WholeFileReader().read(tf.train.string_input_producer(paths, 1))
    shade = tf.reduce_max(tf.image.decode_image(data, 1))
    batch = tf.train.batch([shade], 40, num_threads=3)
    start(sess)
    assert sorted(sess.run(batch)) == list(range(40))
