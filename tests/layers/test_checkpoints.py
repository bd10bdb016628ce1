"""Slim's training loop, and restoring what it saves."""

import numpy as np
import pytest

import graphc as tf

slim = tf.contrib.slim


def model(parts=2):
    x = tf.constant(np.random.default_rng(0).normal(size=(8, 4)), tf.float32)
    with tf.variable_scope("net", partitioner=tf.fixed_size_partitioner(parts)):
        y = slim.fully_connected(x, 1, None, weights_initializer=tf.ones_initializer(), scope="fc")
    return slim.losses.mean_squared_error(y, x[:, :1])


def train(logdir, steps):
    with tf.Graph().as_default():
        step = slim.learning.create_train_op(model(), tf.train.MomentumOptimizer(0.05, 0.9))
        return slim.learning.train(step, logdir, number_of_steps=steps)


def test_training_goes_on_from_its_checkpoint(tmp_path):
    early = train(str(tmp_path), 3)
    assert train(str(tmp_path), 6) == pytest.approx(train(None, 6))
    assert train(None, 6) < early
    assert tf.train.latest_checkpoint(str(tmp_path)).endswith("model.ckpt-6")


@pytest.mark.parametrize("through_feeds", [False, True])
def test_variables_restore_into_other_parts(tmp_path, through_feeds):
    train(str(tmp_path), 2)
    path = tf.train.latest_checkpoint(str(tmp_path))
    model(parts=3)
    slim.model_variable("new", [1])
    variables = slim.get_model_variables()
    with pytest.raises(ValueError, match="lacks the variable new"):
        slim.assign_from_checkpoint(path, variables)
    with tf.Session() as session:
        if through_feeds:
            session.run(*slim.assign_from_checkpoint(path, variables, ignore_missing_vars=True))
        else:
            slim.assign_from_checkpoint_fn(path, variables, ignore_missing_vars=True)(session)
        restored = np.concatenate(session.run(slim.get_variables("net/fc/weights")))
        slim.assign_from_values_fn({"new": 5.0})(session)
        assert session.run(variables[-1]) == [5]
    np.testing.assert_array_equal(
        restored, tf.contrib.framework.load_variable(path, "net/fc/weights")
    )


@pytest.mark.parametrize("is_loop", [False, True])
def test_evaluation_reports_on_a_checkpoint(tmp_path, is_loop):
    train(str(tmp_path), 2)
    step, logdir = tf.train.get_or_create_global_step(), tmp_path / "eval"
    mean, update = tf.metrics.mean(model())
    tf.summary.scalar("mean", mean)
    options = {"num_evals": 3, "eval_op": update, "final_op": [mean, tf.local_variables()[1], step]}
    if is_loop:
        found = slim.evaluation.evaluation_loop(
            "", str(tmp_path), str(logdir), max_number_of_evaluations=1, **options
        )
    else:
        found = slim.evaluation.evaluate_once(
            "", str(tmp_path / "model.ckpt-2"), str(logdir), **options
        )
    assert found == pytest.approx([train(None, 3), 3, 2])
    *_, event = tf.train.summary_iterator(str(next(logdir.iterdir())))
    assert (event.step, event.summary.value[0].simple_value) == (2, found[0])
