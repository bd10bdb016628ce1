"""Feature columns and Estimators, for comparison with TensorFlow 1.15. See `tests/recorded.py`."""

import os
import tempfile

import numpy as np

from tests.recorded import initialize, sample

ROWS = 8
FEATURES = {
    "size": sample("size", ROWS, 2).astype(np.float64),
    "age": np.array([3, 15, 40, 18, 65, 30, 29, 70]),
    "city": np.array(["Oslo", "Lima", "", "Pune", "Oslo", "Kyiv", "Lima", "x" * 70]),
    "tags": np.array([["a", "b"], ["b", ""], ["", ""], ["c", "c"]] * 2),
    "item": np.array([[0, 3], [2, -1], [1, 1], [-1, -1]] * 2),
    "amount": np.array([[1, 2], [0.5, 0], [3, -1], [0, 0]] * 2, np.float32),
    "weight": np.arange(1, ROWS + 1, dtype=np.float32) / 4,
}
CLASSES = np.array([0, 1, 2, 1, 0, 2, 2, 1])


def _tensors(tf, shape=None):
    features = {name: tf.constant(x.reshape(shape or x.shape)) for name, x in FEATURES.items()}
    places = [[0, 0], [0, 1], [0, 2], [2, 0], [5, 0], [5, 1]]
    features["words"] = tf.SparseTensor(places, ["a", "z", "b", "c", "a", "a"], [ROWS, 3])
    features["scores"] = tf.SparseTensor(places, [1.0, 2.0, 3.0, 4.0, 0.5, 0.25], [ROWS, 3])
    return features


def _run(tf, fetches):
    with tf.Session() as session:
        initialize(tf, session)
        session.run(tf.tables_initializer())
        return session.run(fetches), sorted(x.name for x in tf.global_variables())


def _categorical(tf):
    fc = tf.feature_column
    ages = fc.bucketized_column(fc.numeric_column("age"), [18, 30, 60])
    city = fc.categorical_column_with_vocabulary_list("city", ["Lima", "Oslo"])
    words = fc.categorical_column_with_vocabulary_list("words", ["a", "b"], num_oov_buckets=2)
    item = fc.categorical_column_with_identity("item", 4)
    return [
        fc.bucketized_column(fc.numeric_column("size", 2), [-0.2, 0.1]),
        city,
        words,
        item,
        fc.categorical_column_with_hash_bucket("tags", 5),
        fc.categorical_column_with_hash_bucket("age", 5, tf.int64),
        fc.weighted_categorical_column(words, "scores"),
        fc.weighted_categorical_column(item, "amount"),
        fc.crossed_column(["tags", city, ages], 7),
        fc.crossed_column([fc.crossed_column(["words", item], 3), "city"], 6, hash_key=5),
    ]


def case_input_layer(tf):
    fc, columns = tf.feature_column, _categorical(tf)
    dense = [fc.numeric_column("size", 2, normalizer_fn=lambda x: x * 2), columns[0]]
    dense += [fc.indicator_column(x) for x in columns[1:7] + columns[8:]]
    for at, column in enumerate(columns):
        combiner, limit = ["sum", "mean", "sqrtn"][at % 3], 0.3 if at == 2 else None
        dense.append(fc.embedding_column(column, 2, combiner, max_norm=limit))
    pair = [fc.categorical_column_with_hash_bucket(x, 4) for x in ("words", "city")]
    return _run(tf, fc.input_layer(_tensors(tf), dense + fc.shared_embedding_columns(pair, 2)))


def case_linear_model(tf):
    fc, columns = tf.feature_column, _categorical(tf)
    columns += [fc.numeric_column("size", 2), fc.embedding_column(columns[1], 3)]
    with tf.variable_scope("other"):
        other = fc.linear_model(_tensors(tf), columns[1:7], 1, "sqrtn")
    return _run(tf, [fc.linear_model(_tensors(tf), columns, 2), other])


def case_dense_features(tf):
    fc, columns = tf.feature_column, _categorical(tf)
    layer = tf.keras.layers.DenseFeatures([fc.embedding_column(columns[2], 2), columns[0]])
    return _run(tf, layer(_tensors(tf))), [x.name for x in layer.trainable_weights]


def case_sequences(tf):
    fc = tf.feature_column
    words = fc.sequence_categorical_column_with_vocabulary_list("words", ["a", "b", "c"])
    columns = [fc.embedding_column(words, 2), fc.indicator_column(words)]
    columns.append(fc.sequence_numeric_column("scores", default_value=9.0))
    return _run(tf, tf.keras.experimental.SequenceFeatures(columns)(_tensors(tf)))


def case_vocabulary_file(tf):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "cities")
        with open(path, "w") as file:
            file.write("Pune\nOslo\nLima\n")
        fc = tf.feature_column
        column = fc.categorical_column_with_vocabulary_file("city", path, default_value=1)
        return _run(tf, fc.input_layer(_tensors(tf), [fc.indicator_column(column)]))


def case_crosses(tf):
    features = _tensors(tf)
    inputs = [features["item"], features["words"], features["tags"]]
    return _run(tf, [tf.sparse.cross(inputs), tf.sparse.cross_hashed(inputs)])


def case_parse_specs(tf):
    columns = [*_categorical(tf)[:5], tf.feature_column.numeric_column("n", [2], 1, tf.int64)]
    spec = tf.estimator.classifier_parse_example_spec(columns, "label", weight_column="weight")
    return {key: [type(x).__name__, x.dtype.name, *x[:-2], *x[2:]] for key, x in spec.items()}


def _old_columns(tf):
    old = tf.contrib.layers
    ages = old.bucketized_column(old.real_valued_column("age"), [18, 30, 60])
    city = old.sparse_column_with_keys("city", ["Lima", "Oslo"])
    words = old.sparse_column_with_hash_bucket("words", 5, "sqrtn")
    sparse = [
        city,
        words,
        old.sparse_column_with_integerized_feature("item", 3),
        old.weighted_sparse_column(words, "scores"),
        old.crossed_column([words, city, ages], 7),
        old.crossed_column([city, ages], 7, hash_key=11),
    ]
    return [ages, old.real_valued_column("size", 2)], sparse


def case_contrib_columns(tf):
    old, features = tf.contrib.layers, _tensors(tf, (ROWS, -1))
    dense, sparse = _old_columns(tf)
    total = old.weighted_sum_from_feature_columns(features, dense + sparse, 2)[0]
    dense += [old.one_hot_column(x) for x in sparse[:3]]
    dense += [old.embedding_column(x, 2) for x in sparse[:5]]
    pair = [old.sparse_column_with_hash_bucket(x, 4) for x in ("tags", "city")]
    dense += old.shared_embedding_columns(pair, 2)
    return _run(tf, [total, old.input_from_feature_columns(features, dense)])


def _known_start(tf):
    """A hook that gives the variables values which follow from their names."""

    class KnownStart(tf.train.SessionRunHook):
        def after_create_session(self, session, coord):
            for x in session.graph.get_collection("trainable_variables"):
                x.load(sample(x.name, *x.shape.as_list()), session)

    return KnownStart()


def _input(tf, labels, epochs=1):
    return tf.estimator.inputs.numpy_input_fn(FEATURES, labels, 4, epochs, shuffle=False)


def _life(tf, make, labels):
    """Train, resume, evaluate and predict."""
    with tempfile.TemporaryDirectory() as folder:
        make(model_dir=folder).train(_input(tf, labels, None), [_known_start(tf)], steps=3)
        model = make(model_dir=folder).train(_input(tf, labels, None), max_steps=5)
        results = model.evaluate(_input(tf, labels))
        return model.get_variable_names(), results, list(model.predict(_input(tf, None)))[-2:]


def _some_columns(tf):
    fc = tf.feature_column
    city = fc.categorical_column_with_vocabulary_list("city", ["Lima", "Oslo"])
    size = fc.numeric_column("size", 2)
    return [size, fc.crossed_column(["tags", city], 7)], [size, fc.embedding_column(city, 2)]


def case_dnn_classifier(tf):
    def make(model_dir):
        return tf.estimator.DNNClassifier(
            [5, 4], _some_columns(tf)[1], model_dir, 3, "weight", ["x", "y", "z"], batch_norm=True
        )

    return _life(tf, make, np.array(["x", "y", "z"])[CLASSES])


def case_linear_classifier(tf):
    def make(model_dir):
        return tf.estimator.LinearClassifier(_some_columns(tf)[0], model_dir, 2, "weight")

    return _life(tf, make, CLASSES % 2)


def case_combined_regressor(tf):
    def make(model_dir):
        wide, deep = _some_columns(tf)
        return tf.estimator.DNNLinearCombinedRegressor(
            model_dir, wide, "Ftrl", deep, "Adam", [4], label_dimension=2
        )

    return _life(tf, make, sample("targets", ROWS, 2))


def case_baseline_classifier(tf):
    return _life(tf, lambda model_dir: tf.estimator.BaselineClassifier(model_dir, 3), CLASSES)


def case_own_model(tf):
    def model_fn(features, labels, mode, params):
        logits = tf.layers.dense(tf.cast(features["size"], tf.float32), params["classes"])
        if mode == tf.estimator.ModeKeys.PREDICT:
            return tf.estimator.EstimatorSpec(mode, logits)
        loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
        step = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss, tf.train.get_global_step())
        found = {"accuracy": tf.metrics.accuracy(labels, tf.argmax(logits, 1))}
        return tf.estimator.EstimatorSpec(mode, logits, loss, step, found)

    def metric_fn(predictions):
        return {"mean": tf.metrics.mean(predictions)}

    def make(model_dir):
        model = tf.estimator.Estimator(model_fn, model_dir, params={"classes": 3})
        return tf.estimator.add_metrics(model, metric_fn)

    return _life(tf, make, CLASSES)


def case_learn_on_arrays(tf):
    learn, x = tf.contrib.learn, FEATURES["size"]
    columns, answers = learn.infer_real_valued_columns_from_input(x), []
    with tempfile.TemporaryDirectory() as folder:
        deep = learn.DNNClassifier([4], columns, folder + "/deep", 3, gradient_clip_norm=0.1)
        wide = learn.LinearRegressor(columns, folder + "/wide")
        for model in deep, wide:
            model.fit(x, CLASSES, steps=4, monitors=[_known_start(tf)])
            answers.append(model.get_variable_names())
            answers.append([model.evaluate(x, CLASSES), list(model.predict(x))])
        return answers, learn.SKCompat(deep).predict(x[:3], batch_size=2)


def case_learn_wide_and_deep(tf):
    def input_fn():
        return _tensors(tf, (ROWS, -1)), tf.constant(CLASSES[:, None] % 2)

    dense, sparse = _old_columns(tf)
    embedding = tf.contrib.layers.embedding_column(sparse[1], 2)
    with tempfile.TemporaryDirectory() as folder:
        model = tf.contrib.learn.DNNLinearCombinedClassifier(
            folder,
            weight_column_name="weight",
            linear_feature_columns=[dense[0], sparse[4]],
            dnn_feature_columns=[dense[1], embedding],
            dnn_hidden_units=[3],
            embedding_lr_multipliers={embedding: 5.0},
            fix_global_step_increment_bug=True,
        )
        model.fit(input_fn=input_fn, steps=4, monitors=[_known_start(tf)])
        chances = list(model.predict_proba(input_fn=input_fn))
        return model.get_variable_names(), model.evaluate(input_fn=input_fn, steps=1), chances


def case_contrib_arguments(tf):
    head = tf.contrib.estimator.regression_head("weight", 2)
    scores, words = tf.constant([[0.5]]), tf.constant([["a"]])
    kind = tf.contrib.learn.ProblemType
    alternatives = {
        "plain": (kind.UNSPECIFIED, {"y": scores}),
        "value": (kind.LINEAR_REGRESSION, {"scores": scores}),
        "class": (kind.CLASSIFICATION, {"probabilities": scores, "classes": words}),
    }
    made = tf.contrib.learn.ModelFnOps("infer", scores, output_alternatives=alternatives)
    outputs = made.estimator_spec("value").export_outputs
    return head.logits_dimension, {key: type(x).__name__ for key, x in outputs.items()}
