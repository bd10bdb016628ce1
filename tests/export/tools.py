"""Models to export, and a way to call an exported library from C on any target."""

import importlib.util
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import graphc as tf

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]


def needs(*programs):
    missing = [
        x
        for x in programs
        if not (importlib.util.find_spec(x) if x == "ziglang" else shutil.which(x))
    ]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def run(*command, cwd=None, **options):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def classifier(session, seed=0):
    """Entry points that share variables, and the shapes that give them one batch size."""
    x = tf.placeholder(tf.float32, [None, 37], name="images")
    y = tf.placeholder(tf.int32, [None], name="labels")
    first = tf.Variable(normal(37, 150, seed=seed) / 6, name="first")
    second = tf.Variable(normal(150, 10, seed=seed + 1) / 12, name="second")
    logits = tf.tanh(x @ first) @ second + normal(10)
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits))
    update = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)
    session.run(init := tf.global_variables_initializer())
    functions = {
        "predict": tf.compile(tf.nn.softmax(logits, name="chances"), x, session),
        "train_step": tf.compile([loss, update], [x, y], session),
        "init": tf.compile(init, session=session),
    }
    return functions, {x: ["batch", 37], y: ["batch"]}


def batch(count):
    return normal(count, 37, seed=9), np.arange(count, dtype=np.int32) % 10


def assorted(session):
    """One function with much that differs between targets, and an input for it."""
    x = tf.placeholder(tf.float32, [None, 37], name="x")
    total = tf.Variable(normal(37, 50))
    session.run(total.initializer)
    wide = tf.cast(x, tf.float64)
    with tf.control_dependencies([hidden := tf.nn.softmax(tf.tanh(x @ total) @ normal(50, 21))]):
        update = tf.assign(total, total * 0.5)
    outputs = [
        hidden,
        update,
        tf.stack([tf.floor(x * 3), tf.ceil(x * 3), tf.round(x * 3), (x * 1e4) % 0.3, x % -2.0]),
        tf.exp(wide) + wide % 0.7 + tf.floor(wide),
        tf.cast(tf.cast(x, tf.float16) * 2, tf.float32),
        tf.gather(normal(37), tf.argmax(x, 1)),
        tf.cast(x * 1000, tf.int64) // 7,
        tf.sort(x),
        tf.boolean_mask(x, x > 1),
        tf.while_loop(lambda s: s < 100, lambda s: s + tf.reduce_max(x), [0.0]),
    ]
    return tf.compile(outputs, x, session), normal(45, 37, seed=3)


def expected_outputs(function, x):
    return [np.asarray(y) for y in tf.nest.flatten(function(x))]


def assorted_arguments(folder, x, expected):
    """What drivers pass to `net_run` after the context: sizes, then each array's bytes."""
    entry = json.loads((folder / "net.json").read_text())["entry_points"]["run"]
    capacity = max(y.size for y, p in zip(expected, entry["outputs"], strict=True) if late(p))
    arrays = [x]
    for y, port in zip(expected, entry["outputs"], strict=True):
        arrays += [y, np.array(y.shape, np.int64)] if late(port) else [y]
    return [len(x), capacity], arrays


def late(port):
    return "capacity" in port["shape"]


def assert_same_bytes_nearly(data, arrays):
    assert len(data) == sum(y.nbytes for y in arrays)
    for y in arrays:
        found, data = np.frombuffer(data[: y.nbytes], y.dtype).reshape(y.shape), data[y.nbytes :]
        np.testing.assert_allclose(found, y, rtol=2e-5, atol=1e-6)


def check_from_c(session, folder, target, compiler, *runners):
    """Export `assorted`, build assorted.c with `compiler`, and run it under each of `runners`."""
    function, x = assorted(session)
    function.export(folder, target=target)
    sizes, arrays = assorted_arguments(folder, x, expected_outputs(function, x))
    macros = {
        "SIZES": ",".join(map(str, sizes)),
        "LENGTHS": ",".join(str(y.nbytes) for y in arrays),
        "ARRAYS": ",".join(f"arrays[{at}]" for at in range(len(arrays))),
    }
    flags = [f"-D{name}={value}" for name, value in macros.items()]
    run(*compiler, "-I.", *flags, HERE / "assorted.c", "libnet.a", "-o", "main", cwd=folder)
    for runner in runners:
        done = subprocess.run(
            [*runner, "./main"], cwd=folder, input=x.tobytes(), capture_output=True, timeout=120
        )
        assert done.returncode == 0, (runner, done.stderr)
        assert_same_bytes_nearly(done.stdout, arrays[1:])
