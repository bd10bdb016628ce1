"""Pictures of models, and models in scikit-learn."""

import shutil

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

import graphc as tf
from tests.recorded import sample

keras = tf.keras


def nested():
    inner = keras.Sequential([keras.layers.Dense(2, input_shape=[2], name="d")], "inner")
    x = keras.Input([2], name="x")
    return keras.Model(x, keras.layers.Add(name="sum")([x, inner(x)]))


def test_the_graph_of_a_model(sess):
    dot = keras.utils.model_to_dot(nested(), show_layer_names=False, expand_nested=True)
    kinds = {x.get_name(): x.get_label().strip('"') for x in dot.get_nodes()}
    edges = {(kinds[x.get_source()], kinds[x.get_destination()]) for x in dot.get_edges()}
    assert edges == {("InputLayer", "Sequential"), ("InputLayer", "Add"), ("Sequential", "Add")}
    assert dot.get_subgraphs()[0].get_nodes()[-1].get_label() == '"Dense"'


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_a_picture(sess, tmp_path):
    keras.utils.plot_model(nested(), tmp_path / "model.svg", True, expand_nested=True)
    picture = (tmp_path / "model.svg").read_text()
    assert "sum: Add" in picture and "(None, 2), (None, 2)" in picture


def linear(units, activation, loss, rate=0.5):
    model = keras.Sequential([keras.layers.Dense(units, activation, False, "zeros", input_dim=2)])
    model.compile(keras.optimizers.SGD(rate), loss, ["accuracy"])
    return model


X = sample("x", 16, 2)


def test_searching_for_a_classifier(sess):
    y = np.where(X[:, 0] > 0, "right", "left")
    options = {"units": 2, "activation": "softmax", "loss": "categorical_crossentropy"}
    wrapped = keras.wrappers.scikit_learn.KerasClassifier(linear, epochs=30, verbose=0, **options)
    every = np.arange(16)
    search = GridSearchCV(wrapped, {"rate": [0.0, 9.0]}, cv=[(every, every)]).fit(X, y)
    assert search.best_params_ == {"rate": 9.0} and list(search.predict(X)) == list(y)


def test_a_regressor(sess):
    wrapped = keras.wrappers.scikit_learn.KerasRegressor(
        linear, units=1, activation=None, loss="mse"
    )
    wrapped.set_params(epochs=60, verbose=0, rate=3.0).fit(X, X.sum(1))
    np.testing.assert_allclose(wrapped.predict(X), X.sum(1), atol=1e-3)
    assert -1e-5 < wrapped.score(X, X.sum(1)) <= 0
    with pytest.raises(ValueError, match="colour"):
        wrapped.set_params(colour=1)
