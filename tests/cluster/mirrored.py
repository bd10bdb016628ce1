"""One worker of a MultiWorkerMirroredStrategy. It prints what it has trained, then sums for ever."""

import json
import sys

import numpy as np

import graphc as tf

strategy = tf.distribute.experimental.MultiWorkerMirroredStrategy()
rng = np.random.default_rng(0)
ids, x, y = rng.integers(5, size=24), rng.normal(size=(24, 3)), rng.normal(size=(24, 1))
# Only the first worker's initial values may count.
start = rng.normal(size=(5, 3)) + (not strategy.is_chief)


def plain():
    def step(batch):
        ids, x, y = batch
        errors = tf.matmul(tf.gather(table, ids) * x, weights) - y
        loss = tf.reduce_sum(errors**2) / 7
        with tf.control_dependencies([optimizer.minimize(loss)]):
            return tf.identity(loss)

    with strategy.scope():
        table, weights = tf.Variable(start), tf.Variable(start[:3, :1])
        optimizer = tf.train.MomentumOptimizer(0.1, 0.9)
        data = tf.data.Dataset.from_tensor_slices((ids, x, y)).batch(7)
        iterator = strategy.make_dataset_iterator(data)
        loss = strategy.reduce("SUM", strategy.experimental_run(step, iterator))
    with tf.Session() as sess:
        sess.run([tf.global_variables_initializer(), iterator.initialize()])
        return np.append([sess.run(loss) for _ in range(4)], sess.run(table))


def keras():
    """The last batch has one row, which leaves a worker with none."""
    with strategy.scope():
        model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=[3])])
        model.compile(tf.keras.optimizers.SGD(0.1, momentum=0.9, clipnorm=1.0), "mse")
    model.set_weights([start[:3, :1], np.zeros(1)])
    model.fit(x[:15], y[:15], batch_size=7, epochs=2, shuffle=False, verbose=0)
    return np.append(model.train_on_batch(x[:5], y[:5]), model.get_weights()[0])


def estimator(reduction=tf.losses.Reduction.MEAN):
    def model_fn(features, labels, mode):
        weights = tf.Variable(start[:3, :1], name="weights")
        loss = tf.losses.compute_weighted_loss(
            (features @ weights - labels) ** 2, reduction=reduction
        )
        train = tf.train.MomentumOptimizer(0.01, 0.9).minimize(loss, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train)

    def input_fn():
        data = tf.data.Dataset.from_tensor_slices((x, y))
        return data.shard(workers, config.task_id).batch(8 // workers)

    config = tf.estimator.RunConfig(f"{sys.argv[1]}/{reduction}", train_distribute=strategy)
    workers = strategy.num_replicas_in_sync
    trained = tf.estimator.Estimator(model_fn, config=config).train(input_fn, steps=3)
    return trained.get_variable_value("weights")


def estimator_with_a_sum():
    return estimator(tf.losses.Reduction.SUM)


results = {}
for train in [plain, keras, estimator, estimator_with_a_sum]:
    with tf.Graph().as_default():
        results[train.__name__] = train().tolist()
print(json.dumps(results))
total, sess = strategy.reduce("SUM", tf.constant(1.0)), tf.Session()
try:
    while sess.run(total) == 2:
        pass
except tf.errors.OpError as error:
    print(type(error).__name__)
