"""The proof that rows are independent, against what the functions really compute."""

import numpy as np
import pytest

import graphc as tf
from graphc import ir
from graphc.serving.rows import PositiveSymbol, are_independent

RANDOM = np.random.default_rng(0)


def weights(*shape):
    return tf.constant(RANDOM.normal(size=shape).astype(np.float32))


def indices(x):
    return tf.cast(tf.abs(x), tf.int32) % 4


def attention(x):
    q = tf.reshape(tf.matmul(tf.reshape(x, [-1, 4]), weights(4, 4)), [-1, 4, 2, 2])
    q = tf.transpose(q, [0, 2, 1, 3])
    return tf.matmul(tf.nn.softmax(tf.matmul(q, q, transpose_b=True)), q)


def convolution(x):
    y = tf.nn.conv2d(x[..., None], weights(3, 3, 1, 2), [1, 1, 1, 1], "SAME")
    return tf.reshape(tf.nn.max_pool(y, [1, 2, 2, 1], [1, 2, 2, 1], "VALID"), [tf.shape(x)[0], 8])


def recurrence(x):
    w = weights(4, 4)
    return tf.foldl(lambda h, step: tf.tanh(h @ w + step), tf.transpose(x, [1, 0, 2]), x[:, 0])


def asserting(condition, x):
    with tf.control_dependencies([tf.Assert(condition, ["no"])]):
        return x + 1


INDEPENDENT = {
    "dense": lambda x: tf.nn.softmax(tf.nn.relu(x[:, 0] @ weights(4, 3) + weights(3))),
    "normalised": lambda x: x - tf.reduce_mean(x, [1, 2], keepdims=True),
    "attention": attention,
    "convolution": convolution,
    "recurrence": recurrence,
    "embedding": lambda x: tf.gather(weights(4, 2), indices(x)),
    "columns": lambda x: tf.gather(x, [2, 0], axis=1),
    "best": lambda x: tf.argmax(x, 2),
    "top": lambda x: tf.nn.top_k(x, 2).values,
    "joined": lambda x: tf.cumsum(tf.concat([x, tf.ones_like(x)], 1), 1),
    "one_hot": lambda x: tf.one_hot(indices(x), 4),
    "checked": lambda x: asserting(tf.reduce_all(x < 99), x),
}
DEPENDENT = {
    "centred": lambda x: x - tf.reduce_mean(x, 0),
    "scaled": lambda x: x / tf.reduce_max(x),
    "softmax": lambda x: tf.nn.softmax(x, axis=0),
    "running": lambda x: tf.cumsum(x),
    "reversed": lambda x: x[::-1],
    "shifted": lambda x: tf.pad(x, [[1, 0], [0, 0], [0, 0]])[:-1],
    "rolled": lambda x: tf.roll(x, 1, 0),
    "first": lambda x: x + x[0],
    "count": lambda x: x * tf.cast(tf.shape(x)[0], tf.float32),
    "position": lambda x: tf.range(tf.shape(x)[0]),
    "sorted": lambda x: tf.sort(x, 0),
    "gram": lambda x: tf.matmul(x[:, 0], x[:, 0], transpose_b=True) @ x[:, 1],
    "covariance": lambda x: x[:, 0] @ tf.matmul(x[:, 0], x[:, 0], transpose_a=True),
    "scrambled": lambda x: tf.transpose(tf.reshape(x, [16, -1])),
    "looked_up": lambda x: tf.gather(x, indices(x[:, 0, 0])),
    "filtered": lambda x: tf.boolean_mask(x, x[:, 0, 0] > 0),
    "doubled": lambda x: tf.concat([x, x], 0),
    "total": lambda x: tf.reduce_sum(x),
    "branch": lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: x, lambda: -x),
    "loop": lambda x: tf.while_loop(lambda y: tf.reduce_min(y) < 0, lambda y: y + 1, [x]),
    "scanned": lambda x: tf.scan(tf.add, x),
    "random": lambda x: x + tf.random_normal([4]),
    "stateless": lambda x: tf.random.stateless_uniform(tf.shape(x), [1, 2]),
    "host": lambda x: tf.reshape(tf.py_func(np.negative, [x[:, 0, 0]], tf.float32, False), [-1]),
    "checked_for_any": lambda x: asserting(tf.reduce_any(x > 0), x),
    "checked_largest": lambda x: asserting(tf.reduce_max(indices(x)) > 2, x),
    "checked_count": lambda x: asserting(tf.shape(x)[0] > 1, x),
}


def is_proved(sess, x, y):
    rows = PositiveSymbol()
    types = {x: ir.TensorType(ir.F32, (rows, 4, 4))}
    return are_independent(sess.step_for([y], [], [x]).lower(types, {}).function, rows)


@pytest.mark.parametrize("name", INDEPENDENT)
def test_rows_that_are_proved_independent_are_so(sess, name):
    x = tf.placeholder(tf.float32, [None, 4, 4])
    y = INDEPENDENT[name](x)
    assert is_proved(sess, x, y)
    batch = 3 * RANDOM.normal(size=(4, 4, 4)).astype(np.float32)

    def run(rows):
        function = sess.step_for([y], [], [x]).lower({x: ir.TensorType(ir.F32, rows.shape)}, {})
        return ir.interpret(function.function, rows)[0]

    np.testing.assert_allclose(run(batch), np.concatenate([run(batch[:1]), run(batch[1:])]), 1e-5)


@pytest.mark.parametrize("name", DEPENDENT)
def test_there_is_no_proof_where_rows_meet(sess, name):
    x = tf.placeholder(tf.float32, [None, 4, 4])
    assert not is_proved(sess, x, DEPENDENT[name](x))
