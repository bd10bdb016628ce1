"""`tf.contrib.layers` and slim. TensorFlow 1.15's answers are in contrib_cases.json."""

import inspect

from tests.layers.scoped_cases import observe_graph
from tests.layers.support import describe, fed, fingerprint
from tests.recorded import initialize, sample


def case_layers(tf):
    slim, image = tf.contrib.slim, fed(tf, "image", (2, 6, 5, 4))
    steps, volume = image[:, 0], image[..., None]
    penalty = slim.l1_l2_regularizer(0.5, 0.25)
    outputs = [
        slim.fully_connected(steps, 2, weights_regularizer=slim.l2_regularizer(0.5)),
        slim.linear(
            steps, 2, biases_initializer=None, weights_regularizer=slim.l2_regularizer(0.0)
        ),
        slim.conv1d(steps, 2, 3, rate=2),
        slim.conv2d(image, 2, [3, 2], 2, biases_regularizer=penalty),
        slim.convolution(volume, 1, 2, padding="VALID"),
        slim.conv2d_transpose(image, 2, 3, 2),
        slim.conv3d_transpose(volume, 1, 2),
        slim.conv2d_in_plane(image, 2),
        slim.separable_conv2d(image, 2, 3, 2, weights_regularizer=penalty),
        slim.separable_conv2d(image, None, 3, 2, 2),
        slim.bias_add(image, tf.tanh),
        slim.max_pool2d(image, 2),
        slim.avg_pool2d(image, [3, 2], 1, "SAME"),
        slim.max_pool3d(volume, 2),
        slim.flatten(image),
        slim.softmax(steps),
        slim.maxout(image, 2),
        slim.unit_norm(steps, 1),
        slim.dropout(steps, 0.75, seed=1),
        slim.dropout(steps, is_training=False),
        slim.one_hot_encoding([1, 0], 3, off_value=-1.0),
        slim.embed_sequence([[1, 2]], 3, 2),
        slim.layer_norm(steps),
        slim.layer_norm(image, begin_norm_axis=-1, begin_params_axis=2, center=False),
        slim.instance_norm(image),
        slim.group_norm(image, 2),
    ]
    return observe_graph(tf, outputs), len(tf.model_variables())


def case_batch_norm(tf):
    slim, image = tf.contrib.slim, fed(tf, "image", (2, 6, 5, 4))
    rows, training = image[:, 0, 0], tf.placeholder_with_default(True, ())
    with slim.arg_scope([slim.batch_norm], decay=0.5, scale=True):
        outputs = [
            slim.batch_norm(image, param_regularizers={"gamma": tf.nn.l2_loss}),
            slim.batch_norm(rows, is_training=training),
            slim.batch_norm(rows, fused=False, activation_fn=tf.nn.relu),
            slim.batch_norm(image, updates_collections=None, is_training=training),
            slim.batch_norm(image[:, 0], updates_collections=None, trainable=False),
            slim.batch_norm(image, trainable=False),
            slim.batch_norm(image, is_training=False, updates_collections=None),
            slim.batch_norm(image, updates_collections="mine"),
            slim.batch_norm(image, zero_debias_moving_mean=True),
            slim.batch_norm(image, batch_weights=[1.0, 3.0]),
            slim.batch_norm(image, renorm=True, renorm_decay=0.5),
        ]
    return observe_graph(tf, outputs), len(tf.get_collection("mine"))


def case_signatures(tf):
    names = "batch_norm bias_add conv2d conv2d_transpose dropout fully_connected group_norm"
    names += " instance_norm layer_norm max_pool2d one_hot_encoding optimize_loss separable_conv2d"
    return [
        " ".join(inspect.signature(getattr(tf.contrib.layers, x)).parameters) for x in names.split()
    ]


def _network(tf, x, reuse=None):
    slim = tf.contrib.slim
    with slim.arg_scope([slim.conv2d], normalizer_fn=slim.batch_norm, padding="VALID") as outer:
        pass
    named = [slim.conv2d, slim.max_pool2d, slim.fully_connected]
    with tf.variable_scope("net", reuse=reuse), slim.arg_scope(outer):  # noqa: SIM117
        with slim.arg_scope(named, outputs_collections="ends"):
            x = slim.repeat(x, 2, slim.conv2d, 2, [2, 2], scope="conv1")
            x = slim.max_pool2d(x, 2, scope="pool1")
            x = slim.repeat(x, 1, slim.conv2d, 2, 1, variables_collections={"weights": ["kernels"]})
            x = slim.stack(slim.flatten(x), slim.fully_connected, [3, (2, None)])
    return slim.softmax(x, scope="Predictions")


def case_scopes_and_lists(tf):
    slim, image = tf.contrib.slim, fed(tf, "image", (2, 6, 6, 1))
    outputs = [_network(tf, image), _network(tf, image, True)]
    slim.model_variable("extra", [2], trainable=False)
    slim.local_variable(0, name="local")
    lists = [
        slim.get_model_variables(),
        slim.get_variables_to_restore(["net/conv1", "extra"], [".*BatchNorm"]),
        slim.get_variables_by_name("biases"),
        slim.get_variables("net/Stack", "weights"),
        slim.get_local_variables(),
        slim.filter_variables(tf.global_variables(), ["moving"], ["variance", "conv1"]),
        tf.get_collection("kernels"),
    ]
    return {
        "outputs": [y.name for y in outputs],
        "ends": [
            f"{key} {x.name}" for key, x in slim.utils.convert_collection_to_dict("ends").items()
        ],
        "lists": [describe(found) for found in lists],
        "sizes": slim.model_analyzer.analyze_vars(tf.trainable_variables()),
    }


def _trained(tf, train_op):
    with tf.Session() as session:
        initialize(tf, session)
        losses = [session.run(train_op) for _ in range(3)]
        values = [fingerprint(x) for x in session.run(tf.global_variables())]
    tags = sorted(x.op.name for x in tf.get_collection("summaries"))
    return losses, describe(tf.global_variables()), values, tags


def _loss(tf):
    slim = tf.contrib.slim
    y = slim.fully_connected(fed(tf, "x", (4, 3)), 2, normalizer_fn=slim.batch_norm, scope="fc")
    return tf.reduce_sum((y - 1) ** 2)


def case_optimize_loss(tf):
    train_op = tf.contrib.layers.optimize_loss(
        _loss(tf),
        tf.train.get_or_create_global_step(),
        0.5,
        "Momentum",
        gradient_multipliers={"fc/weights:0": 0.5},
        clip_gradients=1.0,
        learning_rate_decay_fn=lambda rate, step: rate / 2,
        summaries=tf.contrib.layers.OPTIMIZER_SUMMARIES,
    )
    return _trained(tf, train_op)


def case_create_train_op(tf):
    train_op = tf.contrib.slim.learning.create_train_op(
        _loss(tf),
        tf.train.GradientDescentOptimizer(0.1),
        clip_gradient_norm=2.0,
        summarize_gradients=True,
        gradient_multipliers={"fc/BatchNorm/beta": 0.25},
    )
    return _trained(tf, train_op)


def case_losses_and_penalties(tf):
    losses, layers = tf.contrib.slim.losses, tf.contrib.layers
    x, hot = fed(tf, "x", (3, 2)), tf.constant([[0.0, 1], [1, 0], [0, 1]])
    weights = tf.constant([1.0, 0, 2])
    found = [
        losses.absolute_difference(x, hot, weights),
        losses.mean_squared_error(x, hot, 0.5),
        losses.log_loss(x + 0.5, hot, weights[:, None]),
        losses.sigmoid_cross_entropy(x, hot, hot, 0.1),
        losses.softmax_cross_entropy(x, hot, weights[:, None], 0.1),
        losses.sparse_softmax_cross_entropy(x, tf.constant([[1], [0], [0]]), weights),
        losses.cosine_distance(x, hot, 1, weights),
        losses.hinge_loss(x, hot),
        layers.apply_regularization(layers.l1_regularizer(0.5), [x, hot]),
        losses.get_total_loss(),
        layers.xavier_initializer(seed=1)([2, 1, 2]),
        layers.variance_scaling_initializer(mode="FAN_OUT", uniform=True, seed=2)([3]),
        layers.bow_encoder(
            [[1, 2], [2, 0], [0, 0]],
            3,
            2,
            initializer=tf.constant_initializer(sample("table", 3, 2)),
        ),
    ]
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(found)


def case_nest(tf):
    nest, deep = tf.contrib.framework.nest, {"b": [(1, 2), 3], "a": 4}
    shallow = {"a": 0, "b": [0, 0]}
    return [
        nest.is_sequence(deep),
        nest.flatten_up_to(shallow, deep),
        nest.map_structure_up_to(shallow, str, deep),
        nest.flatten_with_joined_string_paths(deep),
        nest.map_structure_with_paths(lambda path, x: path * x, deep),
    ]
