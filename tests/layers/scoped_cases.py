"""`tf.layers` and partitioned variables. TensorFlow 1.15's answers are in scoped_cases.json."""

import inspect

import numpy as np

from tests.layers.support import describe, fed, observe
from tests.recorded import initialize, sample


def observe_graph(tf, outputs):
    return observe(
        tf, outputs, tf.get_collection("update_ops"), tf.get_collection("regularization_losses")
    )


def case_functions(tf):
    L, image = tf.layers, fed(tf, "image", (2, 6, 5, 3))
    steps, volume = image[:, 0], image[..., None]
    training = tf.placeholder_with_default(True, ())
    outputs = [
        L.dense(
            steps,
            2,
            tf.nn.relu,
            kernel_regularizer=tf.nn.l2_loss,
            activity_regularizer=tf.nn.l2_loss,
        ),
        L.conv1d(steps, 2, 3, 2, "SAME"),
        L.conv2d(image, 2, [3, 2], kernel_initializer=tf.ones_initializer(), trainable=False),
        L.conv3d(volume, 2, 2),
        L.conv2d_transpose(image, 2, 3, 2, "same"),
        L.conv3d_transpose(volume, 1, 2),
        L.separable_conv1d(steps, 2, 2),
        L.separable_conv2d(image, 2, 2, depth_multiplier=2),
        L.max_pooling1d(steps, 2, 1),
        L.average_pooling2d(image, 2, 2, "same"),
        L.max_pooling3d(volume, 2, 2),
        L.flatten(image),
        L.dropout(steps),
        L.dropout(steps, 0.25, seed=3, training=True),
        L.batch_normalization(image),
        L.batch_normalization(image, momentum=0.5, training=training),
        L.batch_normalization(image, momentum=0.5, training=tf.logical_not(training)),
        L.batch_normalization(image, momentum=0.5, training=True, fused=False, epsilon=1e-8),
        L.batch_normalization(steps, momentum=0.5, training=True, trainable=False),
        L.batch_normalization(
            steps, training=training, adjustment=lambda shape: (tf.constant(2.0), tf.constant(0.5))
        ),
    ]
    return observe_graph(tf, outputs)


def case_signatures(tf):
    names = [
        "average_pooling1d",
        "batch_normalization",
        "conv1d",
        "conv2d",
        "conv2d_transpose",
        "conv3d_transpose",
        "dense",
        "dropout",
        "flatten",
        "max_pooling3d",
        "separable_conv2d",
    ]
    return [" ".join(inspect.signature(getattr(tf.layers, x)).parameters) for x in names]


def case_names_and_sharing(tf):
    x = tf.placeholder(tf.float32, [None, 3])
    outputs = [tf.layers.dense(x, 2), tf.layers.dense(x, 2), tf.layers.dense(x, 2, reuse=True)]
    for reuse in (None, True, tf.AUTO_REUSE):
        scope = tf.variable_scope("net", reuse=reuse, initializer=tf.ones_initializer())
        with scope, tf.name_scope("ops"):
            outputs += [
                tf.layers.dense(x, 1, kernel_regularizer=tf.nn.l2_loss),
                tf.layers.dense(x, 1),
                tf.layers.dense(x, 1, name="last"),
            ]
    layer = tf.layers.Dense(2)
    with tf.variable_scope("first"):
        outputs.append(layer(x))
    with tf.variable_scope("second"):
        outputs += [
            layer.apply(x),
            tf.layers.Dense(2, name="named")(x),
            tf.keras.layers.Dense(2)(x),
        ]
    template = tf.make_template("template", lambda x: tf.layers.dense(tf.layers.dense(x, 2), 2))
    template(x), template(x)
    with tf.variable_scope("halves", custom_getter=lambda getter, **kwargs: getter(**kwargs) / 2):
        tf.layers.dense(x, 2)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        inherited = session.run(tf.global_variables("net/last")[0])
    return {
        "variables": describe(tf.global_variables()),
        "outputs": [y.name for y in outputs],
        "layer": [layer.name, layer.scope_name, describe(layer.weights)],
        "penalties": len(tf.get_collection("regularization_losses")),
        "inherited": inherited,
    }


def case_partitioned_variables(tf):
    with tf.variable_scope(
        "split", partitioner=tf.fixed_size_partitioner(3), regularizer=tf.nn.l2_loss
    ):
        table = tf.get_variable("table", [7, 2])
        tf.get_variable("scalar", [])
        ids = tf.constant([[6, 0], [3, 4]])
        rows = [tf.nn.embedding_lookup(table, ids, strategy) for strategy in ("mod", "div")]
        y = tf.layers.batch_normalization(tf.layers.dense(fed(tf, "x", (3, 4)), 2), training=True)
        step = tf.train.MomentumOptimizer(0.1, 0.9).minimize(
            tf.reduce_sum(rows[0] ** 2) + tf.reduce_sum(y**3)
        )
    with tf.variable_scope("split", reuse=True):
        assert tf.get_variable("table") is table
    given = tf.create_partitioned_variables([2, 5], [1, 2], sample("given", 2, 5), trainable=False)
    one = tf.get_variable("one", [4], partitioner=tf.fixed_size_partitioner(1))
    with tf.Session() as session:
        initialize(tf, session)
        session.run(step)
        session.run(one.assign(tf.range(4.0)))
        values = session.run([rows, given, tf.convert_to_tensor(table), tf.convert_to_tensor(one)])
    parts = [x._save_slice_info for x in tf.global_variables()]
    return {
        "variables": describe(tf.global_variables()),
        "slices": [f"{x.full_name} {x.spec}" for x in parts if x],
        "values": values,
    }


def case_partitioners(tf):
    partitioners = [
        tf.fixed_size_partitioner(50, 1),
        tf.variable_axis_size_partitioner(1000),
        tf.variable_axis_size_partitioner(10, 1, max_shards=7),
        tf.min_max_variable_partitioner(100, min_slice_size=3000),
        tf.min_max_variable_partitioner(4),
    ]
    shape = tf.TensorShape([100, 30])
    counts = [
        f(shape=shape, dtype=dtype) for f in partitioners for dtype in (tf.float32, tf.string)
    ]
    part, *_ = tf.get_variable("w", [300, 100], partitioner=tf.fixed_size_partitioner(30))
    largest = np.abs(tf.Session().run(part.initial_value)).max()
    return counts, np.round(largest, 2)
