"""A DCGAN on pictures of blobs, with layers written by hand."""

import numpy as np
import tensorflow as tf

flags = tf.app.flags
flags.DEFINE_integer("batch_size", 64, "The size of a batch [64]")
flags.DEFINE_integer("dim", 32, "Filters in the outer layers [32]")
flags.DEFINE_integer("steps", 60, "Updates of the discriminator [60]")
flags.DEFINE_integer("log_every", 4, "Steps between reports [4]")
flags.DEFINE_float("learning_rate", 0.0002, "For Adam [0.0002]")
FLAGS = flags.FLAGS


def weight(shape):
    initializer = tf.random_normal_initializer(stddev=0.02, seed=int(np.prod(shape)))
    return tf.get_variable("w", shape, initializer=initializer)


def bias(size):
    return tf.get_variable("b", [size], initializer=tf.constant_initializer(0.0))


def lrelu(x, leak=0.2):
    return tf.maximum(x, leak * x)


def bn(x, name, train=True):
    return tf.contrib.layers.batch_norm(
        x,
        decay=0.9,
        updates_collections=None,
        epsilon=1e-5,
        scale=True,
        is_training=train,
        scope=name,
    )


def linear(x, size, name):
    with tf.variable_scope(name):
        return tf.matmul(x, weight([x.get_shape().as_list()[1], size])) + bias(size)


def conv2d(x, depth, name):
    with tf.variable_scope(name):
        w = weight([5, 5, int(x.get_shape()[-1]), depth])
        y = tf.nn.conv2d(x, w, strides=[1, 2, 2, 1], padding="SAME")
        return tf.reshape(tf.nn.bias_add(y, bias(depth)), y.get_shape())


def deconv2d(x, size, depth, name):
    with tf.variable_scope(name):
        w = weight([5, 5, depth, int(x.get_shape()[-1])])
        y = tf.nn.conv2d_transpose(x, w, [FLAGS.batch_size, size, size, depth], [1, 2, 2, 1])
        return tf.nn.bias_add(y, bias(depth))


class DCGAN(object):
    def __init__(self):
        self.images = tf.placeholder(tf.float32, [FLAGS.batch_size, 28, 28, 1], name="real_images")
        self.z = tf.placeholder(tf.float32, [None, 100], name="z")
        fakes = self.generator(self.z)
        self.sampler = self.generator(self.z, train=False)
        real, fake = self.discriminator(self.images), self.discriminator(fakes, reuse=True)

        def xent(logits, labels):
            losses = tf.nn.sigmoid_cross_entropy_with_logits(logits=logits, labels=labels)
            return tf.reduce_mean(losses)

        self.d_loss = xent(real, tf.ones_like(real)) + xent(fake, tf.zeros_like(fake))
        self.g_loss = xent(fake, tf.ones_like(fake))
        self.d_optim, self.g_optim = (
            tf.train.AdamOptimizer(FLAGS.learning_rate, beta1=0.5).minimize(
                loss, var_list=[v for v in tf.trainable_variables() if prefix in v.name]
            )
            for loss, prefix in [(self.d_loss, "/d_"), (self.g_loss, "/g_")]
        )

    def generator(self, z, train=True):
        with tf.variable_scope("generator") as scope:
            if not train:
                scope.reuse_variables()
            h = tf.reshape(linear(z, 7 * 7 * 2 * FLAGS.dim, "g_h0"), [-1, 7, 7, 2 * FLAGS.dim])
            h = tf.nn.relu(bn(h, "g_bn0", train))
            h = tf.nn.relu(bn(deconv2d(h, 14, FLAGS.dim, "g_h1"), "g_bn1", train))
            return tf.nn.tanh(deconv2d(h, 28, 1, "g_h2"))

    def discriminator(self, image, reuse=False):
        with tf.variable_scope("discriminator", reuse=reuse):
            h = lrelu(conv2d(image, FLAGS.dim, "d_h0"))
            h = lrelu(bn(conv2d(h, 2 * FLAGS.dim, "d_h1"), "d_bn1"))
            return linear(tf.reshape(h, [FLAGS.batch_size, -1]), 1, "d_h2")


def main(_):
    np.random.seed(0)
    centres = np.random.uniform(8, 20, (2, 1000, 1, 1, 1))
    rows, columns = np.mgrid[:28, :28][..., None]
    data = 2 * np.exp(-((rows - centres[0]) ** 2 + (columns - centres[1]) ** 2) / 20) - 1

    run_config = tf.ConfigProto()
    run_config.gpu_options.allow_growth = True
    with tf.Session(config=run_config) as sess:
        gan = DCGAN()
        tf.global_variables_initializer().run()
        for step in range(FLAGS.steps):
            images = data[np.random.randint(len(data), size=FLAGS.batch_size)]
            z = np.random.uniform(-1, 1, [FLAGS.batch_size, 100]).astype(np.float32)
            sess.run(gan.d_optim, feed_dict={gan.images: images, gan.z: z})
            # Twice, so that the discriminator does not win at once.
            sess.run(gan.g_optim, feed_dict={gan.z: z})
            sess.run(gan.g_optim, feed_dict={gan.z: z})
            if step % FLAGS.log_every == 0:
                d_loss = gan.d_loss.eval({gan.images: images, gan.z: z})
                g_loss = gan.g_loss.eval({gan.z: z})
                print("Step: [%4d] d_loss: %.6f, g_loss: %.6f" % (step, d_loss, g_loss))
        print("The samples' mean is %.2f" % sess.run(gan.sampler, {gan.z: z}).mean())


if __name__ == "__main__":
    tf.app.run()
