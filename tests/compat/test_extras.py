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


@pytest.mark.parametrize("pseudo_random", [False, True])
@pytest.mark.parametrize("overlapping", [False, True])
@pytest.mark.parametrize("kind", ["max", "avg"])
def test_fractional_pooling(sess, kind, overlapping, pseudo_random):
    pool = getattr(tf.nn, f"fractional_{kind}_pool")
    pooled = pool(IMAGES, [1, 1.44, 2.5, 1], pseudo_random, overlapping)
    got, rows, columns = sess.run(pooled)
    assert pooled[0].shape == got.shape == (2, 9, 5, 3)
    assert (rows[-1], columns[-1], {*np.diff(rows)}, {*np.diff(columns)}) == (
        13,
        14,
        {1, 2},
        {2, 3},
    )
    for y, x in np.ndindex(9, 5):
        cell = IMAGES[
            :, rows[y] : rows[y + 1] + overlapping, columns[x] : columns[x + 1] + overlapping
        ]
        want = cell.max((1, 2)) if kind == "max" else cell.mean((1, 2))
        np.testing.assert_allclose(got[:, y, x], want, 1e-5)


def test_k_means_plus_plus_starts_in_every_cluster(sess):
    points = sample("points", 30, 2) + np.repeat(np.float32([[0, 0], [50, 0], [0, 50]]), 10, 0)
    model = tf.contrib.factorization.KMeans(tf.constant(points), 3, "kmeans_plus_plus")
    _, _, (scores,), _, start, _ = model.training_graph()
    sess.run(tf.global_variables_initializer())
    sess.run(start)
    assert sess.run(scores).max() < 2


def test_draws_have_the_stated_moments(sess):
    """For the distributions whose numbers are not TensorFlow's own."""
    d = tf.contrib.distributions
    for each in [
        d.Beta(2.0, [3.0, 1.0]),
        d.Gamma(2.0, 3.0),
        d.StudentT(9.0, 1.0, 0.5),
        d.Logistic(1.0, 0.3),
        d.Multinomial([2.0, 4.0], probs=[0.2, 0.8]),
        d.MultivariateNormalTriL([1.0, 2.0], [[1.0, 0.0], [0.5, 0.2]]),
        d.Mixture(d.Categorical(probs=[0.3, 0.7]), [d.Normal(0.0, 0.5), d.Normal(2.0, 0.1)]),
    ]:
        draws, mean, stddev = sess.run([each.sample(8000, seed=1), each.mean(), each.stddev()])
        np.testing.assert_allclose([draws.mean(0), draws.std(0)], [mean, stddev], atol=0.04)


def test_events_writer(tmp_path):
    writer = tf.pywrap_tensorflow.EventsWriter(bytes(tmp_path / "events"))
    writer.WriteEvent(tf.Event(step=3))
    writer.Close()
    assert [event.step for event in tf.train.summary_iterator(writer.FileName())] == [0, 3]


def test_a_machine_without_a_gpu(monkeypatch):
    monkeypatch.setattr(tf.test.devices, "usable_devices", list)
    monkeypatch.setattr("graphc.runtime.cuda.devices.usable_devices", list)
    assert not tf.test.is_gpu_available() and tf.test.gpu_device_name() == ""
    assert tf.config.experimental.list_physical_devices() == [("/physical_device:CPU:0", "CPU")]


def test_mini_batch_k_means_keeps_running_means(sess):
    """TensorFlow's step reads its counts in a race with their update, so it cannot be the judge."""
    start = tf.constant([[0.0], [9.0]])
    model = tf.contrib.factorization.KMeans(
        tf.constant([[1.0], [2.0]]), 2, start, use_mini_batch=True
    )
    *_, choose, step = model.training_graph()
    for op in (tf.global_variables_initializer(), choose, step, step):
        sess.run(op)
    np.testing.assert_allclose(sess.run("clusters:0"), [[6 / 5], [9]], 1e-6)


def test_spellings_from_before_1_1(sess):
    ones = tf.get_variable("ones", initializer=tf.ones_initializer([2], tf.int32))
    sess.run(ones.initializer)
    assert sess.run(ones).tolist() == [1, 1]
    assert tf.image.resize_images(IMAGES, 4, 5).shape == (2, 4, 5, 3)
    assert sess.run(tf.contrib.distributions.Normal(mu=1.0, sigma=2.0).variance()) == 4
