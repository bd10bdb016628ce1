import functools
import json
import os

import numpy as np
import pytest

import graphc as tf
from graphc import compiler
from graphc.tf.replicas import Replicas
from tests.estimators.cases import CLASSES, FEATURES
from tests.oracle import eager_tensorflow

fc = tf.feature_column
X = np.arange(8, dtype=np.float32)[:, None]


def line(features, labels, mode):
    slope = tf.get_variable("slope", initializer=0.0)
    y = features["x"] * slope
    if mode == tf.estimator.ModeKeys.PREDICT:
        return tf.estimator.EstimatorSpec(mode, {"y": y, "x": features["x"]})
    loss = tf.losses.mean_squared_error(labels, y)
    step = tf.train.GradientDescentOptimizer(0.01).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)


def points(epochs=None, y=2 * X):
    return lambda: tf.data.Dataset.from_tensors(({"x": X}, y)).repeat(epochs)


def receiver():
    fed = {"x": tf.placeholder(tf.float32, [None, 1])}
    return tf.estimator.export.ServingInputReceiver(fed, fed)


def slope_after(steps):
    return pytest.approx(2 - 2 * (1 - 0.02 * np.mean(X**2)) ** steps, rel=1e-5)


def test_training_resumes_and_keeps_few_checkpoints(tmp_path):
    config = tf.estimator.RunConfig(tmp_path, save_checkpoints_steps=2, keep_checkpoint_max=2)
    for options in [{"steps": 3}, {"max_steps": 5}, {"max_steps": 4}]:
        model = tf.estimator.Estimator(line, config=config).train(points(), **options)
    model.train(points(1))
    assert model.get_variable_value("slope") == slope_after(6)
    assert sorted(x.stem for x in tmp_path.glob("*.index")) == ["model.ckpt-5", "model.ckpt-6"]
    predictions = model.predict(points(1), "y")
    assert next(predictions) == {"y": 0}
    assert tf.get_default_graph().get_operations() == []
    assert len(list(predictions)) == 7


def test_a_warm_start_takes_weights_but_not_the_step(tmp_path):
    tf.estimator.Estimator(line, tmp_path / "a").train(points(2))
    model = tf.estimator.Estimator(line, tmp_path / "b", warm_start_from=tmp_path / "a")
    assert model.train(points(1)).get_variable_value("slope") == slope_after(3)
    assert model.get_variable_value("global_step") == 1


def test_columns_in_params_and_a_metric_of_text(tmp_path):
    def model_fn(features, labels, mode, params):
        spec = line({"x": fc.input_layer(features, params["columns"])}, labels, mode)
        return spec._replace(eval_metric_ops={"note": (tf.constant("hello"), tf.no_op())})

    model = tf.estimator.Estimator(model_fn, tmp_path, params={"columns": [fc.numeric_column("x")]})
    assert model.evaluate(points(1)) == {"loss": 70, "note": b"hello", "global_step": 0}


def test_a_loss_of_nan_is_an_error(tmp_path):
    with pytest.raises(tf.train.NanLossDuringTrainingError):
        tf.estimator.Estimator(line, tmp_path).train(points(y=X * np.nan))


def test_train_and_evaluate_exports_and_stops_early(tmp_path):
    model = tf.estimator.Estimator(line, config=tf.estimator.RunConfig(tmp_path, None, 100, 1))
    stop = tf.estimator.experimental.stop_if_no_decrease_hook(
        model, "loss", max_steps_without_decrease=2, run_every_secs=None, run_every_steps=1
    )
    exporters = [
        tf.estimator.LatestExporter("latest", receiver, exports_to_keep=2),
        tf.estimator.BestExporter("best", receiver),
        tf.estimator.FinalExporter("final", receiver),
    ]
    # The slope is nearest to that of these labels after two steps.
    evaluation = tf.estimator.EvalSpec(points(1, 1.2 * X), exporters=exporters, throttle_secs=0)
    results, exports = tf.estimator.train_and_evaluate(
        model, tf.estimator.TrainSpec(points(), 50, [stop]), evaluation
    )
    assert results["global_step"] == 4 and exports[1:] == [None, None]
    assert {x.name: len(os.listdir(x)) for x in (tmp_path / "export").iterdir()} == {
        "latest": 2,
        "best": 2,
    }
    served = tf.contrib.predictor.from_saved_model(max((tmp_path / "export/best").iterdir()))
    assert served({"x": [[1]]})["y"].item() == slope_after(2)
    direct = tf.contrib.predictor.from_estimator(model, receiver)
    assert direct({"x": [[1]]})["y"].item() == slope_after(4)


def test_a_canned_export_serves_examples_here_and_in_tensorflow(tmp_path, monkeypatch):
    (tmp_path / "cities").write_text("Lima\nOslo\n")
    city = fc.categorical_column_with_vocabulary_file("city", tmp_path / "cities")
    columns = [city, fc.crossed_column([city, "tags"], 9)]
    model = tf.estimator.LinearClassifier(columns, tmp_path / "model", 3)
    features = {name: FEATURES[name] for name in ("city", "tags")}
    source = tf.estimator.inputs.numpy_input_fn(features, CLASSES, shuffle=False)
    expected = next(model.train(source).predict(source))["probabilities"]

    compiled, original = [], compiler.lower_to_loops
    monkeypatch.setattr(compiler, "lower_to_loops", lambda *x: compiled.append(x) or original(*x))
    assert next(model.predict(source))["probabilities"] == pytest.approx(expected)
    assert compiled == []

    parsing = tf.estimator.export.build_parsing_serving_input_receiver_fn
    path = model.export_saved_model(tmp_path / "out", parsing(fc.make_parse_example_spec(columns)))
    (tmp_path / "cities").unlink()
    example = tf.train.Example()
    example.features.feature["city"].bytes_list.value.append(b"Oslo")
    example.features.feature["tags"].bytes_list.value.extend([b"a", b"b"])
    answer = tf.contrib.predictor.from_saved_model(path)({"inputs": [example.SerializeToString()]})
    assert answer["scores"][0] == pytest.approx(expected)
    assert answer["classes"].tolist() == [[b"0", b"1", b"2"]]

    with eager_tensorflow() as peer:
        serve = peer.saved_model.load(path.decode()).signatures["serving_default"]
        scores = serve(inputs=peer.constant([example.SerializeToString()]))["scores"]
    assert scores.numpy()[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        (("chief", 0), (True, "grpc://c:1", 0, 3)),
        (("worker", 1), (False, "grpc://w:2", 2, 3)),
        (("ps", 0), (False, "grpc://p:1", 3, 3)),
        (("evaluator", 0), (False, "", None, 0)),
    ],
)
def test_tf_config(monkeypatch, task, expected):
    cluster = {"ps": ["p:1"], "worker": ["w:1", "w:2"], "chief": ["c:1"]}
    task = dict(zip(["type", "index"], task, strict=True))
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": task}))
    x = tf.estimator.RunConfig().replace(save_checkpoints_steps=5)
    assert (x.is_chief, x.master, x.global_id_in_cluster, x.num_worker_replicas) == expected
    assert x.save_checkpoints_secs is None


def batches(input_fn):
    with tf.Graph().as_default():
        made, found = input_fn(), []
        with tf.train.MonitoredSession() as session:
            while True:
                found.append(session.run(made))
        return found


def test_batches_run_on_into_the_next_epoch():
    make = functools.partial(tf.estimator.inputs.numpy_input_fn, np.arange(5), None, 4, 2)
    assert [x.tolist() for x in batches(make(False))] == [[0, 1, 2, 3], [4, 0, 1, 2], [3, 4]]
    epochs = np.concatenate(batches(make(True))).reshape(2, 5)
    assert np.sort(epochs).tolist() == [list(range(5))] * 2


def test_data_frames():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"n": [1.5, 2.5], "word": ["é", "b"]}, index=[7, 3])
    make = functools.partial(tf.estimator.inputs.pandas_input_fn, shuffle=False)
    ((features, labels),) = batches(make(frame, frame["n"] > 2))
    assert features["word"].tolist() == ["é".encode(), b"b"] and labels.tolist() == [False, True]
    with pytest.raises(ValueError, match="word"):
        batches(make(frame.reindex([7, 8])))


@pytest.mark.parametrize(
    ("column", "labels", "message"),
    [
        (fc.categorical_column_with_identity("age", 70), CLASSES, r"age has an id outside"),
        (fc.numeric_column("age"), CLASSES + 1, r"Labels must be in \[0, 2\]"),
        (fc.numeric_column("age"), np.eye(3, dtype=int)[CLASSES], "not one-hot"),
        (fc.numeric_column("size"), CLASSES, r"'size' has the shape \(1,\)"),
        (fc.numeric_column("height"), CLASSES, "height is not in features"),
        (fc.categorical_column_with_hash_bucket("age", 3), CLASSES, "takes string"),
    ],
)
def test_bad_input_is_named(tmp_path, column, labels, message):
    source = tf.estimator.inputs.numpy_input_fn(FEATURES, labels, shuffle=False)
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match=message):
        tf.estimator.LinearClassifier([column], tmp_path, 3).train(source)


def test_programs_for_tpus_are_told_what_to_use():
    for namespace in tf.contrib, tf.estimator:
        with pytest.raises(AttributeError, match=r"use tf\.estimator's Estimator"):
            _ = namespace.tpu


def test_a_keras_model_trains_as_it_would_itself(tmp_path):
    keras = tf.keras
    model = keras.Sequential([keras.layers.Dense(3, input_shape=[2], name="first")])
    model.add(keras.layers.BatchNormalization())
    model.add(keras.layers.Softmax(name="chances"))
    model.compile("adam", "sparse_categorical_crossentropy", ["accuracy"])
    estimator = keras.estimator.model_to_estimator(model, model_dir=tmp_path)
    x = FEATURES["size"]
    source = tf.estimator.inputs.numpy_input_fn({"first_input": x}, CLASSES, 4, shuffle=False)
    results = estimator.train(source).evaluate(source)
    model.fit(x, CLASSES, 4, shuffle=False, verbose=0)
    loss, accuracy = model.evaluate(x, CLASSES, verbose=0)
    assert results == pytest.approx({"loss": loss, "acc": accuracy, "global_step": 2}, rel=1e-4)
    assert next(estimator.predict(source))["chances"] == pytest.approx(
        model.predict(x)[0], rel=1e-4
    )


def test_a_keras_model_of_columns(tmp_path):
    column = fc.embedding_column(fc.categorical_column_with_hash_bucket("city", 9), 2)
    model = tf.keras.Sequential([tf.keras.layers.DenseFeatures([column]), tf.keras.layers.Dense(1)])
    model.compile(tf.train.AdamOptimizer(0.1), "mse")
    features, labels = {"city": FEATURES["city"]}, (FEATURES["city"] == "Oslo") * 1.0
    losses = model.fit(features, labels, epochs=5, verbose=0).history["loss"]
    estimator = tf.keras.estimator.model_to_estimator(model, model_dir=tmp_path)
    source = tf.estimator.inputs.numpy_input_fn(features, labels, 8, 30, shuffle=False)
    before = model.evaluate(features, labels, verbose=0)
    assert estimator.evaluate(source, 1)["loss"] == pytest.approx(before, rel=1e-4)
    assert estimator.train(source).evaluate(source, 1)["loss"] < losses[0] / 4


def test_keras_metrics_in_a_model_function(tmp_path):
    def model_fn(features, labels, mode):
        (mean := tf.keras.metrics.Mean()).update_state(labels)
        return line(features, labels, mode)._replace(eval_metric_ops={"mean": mean})

    assert tf.estimator.Estimator(model_fn, tmp_path).evaluate(points(3))["mean"] == 7


def test_a_worker_that_is_not_the_chief_trains_but_writes_nothing(tmp_path):
    class Worker(Replicas):
        is_chief = False

        def hooks(self):
            self.final = tf.train.FinalOpsHook(tf.trainable_variables())
            return [self.final]

    config = tf.estimator.RunConfig(tmp_path, train_distribute=(worker := Worker()))
    tf.estimator.Estimator(line, config=config).train(points(2))
    assert worker.final.final_ops_values == [slope_after(2)]
    assert os.listdir(tmp_path) == []
