"""Blocks must not show in results, and pipelines survive a trip through a GraphDef."""

import sys

import numpy as np
import pytest

import graphc as tf
from graphc.ops.data import blocks, sources
from tests.input import cases
from tests.recorded import assert_matches_record


@pytest.mark.parametrize(
    "case",
    [cases.case_order, cases.case_seeded_shuffles, cases.case_structures, cases.case_windows],
)
def test_results_do_not_depend_on_the_size_of_blocks(case, monkeypatch):
    for module in (blocks, sources):
        monkeypatch.setattr(module, "MAX_BLOCK", 3)
    assert_matches_record(case)


def python_calls(action):
    calls = []
    sys.setprofile(lambda frame, event, _: calls.append(event) if event == "call" else None)
    try:
        action()
    finally:
        sys.setprofile(None)
    return len(calls)


def test_python_does_no_work_for_each_element():
    x = np.arange(60_000, dtype="f").reshape(-1, 3)
    rows = tf.data.Dataset.from_tensor_slices((x, np.arange(20_000))).shuffle(5000).repeat()
    noisy = rows.map(lambda x, y: (x * 2 + tf.random_uniform([3], 0, 0.5), y))
    batch, session = noisy.batch(20_000).make_one_shot_iterator().get_next(), tf.Session()
    features, labels = session.run(batch)
    assert sorted(labels) == list(range(20_000)) and (labels != np.arange(20_000)).any()
    noise = features - 2 * x[labels]
    assert noise.min() >= 0 and noise.max() <= 0.5 and abs(noise.mean() - 0.25) < 0.01
    session.run(batch)  # The second pass may still have a routine to compile.
    assert python_calls(lambda: session.run(batch)) < 1000


def test_single_examples_are_parsed_a_block_at_a_time():
    texts = [cases.example(tf, raw=[bytes([at % 256] * 4)], y=[at]) for at in range(4000)]
    wanted = {"raw": tf.FixedLenFeature([], tf.string), "y": tf.FixedLenFeature([], tf.int64)}

    def parse(text):
        parsed = tf.parse_single_example(text, wanted)
        pixels = tf.reshape(tf.decode_raw(parsed["raw"], tf.uint8), [2, 2])
        return tf.cast(pixels, tf.float32) / 2, parsed["y"]

    dataset = tf.data.Dataset.from_tensor_slices(texts).repeat().map(parse).batch(4000)
    batches = iter(dataset)
    pixels, labels = next(batches)
    np.testing.assert_array_equal(pixels[:, 1, 0], labels % 256 / 2)
    assert python_calls(lambda: next(batches)) < 1000


def test_a_map_reads_a_variable_when_its_element_is_taken():
    scale = tf.Variable(1, dtype=tf.int64)
    iterator = tf.data.Dataset.range(1, 9).map(lambda x: x * scale).make_initializable_iterator()
    element, session = iterator.get_next(), tf.Session()
    session.run(scale.initializer)
    session.run(iterator.initializer)
    assert session.run(element) == 1
    session.run(scale.assign(10))
    assert session.run(element) == 20


def test_an_interrupted_iterator_does_not_pass_for_finished():
    def generate():
        yield 1
        raise KeyboardInterrupt

    element = tf.data.Dataset.from_generator(generate, tf.int32).make_one_shot_iterator().get_next()
    session = tf.Session()
    assert session.run(element) == 1
    with pytest.raises(KeyboardInterrupt):
        session.run(element)
    with pytest.raises(tf.errors.FailedPreconditionError, match="interrupted"):
        session.run(element)


def test_results_are_the_callers_own():
    element = tf.data.Dataset.from_tensors([1, 2]).repeat().make_one_shot_iterator().get_next()
    session = tf.Session()
    session.run(element)[:] = 0
    assert session.run(element).tolist() == [1, 2]


def test_sampling_follows_the_weights():
    sides = [tf.data.Dataset.from_tensors(x).repeat() for x in (0, 1)]
    mixed = tf.data.experimental.sample_from_datasets(sides, [0.2, 0.8], seed=1)
    assert abs(next(iter(mixed.batch(2000))).mean() - 0.8) < 0.04


def test_batched_features(tmp_path):
    with tf.io.TFRecordWriter(tmp_path / "a") as writer:
        for at in range(5):
            writer.write(cases.example(tf, x=[at / 2], y=[at]))
    wanted = {"x": tf.FixedLenFeature([], tf.float32), "y": tf.FixedLenFeature([], tf.int64)}
    ((features, labels),) = tf.data.experimental.make_batched_features_dataset(
        tmp_path / "*", 9, wanted, label_key="y", num_epochs=1
    )
    assert sorted(labels) == [0, 1, 2, 3, 4] and (features["x"] * 2 == labels).all()


def pipelines(tf):
    """Names of tensors to fetch, after the op "start"."""
    texts = [cases.example(tf, x=[float(at)], w=[b"a"] * (at + 1)) for at in range(6)]
    wanted = {"x": tf.FixedLenFeature([], tf.float32), "w": tf.VarLenFeature(tf.string)}
    offset = tf.constant(2.0) + 1

    def parse(text):
        parsed = tf.parse_single_example(text, wanted)
        return parsed["x"] + offset + tf.cast(tf.size(parsed["w"].values), tf.float32)

    rows = tf.data.Dataset.from_tensor_slices(texts).map(parse).filter(lambda x: x > 5)
    rows = rows.flat_map(lambda x: tf.data.Dataset.from_tensors(x).repeat(2)).batch(3)
    iterator = tf.data.make_initializable_iterator(rows)
    queue = tf.FIFOQueue(9, tf.string, [[]])
    tf.group(iterator.initializer, queue.enqueue_many([texts]), name="start")
    parsed = tf.parse_example(queue.dequeue_many(3), wanted)
    one_shot = tf.data.make_one_shot_iterator(rows.skip(1))
    return [x.name for x in (iterator.get_next(), one_shot.get_next(), parsed["x"])]


def case_graph_def(tf):
    return pipelines(tf), tf.get_default_graph().as_graph_def().SerializeToString()


def run_imported(api, names, serialized):
    with api.Graph().as_default(), api.Session() as session:
        api.import_graph_def(api.GraphDef.FromString(serialized), name="")
        session.run("start")
        return [x.tolist() for x in session.run(names)]


def test_pipelines_go_through_graph_defs():
    expected = [[6, 6, 8], [8, 10, 10], [0, 1, 2]]
    ours = case_graph_def(tf)
    assert run_imported(tf, *ours) == expected
    real = pytest.importorskip("tensorflow").compat.v1
    assert run_imported(real, *ours) == expected


def test_a_tensorflow_2_graph_with_a_pipeline_runs():
    real = pytest.importorskip("tensorflow").compat.v1
    with real.Graph().as_default():
        theirs = case_graph_def(real)
    assert run_imported(tf, *theirs) == [[6, 6, 8], [8, 10, 10], [0, 1, 2]]


def test_a_meta_graph_keeps_its_pipelines(tmp_path):
    doubled = tf.data.Dataset.range(9).map(lambda x: x * 2).batch(2)
    tf.data.Dataset.from_generator(lambda: [1], tf.int32).make_one_shot_iterator().get_next()
    tf.train.batch(tf.train.slice_input_producer([[1, 2, 3]], shuffle=False), 2, name="batch")
    scale = tf.Variable(3, dtype=tf.int64)
    tf.multiply(doubled.make_one_shot_iterator().get_next(), scale, name="scaled")
    with tf.Session() as session:
        session.run(scale.initializer)
        path = tf.train.Saver().save(session, str(tmp_path / "model"))
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph(f"{path}.meta").restore(session, path)
        tf.train.start_queue_runners(session)
        assert [x.tolist() for x in session.run(["scaled:0", "batch:0"])] == [[0, 6], [1, 2]]
