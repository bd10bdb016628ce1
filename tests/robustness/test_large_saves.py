"""A large checkpoint goes to the disk while it is written."""

import errno
import os
import threading

import numpy as np
import pytest

import graphc as tf
from graphc.formats import large_files


def test_a_failure_in_the_syncing_thread_leaves_the_old_checkpoint(sess, tmp_path, monkeypatch):
    monkeypatch.setattr(large_files, "_SYNC_BYTES", 1000)
    x, path = tf.Variable(np.arange(300_000)), str(tmp_path / "model")
    saver, change, fsync = tf.train.Saver(), x.assign(x + 1), os.fsync
    sess.run(x.initializer)
    saver.save(sess, path)
    assert (tmp_path / "model.data-00000-of-00001").stat().st_size == 8 * 300_000

    def failing(descriptor):
        if threading.current_thread() is not threading.main_thread():
            raise OSError(errno.EIO, "Input/output error")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", failing)
    sess.run(change)
    with pytest.raises(tf.errors.OpError, match="Input/output"):
        saver.save(sess, path)
    saver.restore(sess, path)
    np.testing.assert_array_equal(sess.run(x), np.arange(300_000))
