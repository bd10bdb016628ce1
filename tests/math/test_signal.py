"""Fourier transforms against NumPy, and what is built on them against TensorFlow."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphc
from tests.math.building import random, with_gradients
from tests.oracle import assert_matches_tensorflow, evaluate


@pytest.mark.parametrize("length", [1, 7, 60, 257, 2048, 2 * 263])
def test_transform_of_any_length(length):
    x = random(2, length, dtype=np.complex128)
    got, _ = evaluate(graphc, "fed", lambda tf, x: [tf.fft(x), tf.ifft(x)], x)
    assert_allclose(got, [np.fft.fft(x), np.fft.ifft(x)], atol=1e-11)


def test_length_known_only_at_run_time(sess):
    x = graphc.placeholder(graphc.complex128, [None])
    spectrum = graphc.fft(x)
    sess.symbolic_sizes = True
    for length in (1, 2, 5, 64, 100):
        value = random(length, dtype=np.complex128)
        assert_allclose(sess.run(spectrum, {x: value}), np.fft.fft(value), atol=1e-12)
    assert sess.run(spectrum, {x: np.zeros(0)}).shape == (0,)


def test_several_axes():
    def build(tf, z):
        ys = [f(z) for f in (tf.fft2d, tf.ifft2d, tf.fft3d, tf.ifft3d)]
        return with_gradients(tf, ys, [z]), tf.signal.fftshift(z), tf.signal.ifftshift(z, [-1])

    assert_matches_tensorflow(build, random(2, 4, 3, dtype=np.complex64), ways=["fed"], atol=1e-4)


@pytest.mark.parametrize("lengths", [None, [2, 5, 7], [3, 2, 4]])
def test_real_transforms(lengths):
    def build(tf, x):
        ys = []
        for count, suffix in [(1, ""), (2, "2d"), (3, "3d")]:
            chosen = lengths and lengths[-count:]
            ys.append(getattr(tf.signal, f"rfft{suffix}")(x, chosen))
            ys.append(getattr(tf.signal, f"irfft{suffix}")(ys[-1], chosen))
        # TensorFlow's gradient fails where the transform crops or pads.
        return ys if lengths else (with_gradients(tf, ys[:4], [x]), ys[4:])

    assert_matches_tensorflow(build, random(3, 4, 6, dtype=np.float32), ways=["fed"], atol=1e-4)


def test_cosine_transforms():
    def build(tf, x):
        kinds = [(1, None), (2, None), (2, "ortho"), (3, None), (3, "ortho")]
        resized = tf.signal.dct(x, n=4), tf.signal.idct(x, n=9)
        return [tf.signal.dct(x, type, norm=norm) for type, norm in kinds], resized

    assert_matches_tensorflow(build, random(2, 6, dtype=np.float32), ways=["fed"])


def test_framing():
    def build(tf, x):
        frames = [
            tf.signal.frame(x, 5, 3),
            tf.signal.frame(x, 2, 2, True, 7, axis=0),
            tf.signal.frame(x, 30, 2),
        ]
        windows = [
            tf.signal.hann_window(n, periodic) for n in (1, 4, 5) for periodic in (True, False)
        ]
        return frames, tf.signal.overlap_and_add(frames[0], 3), windows, tf.signal.hamming_window(6)

    assert_matches_tensorflow(build, random(3, 20))


def test_spectrograms():
    def build(tf, x):
        spectra = tf.signal.stft(x, 12, 4, pad_end=True)
        assert spectra.shape[-1] == 9
        back = tf.signal.inverse_stft(spectra, 12, 4, window_fn=tf.signal.inverse_stft_window_fn(4))
        mel = tf.tensordot(tf.abs(spectra), tf.signal.linear_to_mel_weight_matrix(4, 9), 1)
        return spectra, back, tf.signal.mfccs_from_log_mel_spectrograms(tf.log(mel))

    assert_matches_tensorflow(build, random(2, 30, dtype=np.float32), ways=["fed"], atol=1e-4)
