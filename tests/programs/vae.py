"""A variational autoencoder, with tf.data, tf.distributions and a monitored session."""

import tempfile

import numpy as np
import tensorflow.compat.v1 as tf
from absl import app, flags

flags.DEFINE_integer("hidden", 500, "Units in each hidden layer.")
flags.DEFINE_integer("latent", 20, "Size of the code.")
flags.DEFINE_integer("steps", 1000, "Batches to train on.")
flags.DEFINE_integer("log_every", 50, "Steps between reports.")
FLAGS = flags.FLAGS
tfd = tf.distributions
tf.disable_v2_behavior()


def make_strokes(count):
    """Each picture has a horizontal bar and a vertical one."""
    where = np.random.RandomState(0).randint(2, 26, (2, count, 1, 1))
    rows, columns = np.mgrid[:28, :28]
    return 255 * ((abs(rows - where[0]) < 2) | (abs(columns - where[1]) < 2)).astype(np.uint8)


def mlp(x, outputs):
    for seed, units in enumerate([FLAGS.hidden, FLAGS.hidden, outputs]):
        activation = tf.nn.softplus if seed < 2 else None
        initializer = tf.glorot_uniform_initializer(seed + 1)
        x = tf.layers.dense(x, units, activation, kernel_initializer=initializer)
    return x


def main(argv):
    del argv
    dataset = (
        tf.data.Dataset.from_tensor_slices(make_strokes(5000))
        .map(lambda x: tf.reshape(tf.cast(x, tf.float32) / 255.0, [784]), num_parallel_calls=2)
        .shuffle(1000, seed=1)
        .repeat()
        .batch(100)
        .prefetch(1)
    )
    x = tf.data.make_one_shot_iterator(dataset).get_next()
    encoder = tf.make_template("encoder", mlp, outputs=2 * FLAGS.latent)
    decoder = tf.make_template("decoder", mlp, outputs=784)

    loc, raw_scale = tf.split(encoder(x), 2, axis=-1)
    posterior = tfd.Normal(loc, 1e-6 + tf.nn.softplus(raw_scale))
    prior = tfd.Normal(tf.zeros(FLAGS.latent), tf.ones(FLAGS.latent))
    likelihood = tfd.Bernoulli(logits=decoder(posterior.sample(seed=2)))
    distortion = -tf.reduce_mean(tf.reduce_sum(likelihood.log_prob(x), 1))
    rate = tf.reduce_mean(tf.reduce_sum(tfd.kl_divergence(posterior, prior), 1))
    loss = tf.check_numerics(distortion + rate, "the loss is not finite")
    dreams = tf.sigmoid(decoder(prior.sample(16, seed=3)))

    tf.summary.scalar("elbo", -loss)
    tf.summary.image("dreams", tf.reshape(dreams, [-1, 28, 28, 1]), max_outputs=4)
    global_step = tf.train.get_or_create_global_step()
    train_op = tf.train.AdamOptimizer(1e-3).minimize(loss, global_step)

    hooks = [tf.train.StopAtStepHook(last_step=FLAGS.steps), tf.train.NanTensorHook(loss)]
    with tempfile.TemporaryDirectory() as model_dir:
        with tf.train.MonitoredTrainingSession(checkpoint_dir=model_dir, hooks=hooks) as sess:
            step = 0
            while not sess.should_stop():
                out = sess.run({"train": train_op, "loss": loss, "rate": rate})
                if step % FLAGS.log_every == 0:
                    print("step {}: loss {loss:.3f} rate {rate:.3f}".format(step, **out))
                step += 1
        print("Saved", tf.train.load_variable(model_dir, "global_step"), "steps")


if __name__ == "__main__":
    app.run(main)
