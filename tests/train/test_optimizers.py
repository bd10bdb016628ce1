"""Optimisers, learning rates and moving averages, against TensorFlow step by step."""

import numpy as np
import pytest

import graphc as tf
from graphc import ir
from tests.oracle import assert_matches_tensorflow, assert_same, tensorflow

START = np.random.default_rng(0).normal(size=(5, 3))
BATCHES = [[0, 3, 0, 1], [1, 1, 4, 4], [3, 0, 1, 1]]

OPTIMIZERS = {
    "descent": lambda t: t.GradientDescentOptimizer(0.1),
    "proximal": lambda t: t.ProximalGradientDescentOptimizer(0.1, 0.8, 0.3),
    "momentum": lambda t: t.MomentumOptimizer(0.1, 0.7),
    "nesterov": lambda t: t.MomentumOptimizer(lambda: 0.1, 0.7, use_nesterov=True),
    "adagrad": lambda t: t.AdagradOptimizer(0.1, 0.3),
    "proximal_adagrad": lambda t: t.ProximalAdagradOptimizer(0.1, 0.2, 0.8, 0.3),
    "dual_averaging": lambda t: t.AdagradDAOptimizer(0.5, t.get_global_step(), 0.2, 0.1, 0.3),
    "adadelta": lambda t: t.AdadeltaOptimizer(0.9, 0.8, 1e-2),
    "rms_prop": lambda t: t.RMSPropOptimizer(0.1, 0.8, 0.5, 1e-2),
    "centered": lambda t: t.RMSPropOptimizer(0.1, 0.8, 0.5, 1e-2, centered=True),
    "ftrl": lambda t: t.FtrlOptimizer(0.5, -0.5, 0.2, 0.4, 0.3, linear_name="linear"),
    "shrinkage": lambda t: t.FtrlOptimizer(0.5, -0.3, l2_shrinkage_regularization_strength=0.2),
    "adam": lambda t: t.AdamOptimizer(t.exponential_decay(0.1, t.get_global_step(), 2, 0.5), 0.8),
}


def assert_trains_like_tensorflow(build, **tolerance):
    """`build(tf, ids)` gives a step. All variables must have the same names and values."""

    def history(tf):
        with tf.Graph().as_default(), tf.Session() as session:
            ids = tf.placeholder(tf.int32, [None])
            step = build(tf, ids)
            session.run(tf.global_variables_initializer())
            for batch in BATCHES:
                session.run(step, {ids: batch})
            return session.run({x.name: x for x in tf.global_variables()})

    got, want = history(tf), history(tensorflow())
    assert list(got) == list(want)
    for name in want:
        assert_same(got[name], want[name], **tolerance)


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_dense_and_sparse_rules(kind):
    slot_names = []

    def build(tf, ids):
        table = tf.Variable(START.astype(np.float32), name="table")
        weights = tf.Variable(START[0].astype(np.float32), name="weights")
        step = tf.train.get_or_create_global_step()
        rows = tf.gather(table, ids) * weights
        optimizer = OPTIMIZERS[kind](tf.train)
        train = optimizer.minimize(tf.reduce_sum(tf.sin(rows)), step)
        slots = {x: optimizer.get_slot(table, x).name for x in optimizer.get_slot_names()}
        slot_names.append((train.name, slots, [x.name for x in optimizer.variables()]))
        return train

    assert_trains_like_tensorflow(build)
    assert slot_names[0] == slot_names[1]


def _gather_in_a_branch(table, ids):
    return tf.cond(tf.size(ids) > 0, lambda: tf.gather(table, ids), lambda: tf.gather(table, [2]))


def _gather_in_a_loop(table, ids):
    return tf.map_fn(lambda at: tf.gather(table, at), ids, tf.float32)


def _gather_nested_and_outside(table, ids):
    rows = tf.map_fn(lambda at: _gather_in_a_branch(table, [at])[0], ids[:2], tf.float32)
    return tf.concat([rows, tf.nn.embedding_lookup(table, ids[2:])], 0)


@pytest.mark.parametrize(
    "gather", [_gather_in_a_branch, _gather_in_a_loop, _gather_nested_and_outside]
)
@pytest.mark.parametrize("kind", ["momentum", "rms_prop"])
def test_gathers_in_branches_and_loops_update_only_their_rows(kind, gather):
    """TensorFlow gathers at the top level, since its own branches and loops add stray rows."""

    def build(module, ids):
        table = module.Variable(START.astype(np.float32), name="table")
        rows = (gather if module is tf else module.gather)(table, ids)
        # In the later batches row 1 has a gradient of zeros, but its momentum must still move it.
        weights = module.cast(module.not_equal(ids, 1) | module.equal(ids[0], 0), module.float32)
        return OPTIMIZERS[kind](module.train).minimize(module.sin(rows) * weights[:, None])

    assert_trains_like_tensorflow(build)


def test_a_table_that_a_region_also_uses_whole_has_a_dense_gradient():
    table, ids = tf.Variable(START), tf.placeholder(tf.int32, [None])
    uses = [
        tf.cond(ids[0] > 0, lambda: tf.gather(table, ids), lambda: table * 2),
        tf.cond(ids[0] > 0, lambda: tf.gather(table, ids), table.value),
        tf.while_loop(lambda x: x[0, 0] < 9, lambda x: x + tf.gather(table, 0), [table.value()]),
    ]
    assert all(isinstance(tf.gradients(y, table)[0], tf.Tensor) for y in uses)


@pytest.mark.parametrize("kind", ["descent", "momentum", "ftrl"])
def test_sparse_step_computes_nothing_of_the_size_of_the_table(sess, kind):
    table, ids = tf.Variable(tf.ones([1000, 3])), tf.placeholder(tf.int32, [4])
    step = OPTIMIZERS[kind](tf.train).minimize(tf.nn.embedding_lookup(table, ids) ** 2)
    sess.run(tf.global_variables_initializer())
    function = (
        sess.step_for([], [step], [ids]).lower({ids: ir.TensorType(ir.I32, (4,))}, {}).function
    )
    large = [node for node in function.nodes if any(1000 in x.shape for x in node.results)]
    assert {node.primitive for node in large} == {ir.SCATTER}


def test_other_precisions_constraints_and_two_optimisers():
    def build(tf, ids):
        with tf.variable_scope("net"):
            v = tf.get_variable("v", initializer=START.astype(np.float16), constraint=tf.abs)
            w = tf.get_variable("w", initializer=START)
            first = tf.train.MomentumOptimizer(0.25, 0.5).minimize(v * v)
        with tf.control_dependencies([tf.train.AdamOptimizer(0.1).minimize(w * w)]):
            return first, tf.train.AdamOptimizer(0.2).apply_gradients([(np.ones([5, 3]), w)])

    assert_trains_like_tensorflow(build, atol=2e-3)


def test_subclass_of_optimizer():
    def build(tf, ids):
        class SignDescent(tf.train.Optimizer):
            def _create_slots(self, var_list):
                for var in var_list:
                    self._zeros_slot(var, "seen", self._name)
                    self._get_or_make_slot(var, tf.constant(1.0), "rate", "rate")

            def _apply_dense(self, grad, var):
                return var.assign_sub(tf.sign(grad) * self.get_slot(var, "rate")).op

            def _apply_sparse(self, grad, var):
                return tf.scatter_add(self.get_slot(var, "seen"), grad.indices, grad.values**2)

        table, bias = tf.Variable(START.astype(np.float32)), tf.Variable(2.5)
        return SignDescent(False, "Sign").minimize(tf.gather(table, ids) + bias * bias)

    assert_trains_like_tensorflow(build)


def test_training_inside_a_loop(sess):
    w = tf.Variable(8.0)
    optimizer = tf.train.MomentumOptimizer(0.25, 0.0)

    def body(trip):
        with tf.control_dependencies([optimizer.minimize(w * w)]):
            return trip + 1

    loop = tf.while_loop(lambda trip: trip < 3, body, [0])
    sess.run(tf.global_variables_initializer())
    sess.run(loop)
    assert sess.run(w) == 1


def test_variable_of_unknown_shape_gets_slots(sess):
    start = tf.placeholder(tf.float32)
    w = tf.Variable(start, validate_shape=False)
    step = tf.train.AdagradOptimizer(1.0, 9.0).minimize(4 * w)
    sess.run(tf.global_variables_initializer(), {start: [1, 2]})
    sess.run(step)
    assert_same(sess.run(w), np.float32([0.2, 1.2]))


def test_nothing_to_train():
    optimizer = tf.train.AdamOptimizer()
    with pytest.raises(ValueError, match="No variables to optimize"):
        optimizer.minimize(tf.constant(1.0))
    w = tf.Variable([1.0], name="w")
    with pytest.raises(ValueError, match=r"No gradients provided for any variable.*w:0"):
        optimizer.minimize(tf.stop_gradient(w))
    with pytest.raises(ValueError, match="grad must have shape"):
        optimizer.apply_gradients([(tf.ones([2]), w)])


@pytest.mark.parametrize("step", [0, 7, 10, 33])
def test_schedules(step):
    def build(tf, step):
        t = tf.train
        stepped = [t.exponential_decay, t.natural_exp_decay, t.inverse_time_decay]
        return [
            *(f(0.5, step, 10, 0.3, stairs) for f in stepped for stairs in (False, True)),
            *(t.polynomial_decay(0.5, step, 10, 0.1, 2.0, cycle) for cycle in (False, True)),
            *(t.cosine_decay_restarts(0.5, step, 9, longer, 0.8, 0.1) for longer in (1.0, 2.0)),
            t.cosine_decay(0.5, step, 20, 0.1),
            t.linear_cosine_decay(0.5, step, 20, 1.5, 0.1),
            t.noisy_linear_cosine_decay(0.5, step, 20, initial_variance=0.0),
            t.piecewise_constant(step, [7, 20], [1.0, 0.5, 0.1]),
        ]

    assert_matches_tensorflow(build, np.int64(step), ways=["fed"])


@pytest.mark.parametrize("zero_debias", [False, True])
def test_moving_averages(zero_debias):
    restored = []

    def build(tf, ids):
        w, count = tf.Variable([1.0, 2.0], name="w"), tf.Variable(4, trainable=False)
        mean = tf.reduce_mean(tf.cast(ids, tf.float32), name="mean")
        averages = tf.train.ExponentialMovingAverage(0.9, count, zero_debias)
        with tf.control_dependencies([w.assign_add([1.0, -3.0])]):
            step = averages.apply([w, mean])
        averages.apply([mean])
        restored.append({name: x.name for name, x in averages.variables_to_restore().items()})
        assert averages.average(w).op.name == averages.average_name(w)
        return step

    assert_trains_like_tensorflow(build)
    assert restored[0] == restored[1]


def test_global_step(sess):
    assert tf.train.get_global_step() is None
    step = tf.train.get_or_create_global_step()
    assert step is tf.train.get_or_create_global_step() and not tf.trainable_variables()
    sess.run(step.initializer)
    assert tf.train.global_step(sess, step) == 0
    with pytest.raises(ValueError, match="already exists"):
        tf.train.create_global_step()
