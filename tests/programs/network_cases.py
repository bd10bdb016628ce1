"""slim's Inception networks and AlexNet, and `tf.profiler`'s counts."""

import os
import tempfile

from tests.programs.library_cases import describe, module
from tests.recorded import sample


def wiring(tf, end_points):
    """A checksum of the windows, their strides and what each reads, and one of the initialisers."""
    ops = tf.get_default_graph().get_operations()
    windows = [
        [
            op.name.rpartition("/")[0],
            op.get_attr("strides"),
            op.get_attr("padding"),
            op.inputs[0].shape.as_list(),
        ]
        for op in ops
        if op.type in ("Conv2D", "MaxPool", "AvgPool")
    ]
    spreads = [
        f"{op.name} {tf.get_static_value(op.outputs[0]):.4f}"
        for op in ops
        if op.name.endswith("/stddev")
    ]
    collections = [len(tf.get_collection(x)) for x in ("moving_vars", "update_ops")]
    return [describe(tf, end_points), sample(str(windows), 1), sample(str(spreads), 1), collections]


def case_inception_and_alexnet(tf):
    inception = module(tf, "contrib.slim.python.slim.nets.inception")
    alexnet, found = module(tf, "contrib.slim.python.slim.nets.alexnet"), []
    for source, name, options in [
        (inception, "inception_v1", {}),
        (inception, "inception_v2", {"depth_multiplier": 0.3, "is_training": False}),
        (inception, "inception_v3", {"spatial_squeeze": False}),
        (alexnet, "alexnet_v2", {}),
    ]:
        network, defaults = getattr(source, name), getattr(source, name + "_arg_scope")
        with tf.Graph().as_default(), tf.contrib.slim.arg_scope(defaults()):
            size = network.default_image_size
            images = tf.placeholder(tf.float32, [None, size, size, 3])
            found.append(wiring(tf, network(images, 7, **options)[1]))
    images = tf.placeholder(tf.float32, [1, 99, 99, 3])
    return found, describe(tf, inception.inception_v3_base(images, "Mixed_5b", 8, 0.5)[1])


def counted_graph(tf):
    x, zeros = tf.placeholder(tf.float32, [2, 8, 8, 3], "x"), tf.zeros_initializer()
    with tf.variable_scope("a", initializer=zeros):
        x = tf.layers.max_pooling2d(tf.layers.conv2d(x, 4, 3, activation=tf.nn.relu), 2, 2)
        x = tf.nn.depthwise_conv2d(x, tf.get_variable("w", [2, 2, 4, 2]), [1] * 4, "SAME")
        x = tf.nn.conv2d_transpose(x, tf.get_variable("t", [3, 3, 2, 8]), [2, 6, 6, 2], 2)
        scale = tf.get_variable("scale", []) * tf.get_variable("fixed", [72], trainable=False)
    y = tf.layers.dense(tf.reshape(x, [2, 72]) * scale, 50, kernel_initializer=zeros)
    return tf.reduce_mean(tf.reduce_sum(tf.nn.softmax(y), 1)), tf.nn.l2_loss(y), tf.rsqrt(y)


def as_lists(node):
    counts = [node.parameters, node.float_ops, node.total_parameters, node.total_float_ops]
    return [node.name, counts, [as_lists(x) for x in node.children]]


def case_profiler(tf):
    counted_graph(tf)
    builder, found = tf.profiler.ProfileOptionBuilder, []
    parameters, flops = builder.trainable_variables_parameter(), builder.float_operation()
    for view, options in [
        ("scope", builder(parameters)),
        ("scope", builder(parameters).with_max_depth(2).account_displayed_op_only(False)),
        ("scope", builder(parameters).with_node_names(["a/.*"], hide_name_regexes=[".*bias"])),
        ("scope", builder(parameters).with_node_names(trim_name_regexes=["a/conv2d"])),
        ("scope", builder(flops).with_min_float_operations(250)),
        ("op", builder(flops).with_min_float_operations(250)),
        ("op", builder(flops).with_min_occurrence(2)),
        ("op", builder(parameters)),
    ]:
        options = options.with_empty_output().build()
        found.append(as_lists(tf.profiler.profile(cmd=view, options=options)))
    everything = tf.profiler.profile(None, tf.RunMetadata(), options=flops).total_float_ops
    analyzer = tf.contrib.tfprof.model_analyzer
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "report")
        options = builder(parameters).with_file_output(path).build()
        analyzer.print_model_analysis(tf.get_default_graph(), tfprof_options=options)
        with open(path) as file:
            return found, everything, file.read().split("Profile:")[1]
