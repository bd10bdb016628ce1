"""`keras.applications` and `keras.preprocessing.image`."""

import importlib
import json
import os
import tempfile
from unittest import mock

import numpy as np
from PIL import Image

from tests.recorded import sample

PIXELS = np.round(sample("pixels", 5, 4, 3, 3) * 255 + 127.5)
OPTIONS = (
    "activation depth_multiplier dilation_rate epsilon momentum padding pool_size rate strides"
)


def outline(model):
    """A checksum of each layer's name, sources, sizes and settings, in the order of saved weights."""
    layers = [
        [x["name"], x["inbound_nodes"], [x["config"].get(key) for key in OPTIONS.split()]]
        for x in model.get_config()["layers"]
    ]
    shapes = [x.shape.as_list() for x in [*model.weights, *(x.output for x in model.layers)]]
    return model.name, len(layers), sample(json.dumps([layers, shapes]), 1)


def described(tf, name, **options):
    """With the file that it asks for, which is neither fetched nor loaded."""
    home = "tensorflow.python" if tf.__name__ == "tensorflow" else "graphc.tf"
    fetching = mock.patch.object(importlib.import_module(home + ".keras.utils"), "get_file")
    loading = mock.patch.object(tf.keras.Model, "load_weights")
    with tf.Graph().as_default(), fetching as get_file, loading, mock.patch("socket.socket", None):
        model = getattr(tf.keras.applications, name)(**options)
        return outline(model), [
            [args, kwargs.get("file_hash")] for args, kwargs in get_file.call_args_list
        ]


def case_applications(tf):
    topless = {"include_top": False}
    return [
        described(tf, "VGG16"),
        described(tf, "VGG19", pooling="max", **topless),
        described(tf, "ResNet50", pooling="avg", input_shape=(64, 48, 3), **topless),
        described(tf, "ResNet50V2"),
        described(tf, "DenseNet121", **topless),
        described(tf, "InceptionV3"),
        described(tf, "Xception", **topless),
        described(tf, "MobileNet", alpha=0.25, input_shape=(128, 128, 3)),
        described(tf, "MobileNetV2", alpha=1.3, input_shape=(65, 66, 3), **topless),
        described(tf, "MobileNetV2", alpha=0.5, weights=None, classes=3),
    ]


def case_preprocess_input(tf):
    a, x = tf.keras.applications, PIXELS[0, :1]
    with tf.Session() as session:
        found = [session.run(a.resnet50.preprocess_input(tf.constant(x)))]
    found += [a.vgg16.preprocess_input(x.T.copy(), "channels_first")]
    return found + [each.preprocess_input(np.uint8(x)) for each in (a.mobilenet, a.densenet)]


def case_augmenting(tf):
    image = tf.keras.preprocessing.image
    warps = image.ImageDataGenerator(
        rotation_range=30,
        width_shift_range=0.2,
        height_shift_range=2,
        shear_range=9,
        zoom_range=0.2,
        channel_shift_range=9,
        horizontal_flip=True,
        vertical_flip=True,
        rescale=1 / 255,
        featurewise_std_normalization=True,
    )
    warps.fit(PIXELS, True, 2, seed=1)
    batches = warps.flow((PIXELS, np.arange(5)), np.arange(5), 2, True, np.arange(5.0), seed=3)
    found = [[next(batches)[1] for _ in range(4)], batches[2], len(batches)]
    whitens = image.ImageDataGenerator(zca_whitening=True, zca_epsilon=99.0)
    whitens.fit(PIXELS[..., :1])
    found += [whitens.flow(PIXELS[..., :1], batch_size=1, seed=0).next()]
    # Releases of Pillow round a dimmed pixel differently.
    found += [int(image.random_brightness(PIXELS[0], [0.5, 1]).mean() // 4)]
    return [
        *found,
        image.random_shift(PIXELS[0, :1], 0.3, 0.3),
        image.random_zoom(PIXELS[0, :2], (1, 2), 0, 1, 2),
    ]


def case_folders(tf):
    image = tf.keras.preprocessing.image
    generator, found = image.ImageDataGenerator(validation_split=0.4), []
    with tempfile.TemporaryDirectory() as folder:
        for number, name in enumerate(["b/1.png", "b/0.BMP", "b/in/2.png", "a/3.png", "a/4.png"]):
            os.makedirs(os.path.dirname(os.path.join(folder, name)), exist_ok=True)
            Image.fromarray(np.uint8(PIXELS[number])).save(os.path.join(folder, name))
        for options in [{"subset": "training"}, {"class_mode": "binary", "classes": ["b", "a"]}]:
            batches = generator.flow_from_directory(folder, (2, 1), batch_size=3, seed=2, **options)
            found += [batches.filenames, batches.classes, batches.class_indices, next(batches)]
        path = os.path.join(folder, "saved.png")
        image.save_img(path, PIXELS[0] / 999)
        gray = image.load_img(
            path, color_mode="grayscale", target_size=(2, 2), interpolation="bilinear"
        )
        return found, image.img_to_array(gray, "channels_first")
