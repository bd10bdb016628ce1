"""SavedModels beside TensorFlow and XLA: `python benchmarks/saved_models.py [--threads N] [MODEL...]`.

Keras exports three models with seeded weights. Each MODEL, a SavedModel with float inputs, is added.
Times are medians. A ratio above 1 means that graphc is faster.
"""

import argparse
import functools
import os
import tempfile
import time
import timeit
from pathlib import Path

from timing import median_seconds

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
import tensorflow

import graphc
from graphc.models.formats import open_model

BATCHES = 1, 16


def mobilenet():
    return keras.applications.MobileNetV2(weights=None)


def transformer():
    layers = keras.layers
    x = tokens = keras.Input((64, 128))
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 32)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(128)(layers.Dense(512, "gelu")(x)))
    return keras.Model(tokens, x)


def lstm():
    return keras.Sequential([keras.Input((64, 32)), keras.layers.LSTM(128), keras.layers.Dense(10)])


def warm_seconds(run):
    run()
    return median_seconds(run, 0.3)


def compare(path, threads):
    """For each batch size, the seconds of graphc and of its peers."""
    loaded = tensorflow.saved_model.load(str(path))
    theirs = loaded.signatures["serving_default"]
    jitted = tensorflow.function(lambda **named: theirs(**named), jit_compile=True)
    start, model = time.perf_counter(), open_model(path)
    model.session.threads = threads
    ours, random = (
        graphc.compile(model.outputs, model.inputs, model.session),
        np.random.default_rng(0),
    )
    opening = time.perf_counter() - start
    for batch in BATCHES:
        arrays = [random.random([batch, *x.shape.as_list()[1:]], np.float32) for x in model.inputs]
        named = dict(zip(model.chosen.inputs, map(tensorflow.constant, arrays), strict=True))
        first = opening + timeit.timeit(run := functools.partial(ours, *arrays), number=1)
        peers = [warm_seconds(functools.partial(peer, **named)) for peer in (theirs, jitted)]
        yield batch, first, warm_seconds(run), peers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, metavar="MODEL")
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    tensorflow.config.threading.set_intra_op_parallelism_threads(arguments.threads)
    keras.utils.set_random_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for make in (mobilenet, transformer, lstm):
            paths.append(Path(folder, make.__name__))
            make().export(str(paths[-1]), verbose=False)
        print(f"{'model':<18}{'batch':>6}{'first s':>9}{'graphc ms':>11}{'TF':>8}{'XLA':>8}")
        for path in (*paths, *arguments.models):
            for batch, first, seconds, peers in compare(path, arguments.threads):
                ratios = "".join(f"{peer / seconds:>7.2f}x" for peer in peers)
                print(f"{path.name:<18}{batch:>6}{first:>9.2f}{seconds * 1e3:>11.3f}{ratios}")


if __name__ == "__main__":
    main()
