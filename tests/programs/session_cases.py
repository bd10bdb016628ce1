"""Corners of sessions and variables that programs use."""

import numpy as np


def fails(tf, action):
    try:
        action()
    except tf.errors.OpError:
        return True
    return False


def case_partial_run(tf):
    x, target = tf.placeholder(tf.float32, [2]), tf.placeholder(tf.float32, [2])
    weights, runs = tf.Variable([1.0, 2.0]), tf.Variable(0)
    with tf.control_dependencies([runs.assign_add(1)]):
        action = tf.tanh(x * weights) + tf.random_uniform([2], seed=1)
    loss = tf.reduce_sum(tf.square(action - target))
    update = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    with tf.control_dependencies([update]):
        trained = tf.identity(loss)
    session, found = tf.Session(), []
    session.run(tf.global_variables_initializer())
    for _ in range(3):
        handle = session.partial_run_setup([action, loss, trained], [x, target])
        chosen = session.partial_run(handle, action, {x: [0.5, -0.25]})
        found += [chosen, session.partial_run(handle, [loss, trained], {target: np.sign(chosen)})]
    return found, session.run([weights, runs])


def case_partial_run_refusals(tf):
    x, y, z = (tf.placeholder(tf.float32, []) for _ in range(3))
    double, total, session = 2 * x, x + y, tf.Session()

    def attempt(*parts):
        handle = session.partial_run_setup([double, total], [x, y])
        return [fails(tf, lambda part=part: session.partial_run(handle, *part)) for part in parts]

    return [
        attempt((total, {x: 1})),
        attempt((double, {x: 1, z: 1})),
        attempt((-x, {x: 1})),
        attempt((double, {x: 1}), (double,)),
        attempt((double, {x: 1}), (total, {x: 1, y: 1})),
    ]


def case_list_devices(tf):
    session = tf.Session(config=tf.ConfigProto(device_count={"GPU": 0}))
    devices = [x for x in session.list_devices() if "XLA" not in x.name]
    return [(x.name, x.device_type, x.memory_limit_bytes) for x in devices]


def case_variable_creators(tf):
    seen = []

    def frozen(make, **arguments):
        seen.append(["frozen", arguments["name"]])
        return make(**dict(arguments, trainable=False))

    def renamed(make, **arguments):
        seen.append(["renamed", arguments["name"]])
        return make(**dict(arguments, name="new_" + arguments["name"]))

    with tf.variable_creator_scope(frozen):
        tf.get_variable("a", [2])
        with tf.variable_creator_scope(renamed):
            tf.Variable(1.0, name="b")
    tf.Variable(1.0, name="c")
    return seen, [(x.name, x.trainable) for x in tf.global_variables()]


def case_updates_of_a_layer_called_again(tf):
    class Outer(tf.layers.Layer):
        def build(self, shape):
            self.inner = tf.layers.BatchNormalization()

        def call(self, x):
            return self.inner(x, training=True)

    layer, x, counts = Outer(), tf.ones([2, 3]), []
    for _ in range(3):
        x = layer(x)
        counts.append(len(tf.get_collection(tf.GraphKeys.UPDATE_OPS)))
    return counts


def case_steps_that_only_copy(tf):
    a, b = tf.Variable([1.0, 2.0]), tf.Variable([3.0, 4.0])
    x, scalar = tf.placeholder(tf.float32, [None]), tf.Variable(2j)
    load, session, found = a.assign(x), tf.Session(), []
    session.run(tf.global_variables_initializer())
    for number in range(3):
        session.run(b)[:] = 0  # A result is not the variable's own memory.
        found += [session.run(load, {x: [number, 5]}), session.run([a, b, scalar])]
    return found


def case_serialized_tensors_and_raw_ops(tf):
    values = [
        tf.constant([[1.5, 2]]),
        tf.constant([b"a\0", b""]),
        tf.constant(b"b"),
        tf.constant(3),
    ]
    parsed = [tf.io.parse_tensor(tf.io.serialize_tensor(x), x.dtype) for x in values]
    wrong = tf.parse_tensor(tf.serialize_tensor(values[0]), tf.int32)
    product = tf.raw_ops.MatMul(b=values[0], a=[[1.0, 2], [3, 4]], transpose_b=True)
    session = tf.Session()
    found = session.run([parsed, tf.serialize_tensor(values[0]), product])
    return found, fails(tf, lambda: session.run(wrong))
