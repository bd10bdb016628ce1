"""A kill or a full disk leaves the old file or the new one."""

import contextlib
import itertools
import os
import resource
import signal
import stat
import sys
from pathlib import Path

import numpy as np
import pytest

import graphc as tf
from graphc.formats.files import replacing
from tests.robustness.children import assert_survives

SIZE = 5000


def checkpoints(folder, **options):
    weights, sess = tf.Variable(tf.zeros([SIZE])), tf.Session()
    saver, steps = tf.train.Saver(max_to_keep=1, **options), itertools.count()

    def write(value):
        weights.load(np.full(SIZE, value), sess)
        saver.save(sess, f"{folder}/m", next(steps) if options else None)

    def read():
        saver.restore(sess, tf.train.latest_checkpoint(folder))
        return sess.run(weights)

    return write, read


def numbered_checkpoints(folder):
    return checkpoints(folder, sharded=True)


def old_checkpoints(folder):
    return checkpoints(folder, write_version=1)


def records(folder):
    def write(value):
        with tf.io.TFRecordWriter(f"{folder}/r") as writer:
            for _ in range(SIZE):
                writer.write(b"%d" % value)

    return write, lambda: list(map(int, tf.io.tf_record_iterator(f"{folder}/r")))


def graph_defs(folder):
    def write(value):
        with tf.Graph().as_default() as graph:
            tf.constant(np.arange(SIZE) + value)
        tf.train.write_graph(graph, folder, "g.pb", as_text=False)

    def read():
        node = tf.GraphDef.FromString(Path(folder, "g.pb").read_bytes()).node[0]
        return tf.make_ndarray(node.attr["value"].tensor) - np.arange(SIZE)

    return write, read


def libraries(folder):
    x, weights = tf.placeholder(tf.float32, [SIZE]), tf.Variable(tf.zeros([SIZE]))
    sess, total = tf.Session(), x + weights

    def write(value):
        weights.load(np.full(SIZE, value), sess)
        tf.compile(total, x, sess).export(folder, target="native", weights="file")

    return write, lambda: tf.load(folder)(np.zeros(SIZE))


def compile_cache(folder):
    os.environ["XDG_CACHE_HOME"] = folder
    last = []

    def write(value):
        last[:] = [value + 1]
        read()

    def read():
        x = tf.placeholder(tf.float32, [SIZE])
        return tf.Session().run(x * 0 + (last[0] - 1), {x: np.zeros(SIZE)})

    return write, read


KINDS = [checkpoints, numbered_checkpoints, old_checkpoints, records, graph_defs, compile_cache]


def in_fork(function):
    """The exit code."""
    if not (child := os.fork()):
        try:
            os._exit(function() or 0)
        finally:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def kill_at_each_step(kind, folder):
    write, read = globals()[kind](folder)

    def write_until(step, value):
        steps = itertools.count()

        def audit(event, _):
            if event in ("open", "os.rename", "os.remove") and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(audit)
        write(value)

    for step in itertools.count():
        write(2 * step)
        code = in_fork(lambda: write_until(step, 2 * step + 1))  # noqa: B023
        assert list(read()) in ([2 * step] * SIZE, [2 * step + 1] * SIZE)
        if code != -signal.SIGKILL:
            assert step and not code
            return


def fill_the_disk(kind, folder):
    write, read = globals()[kind](folder)
    write(1)
    for room in (0, 100, 10_000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        if kind == "compile_cache":
            write(room)
            continue
        with pytest.raises(tf.errors.ResourceExhaustedError):
            write(2)
        assert list(read()) == [1] * SIZE
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    write(3)
    assert list(read()) == [3] * SIZE
    assert not list(Path(folder).rglob("*.tmp*"))


def go_through(folder):
    for fault, kind in itertools.product([kill_at_each_step, fill_the_disk], KINDS):
        print(fault.__name__, kind.__name__, flush=True)
        tf.reset_default_graph()
        (place := Path(folder, fault.__name__, kind.__name__)).mkdir(parents=True)
        fault(kind.__name__, str(place))


def test_kills_and_full_disks(tmp_path):
    assert_survives(go_through, str(tmp_path))


def test_a_checkpoint_is_on_disk_before_the_list_names_it(tmp_path, monkeypatch):
    write, synced = checkpoints(str(tmp_path))[0], []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    write(1)
    names = ["m.data-00000-of-00001", "m.index", "checkpoint"]
    order = [synced.index((tmp_path / name).stat().st_ino) for name in names]
    assert order == sorted(order)


def test_replacing_keeps_links_modes_and_pipes(tmp_path):
    private, link, pipe = tmp_path / ("p" * 255), tmp_path / "link", tmp_path / "pipe"
    private.touch(0o600)
    link.symlink_to(private)
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        for path in (link, pipe):
            with replacing(path, durable=True) as file:
                file.write(b"new")
        assert reader.read() == private.read_bytes() == b"new"
    assert link.is_symlink() and pipe.is_fifo() and stat.S_IMODE(private.stat().st_mode) == 0o600


@pytest.mark.parametrize("ending", ["flush", "close", "read", "drop"])
def test_records_appear_when_their_writer_is_done(tmp_path, ending):
    writer = tf.io.TFRecordWriter(path := tmp_path / "r")
    writer.write(b"x" * 100_000)
    assert not tf.gfile.Glob(f"{tmp_path}/r*")
    if ending == "drop":
        del writer
    elif ending != "read":
        getattr(writer, ending)()
    assert path.exists() == (ending != "read")
    assert list(tf.io.tf_record_iterator(path)) == [b"x" * 100_000]


def test_a_forked_process_may_finish_a_writer(tmp_path):
    with tf.io.TFRecordWriter(tmp_path / "r") as writer:
        assert in_fork(lambda: writer.write(b"x") or writer.close()) == 0
    assert list(tf.io.tf_record_iterator(tmp_path / "r")) == [b"x"]


def test_a_cache_with_a_filename_is_on_disk(tmp_path):
    calls = []

    def rows():
        calls.append(1)
        return ((np.full(1000, n), b"a" * n) for n in range(20))

    dataset = tf.data.Dataset.from_generator(rows, (tf.int64, tf.string))
    elements = iter(dataset.cache(str(tmp_path / "c")).repeat(2))
    found = [(x[0], len(y)) for x, y in itertools.islice(elements, 39)]
    assert found == [(n % 20, n % 20) for n in range(39)] and calls == [1]
    sizes = []
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            sizes += [link.stat().st_size] * (link.readlink().parent == tmp_path)
    assert sum(sizes) > 20 * 8000
    with pytest.raises(tf.errors.NotFoundError):
        list(dataset.cache(str(tmp_path / "absent" / "c")))
