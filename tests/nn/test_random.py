import numpy as np
import pytest

import graphc as tf
from tests.nn.support import check, normal
from tests.oracle import assert_same, tensorflow


def three_runs(tf, build):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(7)
        outputs = build(tf)
        return [x for _ in range(3) for x in session.run(outputs)]


def test_seeded_ops_give_tensorflows_numbers_on_every_run():
    def build(tf):
        floats = [tf.float16, tf.float32, tf.float64]
        return [
            *(tf.random_uniform([3, 5], dtype=dtype, seed=1) for dtype in [*floats, tf.bfloat16]),
            *(
                tf.random_uniform([7], -5, 2**31 - 1, dtype, seed=2)
                for dtype in (tf.int32, tf.int64)
            ),
            *(tf.random_normal([7], 1, 2, dtype, seed=3) for dtype in floats[1:]),
            *(tf.truncated_normal([9, 7], 1, 2, dtype, seed=3) for dtype in floats[1:]),
            tf.truncated_normal([301, 233], seed=3),
            tf.multinomial(normal(3, 6), 5, seed=4),
            tf.random_shuffle(normal(10, 2), seed=6),
            tf.random_gamma([40], [0.05, 0.7, 1, 1.1, 30], 2, seed=7),
            *(tf.random_poisson(np.array([0, 0.5, 9, 10, 300], x), [20], seed=8) for x in "efdi"),
            tf.nn.dropout(tf.ones([4, 5]), 0.6, [None, 1], seed=5),
        ]

    for pair in zip(three_runs(tf, build), three_runs(tensorflow(), build), strict=True):
        assert_same(*pair, rtol=1e-5)


def test_stateless_ops_give_tensorflows_numbers():
    def build(tf, seed):
        return [
            tf.random.stateless_uniform([2, 3], seed, -1, 3),
            tf.random.stateless_uniform([5], seed, 0, 100, tf.int64),
            tf.random.stateless_normal([5], seed),
            tf.random.stateless_truncated_normal([99], seed),
            tf.random.stateless_categorical(normal(2, 5), 4, seed),
        ]

    check(build, [12, -34], order=0)


def test_seed_rules():
    assert tf.get_seed(None) == (None, None)
    assert tf.get_seed(-1) == (87654321, 2**31 - 2)
    tf.set_random_seed(0)
    assert tf.get_seed(0) == (0, 2**31 - 1)
    tf.constant(1)
    assert tf.get_seed(None) == (0, 1)


def test_only_seeded_ops_repeat_in_a_new_session():
    draws = [tf.random_uniform([8], seed=1), tf.random_uniform([8])]
    first, second = (tf.Session().run(draws) for _ in range(2))
    assert (first[0] == second[0]).all() and (first[1] != second[1]).any()


def test_a_loop_draws_anew_on_each_trip(sess):
    def body(i, x):
        return i + 1, tf.concat([x, tf.random_uniform([2], seed=1)], 0)

    shapes = [tf.TensorShape([]), tf.TensorShape([None])]
    _, x = tf.while_loop(lambda i, x: i < 3, body, [0, tf.zeros([0])], shapes)
    assert len(set(np.concatenate([sess.run(x), sess.run(x)]))) == 12


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_truncated_normal_of_fed_sizes(dtype):
    def draws(tf):
        with tf.Graph().as_default(), tf.Session() as session:
            rows = tf.placeholder(tf.int32, [])
            x = tf.cast(tf.truncated_normal([rows, 3], dtype=dtype, seed=1), tf.float32)
            return np.concatenate([session.run(x, {rows: n}) for n in (0, 1, 5, 12001)])

    assert_same(draws(tf), draws(tensorflow()), rtol=1e-2 if "16" in dtype else 1e-5)


def test_gamma_gradient():
    check(
        lambda tf, alpha, beta: tf.random_gamma([3], alpha, beta, seed=1),
        [0.6, 4.0],
        2.0,
        ways=["fed"],
    )


def test_rejection_ends_on_any_parameter(sess):
    odd = [np.nan, np.inf, -1]
    gamma, poisson = sess.run([tf.random_gamma([], odd), tf.random_poisson(odd, [])])
    assert np.isnan(gamma).all()
    assert_same(poisson, np.float32([np.nan, np.inf, 0]))


def test_categorical_skips_impossible_classes(sess):
    x = sess.run(tf.random.categorical([[0, -np.inf, np.log(3), -np.inf]], 4000, seed=1))
    np.testing.assert_allclose(np.bincount(x[0]) / 4000, [0.25, 0, 0.75], atol=0.03)


def test_bad_arguments(sess):
    with pytest.raises(tf.errors.InvalidArgumentError, match="minval < maxval, got 3 >= 3"):
        sess.run(tf.random_uniform([1], 3, 3, tf.int32))
    with pytest.raises(ValueError, match="must not be negative"):
        tf.random_normal([2, -1])
    with pytest.raises(ValueError, match="range"):
        tf.nn.dropout(tf.ones([2]), 0)
