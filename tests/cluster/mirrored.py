"""One worker of a MultiWorkerMirroredStrategy. It prints what it has trained, then sums for ever."""

import json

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


results = {}
for train in [plain]:
    with tf.Graph().as_default():
        results[train.__name__] = train().tolist()
print(json.dumps(results))
total, sess = strategy.reduce("SUM", tf.constant(1.0)), tf.Session()
try:
    while sess.run(total) == 2:
        pass
except tf.errors.OpError as error:
    print(type(error).__name__)
