"""Strategies within one process."""

import numpy as np
import pytest

import graphc as tf

rng = np.random.default_rng(0)
IDS, LABELS = rng.integers(6, size=14), rng.normal(size=(14, 1)).astype(np.float32)


@pytest.fixture
def strategy():
    with tf.Graph().as_default():
        yield tf.distribute.MirroredStrategy(["/cpu:0", "/cpu:1", "/cpu:2"])


def train(strategy):
    def step(batch):
        ids, labels = batch
        with tf.variable_scope("model", initializer=tf.random_normal_initializer(seed=1)):
            rows = tf.gather(tf.get_variable("table", [6, 2]), ids)
            errors = (tf.layers.dense(tf.layers.dense(rows, 3), 1) - labels) ** 2
        with tf.control_dependencies([optimizer.minimize(tf.reduce_sum(errors) / 4, counter)]):
            return tf.identity(errors)

    with tf.Graph().as_default(), strategy.scope(), tf.Session() as sess:
        optimizer, counter = tf.train.AdagradOptimizer(0.1), tf.train.create_global_step()
        data = tf.data.Dataset.from_tensor_slices((IDS, LABELS)).batch(4)
        iterator = strategy.experimental_distribute_dataset(data).make_initializable_iterator()
        errors = strategy.experimental_run_v2(step, (iterator.get_next(),))
        loss = strategy.reduce(tf.distribute.ReduceOp.MEAN, errors, axis=0)
        sess.run([tf.global_variables_initializer(), iterator.initializer])
        losses = [sess.run(loss) for _ in range(4)]
        return {"losses": losses, **sess.run({x.name: x for x in tf.global_variables()})}


@pytest.mark.parametrize(
    "kind", [tf.distribute.MirroredStrategy, tf.distribute.experimental.CentralStorageStrategy]
)
def test_replicas_match_one_on_the_whole_batch(strategy, kind):
    got, wanted = (
        train(kind(strategy.worker_devices)),
        train(tf.distribute.OneDeviceStrategy("/cpu:0")),
    )
    assert got.keys() == wanted.keys() and got["global_step:0"] == 4
    for name, value in wanted.items():
        np.testing.assert_allclose(got[name], value, rtol=1e-4, atol=1e-6)


def test_contexts(strategy):
    def step():
        context = tf.distribute.get_replica_context()
        number = context.replica_id_in_sync_group
        return number, context.all_reduce("sum", {"a": number * 10})["a"] + number

    assert not tf.distribute.has_strategy() and not tf.distribute.in_cross_replica_context()
    with strategy.scope():
        assert tf.distribute.get_strategy() is strategy and tf.distribute.in_cross_replica_context()
    each = [strategy.experimental_local_results(x) for x in strategy.experimental_run_v2(step)]
    assert tf.Session().run(each) == [(0, 1, 2), (30, 31, 32)]


def test_each_replica_takes_a_batch_from_an_input_function(strategy):
    iterator = strategy.make_input_fn_iterator(
        lambda context: tf.data.Dataset.range(9).batch(context.get_per_replica_batch_size(6))
    )
    with tf.Session() as sess:
        sess.run(iterator.initialize())
        assert np.ravel(sess.run(strategy.unwrap(iterator.get_next()))).tolist() == [*range(6)]


def test_mistakes_in_replicas_are_reported(strategy):
    def uneven():
        context = tf.distribute.get_replica_context()
        return context.index and context.all_reduce("sum", 1.0)

    with pytest.raises(RuntimeError, match="different number of merge_call"):
        strategy.experimental_run_v2(uneven)
    with pytest.raises(ValueError, match="a variable of its own"):
        strategy.experimental_run_v2(lambda: tf.Variable(1.0))


def test_a_variable_that_asks_for_aggregation_is_refused(strategy):
    with strategy.scope(), pytest.raises(NotImplementedError, match="MEAN"):
        tf.Variable(0.0, trainable=False, aggregation=tf.VariableAggregation.MEAN)


def devices_under(strategy):
    def step():
        variables = [tf.get_variable(name, []) for name in "abc"]
        return [x.device for x in (*variables, tf.add_n(variables))]

    with tf.Graph().as_default(), strategy.scope():
        return strategy.experimental_run_v2(step)


def test_central_storage_keeps_variables_on_its_device():
    strategy = tf.distribute.experimental.CentralStorageStrategy(["/cpu:1"], "/cpu:2")
    assert devices_under(strategy) == [*["/device:CPU:2"] * 3, "/device:CPU:1"]


def parameter_servers(**jobs):
    cluster = tf.train.ClusterSpec({job: ["unused:1"] * count for job, count in jobs.items()})
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(cluster, "", "worker", 1)
    return tf.distribute.experimental.ParameterServerStrategy(resolver)


def test_parameter_servers_take_variables_in_turn():
    strategy, contexts = parameter_servers(chief=1, worker=2, ps=2), []
    *variables, total = devices_under(strategy)
    assert variables == ["/job:ps/task:0", "/job:ps/task:1", "/job:ps/task:0"]
    assert total.startswith("/job:worker/task:1") and not strategy.extended.should_checkpoint
    strategy.experimental_distribute_datasets_from_function(contexts.append)
    assert (contexts[0].input_pipeline_id, contexts[0].num_input_pipelines) == (2, 3)
    assert strategy.num_replicas_in_sync == 1


def test_what_parameter_servers_refuse():
    with pytest.raises(ValueError, match="needs a 'ps' job"):
        parameter_servers(worker=2)
    with pytest.raises(ValueError, match="is not in"):
        parameter_servers(worker=1, ps=1)
    with tf.Graph().as_default(), parameter_servers(worker=2, ps=1).scope():
        model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=[1])])
        model.compile("sgd", "mse")
        with pytest.raises(NotImplementedError, match="model_to_estimator"):
            model.fit(LABELS, LABELS)
