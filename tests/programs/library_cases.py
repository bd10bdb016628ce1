"""Libraries that programs lean on: slim's networks and input, `Defun`, the MNIST tutorial's model."""

import importlib
import io
import os
import tempfile

import numpy as np
from PIL import Image

from tests.recorded import initialize, sample


def module(tf, path):
    """As `import tensorflow.<path>` gives it."""
    if tf.__name__ == "tensorflow":
        return importlib.import_module("tensorflow." + path)
    found = importlib.import_module("graphc.tf.importing.modules").ROOT
    for name in path.split("."):
        found = getattr(found, name)
    return found


def describe(tf, end_points):
    """Checksums, since the names are many."""
    names = " ".join(f"{x.op.name}{x.shape.as_list()}" for x in tf.global_variables())
    ends = " ".join(f"{name}{x.shape.as_list()}" for name, x in end_points.items())
    return [sample(names, 1), sample(ends, 1), len(tf.losses.get_regularization_losses())]


def case_resnets(tf):
    found = []
    for name in ("resnet_v1", "resnet_v2"):
        resnet = module(tf, "contrib.slim.python.slim.nets." + name)
        block, network = getattr(resnet, name + "_block"), getattr(resnet, name)
        images = sample("images", 2, 18, 18, 3)
        with tf.Graph().as_default(), tf.contrib.slim.arg_scope(resnet.resnet_arg_scope()):
            blocks = [block("a", 2, 2, 2), block("b", 2, 1, 2), block("c", 3, 1, 1)]
            logits, ends = network(tf.constant(images), blocks, 3, False, output_stride=8)
            with tf.Session() as session:
                initialize(tf, session)
                found += [describe(tf, ends), session.run([logits, ends["predictions"]])]
        with tf.Graph().as_default(), tf.contrib.slim.arg_scope(resnet.resnet_arg_scope()):
            found += describe(tf, getattr(resnet, name + "_50")(tf.constant(images))[1])
    return found


def case_vgg(tf):
    vgg, found = module(tf, "contrib.slim.python.slim.nets.vgg"), []
    for network in (vgg.vgg_a, vgg.vgg_16, vgg.vgg_19):
        with tf.Graph().as_default(), tf.contrib.slim.arg_scope(vgg.vgg_arg_scope()):
            size = network.default_image_size
            found += describe(tf, network(tf.placeholder(tf.float32, [1, size, size, 3]), 7)[1])
    return found


def write_records(tf, path):
    with tf.python_io.TFRecordWriter(path) as writer:
        for number, kind in enumerate([b"png", b"raw", b"png"]):
            pixels, file = np.arange(12, dtype=np.uint8).reshape(2, 2, 3) + number, io.BytesIO()
            Image.fromarray(pixels).save(file, "png")
            example = tf.train.Example()
            feature = example.features.feature
            contents = pixels.tobytes() if kind == b"raw" else file.getvalue()
            feature["image/encoded"].bytes_list.value.append(contents)
            feature["image/format"].bytes_list.value.append(kind)
            feature["labels"].int64_list.value.extend(range(number))
            feature["size"].int64_list.value.append(number)
            for at, side in enumerate(["ymin", "xmin", "ymax", "xmax"]):
                feature["box/" + side].float_list.value.extend([at, number])
            writer.write(example.SerializeToString())


def case_slim_input(tf):
    slim = tf.contrib.slim
    handlers = slim.tfexample_decoder
    features = {
        "image/encoded": tf.FixedLenFeature([], tf.string),
        "image/format": tf.FixedLenFeature([], tf.string),
        "labels": tf.VarLenFeature(tf.int64),
        "size": tf.FixedLenFeature([1], tf.int64),
        **{"box/" + x: tf.VarLenFeature(tf.float32) for x in ["ymin", "xmin", "ymax", "xmax"]},
    }
    items = {
        "image": handlers.Image(shape=[2, 2, 3]),
        "boxes": handlers.BoundingBox(prefix="box/"),
        "labels": handlers.Tensor("labels", shape_keys="size"),
        "either": handlers.BackupHandler(handlers.Tensor("labels"), handlers.Tensor("size")),
        "double": handlers.ItemHandlerCallback("size", lambda x: 2 * x["size"]),
    }
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        write_records(tf, os.path.join(folder, "a.record"))
        decoder = handlers.TFExampleDecoder(features, items)
        data = slim.dataset.Dataset(
            folder + "/*.record", tf.TFRecordReader, decoder, 3, {}, classes=5
        )
        provider = slim.dataset_data_provider.DatasetDataProvider(data, shuffle=False)
        tensors = provider.get(sorted(items))
        for x in tensors:
            x.set_shape([None] if x.shape.ndims is None else x.shape)
        batch = slim.prefetch_queue.prefetch_queue(tensors, dynamic_pad=True).dequeue()
        with slim.queues.QueueRunners(session):
            return [data.classes, provider.num_samples(), [session.run(batch) for _ in range(4)]]


def case_defun(tf):
    defun = module(tf, "python.framework.function").Defun

    @defun(tf.float32, tf.float32)
    def tripled(x, grad):
        return 3 * x * grad

    def square(x):
        return x * x

    functions = [
        defun(tf.float32)(square),
        defun(tf.float32, grad_func=tripled, func_name="second")(square),
        defun(python_grad_func=lambda op, grad: op.inputs[0] + grad, func_name="third")(square),
    ]
    x = tf.constant([1.0, -2.0])
    return tf.Session().run([(f(x), tf.gradients(2 * f(x), x)) for f in functions])


def case_jacobians(tf):
    gradients = module(tf, "python.ops.parallel_for.gradients")
    x, unused = tf.placeholder(tf.float32, [None, 3]), tf.constant(1.0)
    weights = tf.get_variable("weights", [3, 2])
    y = tf.tanh(tf.matmul(x, weights))
    rows = gradients.batch_jacobian(y, x)
    found = [*gradients.jacobian(y, [x, weights]), rows, tf.gradients(rows, weights)[0]]
    with tf.Session() as session:
        initialize(tf, session)
        values = session.run(found, {x: sample("x", 2, 3)})
    return values, rows.shape.as_list(), gradients.jacobian(y, unused)
