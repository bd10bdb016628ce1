"""A run that waits in Python, as for room in a queue, has already moved its counters on."""

import pytest

import graphc as tf


@pytest.mark.parametrize(
    "draw",
    [
        lambda: tf.random_uniform([], seed=1),
        lambda: tf.random_normal([64, 64], seed=1)[3, 5],
        lambda: tf.Variable(0).count_up_to(9),
    ],
)
def test_a_run_that_starts_during_another_draws_anew(sess, draw):
    drawn = []

    def wait(value):
        drawn.append(float(value))
        if len(drawn) == 1:
            sess.run(step)

    step = tf.py_func(wait, [draw()], [])
    sess.run(tf.global_variables_initializer())
    for _ in range(2):
        sess.run(step)
    assert len(set(drawn)) == 3
