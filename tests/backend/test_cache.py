import os

import numpy as np
import pytest

import graphc as tf
from graphc import compiler
from graphc.runtime import cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    tf.compile(tf.constant(1))()  # The process's own support code is not under test.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "graphc"


@pytest.fixture
def generated(monkeypatch):
    calls, original = [], compiler.to_object
    monkeypatch.setattr(compiler, "to_object", lambda *x: calls.append(x) or original(*x))
    return calls


def run(scale=2.0, table=np.arange(100.0), index=7, threads=0):  # noqa: B008
    config = tf.ConfigProto(intra_op_parallelism_threads=threads)
    with tf.Graph().as_default(), tf.Session(config=config) as sess:
        i = tf.placeholder(tf.int32, [])
        return sess.run(tf.gather(table, i, name="lookup") * scale, {i: index})


def test_code_is_reused_with_other_tensors_but_not_other_scalars_or_threads(folder, generated):
    other = np.arange(100.0)
    other[50] = -1
    assert [run(), run(), run(table=other, index=50)] == [14, 14, -2]
    assert len(generated) == 1
    assert [run(scale=3.0), run(threads=5)] == [21, 14]
    assert len(generated) == 3


def test_cached_code_still_names_the_failing_op(folder):
    for _ in range(2):
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)100.*lookup"):
            run(index=100)


@pytest.mark.parametrize(
    "damage", [lambda x: x[:-1], lambda x: b"", lambda x: x[:99] + b"?" + x[100:]]
)
def test_damaged_entries_are_replaced(folder, generated, damage):
    run()
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [run(), run(), len(generated)] == [14, 14, 2]


def test_a_folder_that_others_can_write_is_not_used(folder, generated):
    run()
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    assert [run(), len(generated)] == [14, 2]


def test_no_cache_folder_is_no_error(folder):
    folder.write_text("a file is in the way")
    assert run() == 14


def test_the_entries_used_longest_ago_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 25)
    for age, name in enumerate("abc"):
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (0, 1000 - age))
    cache.trim(tmp_path)
    assert sorted(x.name for x in tmp_path.iterdir()) == ["a", "b"]


def test_steps_with_strings_and_host_calls_are_reused(folder, generated):
    def lengths(words, repeats):
        with tf.Graph().as_default(), tf.Session() as sess:
            chosen = tf.gather(
                ["-"] * 98 + words, tf.random.uniform([2], 0, 1, tf.int32) + np.int32([98, 99])
            )
            chosen = tf.boolean_mask(chosen, tf.not_equal(chosen, "b"))
            made = tf.py_func(lambda x: np.int64(len(b"".join(x * repeats))), [chosen], tf.int64)
            return sess.run(made)

    assert lengths(["a", "b"], 1) == 1
    count = len(generated)
    assert lengths(["a", "b"], 3) == 3
    assert lengths(["cc", "a"], 2) == 6
    assert len(generated) == count
