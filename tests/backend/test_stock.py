import subprocess
import sys
import threading

import numpy as np
import pytest

import graphc as tf
from graphc.backends.cpu import workshop
from graphc.runtime import stock


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    """The names of those that get code, starting with an empty cache and an empty stock."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(stock, "_stocks", {})
    names, original = [], workshop.to_llvm

    def to_llvm(procedures, target):
        names.extend(x.name for x in procedures if x.name not in ("run", "entry"))
        return original(procedures, target)

    monkeypatch.setattr(workshop, "to_llvm", to_llvm)
    return names


def check_sums(count):
    """Each is a kernel of its own, and the last is large enough for the thread pool."""
    arrays = [np.arange(n, dtype=np.float64) for n in [*range(70, 70 + count), 200_000]]
    config = tf.ConfigProto(intra_op_parallelism_threads=2)
    with tf.Graph().as_default(), tf.Session(config=config) as sess:
        feeds = {tf.placeholder(tf.float64, x.shape): x for x in arrays}
        for got, x in zip(sess.run([x * x + 1 for x in feeds], feeds), arrays, strict=True):
            np.testing.assert_array_equal(got, x * x + 1)


def test_a_later_step_compiles_only_its_new_kernels(kernels):
    check_sums(20)
    assert len(kernels) == 21
    check_sums(23)
    check_sums(15)
    assert len(kernels) == 24


def test_cached_code_includes_the_kernels_that_it_borrowed(kernels):
    check_sums(20)
    check_sums(23)
    stock._stocks.clear()
    check_sums(23)
    assert len(kernels) == 24


def test_a_full_stock_starts_afresh(kernels, monkeypatch):
    monkeypatch.setattr(stock, "_MAX_BYTES", 0)
    check_sums(20)
    check_sums(21)
    assert len(kernels) == 21 + 22


def test_kernels_in_many_objects_are_generated_by_threads_that_end(kernels, monkeypatch):
    monkeypatch.setattr(workshop, "_BATCH", 1)
    check_sums(40)
    assert len(kernels) == 41
    for thread in (x for x in threading.enumerate() if x.name == "graphc-llvm"):
        thread.join(10)
        assert not thread.is_alive()


def test_an_interrupted_compilation_leaves_nothing_behind(kernels, monkeypatch):
    original = workshop.to_llvm

    def interrupt(procedures, target):
        if len(kernels) == 10:
            raise KeyboardInterrupt
        return original(procedures, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(workshop, "_BATCH", 1)
        patch.setattr(workshop, "to_llvm", interrupt)
        check_sums(20)
    check_sums(20)
    assert len(kernels) == 10 + 21


def test_a_large_step_compiles_while_python_exits(kernels):
    program = f"import atexit, {__name__} as t; atexit.register(lambda: print(t.check_sums(20)))"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("None\n", "")


def test_kernels_that_differ_only_in_their_symbols_share_code(kernels):
    with tf.Graph().as_default(), tf.Session() as sess:
        feeds = {tf.placeholder(tf.float32, [50]): np.arange(50) - n for n in range(20)}
        results = sess.run([tf.sqrt(tf.boolean_mask(x, x > 0)) for x in feeds], feeds)
    for n, result in enumerate(results):
        np.testing.assert_allclose(result, np.sqrt(np.arange(1, 50 - n)), 1e-6)
    assert 0 < len(kernels) < 20
