import os
import threading

import numpy as np
import pytest
import scipy.sparse

import graphc as tf
from tests.keras.model_cases import branching, mlp
from tests.recorded import sample

keras = tf.keras
X, Y = sample("x", 10, 4), sample("y", 10, 1)


@pytest.fixture(autouse=True)
def own_graph():
    with tf.Graph().as_default():
        yield


@pytest.fixture
def model():
    made = mlp(tf, 1, None)
    made.compile("sgd", "mse", ["mae"])
    return made


def test_the_training_step_is_compiled_without_the_learning_phase():
    layers = [keras.layers.Dense(50, input_shape=(4,)), keras.layers.Dropout(0.5)]
    model = keras.Sequential(layers)
    model.compile(keras.optimizers.SGD(0.0), "mse")
    y = model.predict(X)
    assert model.train_on_batch(X, y) > 1e-3 > model.test_on_batch(X, y)
    phase = keras.backend.learning_phase()
    assert (keras.backend.function([model.input, phase], model.output)([X, 1]) == 0).any()


def test_shuffling_keeps_rows_together_and_sees_each_once(model):
    model.compile(keras.optimizers.SGD(0.0), "mse")
    want = model.evaluate(X, Y, verbose=0)
    for x, shuffle in [(X, True), (X, "batch"), (scipy.sparse.csr_matrix(X), True)]:
        found = model.fit(x, Y, 4, shuffle=shuffle, verbose=0).history["loss"]
        assert found == pytest.approx([want], 1e-5)


def test_a_sequence_is_read_whole_in_each_epoch(model):
    seen = []

    class Batches(keras.utils.Sequence):
        def __len__(self):
            return 2

        def __getitem__(self, index):
            seen.append(index)
            return X[index::2], Y[index::2]

        def on_epoch_end(self):
            seen.append("end")

    model.fit_generator(Batches(), epochs=2, shuffle=False, verbose=0)
    assert seen == [0, 1, "end"] * 2
    assert model.evaluate_generator(Batches()) == pytest.approx(model.test_on_batch(X, Y), 1e-5)
    assert model.predict_generator(Batches()).shape == (10, 1)


def test_inputs_and_targets_from_tensors():
    x, y = tf.data.Dataset.from_tensors((X, Y)).repeat().make_one_shot_iterator().get_next()
    source = keras.Input(tensor=x)
    model = keras.Model(source, keras.layers.Dense(1)(source))
    model.compile("sgd", "mse", target_tensors=[y])
    losses = model.fit(steps_per_epoch=3, epochs=2, verbose=0).history["loss"]
    assert losses[1] < losses[0]


def test_layers_that_are_frozen_at_compile_time_stay_so(model):
    model.layers[0].trainable = False
    model.compile("sgd", "mse")
    model.layers[0].trainable = True
    before = model.get_weights()
    model.train_on_batch(X, Y)
    assert list(map(np.array_equal, before, model.get_weights())) == [True, True, False, False]


def test_metrics_carry_over_only_when_asked(model):
    halves = [(X[:5], Y[:5]), (X[5:], Y[5:])]
    model.evaluate(X + 9, Y, verbose=0)
    carried = [model.test_on_batch(*x, reset_metrics=False)[1] for x in halves]
    assert carried == pytest.approx([model.test_on_batch(*x)[1] for x in (halves[0], (X, Y))])


def test_a_metric_of_the_user_need_not_return_its_update(model):
    class Rows(keras.metrics.Metric):
        def __init__(self):
            super().__init__("rows")
            self.rows = self.add_weight("rows", initializer="zeros")

        def update_state(self, y_true, y_pred, sample_weight=None):
            self.rows.assign_add(tf.cast(tf.size(y_true), tf.float32))

        def result(self):
            return self.rows

    model.compile("sgd", "mse", [Rows()])
    assert model.fit(X, Y, 5, epochs=2, verbose=0).history["rows"] == [10, 10]


def test_a_plain_variable_of_a_subclass_is_initialized_and_trained():
    class Scale(keras.Model):
        def __init__(self):
            super().__init__()
            self.factor = tf.Variable(1.0)

        def call(self, inputs):
            return inputs["x"] * self.factor

    model = Scale()
    model.compile(keras.optimizers.SGD(0.5), "mse")
    model.train_on_batch({"x": np.ones(2)}, np.full(2, 3))
    assert model.get_weights() == [3]


def test_records(model, tmp_path, capsys):
    hooks = [
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.h5", save_best_only=True),
        keras.callbacks.TensorBoard(tmp_path, 1, write_images=True, update_freq="batch"),
    ]
    found = model.fit(X, Y, 5, 2, callbacks=hooks, validation_data=(X, Y)).history
    assert f"val_loss: {found['val_loss'][1]:.4f}" in capsys.readouterr().out
    table = np.genfromtxt(tmp_path / "log.csv", delimiter=",", names=True)
    assert table["loss"] == pytest.approx(found["loss"])
    saved = keras.models.load_model(tmp_path / "2.h5")
    assert saved.test_on_batch(X, Y)[0] == pytest.approx(found["val_loss"][1])
    (events,) = tmp_path.glob("events.*")
    tags = {x.tag for event in tf.train.summary_iterator(events) for x in event.summary.value}
    assert {"batch_loss", "epoch_val_loss", "dense/kernel_0"} <= tags


def test_a_loss_of_nan_stops_training(model):
    hooks = [keras.callbacks.TerminateOnNaN()]
    assert model.fit(X * np.nan, Y, 5, epochs=3, verbose=0, callbacks=hooks).epoch == [0]


def test_summary(capsys):
    branching(tf).summary()
    out = capsys.readouterr().out
    assert "Total params: 48" in out
    assert "shared[1][0]" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": X[:, :3]}, r"dense_input to have shape \(None, 4\)"),
        ({"y": Y[:5]}, "same number of samples"),
        ({"y": X}, "checking target"),
        ({"y": None}, "checking model target"),
        ({"x": X[:0], "y": Y[:0]}, "empty"),
        ({"x": iter([]), "y": None}, "no data"),
        ({"x": iter([])}, "whole batches"),
        ({"sample_weight": X}, "temporal"),
        ({"class_weight": {0: 1}}, "not in `class_weight`"),
        ({"batch_size": 0}, "positive"),
    ],
)
def test_bad_data(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(**{"x": X, "y": Y, "verbose": 0, **arguments})


def test_bad_models():
    a, b = keras.Input((1,)), keras.Input((1,))
    with pytest.raises(ValueError, match="disconnected"):
        keras.Model(a, a + b)
    with pytest.raises(RuntimeError, match="must compile"):
        keras.Model(a, a + 1).fit(X, Y)


def test_import_paths():
    from graphc.tf.importing.modules import ROOT

    assert ROOT.python.keras.models.Sequential is ROOT.keras.Sequential is keras.Sequential
    assert ROOT.python.keras.datasets.mnist.load_data is tf.contrib.keras.datasets.mnist.load_data
    assert ROOT.contrib.keras.api.keras.layers.Input is keras.Input


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("use_multiprocessing", [False, True])
def test_workers_make_a_sequences_batches_in_order(use_multiprocessing):
    caller = os.getpid(), threading.get_ident()

    class Batches(keras.utils.Sequence):
        epoch = 0

        def __len__(self):
            return 7

        def __getitem__(self, index):
            assert (os.getpid(), threading.get_ident()) != caller
            assert (os.getpid() != caller[0]) == use_multiprocessing
            return np.full((1, 1), 10 * self.epoch + index)

        def on_epoch_end(self):
            self.epoch += 1

    model = keras.Sequential([keras.layers.Activation("linear", input_shape=(1,))])
    options = {"workers": 3, "max_queue_size": 2, "use_multiprocessing": use_multiprocessing}
    found = model.predict_generator(Batches(), 10, **options)
    assert found.ravel().tolist() == [*range(7), 10, 11, 12]
