import graphc as tf
from graphc.eager.graph import eager_graph

summary = tf.contrib.summary


def written(folder):
    (file,) = folder.iterdir()
    events = tf.train.summary_iterator(file)
    return [(x.step, value.tag, value.simple_value) for x in events for value in x.summary.value]


def test_a_graph_records_every_n_steps(sess, tmp_path):
    step = tf.train.get_or_create_global_step()
    with summary.create_file_writer(tmp_path).as_default():
        summary.scalar("unrecorded", 1.0)
        with summary.record_summaries_every_n_global_steps(2), tf.name_scope("train"):
            summary.scalar("loss", tf.cast(step, tf.float32) / 4)
        summary.initialize(sess.graph)
    advance = step.assign_add(1)
    sess.run(step.initializer)
    for _ in range(4):
        sess.run(summary.all_summary_ops())
        sess.run(advance)
    assert written(tmp_path) == [(0, "train/loss", 0), (2, "train/loss", 0.5)]


def test_eager_execution_writes_at_once(tmp_path):
    writer = summary.create_file_writer(tmp_path)
    with eager_graph().as_default(), writer.as_default(), summary.always_record_summaries():
        for step in range(2):
            summary.scalar("loss", tf.constant(3.0) * step, step=step)
        summary.histogram("weights", tf.ones([3]), step=5)
    assert written(tmp_path) == [(0, "loss", 0), (1, "loss", 3), (5, "weights", 0)]
