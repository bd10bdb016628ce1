import json

import h5py
import numpy as np
import pytest
import tf_keras

import graphc as tf
from graphc.cli import main
from tests.keras.model_cases import branching, labels, mlp
from tests.oracle import SHARED, eager_tensorflow
from tests.recorded import sample

keras = tf.keras
FILES = "12net cnn_batch_norm masking_two_lstm mini_xception simple_lstm simple_rnn with_adam"


@pytest.fixture(autouse=True)
def own_graph():
    with tf.Graph().as_default():
        yield


@pytest.fixture(autouse=True, scope="module")
def eager_peer():
    with eager_tensorflow():
        yield


def assert_close(got, want):
    for a, b in zip(tf.nest.flatten(got), tf.nest.flatten(want), strict=True):
        np.testing.assert_allclose(a, b, rtol=2e-4, atol=2e-5)


@pytest.mark.parametrize("name", FILES.split())
def test_files_from_old_releases_predict_the_same(name):
    path = SHARED / "data" / "keras_h5" / f"{name}.h5"
    if not path.exists():
        pytest.skip("needs the shared data")
    model = keras.models.load_model(path)
    batch, *rest = model.input_shape
    x = sample("x", batch or 2, *(size or 14 for size in rest))
    assert_close(model.predict(x), tf_keras.models.load_model(path, compile=False)(x))


def chain(k):
    layers = k.layers
    return k.Sequential(
        [
            layers.Embedding(7, 4, input_length=6),
            layers.Conv1D(3, 2, activation="relu", kernel_regularizer="l2"),
            layers.BatchNormalization(),
            layers.Bidirectional(layers.GRU(2, return_sequences=True)),
            layers.LSTM(3, return_sequences=True),
            layers.GlobalAveragePooling1D(),
            layers.Dense(3, "softmax"),
        ]
    )


@pytest.mark.parametrize(("writer", "reader"), [(keras, tf_keras), (tf_keras, keras)])
def test_training_goes_on_in_the_other_keras(writer, reader, tmp_path):
    x, y, path = labels(24, 7).reshape(4, 6), labels(4, 3), str(tmp_path / "model.h5")
    first = chain(writer)
    first.compile(
        "adam", writer.losses.SparseCategoricalCrossentropy(), ["sparse_categorical_accuracy"]
    )
    first.train_on_batch(x, y)
    first.save(path)
    second = reader.models.load_model(path)
    for _ in range(2):
        assert_close(second.train_on_batch(x, y), first.train_on_batch(x, y))


@pytest.mark.parametrize("name", ["Adadelta", "RMSprop"])
def test_the_state_of_a_later_optimizer_is_put_in_order(name, tmp_path):
    tf_keras.utils.set_random_seed(1)
    layers = [tf_keras.layers.Dense(1, input_shape=(1,), use_bias=False) for _ in range(2)]
    theirs = tf_keras.Sequential(layers)
    theirs.compile(getattr(tf_keras.optimizers, name)(0.1), "mse", run_eagerly=True)
    data = sample("x", 4, 1), sample("y", 4, 1)
    theirs.train_on_batch(*data)
    theirs.save(tmp_path / "model.h5")
    model = keras.models.load_model(tmp_path / "model.h5")
    for each in (model, theirs):
        each.train_on_batch(*data)
    np.testing.assert_allclose(model.get_weights(), theirs.get_weights(), rtol=0.02)


def test_nested_and_shared_layers_go_to_keras_and_back(tmp_path):
    model, x = branching(tf), [sample("a", 2, 4), sample("b", 2, 4)]
    model.save(tmp_path / "there.h5")
    theirs = tf_keras.models.load_model(tmp_path / "there.h5")
    theirs.save(tmp_path / "back.h5")
    assert_close(theirs(x), model.predict(x))
    assert_close(keras.models.load_model(tmp_path / "back.h5").predict(x), model.predict(x))


def test_raw_ops_and_added_losses_are_saved_and_cloned(tmp_path):
    x = keras.Input((4,))
    hidden = keras.layers.Dense(3)(x)
    model = keras.Model(x, tf.concat([hidden[:, :2] * 2, tf.exp(x)], 1))
    model.add_loss(tf.reduce_sum(hidden))
    model.add_metric(hidden, "mean", "level")
    model.compile("sgd", "mae")
    model.save(tmp_path / "model.h5")
    clone = keras.models.clone_model(model)
    clone.set_weights(model.get_weights())
    clone.compile("sgd", "mae")
    data = sample("x", 2, 4), sample("y", 2, 6)
    for other in (clone, keras.models.load_model(tmp_path / "model.h5")):
        assert_close(other.test_on_batch(*data), model.test_on_batch(*data))
        assert other.metrics_names == ["loss", "level"]


def test_a_chain_that_has_only_been_called_is_saved_but_not_with_an_added_loss(tmp_path):
    model, x = keras.Sequential([keras.layers.Dense(2)]), sample("x", 2, 4)
    model(tf.constant(x))
    model.save(tmp_path / "model.h5")
    assert_close(keras.models.load_model(tmp_path / "model.h5").predict(x), model.predict(x))
    model.add_loss(tf.reduce_sum(model.outputs[0]))
    assert len(keras.models.clone_model(model).losses) == 1
    with pytest.raises(NotImplementedError, match="added loss"):
        model.save(tmp_path / "model.h5")


def test_stored_code_is_never_run(tmp_path):
    path = tmp_path / "model.h5"
    keras.Sequential([keras.layers.Lambda(lambda x: x * 2, input_shape=(1,), name="f")]).save(path)
    with pytest.raises(ValueError, match=r"custom_objects\['f'\]"):
        keras.models.load_model(path)
    assert keras.models.load_model(path, {"f": lambda x: x * 3}).predict([1.0]) == 3
    assert tf_keras.models.load_model(path)(np.ones((1, 1))) == 2


def test_weights_in_other_files_are_refused(tmp_path):
    path, model = tmp_path / "weights.h5", mlp(tf)
    model.save_weights(path)
    with h5py.File(path, "r+") as file:
        del file["dense"]
        file["dense"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "dense")
    with pytest.raises(ValueError, match="is a link"):
        model.load_weights(path)


def test_an_option_that_changes_results_is_refused():
    config = json.loads(keras.Sequential([keras.layers.Conv1D(2, 1)]).to_json())
    config["config"]["layers"][0]["config"]["groups"] = 2
    with pytest.raises(TypeError, match="groups"):
        keras.models.model_from_json(json.dumps(config))


@pytest.mark.parametrize("name", ["weights.h5", "weights"])
def test_weights_go_both_ways(name, tmp_path):
    model, path, x = mlp(tf), str(tmp_path / name), sample("x", 2, 4)
    layers = tf_keras.layers
    theirs = tf_keras.Sequential([layers.Dense(6, "tanh", input_shape=(4,)), layers.Dense(3)])
    model.save_weights(path)
    theirs.load_weights(path)
    assert_close(theirs.get_weights(), model.get_weights())
    theirs.set_weights([w + 1 for w in theirs.get_weights()])
    theirs.save_weights(path)
    model.load_weights(path)
    assert_close(model.predict(x), tf_keras.activations.softmax(theirs(x)))


def test_a_checkpoint_restores_the_optimizer_and_a_model_that_is_built_later(tmp_path):
    def make():
        model = keras.Sequential([keras.layers.Dense(2)])
        model.compile(keras.optimizers.Adam(0.1), "mse")
        return model

    first, second, data = make(), make(), (sample("x", 4, 3), sample("y", 4, 2))
    first.train_on_batch(*data)
    first.save_weights(tmp_path / "weights")
    second.load_weights(tf.train.latest_checkpoint(tmp_path))
    for _ in range(2):
        assert_close(second.train_on_batch(*data), first.train_on_batch(*data))


def test_an_h5_file_compiles_like_any_model(tmp_path, capsys):
    model, path, x = mlp(tf), tmp_path / "model.h5", sample("x", 2, 4)
    model.save(path)
    assert_close(tf.compile(path)(x), model.predict(x))
    main(["info", str(path)])
    assert "dense_input" in capsys.readouterr().out
    model.save_weights(path)
    with pytest.raises(ValueError, match="holds no model"):
        tf.compile(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(OSError, match=r"model\.h5 cannot be read"):
        tf.compile(path)
