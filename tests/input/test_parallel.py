"""`num_parallel_calls` runs calls at once, and changes no result."""

import os
import signal
import threading

import numpy as np
import pytest

import graphc as tf
from graphc.graph.registry import OPS
from graphc.tf.data.dataset import make

Dataset = tf.data.Dataset


def meeting(count):
    """A function whose calls return only once that many are under way."""
    barrier = threading.Barrier(count, timeout=60)

    def meet(x):
        barrier.wait()
        return x

    return lambda x: tf.reshape(tf.py_func(meet, [x], tf.int64), [])


def test_a_map_makes_its_calls_at_once():
    assert list(Dataset.range(12).map(meeting(3), 3)) == list(range(12))


def test_an_interleave_reads_its_datasets_at_once():
    meet = meeting(2)

    def inner(x):
        # The first element of each is asked for in its turn.
        return Dataset.from_tensors(x).concatenate(Dataset.from_tensors(x + 10).map(meet))

    assert list(Dataset.range(2).interleave(inner, 2, num_parallel_calls=2)) == [0, 1, 10, 11]


def test_draws_are_those_of_a_serial_map_while_decoding_is_not_serial(sess):
    pictures = [np.full((n + 2, 5, 3), n, np.uint8) for n in range(8)]
    picture = tf.placeholder(tf.uint8, [None, 5, 3])
    encoded = tf.image.encode_png(picture)
    files = [sess.run(encoded, {picture: x}) for x in pictures]

    def results(wait, calls):
        def augment(number, file):
            pixels = tf.cast(tf.image.decode_png(file, 3), tf.float32)
            return wait(number), pixels + tf.random_uniform(tf.shape(pixels), seed=1)

        return list(Dataset.from_tensor_slices(files).enumerate().map(augment, calls))

    np.testing.assert_equal(results(meeting(2), 2), results(tf.identity, None))


def test_a_failure_keeps_its_place():
    numbers = Dataset.from_tensor_slices(["1", "x", "3"]).map(
        lambda x: tf.py_func(lambda text: np.int64(text), [x], tf.int64), 2
    )
    following, sess = numbers.make_one_shot_iterator().get_next(), tf.Session()
    assert sess.run(following) == 1
    with pytest.raises(tf.errors.InvalidArgumentError):
        sess.run(following)
    assert sess.run(following) == 3


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_is_told_to_start_again(sess):
    iterator = Dataset.range(100).map(meeting(1), 2).make_initializable_iterator()
    following = iterator.get_next()
    sess.run(iterator.initializer)
    assert sess.run(following) == 0
    if not (child := os.fork()):
        signal.alarm(60)
        try:
            with pytest.raises(tf.errors.FailedPreconditionError, match="fork"):
                sess.run(following)
            sess.run(iterator.initializer)
            os._exit(int(sess.run(following)))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert sess.run(following) == 1


def test_no_calls_at_all_is_refused():
    with pytest.raises(tf.errors.InvalidArgumentError, match="num_parallel_calls"):
        list(Dataset.range(2).map(tf.identity, 0))


def test_the_batching_ops_of_older_files():
    source, spec = Dataset.range(5), tf.TensorSpec([None], tf.int64)
    two, f = np.int64(2), source._trace(tf.square)[0]
    plain = make(OPS["BatchDataset"], spec, source._variant_tensor, two)
    assert [x.tolist() for x in plain] == [[0, 1], [2, 3], [4]]
    fused = make(OPS["MapAndBatchDataset"], spec, source._variant_tensor, [], two, two, True, f=f)
    assert [x.tolist() for x in fused] == [[0, 1], [4, 9]]
