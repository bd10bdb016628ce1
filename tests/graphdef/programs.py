"""Programs with control flow, written once for TensorFlow and graphc. `x` is a float vector."""

import numpy as np

FEEDS = [np.array(x, np.float32) for x in ([1, 2, 3], [-1, -2, 0.5], [0, 0, 0], [4, -1])]


def cond(tf, x):
    return tf.cond(tf.reduce_sum(x) > 0, lambda: (x * 2, x + 1), lambda: (-x, x))


def nested_cond(tf, x):
    positive = tf.reduce_sum(x) > 0

    def inner():
        again = tf.cond(positive, lambda: x + 1, lambda: x + 100)
        return tf.cond(x[0] > 2, lambda: again * 3, lambda: tf.zeros_like(x))

    return tf.cond(positive, inner, lambda: tf.ones([2]))


def conds_with_one_predicate(tf, x):
    positive = x[0] > 0
    first = tf.cond(positive, lambda: x * x, lambda: x - 1)
    return tf.cond(positive, lambda: first + 1, lambda: tf.tanh(first))


def case(tf, x):
    index = tf.cast(x[0], tf.int32)
    return tf.switch_case(index, [lambda: x + 5, lambda: x * 7, lambda: -x])


def loop(tf, x):
    return tf.while_loop(lambda i, y: i < tf.size(x), lambda i, y: (i + 1, y * x + 1), [0, x])


def nested_loops_and_conds(tf, x):
    def body(i, y):
        def inner():
            return tf.while_loop(lambda j, z: j < i, lambda j, z: (j + 1, z + x), [0, y])[1]

        return i + 1, tf.cond(tf.equal(i % 2, 0), inner, lambda: y * 0.5)

    return tf.while_loop(lambda i, y: i < 5, body, [0, x])[1]


def growing_loop(tf, x):
    return tf.while_loop(
        lambda y: tf.size(y) < 10,
        lambda y: [tf.concat([y, x], 0)],
        [x],
        shape_invariants=[tf.TensorShape([None])],
    )


def ops_with_several_results(tf, x):
    def branch():
        values, indices = tf.nn.top_k(x, 2)
        first, second = tf.split(values, 2)
        return second - first + tf.cast(indices[1], tf.float32)

    return tf.cond(x[0] > 0, branch, lambda: x[:1])


def tensor_arrays(tf, x):
    return tf.scan(lambda a, b: a * 0.5 + b, tf.map_fn(lambda y: y * y, x))


PROGRAMS = [
    cond,
    nested_cond,
    conds_with_one_predicate,
    case,
    loop,
    nested_loops_and_conds,
    growing_loop,
    ops_with_several_results,
    tensor_arrays,
]


def write(tf, program):
    """The bytes of the program's GraphDef, and the names of its results."""
    with tf.Graph().as_default() as graph:
        results = tf.nest.flatten(program(tf, tf.placeholder(tf.float32, [None], "x")))
        return graph.as_graph_def().SerializeToString(), [x.name for x in results]


def run(tf, data, names, feeds=FEEDS):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(tf.GraphDef.FromString(data), name="")
        return [value for x in feeds for value in session.run(names, {"x:0": x})]
