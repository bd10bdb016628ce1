"""A translator with attention that learns to reverse sentences, read as text through tf.data."""

import os
import tempfile

import numpy as np
import tensorflow as tf
from tensorflow.python.layers.core import Dense
from tensorflow.python.ops import lookup_ops

tf.flags.DEFINE_integer("units", 128, "Size of the cells and embeddings.")
tf.flags.DEFINE_integer("vocab", 2000, "Words in the language.")
tf.flags.DEFINE_integer("batch_size", 64, "Sentences in a batch.")
tf.flags.DEFINE_integer("steps", 100, "Batches to train on.")
tf.flags.DEFINE_integer("log_every", 5, "Steps between reports.")
FLAGS = tf.flags.FLAGS
seq2seq = tf.contrib.seq2seq
UNK, SOS, EOS = 0, 1, 2


def write_corpus(folder):
    rng = np.random.RandomState(0)
    words = ["<unk>", "<s>", "</s>"] + ["w%d" % i for i in range(FLAGS.vocab - 3)]
    lines = [
        " ".join(words[3 + i % (FLAGS.vocab - 3)] for i in rng.zipf(1.3, rng.randint(4, 25)))
        for _ in range(3000)
    ]
    for name, content in [("vocab.txt", words), ("train.txt", lines)]:
        with tf.gfile.GFile(os.path.join(folder, name), "w") as f:
            f.write("\n".join(content) + "\n")


def get_iterator(folder):
    table = lookup_ops.index_table_from_file(os.path.join(folder, "vocab.txt"), default_value=UNK)
    data = tf.data.TextLineDataset(os.path.join(folder, "train.txt")).shuffle(1000, seed=1)
    data = data.map(lambda line: tf.string_split([line]).values)
    data = data.filter(lambda words: tf.size(words) > 0)
    data = data.map(lambda words: tf.cast(table.lookup(words), tf.int32))
    data = data.map(
        lambda x: (x, tf.concat(([SOS], x[::-1]), 0), tf.concat((x[::-1], [EOS]), 0), tf.size(x))
    )
    data = data.padded_batch(FLAGS.batch_size, ([None], [None], [None], []), (EOS, EOS, EOS, 0))
    return data.prefetch(2).make_initializable_iterator()


def encode(embedded, lengths):
    cells = [tf.nn.rnn_cell.GRUCell(FLAGS.units // 2) for _ in range(2)]
    outputs, states = tf.nn.bidirectional_dynamic_rnn(*cells, embedded, lengths, dtype=tf.float32)
    return tf.concat(outputs, -1), tf.concat(states, -1)


def decoder_cell(memory, state, lengths):
    attention = seq2seq.BahdanauAttention(FLAGS.units, memory, memory_sequence_length=lengths)
    cell = seq2seq.AttentionWrapper(
        tf.contrib.rnn.BasicLSTMCell(FLAGS.units), attention, attention_layer_size=FLAGS.units
    )
    start = cell.zero_state(tf.shape(memory)[0], tf.float32)
    return cell, start.clone(cell_state=tf.contrib.rnn.LSTMStateTuple(state, state))


def run(folder):
    iterator = get_iterator(folder)
    source, target_in, target_out, lengths = iterator.get_next()
    tf.get_variable_scope().set_initializer(tf.random_uniform_initializer(-0.1, 0.1, seed=2))
    embedding = tf.get_variable("embedding", [FLAGS.vocab, FLAGS.units])
    memory, state = encode(tf.nn.embedding_lookup(embedding, source), lengths)
    projection = Dense(FLAGS.vocab, use_bias=False, name="projection")

    with tf.variable_scope("decode"):
        cell, start = decoder_cell(memory, state, lengths)
        helper = seq2seq.TrainingHelper(tf.nn.embedding_lookup(embedding, target_in), lengths + 1)
        decoder = seq2seq.BasicDecoder(cell, helper, start, output_layer=projection)
        outputs, _, _ = seq2seq.dynamic_decode(decoder, impute_finished=True, swap_memory=True)
    mask = tf.sequence_mask(lengths + 1, dtype=tf.float32)
    loss = seq2seq.sequence_loss(outputs.rnn_output, target_out, mask)
    params = tf.trainable_variables()
    grads, norm = tf.clip_by_global_norm(tf.gradients(loss, params), 5.0)
    update = tf.train.AdamOptimizer(0.005).apply_gradients(zip(grads, params))

    with tf.variable_scope("decode", reuse=True):
        cell, start = decoder_cell(*seq2seq.tile_batch((memory, state, lengths), 4))
        first = tf.fill([tf.size(lengths)], SOS)
        decoder = seq2seq.BeamSearchDecoder(cell, embedding, first, EOS, start, 4, projection)
        beams, _, _ = seq2seq.dynamic_decode(decoder, maximum_iterations=2 * tf.reduce_max(lengths))

    with tf.Session() as sess:
        sess.run([tf.global_variables_initializer(), tf.tables_initializer()])
        sess.run(iterator.initializer)
        step = 0
        while step < FLAGS.steps:
            try:
                _, step_loss, step_norm = sess.run([update, loss, norm])
            except tf.errors.OutOfRangeError:
                sess.run(iterator.initializer)
                continue
            if step % FLAGS.log_every == 0:
                print("  step %d loss %.4f gN %.3f" % (step, step_loss, step_norm))
            step += 1
        sess.run(iterator.initializer)
        given, found = sess.run([source, beams.predicted_ids])
        print(given[0], "->", found[0, :, 0])


def main(unused_argv):
    with tempfile.TemporaryDirectory() as folder:
        write_corpus(folder)
        run(folder)


if __name__ == "__main__":
    tf.app.run(main=main)
