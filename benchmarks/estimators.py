"""Whole calls of Estimators, beside TensorFlow 1.15: building, compiling, steps and checkpoints.

    python benchmarks/estimators.py --tensorflow /path/to/python

The first call finds an empty compile cache. The second is the same call again.
"""

import argparse
import importlib
import json
import os
import subprocess
import tempfile
import time

import numpy as np

ROWS = 20000


def numbers(tf, folder, width, hidden, classes):
    generator = np.random.RandomState(0)
    features = {"x": generator.rand(ROWS, width).astype(np.float32)}
    columns = [tf.feature_column.numeric_column("x", width)]
    model = tf.estimator.DNNClassifier(hidden, columns, folder, classes)
    return model, features, generator.randint(classes, size=ROWS)


def wide_and_deep(tf, folder):
    generator, fc = np.random.RandomState(0), tf.feature_column
    words = np.array([f"word{at}" for at in range(40)])
    features = {name: generator.choice(words, ROWS) for name in "abcd"}
    features["age"] = generator.rand(ROWS).astype(np.float32)
    age = fc.numeric_column("age")
    sparse = [fc.categorical_column_with_vocabulary_list(name, words) for name in "ab"]
    sparse += [fc.categorical_column_with_hash_bucket(name, 1000) for name in "cd"]
    model = tf.estimator.DNNLinearCombinedClassifier(
        folder,
        [*sparse, fc.crossed_column(["a", fc.bucketized_column(age, [0.3, 0.6])], 1000)],
        dnn_feature_columns=[age, *(fc.embedding_column(x, 8) for x in sparse)],
        dnn_hidden_units=[100, 50],
    )
    return model, features, generator.randint(2, size=ROWS)


# The batch size, the steps, and what makes the model.
MODELS = {
    "small": (32, 10000, numbers, 4, [10, 20, 10], 3),
    "large": (128, 2000, numbers, 784, [512, 256], 10),
    "wide_and_deep": (128, 3000, wide_and_deep),
}


def seconds(tf, batch_size, steps, make, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        model, x, y = make(tf, folder, *arguments)
        endless = tf.estimator.inputs.numpy_input_fn(x, y, batch_size, None, shuffle=True)
        once = tf.estimator.inputs.numpy_input_fn(x, y, batch_size, shuffle=False)
        calls = {
            "train": lambda: model.train(endless, steps=steps),
            "evaluate": lambda: model.evaluate(once),
        }
        times = {}
        for name, call in calls.items():
            for label in name, f"{name} again":
                start = time.perf_counter()
                call()
                times[label] = time.perf_counter() - start
        return times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--tensorflow", help="a Python with TensorFlow 1.15")
    parser.add_argument("--engine", default="graphc", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        tf = importlib.import_module(arguments.engine)
        own = {name: seconds(tf, *MODELS[name]) for name in arguments.names}
    if arguments.engine != "graphc":
        print(json.dumps(own))
        return
    peer = {}
    if arguments.tensorflow:
        command = [arguments.tensorflow, __file__, "--engine=tensorflow", *arguments.names]
        peer = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    print(f"{'':32}{'graphc s':>10}{'TF 1.15 s':>11}{'ratio':>8}")
    for name, times in own.items():
        for call, ours in times.items():
            theirs = peer.get(name, {}).get(call, np.nan)
            print(f"{name:16}{call:16}{ours:10.2f}{theirs:11.2f}{theirs / ours:8.1f}")


if __name__ == "__main__":
    main()
