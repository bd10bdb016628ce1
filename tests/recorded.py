"""TensorFlow 1.15's answers for what later releases removed, recorded so that tests need no copy.

A file of cases has functions `case_*(tf)` that return nested lists, dicts, arrays, numbers and
strings. It imports no graphc and, like this file, runs on Python 3.7. With TensorFlow 1.15's Python,
`python -m tests.recorded tests.layers.cases` writes the answers beside it, as `cases.json`.
"""

import functools
import importlib
import json
import sys
import zlib
from pathlib import Path

import numpy as np


def sample(name, *shape):
    """Values in (-0.5, 0.5) that depend on `name` alone."""
    generator = np.random.RandomState(zlib.crc32(name.encode()))
    return generator.uniform(-0.5, 0.5, shape).astype(np.float32)


def initialize(tf, session):
    """Give trainable variables values that follow from their names, so a wrong name shows."""
    session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
    for variable in tf.trainable_variables():
        variable.load(sample(variable.name, *variable.shape.as_list()), session)


def cases_of(module):
    return [case for name, case in vars(module).items() if name.startswith("case_")]


def _encode(value):
    if isinstance(value, dict):
        return {str(key): _encode(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_encode(item) for item in value]
    if value is None or isinstance(value, (str, int)):
        return value
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    # NumPy prints the fewest digits that give the same number back.
    items = [x.decode("latin-1") if isinstance(x, bytes) else str(x) for x in array.flat]
    return {"@dtype": array.dtype.name, "shape": list(array.shape), "items": items}


def _answer(case, tf):
    with tf.Graph().as_default():
        return _encode(case(tf))


def _answers_path(module):
    return Path(module.__file__).with_suffix(".json")


@functools.lru_cache(maxsize=None)
def _answers(module):
    return json.loads(_answers_path(module).read_text())


def _assert_same(got, want, path, rtol, atol):
    if isinstance(want, dict) and want.get("@dtype", "").startswith(("float", "complex")):
        assert (got["@dtype"], got["shape"]) == (want["@dtype"], want["shape"]), path
        got, want = (np.array([complex(x) for x in each["items"]]) for each in (got, want))
        np.testing.assert_allclose(got, want, rtol, atol, err_msg=path)
    elif isinstance(want, dict) and "@dtype" not in want:
        assert sorted(got) == sorted(want), path
        for key in want:
            _assert_same(got[key], want[key], f"{path}[{key!r}]", rtol, atol)
    elif isinstance(want, list):
        assert len(got) == len(want), f"{path}: {got} is not {want}"
        for position, item in enumerate(want):
            _assert_same(got[position], item, f"{path}[{position}]", rtol, atol)
    else:
        assert got == want, f"{path}: {got} is not {want}"


def assert_matches_record(case, rtol=1e-4, atol=1e-5):
    import graphc

    want = _answers(sys.modules[case.__module__])[case.__name__]
    _assert_same(_answer(case, graphc), want, case.__name__, rtol, atol)


def _record(module):
    import tensorflow as tf

    assert tf.__version__.startswith("1.15"), "only TensorFlow 1.15 may write the answers"
    tf.logging.set_verbosity(tf.logging.ERROR)
    lines = [
        f'"{case.__name__}": {json.dumps(_answer(case, tf), separators=(",", ":"))}'
        for case in cases_of(module)
    ]
    _answers_path(module).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        _record(importlib.import_module(name))
