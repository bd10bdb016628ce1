import numpy as np
import pytest

import graphc as tf
from tests.oracle import tensorflow


def test_tensorflow_reads_events_written_under_old_names(tmp_path, sess):
    x = tf.placeholder(tf.float32)
    tf.scalar_summary(["a b", "c"], x)
    tf.histogram_summary("h", x)
    tf.image_summary("i", tf.reshape(x, [-1, 1, 1, 1]), max_images=1)
    writer = tf.train.SummaryWriter(tmp_path, graph_def=sess.graph_def)
    writer.add_summary(sess.run(tf.merge_all_summaries(), {x: [1, 2]}), np.int64(7))
    writer.add_summary(tf.Summary(value=[tf.Summary.Value(tag="own", simple_value=3)]), 8)
    writer.add_run_metadata(tf.RunMetadata(), "run")
    (path,) = tmp_path.iterdir()
    version, graph, *summaries, run = tensorflow().train.summary_iterator(str(path))
    assert (version.file_version, run.tagged_run_metadata.tag) == ("brain.Event:2", "run")
    assert tf.GraphDef.FromString(graph.graph_def).node[0].name == "Placeholder"
    found = [
        (x.step, value.tag, value.simple_value) for x in summaries for value in x.summary.value
    ]
    assert found == [(7, "a b", 1), (7, "c", 2), (7, "h", 0), (7, "i/image", 0), (8, "own", 3)]


def test_writers_that_start_together_keep_their_own_files(tmp_path):
    for step in range(3):
        with tf.summary.FileWriter(tmp_path) as writer:
            writer.add_summary(b"", step)
    paths = sorted(tmp_path.iterdir())
    assert [list(tf.train.summary_iterator(x))[-1].step for x in paths] == [0, 1, 2]
    paths[0].write_bytes(paths[0].read_bytes()[:-1])
    with pytest.raises(tf.errors.DataLossError):
        list(tf.train.summary_iterator(paths[0]))


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda: tf.summary.histogram("h", [1, np.nan]), "Nan in summary histogram for: h"),
        (lambda: tf.summary.scalar("s", [1, 2]), "not the same shape"),
        (lambda: tf.summary.image("i", tf.ones([1, 2, 2, 2])), "1, 3 or 4"),
        (lambda: tf.summary.merge([tf.summary.scalar("s", 1)] * 2), "Duplicate tag s"),
        (lambda: tf.summary.merge(["junk"]), "not a serialized Summary"),
    ],
)
def test_bad_values_are_named(sess, build, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        sess.run(build())


def test_the_projector_is_configured(tmp_path):
    projector = tf.contrib.tensorboard.plugins.projector
    config = projector.ProjectorConfig()
    config.embeddings.add().tensor_name = "words:0"
    projector.visualize_embeddings(tf.summary.FileWriter(tmp_path), config)
    assert 'tensor_name: "words:0"' in (tmp_path / "projector_config.pbtxt").read_text()
