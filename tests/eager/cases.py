"""Eager programs whose answers TensorFlow 1.15 has given. See `tests/recorded.py`."""

import functools
import importlib
import tempfile

import numpy as np

from tests.recorded import sample


def values(result):
    if isinstance(result, (list, tuple)):
        return [values(x) for x in result]
    return result.numpy() if hasattr(result, "numpy") else result


def eagerly(case):
    @functools.wraps(case)
    def run(tf):
        if tf.__name__ == "graphc":
            mode = importlib.import_module("graphc.eager.graph").eager_graph().as_default()
        else:
            mode = importlib.import_module("tensorflow.python.eager.context").eager_mode()
        with mode:
            return values(case(tf))

    return run


@eagerly
def case_python_sees_values(tf):
    x, steps = tf.constant(27), 0
    while not tf.equal(x, 1):
        x, steps = 3 * x + 1 if tf.equal(x % 2, 1) else x // 2, steps + 1
    m = tf.constant([[1.0, 2.0], [3.0, 4.0]])
    texts = [str(m @ m), str(tf.constant("a") + "b"), f"{tf.reduce_mean(m):.3f}", str(x)]
    lists = [[float(item) for item in row][1] > 3 for row in m]
    return steps, texts, lists, len(m), np.sum(m), "abc"[x], m[1, ::-1], tf.executing_eagerly()


@eagerly
def case_shapes_that_data_decides(tf):
    x = tf.constant([3.0, -1.0, 3.0, 2.0])
    found = [tf.boolean_mask(x, x > 0), tf.unique(x)[0], tf.range(tf.cast(x[0], tf.int32))]
    found.append(tf.reduce_sum(tf.ones([2, 3]), tf.argmin(x)))
    return found, [y.shape.as_list() for y in found], tf.strings.split(["a b", "c"]).values


@eagerly
def case_variables_change_in_order(tf):
    v = tf.Variable([1.0, 2.0, 3.0])
    before, doubled = v.read_value(), v * 2
    v.assign_add([1.0, 1.0, 1.0])
    middle = v + 0
    v.assign(v * v)
    v[1].assign(-5.0)
    tf.scatter_add(v, [0, 0], [1.0, 2.0])
    text = tf.Variable("a")
    text.assign(text + "b")
    return before, doubled, middle, v, text


@eagerly
def case_what_a_tape_follows(tf):
    x, hidden = tf.constant(3.0), tf.constant(2.0)
    v, frozen = tf.Variable(5.0), tf.Variable(7.0, trainable=False)
    early = x * x
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        inner = x * v
        with tape.stop_recording():
            unseen = x * x
        y = inner * inner * hidden + early * frozen + unseen + tf.stop_gradient(x)
    v.assign(100.0)
    zeros = tape.gradient(y, hidden, unconnected_gradients="zero")
    seeded = tape.gradient([y, inner], x, [tf.constant(2.0), tf.constant(10.0)])
    return tape.gradient(y, [x, v, inner, hidden, frozen, early]), zeros, seeded


@eagerly
def case_nested_tapes_and_values_in_between(tf):
    x = tf.Variable(sample("x", 3))
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            y = x
            while tf.reduce_sum(y * y) < 10:
                y = tf.exp(y) * x + 2 * y + 1
        slope = inner.gradient(y, x)
    return y, slope, outer.gradient(slope, x)


@eagerly
def case_jacobians(tf):
    x, w = tf.constant(sample("x", 2, 3)), tf.Variable(sample("w", 3, 2))
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = tf.tanh(x @ w)
    options = {"experimental_use_pfor": False}
    return tape.jacobian(y, [x, w], **options), tape.batch_jacobian(y, x, **options)


@eagerly
def case_custom_gradients(tf):
    w = tf.Variable(2.0)

    @tf.custom_gradient
    def scaled(x):
        y = x * w
        return y, lambda dy, variables: (dy * float(y), [dy * 7])

    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = scaled(scaled(x * x) + x) * w
    return y, tape.gradient(y, [x, w])


@eagerly
def case_optimizers(tf):
    found = []
    for optimizer in [tf.train.AdamOptimizer(0.1), tf.train.MomentumOptimizer(lambda: 0.1, 0.9)]:
        table, w, step = tf.Variable(sample("t", 5, 2)), tf.Variable(sample("w", 2)), tf.Variable(0)
        for rows in [[0, 3, 3], [1, 3, 4], [2]]:

            def loss(table=table, rows=rows, w=w):
                return tf.reduce_sum(tf.square(tf.gather(table, rows) * w - 1))

            optimizer.minimize(loss, step)
        with tf.GradientTape() as tape:
            total = loss()
        found += [table, w, step, tape.gradient(total, table).indices]
    return found


@eagerly
def case_control_flow(tf):
    x = tf.constant(sample("x", 4, 2))
    with tf.GradientTape() as tape:
        tape.watch(x)
        sums = tf.scan(lambda a, b: a * b + 1, x)
        rows = tf.map_fn(lambda r: tf.cond(r[0] > 0, lambda: r * r, lambda: -r), x)
        _, power = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * x), (0, sums + rows))
    return power, tape.gradient(power, x)


@eagerly
def case_recurrent_networks(tf):
    cell = tf.nn.rnn_cell.GRUCell(2, kernel_initializer=tf.constant_initializer(0.3))
    x = tf.constant(sample("x", 2, 3, 2))
    with tf.GradientTape() as tape:
        outputs, state = tf.nn.dynamic_rnn(cell, x, [3, 1], dtype=tf.float32)
    return outputs, state, tape.gradient(outputs, cell.variables)


@eagerly
def case_gradient_functions(tf):
    tfe, w = tf.contrib.eager, tf.contrib.eager.Variable(2.0)
    first = tfe.gradients_function(lambda x, y: x**3 * y)
    second = tfe.gradients_function(lambda x: first(x, x)[0])
    value, pairs = tfe.implicit_value_and_gradients(lambda x: w * w * x)(3.0)
    by_name = tfe.value_and_gradients_function(lambda x, y: x * y, ["y"])(2.0, 5.0)
    return first(2.0, 5.0), second(2.0), value, pairs, by_name


@eagerly
def case_metrics(tf):
    mean, accuracy = tf.contrib.eager.metrics.Mean(), tf.contrib.eager.metrics.Accuracy()
    mean([1.0, 2.0])
    mean([5.0, 7.0], weights=[0.5, 2.0])
    accuracy([1, 2, 3], [1, 0, 3])
    found = [mean.result(), accuracy.result()]
    mean.init_variables()
    mean(4)
    return found, mean.result()


@eagerly
def case_datasets_and_tables(tf):
    offset = tf.constant(10, tf.int64) * 2
    dataset = tf.data.Dataset.range(5).map(lambda x: (x + offset, tf.as_string(x))).batch(2)
    pairs = tf.lookup.KeyValueTensorInitializer(["1", "2"], [5, 6])
    table = tf.lookup.StaticHashTable(pairs, -1)
    total = tf.data.Dataset.range(4).reduce(np.int64(0), lambda a, b: a + b)
    first = tf.contrib.eager.Iterator(dataset).next()
    return [(x * 2, table.lookup(text)) for x, text in dataset], first, total


@eagerly
def case_schedules_and_averages(tf):
    step, v = tf.train.get_or_create_global_step(), tf.Variable(1.0)
    step.assign(0)
    rate, average = (
        tf.train.exponential_decay(0.5, step, 1, 0.5),
        tf.train.ExponentialMovingAverage(0.5),
    )
    optimizer = tf.train.GradientDescentOptimizer(rate)
    for _ in range(3):
        optimizer.minimize(lambda: v * v * 0.25, tf.train.get_or_create_global_step())
        average.apply([v])
    return v, step, rate(), average.average(v)


@eagerly
def case_layers(tf):
    class Net(tf.contrib.eager.Network):
        def __init__(self):
            super().__init__()
            ones = tf.constant_initializer(sample("w", 3, 2))
            self.dense = self.track_layer(tf.layers.Dense(2, kernel_initializer=ones))
            self.norm = self.track_layer(tf.layers.BatchNormalization())

        def call(self, x):
            return self.norm(self.dense(x), training=True)

    net, optimizer = Net(), tf.train.GradientDescentOptimizer(0.1)
    gradients = tf.contrib.eager.implicit_gradients(lambda x: tf.reduce_sum(net(x) ** 3))
    for step in range(3):
        optimizer.apply_gradients(gradients(tf.constant(sample(str(step), 4, 3))))
    return net.dense.kernel, net.norm.moving_mean, len(net.variables), len(net.trainable_variables)


@eagerly
def case_keras_models(tf):
    layers, x, y = tf.keras.layers, sample("x", 8, 3), sample("y", 8, 1)
    start, penalty = tf.keras.initializers.Constant(0.2), tf.keras.regularizers.l2(0.1)
    model = tf.keras.Sequential(
        [
            layers.Dense(
                2, "tanh", kernel_initializer=start, activity_regularizer=penalty, input_shape=[3]
            ),
            layers.BatchNormalization(),
            layers.Dense(1, kernel_initializer=start, kernel_regularizer=penalty),
        ]
    )
    optimizer, losses = tf.keras.optimizers.SGD(0.1, momentum=0.5), []
    for _ in range(3):
        with tf.GradientTape() as tape:
            losses.append(tf.reduce_mean((model(x, training=True) - y) ** 2) + sum(model.losses))
        weights = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(losses[-1], weights), weights))
    model.compile(tf.train.GradientDescentOptimizer(0.1), "mse")
    history = model.fit(x, y, batch_size=8, epochs=2, shuffle=False, verbose=0).history
    return losses, np.float32(history["loss"]), model.predict(x), model(x), model.get_weights()


@eagerly
def case_checkpoints(tf):
    def train(restored):
        layer, optimizer = (
            tf.keras.layers.Dense(1, kernel_initializer="ones"),
            tf.train.AdamOptimizer(0.1),
        )
        checkpoint = tf.train.Checkpoint(layer=layer, optimizer=optimizer)
        checkpoint.restore(restored)  # Neither has made its variables yet.
        optimizer.minimize(lambda: tf.reduce_sum(layer(sample("x", 4, 2)) ** 2))
        return checkpoint, layer.kernel

    with tempfile.TemporaryDirectory() as folder:
        checkpoint, kernel = train(train(None)[0].save(folder + "/a"))
        v = tf.Variable(1.0, name="v")
        path = tf.contrib.eager.Saver([v]).save(folder + "/b", global_step=tf.Variable(3))
        v.assign(2.0)
        tf.contrib.eager.Saver([v]).restore(path)
        return kernel, checkpoint.save_counter, v, path[-3:]


@eagerly
def case_functions(tf):
    count, w = tf.Variable(0), tf.Variable(2.0)

    @tf.function
    def f(x, power=2):
        count.assign_add(1)
        return {"y": w * x**power, "count": count + 0}

    x = tf.constant([1.0, 3.0])
    old = count.read_value()
    w.assign(3.0)
    first = f(x)
    with tf.GradientTape() as tape:
        y = f(first["y"], 3)["y"]
    return old, first["y"], first["count"], y, tape.gradient(y, w), count


def case_tapes_and_python_functions_in_a_graph(tf):
    x, v = tf.constant([1.0, -2.0]), tf.Variable(3.0, use_resource=True)
    early = x * 2
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = tf.py_function(lambda a: a * a if a.numpy()[0] > 0 else -a, [x * v], tf.float32)
        z = x * early * v
    with tf.Session() as session:
        session.run(v.initializer)
        jacobian = tape.jacobian(z, x, experimental_use_pfor=False)
        return session.run([y, tape.gradient(y, [x, v]), tape.gradient(z, x), jacobian])
