"""Steps made of losses, metrics, distributions and image measures, beside TensorFlow 1.15.

    python benchmarks/statistics_steps.py --tensorflow PYTHON [--threads N] [NAME ...]

PYTHON is an interpreter that has TensorFlow 1.15. With one thread the figures are CPU time.
"""

import numpy as np
from beside_tensorflow import main


def fed(tf, *shapes):
    generator = np.random.RandomState(0)
    return {
        tf.placeholder(tf.float32, [None, *x[1:]]): generator.rand(*x).astype(np.float32)
        for x in shapes
    }


def evaluation(tf, batch):
    labels, scores = feeds = fed(tf, [batch], [batch])
    metrics = [
        tf.metrics.auc(labels > 0.5, scores),
        tf.metrics.accuracy(labels > 0.5, scores > 0.5),
        tf.metrics.mean_squared_error(labels, scores),
    ]
    tf.get_collection_ref(tf.GraphKeys.GLOBAL_VARIABLES).extend(tf.local_variables())
    return [update for _, update in metrics], feeds


def policy(tf, batch, width):
    states, actions, gains = feeds = fed(tf, [batch, width], [batch, 4], [batch, 1])
    hidden = tf.layers.dense(states, width, tf.tanh)
    normal = tf.distributions.Normal(
        tf.layers.dense(hidden, 4), tf.layers.dense(hidden, 4, tf.nn.softplus)
    )
    drift = tf.distributions.kl_divergence(normal, tf.distributions.Normal(0.0, 1.0))
    loss = tf.reduce_mean(drift - normal.log_prob(actions) * gains - 0.01 * normal.entropy())
    loss += tf.losses.huber_loss(gains, tf.layers.dense(hidden, 1))
    return tf.train.AdamOptimizer(1e-4).minimize(loss), feeds


def similarity(tf, batch, side):
    feeds = fed(tf, *[[batch, side, side, 3]] * 2)
    return tf.image.ssim(*feeds, 1.0), feeds


MODELS = {
    "metrics_small": (evaluation, 64),
    "metrics_large": (evaluation, 50000),
    "policy_small": (policy, 32, 32),
    "policy_large": (policy, 2048, 256),
    "ssim_small": (similarity, 1, 32),
    "ssim_large": (similarity, 8, 256),
}

if __name__ == "__main__":
    main(MODELS, __file__, __doc__)
