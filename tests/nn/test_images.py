import numpy as np
import pytest

import graphc as tf
from tests.nn.support import check, normal, raw
from tests.oracle import tensorflow

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 5, 7, 3), np.uint8)
COLORS = PIXELS.astype(np.float32) / 255
SIZES = [[8, 3], [1, 12]]


@pytest.mark.parametrize("options", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
def test_resizing(options):
    def build(tf, x, size):
        methods = (
            tf.image.resize_bilinear,
            tf.image.resize_nearest_neighbor,
            tf.image.resize_bicubic,
        )
        return [method(x, to, **options) for method in methods for to in (size, [1, 12])]

    check(build, normal(2, 5, 7, 2), [9, 3])


def test_resizing_integers():
    def build(tf, x):
        return [
            [
                tf.image.resize_area(x, size, align)
                for size in ([8, 3], [2, 12])
                for align in (False, True)
            ],
            [tf.image.resize_images(x[0], [3, 4], method) for method in range(4)],
            tf.image.resize_images(x, [9, 9], preserve_aspect_ratio=True),
            tf.image.resize_image_with_pad(x, 8, 6),
        ]

    check(build, PIXELS, order=0, atol=1e-3)


def test_resize_gradient_ops():
    def build(tf, g, x):
        return [
            raw(tf, "ResizeBilinearGrad", g, x),
            raw(tf, "ResizeBicubicGrad", g, x),
            raw(tf, "ResizeNearestNeighborGrad", g, tf.shape(x)[1:3]),
        ]

    check(build, normal(1, 6, 3, 2), normal(1, 4, 5, 2), order=0)


def test_crop_and_resize():
    boxes = np.float32([[0.1, 0.2, 0.83, 0.9], [0.9, 0.7, 0.2, 0.15], [-0.3, 0.1, 0.6, 1.4]])
    check(
        lambda tf, x, b: [
            tf.image.crop_and_resize(x, b, [1, 0, 1], size, extrapolation_value=2)
            for size in ([3, 4], [1, 2])
        ],
        COLORS,
        boxes,
    )
    check(
        lambda tf, x, b: tf.image.crop_and_resize(x, b, [1, 0, 1], [3, 4], "nearest"),
        PIXELS,
        boxes,
        order=0,
    )


def test_geometry():
    def build(tf, x, k):
        image = tf.image
        return [
            [
                image.flip_left_right(y),
                image.flip_up_down(y),
                image.random_flip_left_right(y, seed=2),
                image.random_flip_up_down(y, seed=5),
                image.transpose_image(y),
                [image.rot90(y, turns) for turns in (k, 2, -1)],
                image.central_crop(y, 0.5),
                image.crop_to_bounding_box(y, k, 2, 3, 4),
                image.pad_to_bounding_box(y, k, 2, 8, 9),
                image.resize_image_with_crop_or_pad(y, 8, 4),
            ]
            for y in (x, x[0])
        ] + [tf.random_crop(x, [1, 3, 4, 3], seed=1)]

    check(build, PIXELS, 1, order=0)


def test_static_shapes_of_crops():
    x = tf.placeholder(tf.float32, [None, None, 3])
    for y in (
        tf.image.resize_image_with_crop_or_pad(x, 4, 5),
        tf.image.resize_images(x, [4, 5]),
        tf.random_crop(x, [4, 5, 3]),
        tf.image.crop_to_bounding_box(x, 1, 1, 4, 5),
    ):
        assert y.shape.as_list() == [4, 5, 3]


def test_crop_outside_the_image(sess):
    x = tf.placeholder(tf.float32, [None, None, 3])
    for y in (
        tf.random_crop(x, [6, 2, 3]),
        tf.image.crop_to_bounding_box(x, 3, 0, 3, 1),
        tf.image.pad_to_bounding_box(x, 1, 0, 5, 7),
    ):
        with pytest.raises(tf.errors.InvalidArgumentError):
            sess.run(y, {x: COLORS[0]})


def adjustments(tf, x):
    image = tf.image
    return [
        image.adjust_brightness(x, 0.2),
        image.adjust_contrast(x, 1.7),
        image.adjust_gamma(x, 0.6, 1.1),
        image.adjust_hue(x, -0.3),
        image.adjust_saturation(x, 1.4),
        image.random_hue(x, 0.4, seed=1),
        image.random_contrast(x, 0.5, 2, seed=1),
        image.rgb_to_grayscale(x),
        image.grayscale_to_rgb(x[..., :1]),
        image.per_image_standardization(x),
        image.psnr(x[0], x[1], 1),
    ]


def test_colors():
    colors = np.concatenate([COLORS, np.zeros_like(COLORS[:1]), COLORS[:1].round()])
    check(adjustments, colors, order=0)
    check(
        lambda tf, x: [tf.image.rgb_to_hsv(x), tf.image.hsv_to_rgb(x), tf.image.total_variation(x)],
        colors,
        order=0,
    )


def test_colors_of_integer_pixels():
    check(
        lambda tf, x: [tf.cast(y, tf.float32) for y in adjustments(tf, x)],
        PIXELS,
        order=0,
        ways=["fed"],
        atol=1,
    )


def test_convert_image_dtype():
    def build(tf, x):
        wide, floats = (tf.image.convert_image_dtype(x, dtype) for dtype in (tf.int16, tf.float32))
        return [
            wide,
            floats,
            *(tf.image.convert_image_dtype(y, tf.uint8, True) for y in (wide, floats * 2)),
        ]

    check(build, PIXELS, order=0)


def test_non_max_suppression():
    def build(tf, boxes, scores, most):
        return [
            tf.image.non_max_suppression(boxes, scores, most, 0.2),
            tf.image.non_max_suppression(boxes, scores, 100, 0.3, 0.4),
            tf.image.non_max_suppression(boxes[:0], scores[:0], most),
            list(
                raw(
                    tf,
                    "NonMaxSuppressionV4",
                    boxes,
                    scores,
                    40,
                    0.1,
                    0.0,
                    pad_to_max_output_size=True,
                )
            ),
            tf.image.non_max_suppression_with_scores(boxes, scores, 20, 0.5, 0.2, 0.3),
            tf.image.non_max_suppression_with_scores(boxes, scores, 20, 0.3),
            tf.image.non_max_suppression_overlaps(boxes[:4], scores[:4], most, 0.1),
        ]

    check(build, normal(30, 4), np.abs(normal(30)).round(1), 5, order=0)


@pytest.mark.parametrize("boxes", [[[0.1, 0.2, 0.5, 0.4]], []])
def test_distorted_boxes_are_distributed_as_tensorflows(boxes):
    def draws(tf):
        options = {"min_object_covered": 0.6, "use_image_if_no_bounding_boxes": True}
        objects = np.float32(boxes).reshape(1, -1, 4)
        with tf.Graph().as_default(), tf.Session() as session:
            crop = tf.image.sample_distorted_bounding_box([60, 80, 3], objects, 1, **options)
            assert [x.shape.as_list() for x in crop] == [[3], [3], [1, 1, 4]]
            return np.array([np.concatenate(session.run(crop), None) for _ in range(2000)])

    got, want = draws(tf), draws(tensorflow())
    np.testing.assert_allclose(got.mean(0), want.mean(0), rtol=0.05, atol=1)
    np.testing.assert_allclose(got.std(0), want.std(0), rtol=0.1)
    assert ((got[:, :2] >= 0) & (got[:, :2] + got[:, 3:5] <= [60, 80])).all()
    np.testing.assert_allclose(got[:, 8:] * [60, 80], got[:, :2] + got[:, 3:5], rtol=1e-6)
