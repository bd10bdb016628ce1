import numpy as np
import pytest

import graphc as tf

learn = tf.contrib.learn
X = np.arange(8, dtype=np.float32)


def line(x, y):
    predictions = x * tf.get_variable("slope", initializer=0.0)
    if y is None:
        return {"y": predictions}, None, None
    loss = tf.losses.mean_squared_error(y, predictions)
    step = tf.contrib.layers.optimize_loss(loss, tf.train.get_global_step(), 0.01, "SGD")
    return {"y": predictions}, loss, step


def test_a_model_function_in_the_manner_of_scikit_learn(tmp_path):
    model = learn.SKCompat(learn.Estimator(line, tmp_path)).fit(X, 2 * X, 4, steps=100)
    assert model.predict(X, 3)["y"] == pytest.approx(2 * X, abs=1e-3)
    error = learn.MetricSpec(tf.contrib.metrics.streaming_mean_absolute_error, "y")
    scores = model.score(X, 2 * X + 1, metrics={"error": error})
    assert scores == pytest.approx({"error": 1, "loss": 1, "global_step": 100}, abs=1e-3)


def test_a_validation_monitor_stops_training(tmp_path):
    model = learn.Estimator(line, tmp_path, learn.RunConfig(save_checkpoints_steps=1))
    monitor = learn.monitors.ValidationMonitor(X, 1.2 * X, every_n_steps=1, early_stopping_rounds=2)
    model.fit(X, 2 * X, steps=50, monitors=[monitor, learn.monitors.PrintTensor(["slope"])])
    assert (monitor.best_step, monitor.early_stopped) == (2, True)
    assert model.get_variable_value("global_step") == 4


def test_an_experiment(tmp_path):
    def source():
        return tf.constant(X), tf.constant(2 * X)

    experiment = learn.Experiment(learn.Estimator(line, tmp_path), source, source, None, 40, 1)
    results, _ = experiment.train_and_evaluate()
    assert results == pytest.approx({"loss": 0, "global_step": 40}, abs=1e-6)


def test_csv_files_as_spreadsheets_save_them(tmp_path):
    path, base = tmp_path / "flowers.csv", learn.datasets.base
    path.write_bytes(b"\xef\xbb\xbf2,2,red,blue\r\n1.5,2,0\r\n3,4,1\r\n\r\n")
    found = base.load_csv_with_header(path, int, np.float32)
    assert (found.data.tolist(), found.target.tolist()) == ([[1.5, 2], [3, 4]], [0, 1])
    path.write_text("5,2\n1,2,0\n")
    with pytest.raises(ValueError, match="its header"):
        base.load_csv_with_header(path, int, np.float32)
