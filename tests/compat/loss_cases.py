import numpy as np

from tests.recorded import sample

REDUCTIONS = ["NONE", "SUM", "MEAN", "SUM_OVER_BATCH_SIZE", "SUM_BY_NONZERO_WEIGHTS"]
WEIGHTS = np.float32([[2], [0], [0.5]])


def case_losses(tf):
    logits = tf.placeholder(tf.float32, [None, 4])
    classes = np.array([3, 0, 1])
    labels, chances, losses = np.eye(4)[classes], tf.sigmoid(logits), tf.losses
    found = [
        *(
            losses.mean_squared_error(labels, logits, w, reduction=getattr(losses.Reduction, name))
            for name in REDUCTIONS
            for w in (WEIGHTS, 0.0)
        ),
        losses.absolute_difference(labels, logits, 3.0),
        losses.huber_loss(labels, logits, WEIGHTS, 0.3),
        losses.log_loss(labels, chances, WEIGHTS, 0.01),
        losses.hinge_loss(labels, logits * 9),
        losses.cosine_distance(labels, logits, 1, WEIGHTS),
        losses.sigmoid_cross_entropy(labels, logits, WEIGHTS, 0.2),
        losses.softmax_cross_entropy(labels, logits, WEIGHTS[:, 0], 0.2),
        losses.sparse_softmax_cross_entropy(classes, logits),
        losses.sparse_softmax_cross_entropy(classes[:, None], logits, WEIGHTS),
        losses.mean_pairwise_squared_error(labels, logits, 2.0),
    ]
    total = tf.add_n([tf.reduce_sum(x) for x in found])
    with tf.Session() as session:
        return session.run([found, tf.gradients(total, logits)], {logits: sample("logits", 3, 4)})


def case_losses_of_unknown_rank(tf):
    labels, logits, weights = (tf.placeholder(t) for t in (tf.int32, tf.float32, tf.float32))
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits, weights)
    feeds = {labels: [[3], [0], [1]], logits: sample("logits", 3, 4)}
    with tf.Session() as session:
        return [session.run(loss, {**feeds, weights: w}) for w in (2.0, WEIGHTS, WEIGHTS[:, 0])]


def case_total_loss(tf):
    first = tf.losses.mean_squared_error([1.0], [3.0])
    tf.losses.mean_squared_error([1.0], [9.0], loss_collection=None)
    tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, tf.constant(0.5))
    totals = [tf.losses.get_total_loss(), tf.losses.get_total_loss(False)]
    with tf.Session() as session:
        return first.name, session.run([*totals, tf.losses.get_regularization_loss()])
