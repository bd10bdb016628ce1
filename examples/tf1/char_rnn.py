"""A character-level LSTM that learns a small made-up language, then writes some more of it."""

import argparse
import os
import tempfile

import numpy as np
import tensorflow as tf
from tensorflow.contrib import legacy_seq2seq, rnn

parser = argparse.ArgumentParser()
parser.add_argument("--rnn_size", type=int, default=128)
parser.add_argument("--num_layers", type=int, default=2)
parser.add_argument("--batch_size", type=int, default=50)
parser.add_argument("--seq_length", type=int, default=50)
parser.add_argument("--steps", type=int, default=200)
parser.add_argument("--log_every", type=int, default=10)
parser.add_argument("--sample", type=int, default=200, help="characters to write at the end")
args = parser.parse_args()


def make_text(sentences):
    rng = np.random.RandomState(0)
    parts = [
        ["the miller", "a heron", "my old aunt", "nobody", "the ferryman's dog"],
        ["counts", "paints", "forgets", "quietly follows", "dreams of"],
        ["seven boats", "the winter moon", "every crooked fence", "a jar of plums"],
        ["at dawn.", "by the weir.", "and sighs.", "until it rains."],
    ]
    return "\n".join(" ".join(rng.choice(x) for x in parts) for _ in range(sentences))


class Model:
    def __init__(self, vocab_size, batch_size, seq_length, training):
        cells = [rnn.LSTMCell(args.rnn_size) for _ in range(args.num_layers)]
        self.cell = cell = rnn.MultiRNNCell(cells, state_is_tuple=True)
        self.inputs = tf.placeholder(tf.int32, [batch_size, seq_length])
        self.targets = tf.placeholder(tf.int32, [batch_size, seq_length])
        self.initial_state = cell.zero_state(batch_size, tf.float32)

        with tf.device("/cpu:0"):
            embedding = tf.get_variable("embedding", [vocab_size, args.rnn_size])
            embedded = tf.nn.embedding_lookup(embedding, self.inputs)
        steps = [tf.squeeze(x, [1]) for x in tf.split(embedded, seq_length, 1)]
        outputs, self.final_state = legacy_seq2seq.rnn_decoder(steps, self.initial_state, cell)
        output = tf.reshape(tf.concat(outputs, 1), [-1, args.rnn_size])
        softmax_w = tf.get_variable("softmax_w", [args.rnn_size, vocab_size])
        softmax_b = tf.get_variable("softmax_b", [vocab_size])
        logits = tf.nn.xw_plus_b(output, softmax_w, softmax_b)
        self.probs = tf.nn.softmax(logits)
        if not training:
            return

        losses = legacy_seq2seq.sequence_loss_by_example(
            [logits], [tf.reshape(self.targets, [-1])], [tf.ones([batch_size * seq_length])]
        )
        self.cost = tf.reduce_sum(losses) / batch_size / seq_length
        self.lr = tf.Variable(0.0, trainable=False)
        tvars = tf.trainable_variables()
        grads, _ = tf.clip_by_global_norm(tf.gradients(self.cost, tvars), 5.0)
        self.train_op = tf.train.AdamOptimizer(self.lr).apply_gradients(zip(grads, tvars))
        tf.summary.scalar("train_loss", self.cost)


def train(sess, model, data, folder):
    rows = data[: len(data) // args.batch_size * args.batch_size].reshape(args.batch_size, -1)
    batches = (rows.shape[1] - 1) // args.seq_length
    summaries = tf.summary.merge_all()
    writer = tf.summary.FileWriter(folder, sess.graph)
    for step in range(args.steps):
        epoch, batch = divmod(step, batches)
        if batch == 0:
            sess.run(tf.assign(model.lr, 0.004 * 0.97**epoch))
            state = sess.run(model.initial_state)
        window = rows[:, batch * args.seq_length :][:, : args.seq_length + 1]
        feed = {model.inputs: window[:, :-1], model.targets: window[:, 1:]}
        for i, (c, h) in enumerate(model.initial_state):
            feed[c], feed[h] = state[i].c, state[i].h
        summary, loss, state, _ = sess.run(
            [summaries, model.cost, model.final_state, model.train_op], feed
        )
        writer.add_summary(summary, step)
        if step % args.log_every == 0:
            print("step {} (epoch {}), train_loss = {:.4f}".format(step, epoch, loss))
    writer.close()


def sample(sess, model, chars, text):
    rng = np.random.RandomState(1)
    state = sess.run(model.cell.zero_state(1, tf.float32))
    for _ in range(args.sample):
        feed = {model.inputs: [[chars.index(text[-1])]], model.initial_state: state}
        probs, state = sess.run([model.probs, model.final_state], feed)
        text += chars[np.searchsorted(np.cumsum(probs[0]), rng.rand() * probs.sum())]
    return text


def main():
    text = make_text(1200)
    chars = sorted(set(text))
    initializer = tf.random_uniform_initializer(-0.1, 0.1, seed=1)
    with tf.variable_scope("rnnlm", initializer=initializer):
        model = Model(len(chars), args.batch_size, args.seq_length, training=True)
    with tf.variable_scope("rnnlm", reuse=True):
        sampler = Model(len(chars), 1, 1, training=False)
    with tf.Session() as sess, tempfile.TemporaryDirectory() as folder:
        tf.global_variables_initializer().run()
        train(sess, model, np.array([chars.index(c) for c in text]), folder)
        tf.train.Saver(tf.global_variables()).save(sess, os.path.join(folder, "model.ckpt"))
        print(sample(sess, sampler, chars, "t"))


if __name__ == "__main__":
    main()
