"""Damaged files end in a result or a clear error, soon and in little memory.

Checksums are switched off, so that the damage reaches the code behind them.
"""

import os
import random
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

import graphc as tf
from graphc.formats import checksums
from tests.robustness.children import allow_memory, assert_survives

SEEDS = int(os.environ.get("GRAPHC_TEST_SEEDS", "15"))
CPU_SECONDS = 10
CLEAR_ERRORS = tf.errors.OpError, ValueError, TypeError, NotImplementedError
NUMBERS = [-(2**31), -2, -1, 0, 1, 2, 3, 7, 9, 100, 2**31 - 1, 2**40, 2**63 - 1]


def damaged_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, other = rng.randrange(len(data)), rng.randrange(len(data))
        pieces = [rng.randbytes(1), b"\0", b"\xff" * 8 + b"\x7f", b'"', data[other : other + 9]]
        piece = rng.choice(pieces)
        data[at : at + rng.choice([len(piece)] * 5 + [0, 12])] = piece
    return bytes(data[: rng.choice([None] * 9 + [at])])


def places(message):
    """The holder and key of each scalar in a message, and of each item of a list or a map."""
    for field, value in message.ListFields():
        if isinstance(value, Message):
            yield from places(value)
        elif not field.is_repeated:
            yield message, field.name
        else:
            for key in sorted(value) if hasattr(value, "keys") else range(len(value)):
                yield value, key
                if field.type == FieldDescriptor.TYPE_MESSAGE and isinstance(value[key], Message):
                    yield from places(value[key])


def damaged_message(data, kind, rng):
    """Still a message, with a few fields gone or changed."""
    message = kind.FromString(data)
    for _ in range(rng.choice([1, 1, 2])):
        found = [
            (x, k, getattr(x, k) if isinstance(x, Message) else x[k]) for x, k in places(message)
        ]
        holder, key, old = rng.choice(found)
        alike = [value for *_, value in found if type(value) is type(old)]
        new = rng.choice(NUMBERS if isinstance(old, int | float) else alike)
        try:
            if isinstance(old, Message) or rng.random() < 0.15:
                holder.ClearField(key) if isinstance(holder, Message) else holder.__delitem__(key)
            else:
                setattr(holder, key, new) if isinstance(holder, Message) else holder.__setitem__(
                    key, new
                )
        except (TypeError, ValueError):
            continue
    return message.SerializeToString(deterministic=True)


def checkpoint(folder, version=2):
    tf.Variable([b"ab", b"", b"c"], name="s")
    tf.get_variable("p", [4, 2], partitioner=tf.fixed_size_partitioner(2))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        path = tf.train.Saver(write_version=version).save(sess, f"{folder}/m")

    def read():
        reader = tf.train.load_checkpoint(path)
        return [reader.get_tensor(name) for name in reader.get_variable_to_shape_map()]

    return path + ".index" * (version == 2), None, read


def old_checkpoint(folder):
    return checkpoint(folder, 1)


def reading(dataset):
    iterator, sess = dataset.make_initializable_iterator(), tf.Session()
    element = iterator.get_next()

    def read():
        sess.run(iterator.initializer)
        with pytest.raises(tf.errors.OutOfRangeError):
            while True:
                sess.run(element)

    return read


def records(folder, compression=""):
    with tf.io.TFRecordWriter(path := f"{folder}/r", compression) as writer:
        for size in range(6):
            writer.write(b"x" * size)
    return path, None, reading(tf.data.TFRecordDataset(path, compression))


def zipped_records(folder):
    return records(folder, "GZIP")


def csv(folder):
    Path(path := f"{folder}/c").write_text('a,b,c\n1,2.5,"x,""y"\n,1e3,"two\nlines"\n-7,,z\n')
    return path, None, reading(tf.data.experimental.CsvDataset(path, [0, 0.0, ""], header=True))


def example(folder):
    lists = {
        "i": {"int64_list": {"value": [1, -2, 300]}},
        "f": {"float_list": {"value": [1, 2]}},
        "s": {"bytes_list": {"value": [b"a", b""]}},
    }
    steps = {name: {"feature": [x, x]} for name, x in lists.items()}
    message = tf.train.SequenceExample(
        context={"feature": lists}, feature_lists={"feature_list": steps}
    )
    Path(path := f"{folder}/e").write_bytes(message.SerializeToString(deterministic=True))
    loose = {"i": tf.VarLenFeature(tf.int64), "s": tf.VarLenFeature(tf.string)}
    fixed, data, sess = tf.FixedLenFeature([2], tf.float32), tf.read_file(path), tf.Session()
    parsed = [
        tf.parse_example(tf.fill([70], data), {**loose, "f": fixed}),
        tf.parse_single_sequence_example(
            data, loose, {**loose, "f": tf.FixedLenSequenceFeature([2], tf.float32)}
        ),
    ]
    return path, None, lambda: sess.run(parsed)


def network():
    x = tf.placeholder(tf.float32, [None, 4, 4, 1], name="x")
    h = tf.nn.conv2d(x, tf.Variable(np.ones((2, 2, 1, 2), "f")), [1, 1, 1, 1], "SAME")
    h = tf.reshape(tf.nn.max_pool(h, [1, 2, 2, 1], [1, 2, 2, 1], "VALID"), [-1, 8])
    h = tf.cond(h[0, 0] > 0, lambda: tf.concat(tf.split(h, 2, 1), 0), lambda: h)
    return x, tf.identity(tf.map_fn(tf.reduce_sum, h), name="y")


def run_imported(load):
    with tf.Graph().as_default(), tf.Session() as sess:
        load(sess)
        if {"x", "y"} <= {op.name for op in sess.graph.get_operations() if op.outputs}:
            sess.run("y:0", {"x:0": np.ones((1, 4, 4, 1))})


def graph_def(folder):
    network()
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        frozen = tf.graph_util.convert_variables_to_constants(sess, sess.graph_def, ["y"])
    path = tf.train.write_graph(frozen, folder, "g.pb", as_text=False)
    return path, tf.GraphDef, lambda: tf.compile(path)(np.ones((1, 4, 4, 1)))


def meta_graph(folder):
    network()
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        path = tf.train.Saver().save(sess, f"{folder}/m")

    def load(sess):
        if saver := tf.train.import_meta_graph(f"{path}.meta"):
            saver.restore(sess, path)

    return f"{path}.meta", tf.MetaGraphDef, lambda: run_imported(load)


def saved_model(folder):
    from graphc.formats.saved_models import SavedModel

    x, y = network()
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(sess, path := f"{folder}/s", {"x": x}, {"y": y})
    return f"{path}/saved_model.pb", SavedModel, lambda: tf.compile(path)(np.ones((1, 4, 4, 1)))


def onnx_model(folder):
    from tests.onnx_models.support import model_of, normal, saved

    text = """g (float[1, 1, 4, 4] x) => (y) {
        a = Conv <pads = [1, 1, 0, 0], strides = [1, 1], group = 1> (x, w)
        b = MaxPool <kernel_shape = [2, 2], dilations = [1, 1]> (a)
        s = Constant <value = int64[2] {2, -1}> ()
        c = Reshape (b, s)  d = Gemm <transB = 1> (c, c)  e = Transpose <perm = [1, 0]> (d)
        f, h = Split <axis = 1, num_outputs = 2> (e)  y = LogSoftmax <axis = 0> (f) }"""
    path = saved(Path(folder), model := model_of(text, w=normal(2, 1, 2, 2)))
    return path, type(model), lambda: tf.compile(path)(np.ones((1, 1, 4, 4)))


FORMATS = [checkpoint, old_checkpoint, records, zipped_records, csv, example]
FORMATS += [graph_def, meta_graph, saved_model, onnx_model]


def fuzz(name, folder):
    import graphc.formats.checkpoints
    import graphc.formats.records  # noqa: F401

    for module in [x for key, x in sys.modules.items() if key.startswith("graphc.formats")]:
        if getattr(module, "crc32c", None) and module is not checksums:
            module.crc32c = lambda *_: 0
    checksums.crc32c = lambda *_: 0
    path, kind, read = globals()[name](folder)
    original = Path(path).read_bytes()
    read()
    allow_memory(2 << 30)
    for seed in range(SEEDS * (1 if kind else 20)):
        rng = random.Random(seed)
        is_typed = kind and seed % 5
        data = damaged_message(original, kind, rng) if is_typed else damaged_bytes(original, rng)
        Path(path).write_bytes(data)
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        os.write(1, b"%d " % seed)
        try:
            read()
        except CLEAR_ERRORS:
            pass
        except Exception as error:
            raise AssertionError(f"seed {seed} gives an unclear error") from error


@pytest.mark.parametrize("make", FORMATS)
def test_damaged_files(make, tmp_path):
    assert_survives(fuzz, make.__name__, str(tmp_path), seconds=300 + SEEDS)
