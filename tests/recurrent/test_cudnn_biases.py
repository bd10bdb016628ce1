"""cuDNN's two biases. TensorFlow has the layers only on a GPU, so it gets their equations."""

import numpy as np
import pytest

import graphc as tf
from tests.oracle import tensorflow
from tests.recorded import sample

X, KERNEL, BIASES = sample("x", 3, 2, 4), sample("kernel", 9, 5), sample("biases", 2, 5)
NAME = "cudnn_rnn_tanh/rnn/multi_rnn_cell/cell_0/basic_rnn_cell/bias"


def training(tf, outputs):
    variables = tf.trainable_variables()
    loss = tf.reduce_sum(outputs**2) + sum(map(tf.nn.l2_loss, variables))
    gradients, norm = tf.clip_by_global_norm(tf.gradients(loss, variables), 1.0)
    return tf.train.AdamOptimizer(0.1).apply_gradients(zip(gradients, variables, strict=True)), norm


def cudnn_layer():
    return tf.contrib.cudnn_rnn.CudnnRNNTanh(1, 5)(tf.constant(X))[0]


def plain_cell():
    cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.BasicRNNCell(5)])
    with tf.variable_scope("cudnn_rnn_tanh"):
        return tf.nn.dynamic_rnn(cell, tf.constant(X), dtype=tf.float32, time_major=True)[0]


def test_both_biases_train(sess):
    step, norm = training(tf, cudnn_layer())
    sess.run(tf.global_variables_initializer())
    kernel, pair = tf.trainable_variables()
    kernel.load(KERNEL, sess)
    pair.load(BIASES, sess)
    got = [sess.run([step, norm])[1] for _ in range(3)]
    theirs = tensorflow()
    with theirs.Graph().as_default(), theirs.Session() as other:
        kernel, *biases = map(theirs.Variable, [KERNEL, *BIASES])
        states = [theirs.zeros([2, 5])]
        for x in X:
            states.append(theirs.tanh(theirs.concat([x, states[-1]], 1) @ kernel + sum(biases)))
        step, norm = training(theirs, theirs.stack(states))
        other.run(theirs.global_variables_initializer())
        np.testing.assert_allclose(got, [other.run([step, norm])[1] for _ in range(3)], 1e-4)
        np.testing.assert_allclose(sess.run(pair), other.run(biases), atol=1e-5)


@pytest.mark.parametrize(
    ("first", "second"), [(plain_cell, cudnn_layer), (cudnn_layer, cudnn_layer)]
)
def test_a_checkpoint_restores_biases_and_slots(first, second, tmp_path):
    """The plain cell's is what graphc 0.1.0 wrote for the layer."""
    with tf.Graph().as_default(), tf.Session() as sess:
        outputs = first()
        step, _ = training(tf, outputs)
        sess.run(tf.global_variables_initializer())
        sess.run(step)
        wanted, path = sess.run(outputs), tf.train.Saver().save(sess, str(tmp_path / "model"))
        slot = sess.run(tf.global_variables()[-1])
    with tf.Graph().as_default():
        outputs = second()
        training(tf, outputs)
        with tf.train.MonitoredTrainingSession(
            checkpoint_dir=str(tmp_path),
            save_checkpoint_secs=None,
            save_summaries_steps=None,
            log_step_count_steps=None,
        ) as sess:
            np.testing.assert_allclose(sess.run(outputs), wanted, atol=1e-6)
            assert (sess.run(tf.global_variables()[-1]) == slot).all()
    with tf.Graph().as_default(), tf.Session() as sess:
        outputs = second()
        tf.train.warm_start(path)
        sess.run(tf.global_variables_initializer())
        np.testing.assert_allclose(sess.run(outputs), wanted, atol=1e-6)
    assert abs(tf.train.load_variable(path, NAME)).min() > 0.05


def test_a_saved_model_keeps_the_pair(sess, tmp_path):
    outputs = cudnn_layer()
    sess.run(tf.global_variables_initializer())
    tf.trainable_variables()[1].load(BIASES, sess)
    tf.saved_model.simple_save(
        sess, str(tmp_path / "model"), {"x": tf.placeholder(tf.float32)}, {"y": outputs}
    )
    with tf.Graph().as_default(), tf.Session() as other:
        tf.saved_model.loader.load(other, ["serve"], str(tmp_path / "model"))
        np.testing.assert_allclose(other.run(outputs.name), sess.run(outputs), atol=1e-6)
