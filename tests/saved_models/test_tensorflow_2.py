"""What a TensorFlow 2 export leaves unsaid: its variables' collections, and its functions' ops."""

import subprocess
import sys

import pytest

import graphc as tf
from tests.oracle import tensorflow

EXPORT = """
import sys
import tensorflow as tf

m = tf.Module()
m.w = tf.Variable([2.0, 3.0])
m.table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 0.0)
m.table.insert(tf.constant([7], tf.int64), [10.0])
lacking = lambda x: tf.raw_ops.Spence(x=x * m.w)
functions = {
    "plain": lambda x: x * m.w + m.table.lookup(tf.constant([7], tf.int64)),
    "branch": lambda x: tf.cond(x[0] > 0, lambda: lacking(x), lambda: x),
    "case": lambda x: tf.switch_case(tf.cast(x[0], tf.int32), [lambda: x, lambda: lacking(x)]),
    "loop": lambda x: tf.map_fn(lambda row: lacking(row), tf.stack([x, x])),
}
spec = [tf.TensorSpec([2], name="x")]
tf.saved_model.save(m, sys.argv[1], {k: tf.function(f, spec) for k, f in functions.items()})
"""


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    subprocess.run([sys.executable, "-c", EXPORT, folder], check=True)
    return str(folder)


@pytest.mark.parametrize("signature", ["branch", "case", "loop"])
def test_an_unsupported_inner_op_stops_only_its_signature(exported, signature):
    assert tf.compile(exported, signature="plain")([1, 1]).tolist() == [12, 13]
    with pytest.raises(tf.errors.UnimplementedError, match="Spence"):
        tf.compile(exported, signature=signature)([1, 1])


def test_saving_a_loaded_model_keeps_its_state(exported, tmp_path):
    for copy in (str(tmp_path / "second"), str(tmp_path / "third")):
        with tf.Graph().as_default(), tf.Session() as sess:
            signatures = tf.saved_model.loader.load(sess, ["serve"], exported).signature_def
            signature = signatures["plain"]
            builder = tf.saved_model.builder.SavedModelBuilder(copy)
            builder.add_meta_graph_and_variables(sess, ["serve"], {"plain": signature})
            builder.save()
        exported = copy
        assert tf.compile(copy)([1, 1]).tolist() == [12, 13]
    theirs = tensorflow()
    with theirs.Graph().as_default(), theirs.Session() as sess:
        theirs.saved_model.loader.load(sess, ["serve"], exported)
        result = sess.run(signature.outputs["output_0"].name, {signature.inputs["x"].name: [1, 1]})
    assert result.tolist() == [12, 13]


def test_a_plain_saver_keeps_a_loaded_models_state(exported, sess, tmp_path):
    signature = tf.saved_model.loader.load(sess, ["serve"], exported).signature_def["plain"]
    fetch, feeds = signature.outputs["output_0"].name, {signature.inputs["x"].name: [1, 1]}
    (weights,) = (x.outputs[0] for x in sess.graph.get_operations() if x.type == "VarHandleOp")
    head, saver = tf.Variable(5.0, name="head"), tf.train.Saver()
    sess.run([head.initializer, tf.raw_ops.AssignVariableOp(resource=weights, value=[4.0, 6.0])])
    whole = saver.save(sess, str(tmp_path / "whole"))
    # TensorFlow's plain Saver writes only this much.
    head_alone = tf.train.Saver([head]).save(sess, str(tmp_path / "head"))
    with tf.Session() as other:
        saver.restore(other, whole)
        assert other.run(fetch, feeds).tolist() == [14, 16]
        head.load(0, other)
        saver.restore(other, head_alone)
        assert other.run(head) == 5 and other.run(fetch, feeds).tolist() == [14, 16]


def load_with_head(tf, sess, exported, scope):
    tf.saved_model.loader.load(sess, ["serve"], exported, import_scope=scope)
    head = tf.Variable(5.0, name="head")
    sess.run(head.initializer)
    return head, tf.train.Saver()


def test_checkpoints_of_a_loaded_model_pass_to_tensorflow_and_back(exported, sess, tmp_path):
    head, saver = load_with_head(tf, sess, exported, "base")
    head.load(6, sess)
    ours, theirs = saver.save(sess, str(tmp_path / "ours")), tensorflow()
    with theirs.Graph().as_default(), theirs.Session() as other:
        their_head, their_saver = load_with_head(theirs, other, exported, "base")
        their_saver.restore(other, ours)
        other.run(their_head.assign_add(1))
        path = their_saver.save(other, str(tmp_path / "theirs"))
    assert tf.train.list_variables(path) == [("head", [])]
    saver.restore(sess, path)
    assert sess.run(head) == 7
    by_objects = tf.train.Checkpoint(head=head).write(str(tmp_path / "objects"), sess)
    head.load(0, sess)
    saver.restore(sess, by_objects)
    assert sess.run(head) == 7


def test_a_loaded_model_saved_under_another_scope_is_not_passed_over(exported, sess, tmp_path):
    path = load_with_head(tf, sess, exported, "old")[1].save(sess, str(tmp_path / "model"))
    with tf.Graph().as_default(), tf.Session() as other:
        _, saver = load_with_head(tf, other, exported, "new")
        with pytest.raises(tf.errors.NotFoundError, match="new/"):
            saver.restore(other, path)
