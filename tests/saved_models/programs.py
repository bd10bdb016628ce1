"""Programs whose SavedModels TensorFlow must run. Each gives its feeds and outputs by key."""

from pathlib import Path

import numpy as np

from tests.recorded import sample

# What the first release with SavedModels wrote for `vocabulary`. It must never be written again.
FIXTURE = Path(__file__).with_name("fixture")


def _input(tf, *shape):
    return tf.placeholder(tf.float32, [None, *shape[1:]]), sample("x", *shape)


def trained(tf, folder):
    x = _input(tf, 2, 6, 6, 1)
    h = tf.layers.batch_normalization(tf.layers.conv2d(x[0], 2, 3), training=False)
    y = tf.layers.dense(tf.layers.flatten(tf.nn.relu(h)), 3)
    loss = tf.reduce_sum(y**2)
    tf.summary.scalar("loss", loss)
    tf.train.AdamOptimizer().minimize(loss, tf.train.get_or_create_global_step())
    tf.py_func(np.sum, [y], tf.float32)
    return {"x": x}, {"scores": tf.nn.softmax(y), "classes": tf.argmax(y, 1)}


def control_flow(tf, folder):
    x, w = _input(tf, 2, 3), tf.get_variable("w", [3, 3])
    _, y = tf.while_loop(lambda i, h: i < 3, lambda i, h: (i + 1, tf.tanh(h @ w)), [0, x[0]])
    z = tf.cond(tf.reduce_sum(y) > 0, lambda: y @ w, lambda: -y)
    return {"x": x}, {"z": z, "rows": tf.map_fn(lambda row: row * w[0], z)}


def recurrent(tf, folder):
    x, lengths = _input(tf, 2, 4, 3), tf.placeholder(tf.int32, [None])
    cell = tf.nn.rnn_cell.LSTMCell(5)
    y, state = tf.nn.dynamic_rnn(cell, x[0], lengths, dtype=tf.float32)
    tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(y))
    return {"x": x, "lengths": (lengths, np.int32([4, 2]))}, {"y": y, "c": state.c}


def vocabulary(tf, folder):
    (folder / "words.txt").write_text("a\nb\nc\n")
    words = tf.placeholder(tf.string, [None])
    table = tf.contrib.lookup.index_table_from_file(str(folder / "words.txt"), num_oov_buckets=1)
    rows = tf.get_variable("rows", [4, 2], partitioner=tf.fixed_size_partitioner(2))
    y = tf.nn.embedding_lookup(rows, table.lookup(words))
    return {"words": (words, np.array([b"c", b"z", b"a"], object))}, {"y": y}


def examples(tf, folder):
    text = tf.placeholder(tf.string, [None])
    features = {"x": tf.FixedLenFeature([2], tf.float32), "ids": tf.VarLenFeature(tf.int64)}
    parsed, example = tf.parse_example(text, features), tf.train.Example()
    example.features.feature["x"].float_list.value.extend([1, 2])
    example.features.feature["ids"].int64_list.value.extend([2, 0])
    y = tf.nn.embedding_lookup_sparse(tf.get_variable("e", [3, 2]), parsed["ids"], None)
    return {"text": (text, np.array([example.SerializeToString()], object))}, {"y": y + parsed["x"]}


def updates_in_a_branch(tf, folder):
    x, training = _input(tf, 4, 3), tf.placeholder(tf.bool, [])
    y = tf.contrib.layers.batch_norm(x[0], 0.5, is_training=training, updates_collections=None)
    with tf.control_dependencies([y]):
        mean = tf.global_variables(".*moving_mean")[0].read_value()
    return {"x": x, "training": (training, np.True_)}, {"y": y, "mean": mean}


def updates_in_a_loop(tf, folder):
    x, total = _input(tf, 2, 3), tf.get_variable("total", [2, 3])

    def body(i, last):
        with tf.control_dependencies([tf.scatter_add(total, [i], x[0][:1])]):
            return i + 1, tf.reduce_sum(tf.assign_add(total, x[0]))

    return {"x": x}, {"y": tf.while_loop(lambda i, _: i < 2, body, [0, 0.0])[1]}


def products(tf, folder):
    x, w = tf.placeholder(tf.float32, [None, None, 3]), tf.get_variable("w", [3, 2])
    y = tf.tensordot(x, w, 1)
    return {"x": (x, sample("x", 2, 4, 3))}, {"y": y, "z": tf.einsum("ij,kj->ik", w, w)}


PROGRAMS = [
    trained,
    control_flow,
    recurrent,
    vocabulary,
    examples,
    updates_in_a_branch,
    updates_in_a_loop,
    products,
]
