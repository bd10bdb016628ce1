"""`Model.fit` beside tf_keras: building, compiling and training, each in a fresh process.

graphc starts with an empty compile cache. Imports and the making of data are not timed.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np


def mlp(layers, random, count):
    chain = [layers.Dense(128, "relu", input_shape=(784,)), layers.Dropout(0.2)]
    return chain, random.rand(count, 784).astype(np.float32)


def cnn(layers, random, count):
    chain = [layers.Conv2D(16, 3, activation="relu", input_shape=(28, 28, 1)), layers.MaxPool2D()]
    chain += [layers.Conv2D(32, 3, activation="relu"), layers.MaxPool2D(), layers.Flatten()]
    return chain, random.rand(count, 28, 28, 1).astype(np.float32)


def lstm(layers, random, count):
    chain = [layers.Embedding(2000, 32, input_length=40)]
    chain += [layers.LSTM(64, recurrent_activation="sigmoid")]
    return chain, random.randint(2000, size=(count, 40))


# The samples of a small run and of a large one.
MODELS = {mlp: (2_000, 60_000), cnn: (2_000, 20_000), lstm: (2_000, 10_000)}


def measure(engine, name, count):
    if engine == "graphc":
        from graphc import keras
    else:
        import tf_keras as keras
    random = np.random.RandomState(0)
    chain, x = globals()[name](keras.layers, random, count)
    y = random.randint(10, size=count)
    start = time.perf_counter()
    model = keras.Sequential([*chain, keras.layers.Dense(10, "softmax")])
    model.compile("adam", "sparse_categorical_crossentropy", ["accuracy"])
    model.fit(x, y, epochs=3, validation_split=0.1, verbose=0)
    return time.perf_counter() - start


def in_new_process(*arguments):
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "XDG_CACHE_HOME": cache, "TF_CPP_MIN_LOG_LEVEL": "3"}
        command = [sys.executable, __file__, json.dumps(arguments)]
        return float(subprocess.check_output(command, env=environment))


def main():
    print(f"{'model':8}{'samples':>8}{'graphc s':>10}{'tf_keras s':>12}{'ratio':>8}")
    for size, label in enumerate(["small", "large"]):
        ratios = []
        for model, counts in MODELS.items():
            name, count = model.__name__, counts[size]
            own, peer = (in_new_process(x, name, count) for x in ("graphc", "tf_keras"))
            ratios.append(peer / own)
            print(f"{name:8}{count:8}{own:10.2f}{peer:12.2f}{peer / own:8.1f}", flush=True)
        print(f"geometric mean of the {label} runs: {statistics.geometric_mean(ratios):.1f}")


if __name__ == "__main__":
    print(measure(*json.loads(sys.argv[1]))) if sys.argv[1:] else main()
