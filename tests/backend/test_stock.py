import numpy as np
import pytest

import graphc as tf
from graphc import compiler
from graphc.runtime import stock


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    """The names of those that get code, starting with an empty cache and an empty stock."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(stock, "_stocks", {})
    names, original = [], compiler.generate_code

    def generate(procedures, target):
        names.extend(x.name for x in procedures if x.name not in ("run", "entry"))
        return original(procedures, target)

    monkeypatch.setattr(compiler, "generate_code", generate)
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
