"""Other people's models give what they give in TensorFlow."""

import io
import wave

import numpy as np
import pytest

import graphc
from tests.oracle import SHARED, assert_same, tensorflow

FOLDER = SHARED / "data/graphdef"


def wav(samples, channels=1):
    noise = np.random.default_rng(0).integers(-9000, 9000, (samples, channels), np.int16)
    with wave.open(buffer := io.BytesIO(), "wb") as file:
        file.setparams((channels, 2, 16000, samples, "NONE", ""))
        file.writeframes(noise.tobytes())
    return buffer.getvalue()


def images(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def run_in_both(graph_def, fetches, feeds, initial_values=None):
    results = []
    for tf in (graphc, tensorflow()):
        with tf.Graph().as_default(), tf.Session() as session:
            tf.import_graph_def(tf.GraphDef.FromString(graph_def.SerializeToString()), name="")
            for assign, feed in (initial_values or {}).items():
                session.run(assign, feed)
            results.append(session.run(fetches, feeds))
    return zip(*results, strict=True)


@pytest.mark.parametrize(
    ("samples", "desired"),
    [(900, {}), (100, {}), (300, {"desired_channels": 3, "desired_samples": 700})],
)
def test_audio_ops(samples, desired):
    tf = tensorflow()
    with tf.Graph().as_default() as graph:
        audio, rate = tf.audio.decode_wav(tf.placeholder(tf.string, [], "wav"), **desired)
        plain, squared = (
            tf.raw_ops.AudioSpectrogram(
                input=audio, window_size=200, stride=90, magnitude_squared=x
            )
            for x in (False, True)
        )
        cepstra = tf.raw_ops.Mfcc(
            spectrogram=squared, sample_rate=rate, filterbank_channel_count=20
        )
    fetches = [x.name for x in (audio, rate, plain, squared, cepstra)]
    for got, want in run_in_both(graph.as_graph_def(), fetches, {"wav:0": wav(samples, 2)}):
        assert_same(got, want)


@pytest.mark.parametrize("data", [b"", b"not a WAV file at all", wav(50)[:-10]])
def test_broken_wav_data(data, sess):
    op = sess.graph.create_op("DecodeWav", [graphc.constant(data)])
    with pytest.raises(graphc.errors.InvalidArgumentError, match="cannot decode the WAV data"):
        sess.run(op.outputs)
