"""Training steps and inference of networks made of layers, beside TensorFlow 1.15.

    python benchmarks/layers.py --tensorflow PYTHON [--threads N] [NAME ...]

PYTHON is an interpreter that has TensorFlow 1.15. With one thread the figures are CPU time.
"""

import numpy as np
from beside_tensorflow import main


def perceptron(tf, x, training):
    for units in (256, 128):
        x = tf.layers.dropout(tf.layers.dense(x, units, tf.nn.relu), 0.2, training=training)
    return tf.layers.dense(x, 10)


def normalized_cnn(tf, x, training):
    for filters in (32, 64):
        x = tf.layers.conv2d(x, filters, 3, padding="same", use_bias=False)
        x = tf.nn.relu(tf.layers.batch_normalization(x, training=training))
        x = tf.layers.max_pooling2d(x, 2, 2)
    return tf.layers.dense(tf.layers.flatten(x), 10)


def separable_cnn(tf, x, training):
    slim = tf.contrib.slim
    normalized = {"normalizer_fn": slim.batch_norm, "normalizer_params": {"is_training": training}}
    with slim.arg_scope([slim.conv2d, slim.separable_conv2d], **normalized):
        x = slim.repeat(slim.conv2d(x, 32, 3, 2), 2, slim.separable_conv2d, 64, 3)
    return slim.fully_connected(tf.reduce_mean(x, [1, 2]), 10, None)


def classifier(tf, network, shape, train=True, is_fed=True):
    """Most programs feed the flag that says whether to train, and some fix it."""
    x, flag = tf.placeholder(tf.float32, [None, *shape[1:]]), tf.placeholder(tf.bool, ())
    logits = network(tf, x, flag if is_fed else train)
    feeds = {x: np.random.RandomState(0).randn(*shape).astype(np.float32), flag: train}
    if not train:
        return logits, feeds
    loss = tf.losses.sparse_softmax_cross_entropy(np.arange(shape[0]) % 10, logits)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        return tf.train.AdamOptimizer(1e-4).minimize(loss), feeds


MODELS = {
    "mlp_small": (classifier, perceptron, (16, 32)),
    "mlp": (classifier, perceptron, (128, 784)),
    "cnn_small": (classifier, normalized_cnn, (8, 8, 8, 1)),
    "cnn": (classifier, normalized_cnn, (64, 32, 32, 3)),
    "cnn_fixed_flag": (classifier, normalized_cnn, (64, 32, 32, 3), True, False),
    "cnn_inference": (classifier, normalized_cnn, (64, 32, 32, 3), False),
    "cnn_inference_fixed": (classifier, normalized_cnn, (64, 32, 32, 3), False, False),
    "separable": (classifier, separable_cnn, (32, 64, 64, 3)),
}

if __name__ == "__main__":
    main(MODELS, __file__, __doc__)
