"""Image batches and published networks in use. `image_cases` compares them with TensorFlow's."""

import json

import numpy as np
import pandas as pd
import pytest
import tf_keras
from PIL import Image

import graphc as tf
from tests.keras.image_cases import PIXELS
from tests.oracle import eager_tensorflow

keras = tf.keras


@pytest.mark.parametrize(
    "options",
    [
        {"y_col": "tags", "classes": ["c", "a"], "weight_col": "size"},
        {"y_col": "kind", "class_mode": "binary", "subset": "validation"},
        {"y_col": ["size", "size"], "class_mode": "raw", "color_mode": "rgba"},
        {"y_col": ["size"], "class_mode": "multi_output"},
    ],
)
def test_batches_from_a_table(tmp_path, options):
    for number in range(4):
        Image.fromarray(np.uint8(PIXELS[number])).save(tmp_path / f"{number}.png")
    table = pd.DataFrame({"filename": [f"{x}.png" for x in range(5)], "size": np.arange(5.0)})
    table["kind"], table["tags"] = list("xyxyy"), [["a", "b"], ["b"], ["a", "c"], ["c"], ["a"]]
    # Keras sorted the classes until 2.6.
    theirs = options | {"classes": sorted(options.get("classes", []))}
    got, want = (
        k.preprocessing.image.ImageDataGenerator(validation_split=0.5)
        .flow_from_dataframe(table, tmp_path, target_size=(2, 2), seed=1, **given)
        .next()
        for k, given in [(keras, options), (tf_keras, theirs)]
    )
    np.testing.assert_equal(got, want)


def test_fitting_on_batches_of_images(sess):
    model = keras.Sequential([keras.layers.Flatten(input_shape=(4, 3, 3)), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.01), "mse")
    generator = keras.preprocessing.image.ImageDataGenerator(rescale=1 / 255, horizontal_flip=True)
    batches = generator.flow(PIXELS, np.full(5, 9.0), 5, seed=0)
    losses = model.fit_generator(batches, epochs=9, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 10


def test_published_weights_come_from_the_cache(tmp_path, monkeypatch):
    options = {"input_shape": (32, 32, 3), "alpha": 0.25, "include_top": False}
    (tmp_path / "models").mkdir()
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    monkeypatch.setattr("socket.socket", None)
    with eager_tensorflow():
        original = tf_keras.applications.MobileNet(weights=None, **options)
        original.save_weights(tmp_path / "models" / "mobilenet_2_5_224_tf_no_top.h5")
        weights = original.get_weights()
    with tf.Graph().as_default():
        np.testing.assert_equal(keras.applications.MobileNet(**options).get_weights(), weights)


def test_decode_predictions(tmp_path, monkeypatch):
    (path := tmp_path / "names").write_text(json.dumps({i: [f"n{i}", "x"] for i in range(1000)}))
    monkeypatch.setattr(keras.utils, "get_file", lambda *args, **kwargs: path)
    best = keras.applications.vgg19.decode_predictions(np.arange(1000)[None], top=2)
    assert best == [[("n999", "x", 999), ("n998", "x", 998)]]


@pytest.mark.parametrize(
    "options", [{"classes": 3}, {"input_shape": (64, 64, 3)}, {"weights": "absent.h5"}]
)
def test_options_that_the_weights_rule_out(options):
    with pytest.raises(ValueError, match=r"ImageNet|absent"):
        keras.applications.VGG16(**options)
