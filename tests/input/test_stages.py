"""A function applied to blocks gives what TensorFlow gets from one element at a time."""

import numpy as np
import pytest

import graphc
from graphc.formats import images
from tests.input import cases
from tests.input.test_datasets import python_calls
from tests.oracle import tensorflow

LINES = ["a b  c", "", "b", "d,a c", " ", "c c c c c", "a", "7 8", "b a"] * 3


def table(tf):
    words = tf.lookup.KeyValueTensorInitializer(["a", "b", "c"], np.arange(3))
    return tf.lookup.StaticVocabularyTable(words, 5)


def lines(tf):
    return tf.data.Dataset.from_tensor_slices(LINES)


def words(tf):
    return lines(tf).map(lambda x: tf.string_split([x]).values)


def sparse_parts(x):
    return x.indices, x.values, x.dense_shape


def splitting(tf):
    yield lines(tf).map(lambda x: sparse_parts(tf.string_split([x, "z z"], " ,", False)))
    yield lines(tf).batch(4).map(lambda x: sparse_parts(tf.string_split(x, "")))
    yield words(tf).map(lambda x: sparse_parts(tf.string_split(x, ",")))
    yield words(tf).map(lambda x: tf.strings.to_number(x[:1], tf.int32))


def looking_up(tf):
    find = table(tf).lookup
    ids = words(tf).filter(lambda x: tf.size(x) > 0).map(lambda x: (find(x), tf.size(x)))
    yield ids.map(lambda x, n: tf.concat([[9], x[:3]], 0)).padded_batch(4, [None])
    yield ids.apply(tf.data.experimental.bucket_by_sequence_length(lambda _, n: n, [2], [2, 3]))
    yield words(tf).map(lambda x: find(tf.strings.lower(tf.stack([x, x]))))


def rearranging(tf):
    yield words(tf).batch(1)
    yield words(tf).unbatch().batch(5)
    yield words(tf).skip(3).take(3).batch(2)
    yield tf.data.Dataset.zip((words(tf), lines(tf))).cache().repeat(2).shard(4, 1)
    yield tf.data.Dataset.range(2).interleave(lambda _: words(tf), 2, 2)


def parsing(tf):
    texts = [cases.example(graphc, x=list(range(at % 4)), y=[at]) for at in range(1, 22) if at % 4]
    records = tf.data.Dataset.from_tensor_slices(texts)
    wanted = {"x": tf.VarLenFeature(tf.int64), "none": tf.VarLenFeature(tf.string)}
    wanted["y"] = tf.FixedLenFeature([], tf.int64)

    def parts(found):
        return sparse_parts(found["x"]), sparse_parts(found["none"]), found["y"]

    yield records.map(lambda x: parts(tf.parse_single_example(x, wanted)))
    yield records.batch(2).map(lambda x: parts(tf.parse_example(x, wanted)))


@pytest.mark.parametrize("datasets", [splitting, looking_up, rearranging, parsing])
def test_ragged_elements_match_tensorflow(datasets):
    def answers(tf):
        with tf.Graph().as_default():
            return [found for _, found in cases.contents(tf, *datasets(tf))]

    np.testing.assert_equal(answers(graphc), answers(tensorflow()))


def test_a_failing_block_draws_no_number_twice():
    def noisy(text):
        return graphc.strings.to_number(text) + graphc.random_uniform([], seed=3)

    def results(texts):
        with graphc.Graph().as_default():
            dataset = graphc.data.Dataset.from_tensor_slices(texts).map(noisy)
            return cases.contents(graphc, dataset)[0][1]

    found = results(["1"] * 9 + ["x"] + ["1"] * 9)
    assert found.pop(9) == "InvalidArgumentError" and found == results(["1"] * 18)


def test_sentences_are_split_and_looked_up_a_block_at_a_time(sess):
    ids = graphc.data.Dataset.from_tensor_slices(LINES * 100).repeat()
    find = table(graphc).lookup
    ids = ids.map(lambda x: find(graphc.string_split([x]).values)).padded_batch(2700, [None])
    sess.run(graphc.tables_initializer())
    batches = ids.as_numpy_iterator(sess)
    assert next(batches)[:3].tolist() == [[0, 1, 2, 0, 0], [0] * 5, [1, 0, 0, 0, 0]]
    assert python_calls(lambda: next(batches)) < 2 * 2700


def test_a_bad_file_among_others_fails_alone(tmp_path):
    paths = [tmp_path / f"{at}.png" for at in range(40)]
    for at, path in enumerate(paths[:30]):
        path.write_bytes(images.encode(np.full((2, 1 + at % 3, 1), at, np.uint8)))
    paths[20].write_bytes(b"no image")

    def noisy(path):
        pixels = graphc.cast(graphc.image.decode_png(graphc.read_file(path)), graphc.float32)
        return pixels + graphc.random_uniform([], seed=1)

    names = graphc.data.Dataset.from_tensor_slices(list(map(str, paths)))
    (_, serial), (_, parallel) = cases.contents(graphc, names.map(noisy), names.map(noisy, 2))
    np.testing.assert_equal(parallel, serial)
    assert serial[20] == "InvalidArgumentError" and serial[30:] == ["NotFoundError"] * 10


def test_elements_of_several_ranks_are_shuffled():
    given = [1, [2, 3], [[4]], 5]
    mixed = graphc.data.Dataset.from_generator(lambda: given, graphc.int64).shuffle(4)
    assert sorted(str(x.tolist()) for x in mixed.map(lambda x: x * 1)) == sorted(map(str, given))
