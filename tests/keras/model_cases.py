"""Training runs whose every loss TensorFlow 1.15 has recorded."""

import numpy as np

from tests.recorded import sample


def settle(model):
    """Give the weights values that follow from their places."""
    values = [sample(f"w{at}", *x.shape) for at, x in enumerate(model.get_weights())]
    names = [x.name for x in model.weights]
    model.set_weights([abs(x) + 0.5 if "variance" in n else x for n, x in zip(names, values)])
    return model


def labels(count, classes):
    return np.random.RandomState(count).randint(classes, size=count)


def history(model, *data, **options):
    options = {"epochs": 2, "verbose": 0, "shuffle": False, **options}
    found = model.fit(*data, **options).history
    return {name: np.array(values, np.float32) for name, values in found.items()}


def floats(values):
    return np.array(values, np.float32)


def mlp(tf, outputs=3, activation="softmax"):
    layers = tf.keras.layers
    first = layers.Dense(6, "tanh", input_shape=(4,), kernel_regularizer=tf.keras.regularizers.l2())
    return settle(tf.keras.Sequential([first, layers.Dense(outputs, activation)]))


def case_mlp(tf):
    model, x, y = mlp(tf), sample("x", 22, 4), labels(22, 3)
    model.compile("adam", "sparse_categorical_crossentropy", ["accuracy"], weighted_metrics=["acc"])
    weights = {0: 1.0, 1: 2.0, 2: 0.5}
    found = history(model, x, y, batch_size=8, validation_split=0.25, class_weight=weights)
    evaluated = model.evaluate(x, y, verbose=0, sample_weight=abs(x[:, 0]))
    return found, floats(evaluated), model.metrics_names, model.predict_classes(x).tolist()


def case_cnn(tf):
    layers = tf.keras.layers
    model = tf.keras.Sequential()
    model.add(layers.Conv2D(3, 3, activation="relu", input_shape=(6, 6, 2)))
    for layer in (layers.BatchNormalization(momentum=0.5), layers.MaxPooling2D(), layers.Flatten()):
        model.add(layer)
    model.add(layers.Dense(3, "softmax"))
    x, y = sample("x", 8, 6, 6, 2), tf.keras.utils.to_categorical(labels(8, 3))
    settle(model).compile("rmsprop", "categorical_crossentropy", ["accuracy"])
    return history(model, x, y, batch_size=4, validation_data=(x, y)), model.predict(x[:4])


def case_lstm_with_masks(tf):
    layers = tf.keras.layers
    chain = [layers.Embedding(5, 3, mask_zero=True), layers.LSTM(4, return_sequences=True)]
    model = settle(tf.keras.Sequential([*chain, layers.Dense(1, "sigmoid")]))
    model.compile("adam", "binary_crossentropy", ["acc"], sample_weight_mode="temporal")
    x, y = labels(24, 5).reshape(6, 4), labels(24, 2).reshape(6, 4, 1)
    return history(model, x, y, batch_size=3, sample_weight=abs(sample("w", 6, 4)))


def case_stateful(tf):
    layer = tf.keras.layers.SimpleRNN(2, stateful=True, batch_input_shape=(2, 3, 1))
    model, x = settle(tf.keras.Sequential([layer])), sample("x", 4, 3, 1)
    first, second = model.predict(x), model.predict(x)
    model.reset_states()
    return first, second, model.predict(x)


def branching(tf):
    layers = tf.keras.layers
    a, b = tf.keras.Input((4,), name="a"), tf.keras.Input((4,), name="b")
    shared = layers.Dense(3, name="shared", activity_regularizer=tf.keras.regularizers.l1())
    inner = tf.keras.Sequential([layers.Dense(3, input_shape=(3,), name="deep")], name="inner")
    joined = layers.concatenate([inner(shared(a)), shared(b)], name="joined")
    outputs = [layers.Dense(1, name="p")(joined), layers.Dense(2, name="q")(joined)]
    return settle(tf.keras.Model([a, b], outputs))


def case_several_inputs_and_outputs(tf):
    model = branching(tf)
    model.compile("sgd", {"p": "mse", "q": "mae"}, {"q": ["mse"]}, loss_weights=[1.0, 0.5])
    x, y = {"a": sample("a", 8, 4), "b": sample("b", 8, 4)}, [sample("p", 8), sample("q", 8, 2)]
    wiring = [(x["name"], x["inbound_nodes"]) for x in model.get_config()["layers"]]
    found = history(model, x, y, batch_size=4)
    model.reset_metrics()
    return found, floats(model.train_on_batch(x, y)), wiring


def case_raw_ops_and_added_losses(tf):
    x = tf.keras.Input((4,))
    code = tf.keras.layers.Dense(2)(x)
    model = tf.keras.Model(x, tf.keras.layers.Dense(4)(tf.tanh(code) * 2.0 + 1.0))
    settle(model).add_loss(tf.reduce_mean(tf.square(code)))
    model.compile("sgd", lambda want, got: tf.abs(want - got) + code[:, :1])
    data = sample("x", 8, 4), sample("y", 8, 4)
    found = history(model, *data, batch_size=4)
    model.add_metric(tf.abs(code), "mean", "size")
    model.compile("sgd", "mse")
    return found, floats(model.evaluate(*data, batch_size=4, verbose=0)), model.metrics_names


def case_subclass(tf):
    class Net(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.stack = [tf.keras.layers.Dense(n, kernel_initializer="ones") for n in (2, 1)]

        def call(self, inputs):
            hidden = self.stack[0](inputs)
            self.add_loss(0.1 * tf.reduce_sum(hidden * hidden))
            return self.stack[1](hidden)

    model, x = Net(), sample("x", 8, 3)
    model.compile(tf.train.MomentumOptimizer(0.05, 0.9), "mse", ["mae"])
    return history(model, x, x[:, 0], batch_size=4), model.output_names, model.count_params()


def case_datasets_and_generators(tf):
    model, x, y = mlp(tf, 1, None), sample("x", 12, 4), sample("y", 12, 1)
    model.compile("sgd", "mse")
    dataset = tf.data.Dataset.from_tensor_slices((x, y)).batch(4)
    batches = ((x[at % 3 * 4 :][:4], y[at % 3 * 4 :][:4]) for at in range(100))
    return [
        history(model, dataset, validation_data=dataset),
        history(model, dataset.repeat(), steps_per_epoch=2),
        floats(model.fit_generator(batches, 2, 2, verbose=0, workers=0).history["loss"]),
        model.predict(dataset, steps=2),
    ]


def case_optimizers(tf):
    optimizers, found = tf.keras.optimizers, []
    for optimizer in [
        optimizers.SGD(lr=0.1, decay=0.5, clipnorm=0.1),
        optimizers.SGD(0.1, 0.9, nesterov=True),
        optimizers.SGD(optimizers.schedules.ExponentialDecay(0.5, 2, 0.5), 0.5),
        optimizers.RMSprop(0.1, centered=True),
        optimizers.RMSprop(0.1, momentum=0.5, clipvalue=0.01),
        optimizers.Adagrad(0.1),
        optimizers.Adadelta(10.0),
        optimizers.Adam(0.1),
        optimizers.Adam(0.1, beta_2=0.5, amsgrad=True),
        optimizers.Adamax(0.1),
        optimizers.Nadam(0.1),
        optimizers.Ftrl(0.1, l1_regularization_strength=0.01),
    ]:
        table = tf.keras.backend.variable(sample("table", 4, 2))
        dense = tf.keras.backend.variable(sample("dense", 2))
        rows = tf.placeholder(tf.int32, [3])
        loss = tf.reduce_sum(tf.square(tf.gather(table, rows) * dense - 1))
        step = optimizer.get_updates(loss, [table, dense])
        for chosen in ([0, 1, 1], [2, 2, 0], [1, 2, 2]):
            tf.keras.backend.get_session().run(step, {rows: chosen})
        shapes = [list(x.shape) for x in optimizer.get_weights()]
        found.append([tf.keras.backend.batch_get_value([table, dense]), shapes])
        found.append(sorted(optimizer.get_config()))
    return found


LOSSES = """BinaryCrossentropy CategoricalCrossentropy CategoricalHinge CosineSimilarity Hinge
    KLDivergence MeanAbsoluteError MeanAbsolutePercentageError MeanSquaredError
    MeanSquaredLogarithmicError Poisson SquaredHinge"""
METRICS = """Accuracy AUC BinaryAccuracy CategoricalAccuracy FalseNegatives FalsePositives
    LogCoshError Precision Recall RootMeanSquaredError TrueNegatives TruePositives"""


def _pair(tf):
    want = np.eye(3, dtype=np.float32)[labels(6, 3)]
    return tf.constant(want), tf.constant(sample("got", 6, 3) + 0.5)


def case_losses(tf):
    losses, (want, got), weights = tf.keras.losses, _pair(tf), abs(sample("w", 6, 1))
    every = [getattr(losses, name)() for name in [*LOSSES.split(), "Huber", "LogCosh"]]
    every += [
        losses.BinaryCrossentropy(True, 0.1, "sum"),
        losses.CategoricalCrossentropy(False, 0.2),
    ]
    found = [loss(want, got, weights) for loss in every]
    found.append(losses.SparseCategoricalCrossentropy(reduction="none")(labels(6, 3), got))
    return tf.keras.backend.batch_get_value(found), [sorted(x.get_config()) for x in every]


def case_metrics(tf):
    metrics, (want, got), weights = tf.keras.metrics, _pair(tf), abs(sample("w", 6, 1))
    every = [getattr(metrics, name)() for name in (LOSSES + " " + METRICS).split()]
    every += [metrics.AUC(20, "PR"), metrics.AUC(20, "ROC", "minoring")]
    every += [metrics.Precision([0.2, 0.7]), metrics.Recall(top_k=2)]
    every += [metrics.SensitivityAtSpecificity(0.5), metrics.SpecificityAtSensitivity(0.5)]
    every += [metrics.TopKCategoricalAccuracy(2), metrics.MeanRelativeError(got)]
    found = [x(want, got, sample_weight=weights) for x in every]
    found.append(metrics.MeanIoU(3)(labels(6, 3), tf.argmax(got, 1)))
    found += [
        metrics.Sum()(got),
        metrics.Precision(class_id=1)(want, got),
        metrics.MeanTensor()(got),
    ]
    return tf.keras.backend.batch_get_value(found), [x.name for x in every]


def case_callbacks(tf):
    callbacks, model, x = tf.keras.callbacks, mlp(tf, 1, None), sample("x", 8, 4)
    model.compile(tf.keras.optimizers.SGD(0.1), "mse")
    batches = []
    hooks = [
        callbacks.ReduceLROnPlateau("loss", 0.5, patience=1, min_delta=0.5, cooldown=2),
        callbacks.EarlyStopping("loss", min_delta=0.5, patience=4, restore_best_weights=True),
        callbacks.LambdaCallback(on_batch_end=lambda at, logs: batches.append(logs["loss"])),
    ]
    found = history(model, x, x[:, 0], batch_size=4, epochs=9, callbacks=hooks)
    scheduler = callbacks.LearningRateScheduler(lambda epoch, rate: rate / (epoch + 2))
    return found, floats(batches), history(model, x, x[:, 0], batch_size=4, callbacks=[scheduler])
