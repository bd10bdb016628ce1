"""What TensorFlow 1.15 answers. See tests/recorded.py."""

import os
import tempfile

import numpy as np

from tests.recorded import initialize, sample


def _events(tf, folder):
    names = sorted(x for x in os.listdir(folder) if "tfevents" in x)
    return [x for name in names for x in tf.train.summary_iterator(os.path.join(folder, name))]


def _values(tf, summary):
    with tf.Session() as session:
        return tf.Summary.FromString(session.run(summary)).value


def case_summary_tags(tf):
    with tf.name_scope("outer"):
        tf.summary.scalar("loss (mean)", 1.5)
        tf.summary.scalar("/x", np.int64(2), family="group")
        tf.summary.scalar("hidden", 3.0, collections=["other"])
        tf.summary.scalar("/x", np.float64(4))
        tf.summary.image("one", np.zeros((2, 1, 1, 1), np.uint8), 1)
        tf.summary.image("few", np.zeros((2, 1, 1, 1), np.uint8))
    merged = tf.summary.merge_all()
    names = [x.name for x in [*tf.get_collection("summaries"), merged]]
    return names, [[x.tag, x.simple_value] for x in _values(tf, merged)]


def case_histograms(tf):
    inputs = [sample("h", 40), np.array([0, 0, -3, 7]), np.zeros(0), np.array([1e30, -1e30, 1e-12])]
    found = [_values(tf, tf.summary.histogram("h", x))[0].histo for x in inputs]
    return [
        np.array([x.min, x.max, x.num, x.sum, x.sum_squares, *x.bucket_limit, *x.bucket])
        for x in found
    ]


def case_images(tf):
    spoiled = sample("spoiled", 1, 2, 2, 3)
    spoiled[0, 0, 1, 2] = np.nan
    inputs = [
        sample("a", 1, 2, 3, 1),
        abs(sample("b", 1, 2, 2, 4)),
        spoiled,
        np.zeros((1, 1, 2, 1)),
    ]
    found = [_values(tf, tf.summary.image("i", x))[0].image for x in inputs]
    with tf.Session() as session:
        return [
            [
                x.height,
                x.width,
                x.colorspace,
                session.run(tf.image.decode_png(x.encoded_image_string)),
            ]
            for x in found
        ]


def case_audio_and_text(tf):
    clips = _values(tf, tf.summary.audio("sound", 3 * sample("clips", 2, 4, 2), 8000))
    (text,) = _values(tf, tf.summary.text("note", tf.constant([["a", "b"]])))
    plugin = text.metadata.plugin_data.plugin_name
    return [x.SerializeToString() for x in clips], text.tag, plugin, tf.make_ndarray(text.tensor)


def case_saver_names_and_rotation(tf):
    tf.Variable(1.0, name="w")
    saver = tf.train.Saver(max_to_keep=2, save_relative_paths=True)
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        initialize(tf, session)
        for step in (1, 2, 3, 2):
            saver.save(session, os.path.join(folder, "m"), step)
        with open(os.path.join(folder, "checkpoint")) as file:
            return saver.as_saver_def().SerializeToString(), sorted(os.listdir(folder)), file.read()


def case_monitored_training(tf):
    step = tf.train.get_or_create_global_step()
    train = tf.assign_add(step, 1)
    tf.summary.scalar("twice", 2 * train)
    options = {"save_checkpoint_steps": 3, "save_summaries_steps": 2, "log_step_count_steps": None}
    seen = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(2):
            hooks = [tf.train.StopAtStepHook(5)]
            with tf.train.MonitoredTrainingSession(
                "", True, folder, hooks=hooks, **options
            ) as session:
                while not session.should_stop():
                    seen.append(session.run(train))
        tf.summary.FileWriterCache.clear()
        kept = tf.train.get_checkpoint_state(folder).all_model_checkpoint_paths
        scalars = [[e.step, x.simple_value] for e in _events(tf, folder) for x in e.summary.value]
    return seen, [os.path.basename(x) for x in kept], scalars


def case_warm_starts(tf):
    with tempfile.TemporaryDirectory() as folder:
        old, new = os.path.join(folder, "old"), os.path.join(folder, "new")
        for path, words in ((old, "a\nb\nc\n"), (new, "c\nz\na\n")):
            with open(path, "w") as file:
                file.write(words)
        with tf.Graph().as_default(), tf.Session() as session:
            for name in ("net/a", "net/b", "words"):
                tf.get_variable(name, [3, 2])
            initialize(tf, session)
            tf.train.Saver().save(session, os.path.join(folder, "m"))
        tf.get_variable("copy/a", [3, 2])
        tf.get_variable("copy/b", [3, 2], partitioner=tf.fixed_size_partitioner(2))
        tf.get_variable("renamed", [3, 2])
        tf.get_variable("words", [4, 2], partitioner=tf.fixed_size_partitioner(2))
        tf.train.init_from_checkpoint(folder, {"net/": "copy/"})
        info = tf.train.VocabInfo(new, 3, 1, old, backup_initializer=tf.ones_initializer())
        tf.train.warm_start(folder, "renamed|words", {"words": info}, {"renamed": "net/b"})
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            return session.run({x.name: x for x in tf.global_variables()})


def case_object_checkpoint_keys(tf):
    layer, w = tf.keras.layers.Dense(2), tf.Variable([1.0], name="w")
    optimizer = tf.train.AdamOptimizer()
    optimizer.minimize(tf.reduce_sum(layer(tf.ones([1, 3])) * w))
    root = tf.train.Checkpoint(net=layer, opt=optimizer, more=tf.train.Checkpoint())
    root.more.items = [w]
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        initialize(tf, session)
        manager = tf.train.CheckpointManager(root, folder, 2)
        paths = [manager.save() for _ in range(3)]
        listed = [x for x in tf.train.list_variables(folder) if "JSON" not in x[0]]
        kept = sorted(x for x in os.listdir(folder) if "data" not in x)
        return [os.path.basename(x) for x in paths], kept, listed
