import io

import numpy as np
import pytest
from PIL import Image

import graphc as tf
from tests.oracle import assert_matches_tensorflow

PIXELS = np.random.default_rng(0).integers(0, 256, (18, 21, 4), np.uint8)


def saved(mode, format):
    file = io.BytesIO()
    Image.fromarray(PIXELS).convert("RGBA" if "A" in mode else "RGB").convert(mode).save(
        file, format
    )
    return file.getvalue()


def run(tensor):
    with tf.Session() as session:
        return session.run(tensor)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P"])
@pytest.mark.parametrize("channels", [0, 3, 4])
def test_png(mode, channels):
    data = saved(mode, "PNG")
    assert_matches_tensorflow(lambda tf: tf.image.decode_png(data, channels), ways=["fed"])


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("method", ["", "INTEGER_FAST", "INTEGER_ACCURATE"])
def test_jpeg(mode, method):
    data = saved(mode, "JPEG")
    options = [
        {},
        {"channels": 3 if mode == "CMYK" else 1},
        {"fancy_upscaling": False},
        {"ratio": 2},
        {"ratio": 8},
    ]

    def build(tf):
        decoded = [tf.image.decode_jpeg(data, dct_method=method, **x) for x in options]
        return [*decoded, tf.image.decode_image(data)]

    assert_matches_tensorflow(build, ways=["fed"])


def test_a_jpeg_may_have_stray_bytes_but_must_be_whole():
    data = saved("RGB", "JPEG")
    late, stray = data[:-2] + bytes(40) + data[-2:], data.replace(b"\xff\xda", b"\0\0\xff\xda", 1)

    def build(tf):
        return tf.image.decode_jpeg(late), tf.image.decode_jpeg(
            stray, dct_method="INTEGER_ACCURATE"
        )

    assert_matches_tensorflow(build, ways=["fed"])
    with pytest.raises(tf.errors.InvalidArgumentError, match="truncated"):
        run(tf.image.decode_jpeg(stray[:-100]))


def test_round_trips():
    wide = PIXELS[..., :1].astype(np.uint16) * 255
    jpeg = tf.image.encode_jpeg(np.full((9, 8, 3), 70, np.uint8))
    again = run(
        [
            tf.image.decode_image(tf.image.encode_png(PIXELS)),
            tf.image.decode_png(tf.image.encode_png(wide), dtype=tf.uint16),
            tf.image.decode_bmp(saved("RGB", "BMP")),
            tf.image.decode_and_crop_jpeg(jpeg, [1, 2, 3, 4]),
            tf.image.extract_jpeg_shape(jpeg),
            tf.shape(tf.image.decode_gif(saved("P", "GIF"))),
            tf.image.random_jpeg_quality(np.full((8, 8, 3), 128, np.uint8), 50, 90),
        ]
    )
    wanted = [PIXELS, wide, PIXELS[..., :3], np.full((3, 4, 3), 70), [9, 8, 3], [1, 18, 21, 3], 128]
    for got, want in zip(again, wanted, strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("data", [b"", b"plain text", saved("RGB", "PNG")[:200]])
def test_bad_files_name_the_op(data):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)image.*DecodeJpeg"):
        run(tf.image.decode_jpeg(data))


@pytest.mark.parametrize("method", ["", "INTEGER_ACCURATE"])
def test_slims_decoder_heeds_the_method(method):
    data, handler = saved("RGB", "JPEG"), tf.contrib.slim.tfexample_decoder.Image(dct_method=method)
    item = handler.tensors_to_item(
        {"image/encoded": tf.constant(data), "image/format": tf.constant("jpg")}
    )
    np.testing.assert_array_equal(*run([item, tf.image.decode_jpeg(data, dct_method=method)]))
