"""Training steps and inference of recurrent networks, beside TensorFlow 1.15.

    python benchmarks/recurrent.py --tensorflow PYTHON [--threads N] [NAME ...]

PYTHON is an interpreter that has TensorFlow 1.15. With one thread the figures are CPU time.
"""

import argparse
import importlib
import json
import subprocess
import time

import numpy as np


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


def seconds(tf, name, threads):
    clock = time.process_time if threads == 1 else time.perf_counter
    config = tf.ConfigProto(
        intra_op_parallelism_threads=threads, inter_op_parallelism_threads=threads
    )
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        fetch, feeds = MODELS[name][0](tf, *MODELS[name][1:])
        session.run(tf.global_variables_initializer())
        session.run(fetch, feeds)
        times = []
        while len(times) < 3 or sum(times) < 0.5:
            start = clock()
            session.run(fetch, feeds)
            times.append(clock() - start)
    return float(np.median(times))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--tensorflow", help="a Python with TensorFlow 1.15")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--engine", default="graphc", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    tf = importlib.import_module(arguments.engine)
    own = [seconds(tf, name, arguments.threads) for name in arguments.names]
    if arguments.engine != "graphc":
        print(json.dumps(own))
        return
    peer = [np.nan] * len(own)
    if arguments.tensorflow:
        command = [
            arguments.tensorflow,
            __file__,
            "--engine=tensorflow",
            f"--threads={arguments.threads}",
        ]
        peer = json.loads(
            subprocess.check_output(command + arguments.names, stderr=subprocess.DEVNULL)
        )
    print(f"{'':18}{'graphc ms':>12}{'TF 1.15 ms':>12}{'ratio':>8}")
    for name, ours, theirs in zip(arguments.names, own, peer):  # noqa: B905
        print(f"{name:18}{ours * 1e3:12.2f}{theirs * 1e3:12.2f}{theirs / ours:8.1f}")


if __name__ == "__main__":
    main()
