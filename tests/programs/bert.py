"""Pre-training a small BERT from TFRecords, with an optimiser of its own."""

import collections
import math
import os
import re
import tempfile

import numpy as np
import tensorflow as tf

flags = tf.flags
FLAGS = flags.FLAGS
flags.DEFINE_integer("hidden_size", 128, "Width of the model.")
flags.DEFINE_integer("layers", 4, "Transformer blocks.")
flags.DEFINE_integer("vocab_size", 4000, "Word pieces.")
flags.DEFINE_integer("seq_length", 64, "Tokens in an example.")
flags.DEFINE_integer("batch_size", 16, "Examples in a batch.")
flags.DEFINE_integer("steps", 100, "Batches to train on.")
flags.DEFINE_integer("log_every", 5, "Steps between reports.")
HEADS, MASKED = 4, 10


def write_examples(path):
    rng, n = np.random.RandomState(0), FLAGS.seq_length
    with tf.python_io.TFRecordWriter(path) as writer:
        for _ in range(500):
            ids = 1 + rng.zipf(1.5, n) % (FLAGS.vocab_size - 1)
            positions = rng.permutation(n // 2 + MASKED // 2)[:MASKED]
            features = collections.OrderedDict(positions=positions, answers=ids[positions])
            ids[positions] = 0
            features["input_ids"], features["is_next"] = ids, [ids[-1] % 2]
            features["input_mask"] = np.arange(n) < rng.randint(n - 3, n + 1)
            features["segment_ids"] = np.arange(n) >= n // 2
            feature = {
                name: tf.train.Feature(int64_list=tf.train.Int64List(value=[int(v) for v in x]))
                for name, x in features.items()
            }
            example = tf.train.Example(features=tf.train.Features(feature=feature))
            writer.write(example.SerializeToString())


def input_fn(path):
    sizes = dict.fromkeys(["input_ids", "input_mask", "segment_ids"], FLAGS.seq_length)
    sizes.update(positions=MASKED, answers=MASKED, is_next=1)
    spec = {name: tf.FixedLenFeature([size], tf.int64) for name, size in sizes.items()}

    def decode(record):
        return {k: tf.to_int32(v) for k, v in tf.parse_single_example(record, spec).items()}

    d = tf.data.Dataset.from_tensor_slices(tf.constant([path])).repeat()
    d = d.apply(tf.contrib.data.parallel_interleave(tf.data.TFRecordDataset, cycle_length=1))
    d = d.shuffle(buffer_size=100, seed=1)
    d = d.apply(tf.contrib.data.map_and_batch(decode, FLAGS.batch_size, drop_remainder=True))
    return d.make_one_shot_iterator().get_next()


def next_seed():
    return len(tf.global_variables())


def initializer():
    return tf.random_normal_initializer(stddev=0.02, seed=next_seed())


def dense(x, units, name, activation=None):
    return tf.layers.dense(x, units, activation, kernel_initializer=initializer(), name=name)


def dropout(x):
    return tf.nn.dropout(x, 0.9, seed=next_seed())


def gelu(x):
    return x * 0.5 * (1.0 + tf.erf(x / tf.sqrt(2.0)))


def layer_norm(x):
    return tf.contrib.layers.layer_norm(inputs=x, begin_norm_axis=-1, begin_params_axis=-1)


def self_attention(x, mask):
    shape = [FLAGS.batch_size, FLAGS.seq_length, HEADS, FLAGS.hidden_size // HEADS]
    q, k, v = (
        tf.transpose(tf.reshape(dense(x, FLAGS.hidden_size, name), shape), [0, 2, 1, 3])
        for name in ("query", "key", "value")
    )
    scores = tf.multiply(tf.matmul(q, k, transpose_b=True), 1.0 / math.sqrt(shape[-1]))
    scores += (1.0 - tf.expand_dims(mask, axis=[1])) * -10000.0
    context = tf.matmul(dropout(tf.nn.softmax(scores)), v)
    return tf.reshape(tf.transpose(context, [0, 2, 1, 3]), [-1, FLAGS.hidden_size])


def model_fn(features):
    batch, length, width = FLAGS.batch_size, FLAGS.seq_length, FLAGS.hidden_size
    with tf.variable_scope("embeddings"):
        words = tf.get_variable("words", [FLAGS.vocab_size, width], initializer=initializer())
        types = tf.get_variable("types", [2, width], initializer=initializer())
        places = tf.get_variable("places", [512, width], initializer=initializer())
        x = tf.nn.embedding_lookup(words, features["input_ids"])
        segments = tf.one_hot(tf.reshape(features["segment_ids"], [-1]), depth=2)
        x += tf.reshape(tf.matmul(segments, types), [batch, length, width])
        with tf.control_dependencies([tf.assert_less_equal(length, 512)]):
            x += tf.slice(places, [0, 0], [length, -1])
        x = tf.reshape(dropout(layer_norm(x)), [-1, width])
    mask = tf.ones([batch, length, 1]) * tf.cast(features["input_mask"][:, None, :], tf.float32)
    for i in range(FLAGS.layers):
        with tf.variable_scope("layer_%d" % i):
            x = layer_norm(x + dropout(dense(self_attention(x, mask), width, "mixed")))
            x = layer_norm(x + dropout(dense(dense(x, 4 * width, "wide", gelu), width, "output")))

    with tf.variable_scope("predictions"):
        offsets = tf.reshape(tf.range(0, batch, dtype=tf.int32) * length, [-1, 1])
        hidden = tf.gather(x, tf.reshape(features["positions"] + offsets, [-1]))
        hidden = layer_norm(dense(hidden, width, "transform", gelu))
        bias = tf.get_variable("bias", [FLAGS.vocab_size], initializer=tf.zeros_initializer())
        logits = tf.nn.bias_add(tf.matmul(hidden, words, transpose_b=True), bias)
        answers = tf.one_hot(tf.reshape(features["answers"], [-1]), FLAGS.vocab_size)
        word_loss = -tf.reduce_sum(tf.nn.log_softmax(logits, axis=-1) * answers, axis=[-1])
    first = tf.squeeze(tf.reshape(x, [batch, length, width])[:, 0:1, :], axis=1)
    logits = dense(dense(first, width, "pooler", tf.tanh), 2, "relationship")
    next_loss = tf.losses.sparse_softmax_cross_entropy(features["is_next"], logits)
    return tf.reduce_mean(word_loss) + next_loss


class DecayingAdam(tf.train.Optimizer):
    """Adam with weight decay and no bias correction."""

    def __init__(self, rate):
        super(DecayingAdam, self).__init__(False, "DecayingAdam")
        self.rate = rate

    def apply_gradients(self, grads_and_vars, global_step=None, name=None):
        assignments = []
        for grad, param in grads_and_vars:
            base = re.sub(r":\d+$", "", param.name)
            m, v = (
                tf.get_variable(
                    base + x, param.shape, None, tf.zeros_initializer(), trainable=False
                )
                for x in ("/m", "/v")
            )
            next_m = tf.multiply(0.9, m) + tf.multiply(0.1, grad)
            next_v = tf.multiply(0.999, v) + tf.multiply(0.001, tf.square(grad))
            update = next_m / (tf.sqrt(next_v) + 1e-6)
            if not re.search("LayerNorm|bias", base):
                update += 0.01 * param
            assignments += [
                param.assign(param - self.rate * update),
                m.assign(next_m),
                v.assign(next_v),
            ]
        return tf.group(*assignments, name=name)


def train(folder):
    write_examples(os.path.join(folder, "examples.tfrecord"))
    loss = model_fn(input_fn(os.path.join(folder, "examples.tfrecord")))
    global_step = tf.train.get_or_create_global_step()
    rate = tf.train.polynomial_decay(5e-4, global_step, 1000, end_learning_rate=0.0)
    rate *= tf.minimum(1.0, tf.cast(global_step + 1, tf.float32) / 5)
    tvars = tf.trainable_variables()
    grads, _ = tf.clip_by_global_norm(tf.gradients(loss, tvars), clip_norm=1.0)
    with tf.control_dependencies([DecayingAdam(rate).apply_gradients(zip(grads, tvars))]):
        train_op = tf.assign_add(global_step, 1)

    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for step in range(FLAGS.steps):
            value, _ = sess.run([loss, train_op])
            if step % FLAGS.log_every == 0:
                print("step = %d, loss = %.4f" % (step, value))
        path = tf.train.Saver(sharded=True).save(sess, os.path.join(folder, "model.ckpt"))
    tf.logging.info("Saved %d variables", len(tf.train.list_variables(path)))


def main(_):
    tf.logging.set_verbosity(tf.logging.INFO)
    with tempfile.TemporaryDirectory() as folder:
        train(folder)


if __name__ == "__main__":
    tf.app.run()
