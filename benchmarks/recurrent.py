"""Training steps and inference of recurrent networks, beside TensorFlow 1.15.

    python benchmarks/recurrent.py --tensorflow PYTHON [--threads N] [NAME ...]

PYTHON is an interpreter that has TensorFlow 1.15. With one thread the figures are CPU time.
"""

import numpy as np
from beside_tensorflow import main


def language_model(tf, kind, batch, steps, width, units, train=True):
    x = tf.placeholder(tf.float32, [None, None, width])
    if kind == "keras":
        outputs = tf.keras.layers.LSTM(units, return_sequences=True)(x)
    else:
        outputs, _ = tf.nn.dynamic_rnn(getattr(tf.nn.rnn_cell, kind)(units), x, dtype=tf.float32)
    feeds = {x: np.random.RandomState(0).randn(batch, steps, width).astype(np.float32)}
    return (trained(tf, tf.reduce_mean(tf.square(outputs - 0.1))) if train else outputs), feeds


def translator(tf, attention, batch, steps, words, units):
    s2s, generator = tf.contrib.seq2seq, np.random.RandomState(0)
    source, target = (tf.placeholder(tf.int32, [None, None]) for _ in range(2))
    lengths = tf.placeholder(tf.int32, [None])
    table = tf.get_variable("table", [words, units])
    memory, state = tf.nn.dynamic_rnn(
        tf.nn.rnn_cell.LSTMCell(units), tf.gather(table, source), lengths, dtype=tf.float32
    )
    mechanism = getattr(s2s, attention)(units, memory, lengths)
    cell = s2s.AttentionWrapper(tf.nn.rnn_cell.LSTMCell(units), mechanism, units)
    first = cell.zero_state(tf.shape(source)[0], tf.float32).clone(cell_state=state)
    helper = s2s.TrainingHelper(tf.gather(table, target), lengths)
    outputs = s2s.dynamic_decode(s2s.BasicDecoder(cell, helper, first, tf.layers.Dense(words)))[0]
    loss = s2s.sequence_loss(
        outputs.rnn_output, target, tf.sequence_mask(lengths, dtype=tf.float32)
    )
    feeds = {
        x: generator.randint(words, size=(batch, steps), dtype=np.int32) for x in (source, target)
    }
    feeds[lengths] = np.linspace(steps // 2, steps, batch).astype(np.int32)
    return trained(tf, loss), feeds


def trained(tf, loss):
    return tf.train.AdamOptimizer(1e-4).minimize(loss)


MODELS = {
    "lstm_small": (language_model, "LSTMCell", 16, 50, 16, 32),
    "lstm_medium": (language_model, "LSTMCell", 32, 50, 128, 128),
    "lstm_large": (language_model, "LSTMCell", 20, 35, 512, 512),
    "gru_medium": (language_model, "GRUCell", 32, 50, 128, 128),
    "keras_lstm": (language_model, "keras", 32, 50, 128, 128),
    "lstm_inference": (language_model, "LSTMCell", 1, 100, 256, 256, False),
    "luong_small": (translator, "LuongAttention", 16, 15, 100, 32),
    "bahdanau_medium": (translator, "BahdanauAttention", 32, 25, 2000, 128),
}


if __name__ == "__main__":
    main(MODELS, __file__, __doc__)
