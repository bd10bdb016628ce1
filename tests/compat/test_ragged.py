"""What `ragged_cases` cannot ask of TensorFlow 1.15."""

import pytest

import graphc as tf
from graphc.eager.graph import eager_graph

ROWS = [[1, 2, 3, 4], [], [5, 6]]


@pytest.mark.parametrize("key", [slice(None, None, -1), slice(-1, 0, -2), slice(1, None, 2)])
def test_slices_with_steps_are_pythons(sess, key):
    assert sess.run(tf.ragged.constant(ROWS)[key, key]).to_list() == [x[key] for x in ROWS[key]]


def test_stacking_vectors(sess):
    assert sess.run(tf.ragged.stack([ROWS[0], ROWS[2]])).to_list() == [ROWS[0], ROWS[2]]


def test_rows_grow_in_a_loop(sess):
    def double(trip, x):
        return trip + 1, tf.concat([x, x], 1)

    _, grown = tf.while_loop(lambda trip, _: trip < 2, double, (0, tf.ragged.constant(ROWS)))
    assert sess.run(grown).to_list() == [row * 4 for row in ROWS]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: tf.RaggedTensor.from_row_splits([1, 2], [0, 3]), "hold all"),
        (lambda x: tf.RaggedTensor.from_value_rowids([1, 2], [1, 0]), "sorted"),
        (lambda x: x + x[::-1], "identical"),
        (lambda x: x * [1, 2], "broadcast"),
        (lambda x: x[3], "out of|bounds"),
    ],
)
def test_rows_that_do_not_fit(sess, build, message):
    with pytest.raises((tf.errors.InvalidArgumentError, ValueError), match=message):
        sess.run(build(tf.ragged.constant(ROWS)))


def test_other_ops_say_what_to_do():
    with pytest.raises(TypeError, match=r"Reshape.*to_tensor"):
        tf.reshape(tf.ragged.constant(ROWS), [-1])
    with pytest.raises(TypeError, match="to_tensor"):
        tf.convert_to_tensor(tf.ragged.constant(ROWS))


def test_through_a_traced_function():
    with eager_graph().as_default():
        assert tf.function(lambda x: x[:, :1] + 1)(tf.ragged.constant(ROWS)).to_list() == [
            [2],
            [],
            [6],
        ]
