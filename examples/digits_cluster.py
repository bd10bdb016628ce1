"""Trains the digits classifier on a parameter server and any number of workers, in step.

Run it once for each task, with that task's TF_CONFIG, and the folder for checkpoints:

    TF_CONFIG='{"cluster": {"ps": ["localhost:2222"], "worker": ["localhost:2223", "localhost:2224"]},
                "task": {"type": "worker", "index": 0}}' python examples/digits_cluster.py out/digits
"""

import sys

import numpy as np
from sklearn.datasets import load_digits

import graphc as tf

STEPS, ROWS_PER_WORKER = 60, 64


def classifier():
    images, labels = tf.placeholder(tf.float32, [None, 64]), tf.placeholder(tf.int64, [None])
    hidden = tf.layers.dense(images, 32, tf.nn.relu, True, tf.glorot_uniform_initializer(seed=1))
    logits = tf.layers.dense(hidden, 10, None, True, tf.glorot_uniform_initializer(seed=2))
    return images, labels, tf.losses.sparse_softmax_cross_entropy(labels, logits)


def batch(digits, step, workers):
    """The rows of all the workers for one step."""
    rows = np.random.default_rng(step).choice(len(digits.data), workers * ROWS_PER_WORKER)
    return digits.data[rows] / 16, digits.target[rows]


def main(folder):
    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    cluster, task = resolver.cluster_spec(), resolver.task_id
    server = tf.train.Server(cluster, resolver.task_type, task)
    if resolver.task_type == "ps":
        server.join()
    digits, workers = load_digits(), cluster.num_tasks("worker")
    setter = tf.train.replica_device_setter(
        cluster=cluster, worker_device=f"/job:worker/task:{task}"
    )
    with tf.device(setter):
        images, labels, loss = classifier()
        global_step = tf.train.get_or_create_global_step()
        optimizer = tf.train.SyncReplicasOptimizer(tf.train.MomentumOptimizer(0.1, 0.9), workers)
        train = optimizer.minimize(loss, global_step)

    def train_once(context):
        """After a failure this starts again, at the step of the last checkpoint."""
        step = context.session.run(global_step)
        x, y = (np.split(array, workers)[task] for array in batch(digits, step, workers))
        print(
            f"step {step}: loss {context.run_with_hooks([loss, train], {images: x, labels: y})[0]}"
        )

    hooks = [optimizer.make_session_run_hook(task == 0), tf.train.StopAtStepHook(last_step=STEPS)]
    with tf.train.MonitoredTrainingSession(
        server.target, task == 0, folder, hooks=hooks, save_checkpoint_steps=10
    ) as sess:
        while not sess.should_stop():
            sess.run_step_fn(train_once)


if __name__ == "__main__":
    main(sys.argv[1])
