"""A residual CNN with batch norm, in slim, fed by queue runners."""

from __future__ import absolute_import, division, print_function

import os
import tempfile

import numpy as np
import tensorflow as tf
import tensorflow.contrib.slim as slim
from tensorflow.contrib.framework.python.ops.arg_scope import add_arg_scope, arg_scope
from tensorflow.python.ops import control_flow_ops

FLAGS = tf.app.flags.FLAGS
tf.app.flags.DEFINE_integer("batch_size", 64, "Images in a batch.")
tf.app.flags.DEFINE_integer("width", 16, "Channels of the first stage.")
tf.app.flags.DEFINE_integer("stages", 3, "Each halves the image.")
tf.app.flags.DEFINE_integer("steps", 80, "Batches to train on.")
tf.app.flags.DEFINE_integer("log_every", 5, "Steps between reports.")


def make_images(count, rng):
    labels = rng.randint(10, size=count)
    patterns = np.random.RandomState(0).rand(10, 4, 4, 3).repeat(8, 1).repeat(8, 2)
    images = 100 * patterns[labels] + 150 * rng.rand(count, 32, 32, 3)
    return images.astype(np.uint8), labels.astype(np.int32)


def distorted_inputs(images, labels):
    image, label = tf.train.slice_input_producer([images, labels], seed=1)
    image = tf.image.resize_image_with_crop_or_pad(tf.cast(image, tf.float32), 36, 36)
    image = tf.random_crop(image, [32, 32, 3], seed=2)
    image = tf.image.random_flip_left_right(image, seed=3)
    image = tf.image.per_image_standardization(image)
    return tf.train.batch([image, label], FLAGS.batch_size, capacity=4 * FLAGS.batch_size)


@add_arg_scope
def residual(x, depth, stride=1, scope=None):
    with tf.variable_scope(scope, "residual", [x]):
        shortcut = x
        if stride > 1:
            shortcut = slim.conv2d(x, depth, 1, stride, activation_fn=None, scope="shortcut")
        x = slim.conv2d(x, depth, [3, 3], stride, scope="conv1")
        x = slim.conv2d(x, depth, [3, 3], activation_fn=None, scope="conv2")
        return tf.nn.relu(x + shortcut)


def inference(images, is_training):
    with arg_scope(
        [slim.conv2d],
        normalizer_fn=slim.batch_norm,
        normalizer_params={"is_training": is_training, "decay": 0.9, "scale": True},
        weights_initializer=slim.variance_scaling_initializer(uniform=True, seed=4),
        weights_regularizer=slim.l2_regularizer(1e-4),
    ):
        net = slim.conv2d(images, FLAGS.width, 3, scope="stem")
        for stage in range(FLAGS.stages):
            net = residual(net, FLAGS.width << stage, 2 if stage else 1)
    net = slim.flatten(slim.avg_pool2d(net, net.get_shape()[1:3]))
    initializer = tf.random_normal_initializer(stddev=0.1, seed=5)
    return slim.fully_connected(net, 10, None, weights_initializer=initializer, scope="logits")


def main(argv=None):
    rng = np.random.RandomState(1)
    with tf.device("/cpu:0"):
        images, labels = distorted_inputs(*make_images(1000, rng))
    is_training = tf.placeholder_with_default(True, [], name="is_training")
    logits = inference(images, is_training)
    tf.losses.softmax_cross_entropy(slim.one_hot_encoding(labels, 10), logits, label_smoothing=0.1)
    loss = tf.losses.get_total_loss()
    accuracy = tf.reduce_mean(tf.to_float(tf.nn.in_top_k(logits, labels, 1)))

    global_step = tf.train.get_or_create_global_step()
    rate = tf.train.exponential_decay(0.05, global_step, 40, 0.5, staircase=True)
    optimizer = tf.train.MomentumOptimizer(rate, 0.9, use_nesterov=True)
    grads = optimizer.compute_gradients(loss)
    averages = tf.train.ExponentialMovingAverage(0.99, global_step)
    with tf.control_dependencies([optimizer.apply_gradients(grads, global_step)]):
        averaged = averages.apply(tf.trainable_variables())
    updates = tf.group(averaged, *tf.get_collection(tf.GraphKeys.UPDATE_OPS))
    train_op = control_flow_ops.with_dependencies([updates], loss)

    tf.summary.scalar("loss", loss)
    tf.summary.image("images", images)
    for grad, var in grads:
        tf.summary.histogram(var.op.name + "/gradients", grad)
    summary_op = tf.summary.merge_all()
    saver = tf.train.Saver(max_to_keep=2)

    with tf.Session() as sess, tempfile.TemporaryDirectory() as train_dir:
        sess.run(tf.initialize_all_variables())
        writer = tf.summary.FileWriter(train_dir, sess.graph)
        coord = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(sess=sess, coord=coord)
        for step in range(FLAGS.steps):
            loss_value = sess.run(train_op)
            assert not np.isnan(loss_value), "the model diverged"
            if step % FLAGS.log_every == 0:
                print("step %d, loss = %.4f" % (step, loss_value))
            if step % 100 == 0:
                writer.add_summary(sess.run(summary_op), step)
        saver.save(sess, os.path.join(train_dir, "model.ckpt"), global_step=global_step)
        saver.restore(sess, tf.train.latest_checkpoint(train_dir))
        x, y = make_images(FLAGS.batch_size, rng)
        x = (x - x.mean()) / x.std()
        results = sess.run([loss, accuracy], {images: x, labels: y, is_training: False})
        print("test loss = %.4f, precision @ 1 = %.2f" % tuple(results))
        coord.request_stop()
        coord.join(threads)
        writer.close()


if __name__ == "__main__":
    tf.app.run()
