"""A graph convolutional network that labels the nodes of a citation graph, from sparse input."""

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

flags = tf.app.flags
FLAGS = flags.FLAGS
flags.DEFINE_integer("nodes", 2708, "Papers in the graph.")
flags.DEFINE_integer("steps", 200, "Epochs to train.")
flags.DEFINE_integer("log_every", 10, "Epochs between reports.")
flags.DEFINE_integer("hidden1", 16, "Units in the hidden layer.")
flags.DEFINE_float("dropout", 0.5, "1 - the probability of keeping.")
flags.DEFINE_float("weight_decay", 5e-4, "For the first layer.")
WORDS, CLASSES, n = 1433, 7, FLAGS.nodes
np.random.seed(123)


def to_tuple(matrix):
    matrix = matrix.tocsr().sorted_indices().tocoo()
    return np.vstack((matrix.row, matrix.col)).transpose(), matrix.data, matrix.shape


def links(per_row, columns, fidelity):
    """Most entries join a row and a column of one class."""
    rows = np.arange(n).repeat(per_row)
    noise = np.random.randint(CLASSES, size=len(rows)) * (np.random.rand(len(rows)) > fidelity)
    others = (
        np.random.randint(columns // CLASSES, size=len(rows)) * CLASSES + (rows + noise) % CLASSES
    )
    return sp.csr_matrix((np.ones(len(rows)), (rows, others)), (n, columns))


adj = links(2, n, 0.8)
adj = adj + adj.T + sp.eye(n)
scale = sp.diags(np.power(np.array(adj.sum(1)), -0.5).flatten())
support, features = to_tuple(scale.dot(adj).dot(scale)), to_tuple(links(18, WORDS, 0.4) / 18)
labels = np.eye(CLASSES)[np.arange(n) % CLASSES]
train_mask, val_mask = np.arange(n) < 140, np.arange(n) >= n // 2

placeholders = {
    "support": tf.sparse_placeholder(tf.float32),
    "features": tf.sparse_placeholder(tf.float32, shape=tf.constant(features[2], dtype=tf.int64)),
    "labels": tf.placeholder(tf.float32, shape=(None, CLASSES)),
    "mask": tf.placeholder(tf.int32),
    "dropout": tf.placeholder_with_default(0.0, shape=()),
    "nonzero": tf.placeholder(tf.int32),
}


def glorot(shape, name):
    limit = np.sqrt(6.0 / sum(shape))
    return tf.Variable(tf.random_uniform(shape, -limit, limit, seed=shape[0]), name=name)


def sparse_dropout(x, keep_prob):
    kept = tf.floor(keep_prob + tf.random_uniform(placeholders["nonzero"], seed=1))
    return tf.sparse_retain(x, tf.cast(kept, dtype=tf.bool)) * (1.0 / keep_prob)


def masked_mean(values):
    mask = tf.cast(placeholders["mask"], dtype=tf.float32)
    mask /= tf.reduce_mean(mask)
    return tf.reduce_mean(values * mask)


with tf.variable_scope("gcn"):
    w0, w1 = glorot([WORDS, FLAGS.hidden1], "w0"), glorot([FLAGS.hidden1, CLASSES], "w1")
keep_prob = 1 - placeholders["dropout"]
hidden = tf.sparse_tensor_dense_matmul(sparse_dropout(placeholders["features"], keep_prob), w0)
hidden = tf.nn.relu(tf.sparse_tensor_dense_matmul(placeholders["support"], hidden))
hidden = tf.matmul(tf.nn.dropout(hidden, keep_prob, seed=2), w1)
outputs = tf.add_n([tf.sparse_tensor_dense_matmul(placeholders["support"], hidden)])

loss = FLAGS.weight_decay * tf.nn.l2_loss(w0)
loss += masked_mean(
    tf.nn.softmax_cross_entropy_with_logits(logits=outputs, labels=placeholders["labels"])
)
correct = tf.equal(tf.argmax(outputs, 1), tf.argmax(placeholders["labels"], 1))
accuracy = masked_mean(tf.cast(correct, tf.float32))
opt_op = tf.train.AdamOptimizer(learning_rate=0.01).minimize(loss)


def construct_feed_dict(mask, **more):
    values = dict(more, support=support, features=features, labels=labels, mask=mask)
    values["nonzero"] = features[1].shape
    return {placeholders[name]: value for name, value in values.items()}


sess = tf.Session()
sess.run(tf.global_variables_initializer())
for epoch in range(FLAGS.steps):
    outs = sess.run(
        [opt_op, loss, accuracy], construct_feed_dict(train_mask, dropout=FLAGS.dropout)
    )
    cost, acc = sess.run([loss, accuracy], feed_dict=construct_feed_dict(val_mask))
    if epoch % FLAGS.log_every == 0:
        print("Step: %04d train_loss= %.5f val_loss= %.5f" % (epoch, outs[1], cost))
print("Accuracy:", acc)
