import numpy as np
import pytest

import graphc as tf
from tests.oracle import assert_matches_tensorflow

TEXTS = np.array(["né 😊\t".encode(), b"", b"a\xffb\xe2\x82", "\ufffd".encode()], object)


@pytest.mark.parametrize(
    "options",
    [{}, {"errors": "ignore"}, {"replacement_char": 63, "replace_control_characters": True}],
)
def test_decoding_and_transcoding(options):
    def build(tf, texts):
        return [
            *tf.raw_ops.UnicodeDecode(input=texts, input_encoding="UTF-8", **options),
            tf.strings.unicode_decode(texts[0], "UTF-8", **options),
            tf.strings.unicode_split(texts[0], "UTF-8"),
            tf.strings.unicode_transcode(texts, "UTF-8", "UTF-16-BE", **options),
            tf.strings.unicode_transcode(texts, "ISO-8859-1", "UTF-8", **options),
        ]

    assert_matches_tensorflow(build, TEXTS)


def test_encoding():
    def build(tf, points):
        return [tf.strings.unicode_encode(x, "UTF-8") for x in (points, points[0])]

    assert_matches_tensorflow(build, [[71, 233, 0x1F60A], [0xD800, -1, 0x110000]])


def test_bad_input_is_refused(sess):
    with pytest.raises(tf.errors.InvalidArgumentError, match="Invalid formatting"):
        sess.run(tf.strings.unicode_decode(b"\xff", "UTF-8", "strict"))
    with pytest.raises(ValueError, match="input encoding: nothing"):
        tf.strings.unicode_decode("a", "nothing")
