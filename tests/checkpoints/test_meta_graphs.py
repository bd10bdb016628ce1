import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import graphc as tf
from tests.checkpoints.models import classifier, train
from tests.oracle import SHARED, assert_same, tensorflow

_TRAIN_ON = """
import sys, graphc as tf
from tests.checkpoints.models import train
with tf.Session() as session:
    tf.train.import_meta_graph(sys.argv[1] + ".meta").restore(session, sys.argv[1])
    print(train(tf, session))
"""


def interrupted(module, folder, **options):
    """A checkpoint after some steps, and the losses of those that follow."""
    with module.Graph().as_default(), module.Session() as session:
        classifier(module, **options)
        session.run(module.global_variables_initializer())
        train(module, session)
        path = module.train.Saver(sharded=True).save(session, str(folder / "model"), 3)
        return path, train(module, session)


def test_training_goes_on_in_a_new_process(tmp_path):
    path, losses = interrupted(tf, tmp_path)
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", _TRAIN_ON, path], cwd=root)
    assert json.loads(output) == losses


def test_a_stored_meta_graph_still_trains(sess):
    path = f"{Path(__file__).parent}/fixtures/0.1/training/model-3"
    tf.train.import_meta_graph(f"{path}.meta").restore(sess, path)
    assert_same(train(tf, sess), json.loads(Path(f"{path}.json").read_text()))


@pytest.mark.parametrize("resource", [False, True])
def test_tensorflows_training_graph_trains_on(tmp_path, sess, resource):
    path, losses = interrupted(tensorflow(), tmp_path, resource=resource)
    saver = tf.train.import_meta_graph(f"{path}.meta")
    saver.restore(sess, path)
    assert_same(train(tf, sess), losses)
    assert tf.trainable_variables()[0] is tf.global_variables()[0]
    for each in (saver, tf.train.Saver()):
        again = each.save(sess, tmp_path / "again", tf.train.get_global_step())
        assert tensorflow().train.load_variable(again, "global_step") == 6


def test_tensorflow_imports_what_graphc_exports(tmp_path, sess):
    w = tf.get_variable(
        "w", [4], initializer=tf.ones_initializer(), partitioner=tf.fixed_size_partitioner(2)
    )
    items = {"y": tf.reduce_sum(w), "count": 3, "rate": 0.5, "name": b"text"}
    for key, item in items.items():
        tf.add_to_collection(key, item)
    sess.run(tf.global_variables_initializer())
    path = tf.train.Saver().save(sess, tmp_path / "m")
    for module in (tensorflow(), tf):
        with module.Graph().as_default(), module.Session() as session:
            module.train.import_meta_graph(f"{path}.meta", import_scope="in").restore(session, path)
            y, *others = (module.get_collection(key)[0] for key in ("y", "count", "rate"))
            assert (y.name, session.run(y), others) == ("in/Sum:0", 4, [3, 0.5])
            assert module.trainable_variables()[1]._save_slice_info.spec == "4 2,2"
            assert module is not tf or tf.get_collection("name") == [b"text"]


def test_one_scope_is_exported_with_its_inputs_open(tmp_path):
    x = tf.placeholder(tf.float32, name="x")
    with tf.name_scope("part"):
        tf.add_to_collection("y", x * tf.Variable(3.0, name="w"))
    tf.train.export_meta_graph(tmp_path / "part.pbtxt", as_text=True, export_scope="part")
    with tf.Graph().as_default(), tf.Session() as session:
        with pytest.raises(ValueError, match="unbound input"):
            tf.train.import_meta_graph(tmp_path / "part.pbtxt")
        given = {"$unbound_inputs_x": tf.constant(2.0)}
        saver = tf.train.import_meta_graph(
            tmp_path / "part.pbtxt", import_scope="new", input_map=given
        )
        session.run(tf.global_variables_initializer())
        assert session.run(tf.get_collection("y")) == [6]
        assert tf.train.list_variables(saver.save(session, tmp_path / "m")) == [("w", [])]


def test_ops_that_cannot_run_fail_only_when_needed(tmp_path):
    for writer in (tf, tensorflow()):
        with writer.Graph().as_default():
            x = writer.py_func(np.ones, [2], writer.float64, name="x")
            writer.add_to_collection("y", x + 1)
            writer.train.export_meta_graph(str(tmp_path / "m.meta"))
        with tf.Graph().as_default(), tf.Session() as session:
            tf.train.import_meta_graph(tmp_path / "m.meta")
            assert session.run(tf.get_collection("y"), {"x:0": 1}) == [2]
            with pytest.raises(tf.errors.UnimplementedError, match="PyFunc"):
                session.run(tf.get_collection("y"))


@pytest.mark.parametrize(
    "meta", sorted(SHARED.glob("data/checkpoints/*/*.meta")), ids=lambda x: x.parent.name
)
def test_real_meta_graphs_restore_and_save(meta, sess, tmp_path):
    prefix = str(meta.with_suffix("")) + "-?????-of-00001" * meta.parent.name.startswith("v1")
    saver = tf.train.import_meta_graph(meta)
    saver.restore(sess, prefix)
    copy = saver.save(sess, tmp_path / "copy")
    names = dict(tensorflow().train.list_variables(prefix))
    variables = [x for x in tf.global_variables() if x.op.name in names]
    assert len(variables) == len(names)
    for variable in variables:
        for path in (prefix, copy):
            assert_same(
                sess.run(variable), tensorflow().train.load_variable(path, variable.name), 0, 0
            )


def _recurrent(tf):
    x = tf.placeholder(tf.float32, [None, None, 2], "x")
    w, scale = tf.Variable([[0.5, -0.3], [0.2, 0.8]]), tf.Variable([1.0, 0.5])

    def step(state, item):
        mixed = tf.tanh(state @ w + item) * scale
        return tf.cond(tf.reduce_sum(item) > 0, lambda: mixed * item, lambda: mixed)

    states = tf.scan(step, x * scale, tf.zeros_like(x[0]))
    return tf.train.AdamOptimizer(0.1).minimize(tf.reduce_mean(states**2 + states, name="loss"))


def test_tensorflows_gradient_of_a_loop_trains_on(tmp_path, sess):
    generator, theirs = np.random.RandomState(0), tensorflow()
    feeds = [{"x:0": generator.randn(*size, 2)} for size in ((4, 3), (2, 1), (5, 4), (3, 2))]
    with theirs.Graph().as_default(), theirs.Session() as session:
        fetches = "loss:0", _recurrent(theirs).name
        session.run(theirs.global_variables_initializer())
        path = theirs.train.Saver().save(session, str(tmp_path / "m"))
        losses = [session.run(fetches, x)[0] for x in feeds]
    with tf.Graph().as_default():
        tf.train.import_meta_graph(f"{path}.meta").export_meta_graph(tmp_path / "again.meta")
    tf.train.import_meta_graph(tmp_path / "again.meta").restore(sess, path)
    assert_same(sess.run("loss:0", feeds[0]), losses[0])
    assert_same([sess.run(fetches, x)[0] for x in feeds], losses)
