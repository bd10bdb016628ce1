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


def run_in_both(graph_def, fetches, feeds):
    """Variables start at seeded values. The fetches run twice, so that a training step shows."""
    results = []
    for tf in (graphc, tensorflow()):
        with tf.Graph().as_default(), tf.Session() as session:
            tf.import_graph_def(tf.GraphDef.FromString(graph_def.SerializeToString()), name="")
            for op in session.graph.get_operations():
                if op.type == "VariableV2":
                    (variable,) = op.outputs
                    value = (images(*variable.shape.as_list()) - 0.5) * 0.1
                    session.run(
                        tf.assign(variable, np.asarray(value, variable.dtype.as_numpy_dtype))
                    )
            session.run(fetches, feeds)
            results.append(session.run(fetches, feeds))
    return zip(*results, strict=True)


MODELS = {
    "binary/espcn_x2.pb": (["NCHW_output:0"], {"IteratorGetNext:0": images(1, 9, 11, 1)}),
    "binary/fsrcnn_x3.pb": (["NCHW_output:0"], {"IteratorGetNext:0": images(1, 9, 11, 1)}),
    "binary/gru.pb": (["output:0"], {"X:0": images(2, 784), "keep_prob:0": 1}),
    "binary/keyword_crnn.pb": (["labels_softmax:0"], {"wav_data:0": wav(16000)}),
    "binary/keyword_ds_cnn.pb": (["labels_softmax:0"], {"wav_data:0": wav(12000)}),
    "binary/lenet.pb": (["output:0"], {"input:0": images(5, 28, 28, 1)}),
    "binary/lstm.pb": (["output:0"], {"X:0": images(2, 784), "keep_prob:0": 1}),
    "binary/regression_training.pb": (["Mean:0", "train"], {"x:0": images(7), "y:0": -images(7)}),
    "text/ae_00.pbtxt": (["output:0"], {"input:0": images(3, 4)}),
    "text/conv_0.pbtxt": (["output:0"], {"image:0": images(4, 28, 28, 3)}),
    "text/lstm.pbtxt": (["lstm_1/transpose_1:0"], {"lstm_1_input:0": images(2, 100, 1000)}),
    "text/nested_while.pbtxt": (["add:0", "add_1:0"], {}),
    "text/tensor_array_loop.pbtxt": (
        ["TensorArrayStack/TensorArrayGatherV3:0"],
        {"input_matrix:0": images(5, 2)},
    ),
}


@pytest.mark.skipif(not FOLDER.exists(), reason="the shared data is not here")
@pytest.mark.parametrize("file", MODELS)
def test_models(file):
    fetches, feeds = MODELS[file]
    graph_def = graphc.read_graph_def(FOLDER / file)
    if "train" in fetches:  # Its Saver is left behind.
        graph_def = graphc.graph_util.extract_sub_graph(graph_def, ["Mean", "train"])
    for got, want in run_in_both(graph_def, fetches, feeds):
        if want is not None:
            assert_same(got, want, rtol=1e-3, atol=1e-4)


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
