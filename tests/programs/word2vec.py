"""Skip-gram embeddings with a noise-contrastive loss."""

import argparse
import math
import os
import tempfile

import numpy as np
import tensorflow as tf
from tensorflow.contrib.tensorboard.plugins import projector

parser = argparse.ArgumentParser()
parser.add_argument("--vocabulary_size", type=int, default=50000)
parser.add_argument("--steps", type=int, default=10000)
parser.add_argument("--log_every", type=int, default=500)
FLAGS, unparsed = parser.parse_known_args()

batch_size, embedding_size, num_sampled = 128, 128, 64
vocabulary_size = FLAGS.vocabulary_size

# Runs of eight words share a topic, which is a word's number modulo 20.
np.random.seed(0)
topics = np.random.randint(20, size=25000).repeat(8)
data = ((np.random.zipf(1.3, len(topics)) - 1) * 20 + topics) % vocabulary_size


def generate_batch():
    centres = np.random.randint(1, len(data) - 1, batch_size)
    neighbours = centres + 2 * np.random.randint(2, size=batch_size) - 1
    return data[centres], data[neighbours, None]


graph = tf.Graph()
with graph.as_default():
    with tf.name_scope("inputs"):
        train_inputs = tf.placeholder(tf.int32, shape=[batch_size])
        train_labels = tf.placeholder(tf.int32, shape=[batch_size, 1])
        valid_dataset = tf.constant(np.arange(16), dtype=tf.int32)

    shape = [vocabulary_size, embedding_size]
    embeddings = tf.Variable(tf.random_uniform(shape, -1.0, 1.0, seed=1), name="embeddings")
    nce_weights = tf.Variable(tf.random_normal(shape, stddev=1 / math.sqrt(shape[1]), seed=2))
    nce_biases = tf.Variable(tf.zeros([vocabulary_size]))
    negatives = tf.nn.log_uniform_candidate_sampler(
        tf.cast(train_labels, tf.int64), 1, num_sampled, True, vocabulary_size, seed=3
    )
    loss = tf.reduce_mean(
        tf.nn.nce_loss(
            weights=nce_weights,
            biases=nce_biases,
            labels=train_labels,
            inputs=tf.nn.embedding_lookup(embeddings, train_inputs),
            num_sampled=num_sampled,
            num_classes=vocabulary_size,
            sampled_values=negatives,
        )
    )
    tf.summary.scalar("loss", loss)
    optimizer = tf.train.GradientDescentOptimizer(1.0).minimize(loss)

    normalized = embeddings / tf.sqrt(tf.reduce_sum(tf.square(embeddings), 1, keep_dims=True))
    valid = tf.nn.embedding_lookup(normalized, valid_dataset)
    similarity = tf.matmul(valid, normalized, transpose_b=True)
    merged = tf.summary.merge_all()
    init = tf.global_variables_initializer()
    saver = tf.train.Saver()

with tf.Session(graph=graph) as session, tempfile.TemporaryDirectory() as log_dir:
    writer = tf.summary.FileWriter(log_dir, session.graph)
    init.run()
    total = 0
    for step in range(1, FLAGS.steps + 1):
        batch_inputs, batch_labels = generate_batch()
        feed_dict = {train_inputs: batch_inputs, train_labels: batch_labels}
        _, summary, loss_val = session.run([optimizer, merged, loss], feed_dict=feed_dict)
        writer.add_summary(summary, step)
        total += loss_val
        if step % FLAGS.log_every == 0:
            print("Average loss at step", step, ":", total / FLAGS.log_every)
            total = 0

    for word, row in enumerate(similarity.eval()[:3]):
        print("Nearest to %d: %s" % (word, (-row).argsort()[1:6]))
    final_embeddings = normalized.eval()
    saver.save(session, os.path.join(log_dir, "model.ckpt"))
    config = projector.ProjectorConfig()
    config.embeddings.add().tensor_name = embeddings.name
    projector.visualize_embeddings(writer, config)
    writer.close()
