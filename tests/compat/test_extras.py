"""Image functions, sets and old argument orders, against TensorFlow."""

import numpy as np
import pytest

import graphc as tf
from tests.oracle import assert_matches_tensorflow
from tests.recorded import sample

IMAGES = sample("images", 2, 13, 14, 3) + 0.5
NOISY = IMAGES + sample("noise", 2, 13, 14, 3) / 3
BOXES = np.float32([[[0.1, 0.2, 0.8, 0.7], [-0.5, 0.4, 0.5, 1.5], [0.9, 0.1, 0.2, 0.3]]] * 2)

CASES = {
    "ssim": lambda tf, x: tf.image.ssim(x, tf.constant(NOISY), 1.0),
    "one ssim": lambda tf, x: tf.image.ssim(x[0], tf.constant(NOISY[0]), 2.0, 4, 1.0, 0.1, 0.2),
    "multiscale": lambda tf, x: tf.image.ssim_multiscale(x, tf.constant(NOISY), 1.0, (0.3, 0.7), 5),
    "edges": lambda tf, x: [tf.image.sobel_edges(x), tf.image.image_gradients(x)],
    "colours": lambda tf, x: [
        getattr(tf.image, name)(x)
        for name in ("rgb_to_yiq", "yiq_to_rgb", "rgb_to_yuv", "yuv_to_rgb")
    ],
    "boxes": lambda tf, x: [tf.image.draw_bounding_boxes(y, BOXES) for y in (x, x[..., :1])],
    "map": lambda tf, x: tf.vectorized_map(lambda row: tf.argmax(row[0]), x),
    "straight through": lambda tf, x: tf.gradients(tf.square(tf.grad_pass_through(tf.round)(x)), x),
    "mask": lambda tf, x: tf.sparse_mask(tf.IndexedSlices(x, tf.constant([4, 7])), [4]).values,
}


@pytest.mark.parametrize("name", CASES)
def test_matches_tensorflow(name):
    assert_matches_tensorflow(CASES[name], IMAGES, ways=["fed", "symbolic"], atol=1e-4)


def test_sets():
    def build(tf, a):
        b = tf.SparseTensor([[0, 0], [0, 2], [1, 0]], [3, 9, 5], [2, 3])
        results = [tf.sets.union(a, b), tf.sets.intersection(a, b), tf.sets.difference(a, b, False)]
        return [*results, tf.sets.size(b)]

    assert_matches_tensorflow(build, [[3, 1, 3, 0], [7, 2, 0, 2]], ways=["fed"])


def test_argument_orders_from_before_1_0(sess):
    nn, logits, labels = tf.nn, sample("logits", 2, 3), np.eye(3, dtype=np.float32)[:2]
    table, classes, drawn = sample("table", 5, 3), [[1], [4]], ([0, 2], [[0.5]] * 2, [0.5] * 2)
    pairs = [
        (loss(logits, y), loss(labels=y, logits=logits))
        for loss, y in [
            (nn.softmax_cross_entropy_with_logits, labels),
            (nn.sigmoid_cross_entropy_with_logits, labels),
            (nn.sparse_softmax_cross_entropy_with_logits, [2, 0]),
        ]
    ]
    orders = [(logits, classes), (classes, logits)]
    pairs += [[nn.nce_loss(table, table[:, 0], *x, 2, 5, 1, drawn) for x in orders]]
    for old, new in sess.run(pairs):
        np.testing.assert_array_equal(old, new)
