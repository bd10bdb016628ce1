"""Programs that both graphc and TensorFlow run."""

import ml_dtypes
import numpy as np

_TYPES = "f2 f4 f8 c8 c16 i1 i2 i4 i8 u1 u2 ?"
VALUES = {
    **{np.dtype(x).name: np.arange(6).reshape(2, 3).astype(x) for x in _TYPES.split()},
    "scalar": np.array(2.5, np.float32),
    "text": np.array([b"", b"\xff\0", b"x" * 300], object),
    "parts": np.arange(600, dtype=np.float32).reshape(200, 3),
}
ONLY_V2 = {"empty": np.zeros((0, 2), np.float32), "brain": np.arange(3).astype(ml_dtypes.bfloat16)}


def declare(tf, values, parts):
    """A variable for each value. The one named "parts" is partitioned."""
    made = {x: tf.Variable(value, name=x) for x, value in values.items() if x != "parts"}
    made["parts"] = tf.get_variable(
        "parts",
        [200, 3],
        initializer=lambda shape, dtype, partition_info: values["parts"][
            partition_info.var_offset[0] :
        ][: shape[0]],
        partitioner=tf.fixed_size_partitioner(parts),
    )
    return {name: tf.convert_to_tensor(x) for name, x in made.items()}


def classifier(tf, resource=False):
    generator = np.random.RandomState(0)
    x = tf.placeholder(tf.float32, [None, 4], "x")
    table, w = (
        tf.Variable(generator.randn(*shape).astype(np.float32), use_resource=resource)
        for shape in ((5, 4), (4, 3))
    )
    hidden = tf.tanh(x + tf.gather(table, [0, 3, 3]))
    hidden = tf.cond(tf.reduce_sum(x) > 0, lambda: hidden * 2, lambda: hidden)
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=[0, 1, 2], logits=hidden @ w)
    loss = tf.reduce_mean(losses)
    tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.get_or_create_global_step())
    tf.add_to_collection("loss", loss)
    tf.summary.scalar("loss", loss)


def train(tf, session, steps=3):
    fetches = tf.get_collection("loss")[0], tf.get_collection("train_op")[0]
    feeds = {"x:0": np.linspace(-1, 2, 12).reshape(3, 4)}
    return [float(session.run(fetches, feeds)[0]) for _ in range(steps)]
