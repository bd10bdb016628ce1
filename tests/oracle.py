"""Real TensorFlow as the judge of what a program means."""

import contextlib
import functools
import os
from pathlib import Path

import numpy as np

import graphc
from graphc.graph import structure

SHARED = Path(__file__).resolve().parents[2] / "shared"
WAYS = ("constant", "fed", "symbolic")


@functools.cache
def tensorflow():
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow.compat.v1 as tf

    tf.disable_v2_behavior()
    tf.logging.set_verbosity(tf.logging.ERROR)
    return tf


@contextlib.contextmanager
def eager_tensorflow():
    """TensorFlow 2's behaviour, which `tensorflow` turns off for the whole process."""
    peer = tensorflow()
    from tensorflow.python.eager import context

    peer.reset_default_graph()
    peer.enable_v2_behavior()
    try:
        with context.eager_mode():
            yield peer.compat.v2
    finally:
        peer.disable_v2_behavior()


def as_array(value):
    """Arrays stay as they are; Python numbers become float32 or int32."""
    array = np.asarray(value)
    if isinstance(value, np.ndarray | np.generic):
        return array
    return array.astype({"f": np.float32, "i": np.int32}.get(array.dtype.kind, array.dtype))


def evaluate(tf, way, build, *values):
    """The results of `build(tf, *inputs)`, and their static shapes.

    The inputs are constants, feeds, or feeds for which graphc compiles with every size symbolic.
    """
    with tf.Graph().as_default(), tf.Session() as session:
        inputs, feeds = [], {}
        for array in map(as_array, values):
            if way == "constant":
                inputs.append(tf.constant(array))
            else:
                shape = array.shape if way == "fed" else [None] * array.ndim
                inputs.append(tf.placeholder(tf.as_dtype(array.dtype), shape))
                feeds[inputs[-1]] = array
        outputs = structure.flatten(build(tf, *inputs))
        if initializers := [v.initializer for v in tf.get_collection("variables")]:
            session.run(initializers, feeds)
        if way == "symbolic" and tf is graphc:
            session.symbolic_sizes = True
        return session.run(outputs, feeds), [getattr(x, "shape", None) for x in outputs]


def assert_same(got, want, rtol=1e-4, atol=1e-5):
    if isinstance(want, tuple):  # a sparse value
        for parts in zip(got, want, strict=True):
            assert_same(*parts, rtol, atol)
        return
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind in "fcV":
        wide = np.complex128 if want.dtype.kind == "c" else np.float64
        np.testing.assert_allclose(got.astype(wide), want.astype(wide), rtol, atol)
    else:
        np.testing.assert_array_equal(got, want)


def assert_matches_tensorflow(build, *values, ways=WAYS, rtol=1e-4, atol=1e-5):
    """`build(tf, *inputs)` gives TensorFlow's values and dtypes, and static shapes that hold."""
    wanted, _ = evaluate(tensorflow(), "fed", build, *values)
    for way in ways:
        results, shapes = evaluate(graphc, way, build, *values)
        for got, want, shape in zip(results, wanted, shapes, strict=True):
            assert_same(got, want, rtol, atol)
            if isinstance(got, np.ndarray):
                assert shape.is_compatible_with(got.shape)
