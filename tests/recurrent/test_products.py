"""Products that move out of loops give what the unrolled network gives."""

import numpy as np
import pytest

import graphc as tf
from tests.recorded import sample

UNITS = 40


def both_ways(x, steps, lengths=None):
    """The outputs of one cell, in a loop and unrolled."""
    cell = tf.nn.rnn_cell.LSTMCell(UNITS, initializer=tf.random_normal_initializer(0, 0.2, seed=1))
    looped, _ = tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32)
    listed, _ = tf.nn.static_rnn(cell, tf.unstack(x, steps, 1), None, tf.float32, lengths)
    return cell, looped, tf.stack(listed, 1)


def assert_agree(pair, *all_feeds):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for feeds in all_feeds:
            for got, want in zip(*session.run(pair, feeds), strict=True):
                np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-5)


def products_in_loops(fetches, x):
    """The result types of the products inside loops, once compiled."""
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        function = tf.ir.parse(tf.compile(fetches, x, session=session).ir("optimized"))
    loops = [node for node in function.nodes if node.primitive is tf.ir.WHILE]
    return [n for loop in loops for n in loop.regions[0].walk() if n.primitive is tf.ir.DOT]


def test_gradients_for_any_batch_and_lengths():
    x, lengths = tf.placeholder(tf.float32, [None, 3, 24]), tf.placeholder(tf.int32, [None])
    cell, *outputs = both_ways(x, 3, lengths)
    pair = [[y, *tf.gradients(tf.sin(y), [x, *cell.weights])] for y in outputs]
    batches = [[3, 1], [0, 0], [9, 2], [2], [1, 3, 2]]
    assert_agree(pair, *({x: sample("x", len(n), 3, 24), lengths: n} for n in batches))


def test_second_derivatives():
    cell, *outputs = both_ways(tf.constant(sample("x", 1, 2, 24)), 2)
    kernel = cell.weights[0]
    assert_agree([tf.gradients(tf.gradients(y, kernel)[0] ** 2, kernel) for y in outputs], {})


def test_gradients_of_sliced_weights():
    x = tf.constant(sample("x", 1, 3, 24))
    cell = tf.keras.layers.GRUCell(UNITS)
    outputs = [tf.keras.layers.RNN(cell, unroll=unroll)(x) for unroll in (False, True)]
    assert_agree([[y, *tf.gradients(y, cell.weights)] for y in outputs], {})


@pytest.mark.parametrize(
    ("batch", "summed"), [(1, {UNITS, 4 * UNITS}), (32, {24 + UNITS, 4 * UNITS, 32})]
)
def test_only_a_small_batch_moves_products_out(batch, summed):
    x = tf.placeholder(tf.float32, [batch, 3, 24])
    cell, looped, _ = both_ways(x, 3)
    products = products_in_loops(tf.gradients(looped, cell.weights[0]), x)
    lengths = {
        round((n.operands[0].size * n.operands[1].size / n.result.size) ** 0.5) for n in products
    }
    assert lengths == summed
