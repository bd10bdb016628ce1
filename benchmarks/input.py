"""Input pipelines beside TensorFlow's: `python -m benchmarks.input [--records N] [--cpu-time]`.

Each program runs unchanged on both. Its first steps are not timed, so neither is compiling.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np

import graphc

FEATURES = 8


def in_memory(width, batch, trains):
    def build(tf, files):
        generator = np.random.default_rng(0)
        x = generator.integers(0, 256, (20_000, width), np.uint8)
        y = generator.integers(0, 10, len(x))
        rows = tf.data.Dataset.from_tensor_slices((x, y)).shuffle(10_000).repeat()
        rows = rows.map(lambda x, y: (tf.cast(x, tf.float32) / 255 - 0.5, y))
        x, y = tf.data.make_one_shot_iterator(rows.batch(batch).prefetch(1)).get_next()
        if not trains:
            return [x, y], 100_000 // batch
        logits = tf.matmul(x, tf.Variable(tf.zeros([width, 10])))
        loss = tf.reduce_mean(
            tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits)
        )
        return tf.train.GradientDescentOptimizer(0.1).minimize(loss), 100_000 // batch

    return build


def wanted(tf):
    return {
        "x": tf.FixedLenFeature([FEATURES], tf.float32),
        "y": tf.FixedLenFeature([], tf.int64),
        "name": tf.FixedLenFeature([], tf.string),
    }


def from_file(kind, batch, share, transform):
    """`share` of the file's rows are read."""

    def build(tf, files):
        reader = tf.data.TFRecordDataset if kind == "records" else tf.data.TextLineDataset
        dataset = transform(tf, reader(files[kind]).repeat(), batch).prefetch(1)
        return tf.data.make_one_shot_iterator(dataset).get_next(), int(
            files["rows"] * share
        ) // batch

    return build


def parse_batches(tf, rows, batch):
    return rows.batch(batch).map(lambda x: tf.parse_example(x, wanted(tf)), num_parallel_calls=2)


def parse_each(tf, rows, batch):
    return rows.map(lambda x: tf.parse_single_example(x, wanted(tf))).batch(batch)


def parse_csv(tf, rows, batch):
    return rows.batch(batch).map(lambda x: tf.decode_csv(x, [[0.0]] * FEATURES))


def with_queues(tf, files):
    _, record = tf.TFRecordReader().read(tf.train.string_input_producer([files["records"]]))
    return tf.train.shuffle_batch(tf.parse_single_example(record, wanted(tf)), 32, 1000, 100), 300


PROGRAMS = {
    "memory, 8 wide, batches of 32": in_memory(8, 32, trains=False),
    "memory, 8 wide, training": in_memory(8, 32, trains=True),
    "memory, 784 wide, batches of 100": in_memory(784, 100, trains=False),
    "memory, 784 wide, training": in_memory(784, 100, trains=True),
    "records, read": from_file("records", 1000, 1, lambda tf, rows, batch: rows.batch(batch)),
    "records, parsed in batches of 1000": from_file("records", 1000, 1, parse_batches),
    "records, parsed in batches of 32": from_file("records", 32, 0.2, parse_batches),
    "records, parsed one by one": from_file("records", 100, 0.2, parse_each),
    "CSV, decoded in batches": from_file("csv", 1000, 0.5, parse_csv),
    "queues and a reader": with_queues,
}


def write_files(folder, rows):
    files = {"rows": rows, "records": f"{folder}/records", "csv": f"{folder}/table.csv"}
    numbers = np.random.default_rng(0).normal(size=(10_000, FEATURES)).astype(np.float32)
    with graphc.io.TFRecordWriter(files["records"]) as writer:
        for at, row in enumerate(numbers):
            example = graphc.train.Example()
            example.features.feature["x"].float_list.value.extend(row)
            example.features.feature["y"].int64_list.value.append(at)
            example.features.feature["name"].bytes_list.value.append(b"example %d" % at)
            writer.write(example.SerializeToString())
    np.savetxt(files["csv"], numbers, "%.5f", ",")
    for path in map(Path, (files["records"], files["csv"])):
        path.write_bytes(path.read_bytes() * (rows // len(numbers)))
    return files


def measure(tf, build, files, clock):
    with tf.Graph().as_default(), tf.Session() as session:
        fetches, steps = build(tf, files)
        session.run(tf.global_variables_initializer())
        coordinator = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(session, coordinator)
        for _ in range(20):
            session.run(fetches)
        start = clock()
        for _ in range(steps):
            session.run(fetches)
        seconds = clock() - start
        coordinator.request_stop()
        coordinator.join(threads)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--cpu-time", action="store_true", help="measure the process's CPU time")
    arguments = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow.compat.v1 as tensorflow

    tensorflow.logging.set_verbosity(tensorflow.logging.ERROR)
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    print(f"{'':36}{'graphc':>10}{'TensorFlow':>12}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        files = write_files(folder, arguments.records)
        for name, build in PROGRAMS.items():
            ours, theirs = (measure(tf, build, files, clock) for tf in (graphc, tensorflow))
            print(f"{name:36}{ours:9.3f}s{theirs:11.3f}s{theirs / ours:7.1f}x", flush=True)


if __name__ == "__main__":
    main()
