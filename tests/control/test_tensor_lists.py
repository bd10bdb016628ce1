"""Graphs that TensorFlow 2 makes for its TensorArrays, imported and differentiated."""

import numpy as np
import pytest

import graphc
from tests.oracle import assert_same, tensorflow


def scanned(tf, x):
    return tf.scan(lambda h, row: tf.tanh(h * row), x)


def overwritten(tf, x):
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True).unstack(x)
    array = array.write(0, array.read(1) * x[2]).write(array.size(), x[0])
    return tf.concat([array.stack(), array.gather([3, 0])], 0)


def pushed(tf, x):
    def body(i, items):
        return i + 1, tf.raw_ops.TensorListPushBack(input_handle=items, tensor=x[i] * x[i])

    empty = tf.raw_ops.EmptyTensorList(
        element_shape=-1, max_num_elements=-1, element_dtype=tf.float32
    )
    _, items = tf.while_loop(lambda i, _: i < 3, body, [0, empty])
    return tf.raw_ops.TensorListStack(
        input_handle=items, element_shape=[2], element_dtype=tf.float32
    )


@pytest.mark.parametrize("build", [scanned, overwritten, pushed])
def test_imported_lists(sess, build):
    tf, value = tensorflow(), np.random.default_rng(0).normal(size=(3, 2))
    tf.enable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph, tf.Session() as session:
            x = tf.placeholder(tf.float32, [None, 2], name="x")
            y = tf.identity(build(tf, x), name="y")
            exported = graph.as_graph_def().SerializeToString()
            wanted = session.run([y, *tf.gradients(y * y, x)], {x: value})
    finally:
        tf.disable_control_flow_v2()
    x, y = graphc.import_graph_def(
        graphc.GraphDef.FromString(exported), return_elements=["x:0", "y:0"]
    )
    for got, want in zip(
        sess.run([y, *graphc.gradients(y * y, x)], {x: value}), wanted, strict=True
    ):
        assert_same(got, want)
