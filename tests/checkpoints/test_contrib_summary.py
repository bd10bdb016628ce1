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


def test_a_metrics_result_is_recorded_unless_told_otherwise(sess, tmp_path):
    mean = tf.contrib.eager.metrics.Mean("score")
    update, summary = mean([1.0, 2.0]), tf.contrib.summary
    with summary.create_file_writer(tmp_path).as_default(), summary.always_record_summaries():
        results = [mean.result(), mean.result(write_summary=False)]
    sess.run([tf.global_variables_initializer(), mean.init_variables()])
    sess.run(update)
    assert sess.run(results) == [1.5, 1.5]
    events = tf.train.summary_iterator(str(next(tmp_path.iterdir())))
    assert [x.simple_value for event in events for x in event.summary.value] == [1.5]
