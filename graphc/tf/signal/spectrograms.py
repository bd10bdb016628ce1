"""Cutting signals into frames, and their spectra over time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math
from graphc.tf.signal.transforms import dct, irfft, resized, rfft

__all__ = [
    "frame",
    "hamming_window",
    "hann_window",
    "inverse_stft",
    "inverse_stft_window_fn",
    "linear_to_mel_weight_matrix",
    "mfccs_from_log_mel_spectrograms",
    "overlap_and_add",
    "stft",
]

Window = Callable[..., Tensor]


def _raised_cosine(default_name: str, offset: float) -> Window:
    def window(
        window_length: Any,
        periodic: Any = True,
        dtype: Any = dtypes.float32,
        name: str | None = None,
    ) -> Tensor:
        if not dtypes.as_dtype(dtype).is_floating:
            raise ValueError(f"dtype must be a floating point type, not {dtype}")
        with name_scope(name, default_name, [window_length, periodic]):
            length = convert_to_tensor(window_length, dtypes.int32)
            # As in TensorFlow, only a window of even length can be periodic.
            period = math.cast(length - 1 + math.to_int32(periodic) * (1 - length % 2), dtype)
            angle = math.cast(arrays.range(length), dtype) * (2 * np.pi) / period
            return arrays.where_v2(length > 1, offset - (1 - offset) * math.cos(angle), 1)

    return window


hann_window = _raised_cosine("hann_window", 0.5)
hamming_window = _raised_cosine("hamming_window", 0.54)


def _positions(count: Any, length: Any, step: Any) -> Tensor:
    """Where in the signal each sample of each frame is."""
    return arrays.expand_dims(arrays.range(count) * step, 1) + arrays.range(length)


def frame(
    signal: Any,
    frame_length: Any,
    frame_step: Any,
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """Replace an axis by two: the frames, and the samples of each."""
    with name_scope(name, "frame", [signal, frame_length, frame_step]):
        signal = convert_to_tensor(signal, name="signal")
        samples = arrays.shape(signal)[axis]
        count = math.maximum(1 + (samples - frame_length) // frame_step, 0)
        if pad_end:
            count, rank = (samples + frame_step - 1) // frame_step, arrays.rank(signal)
            paddings = arrays.expand_dims(
                math.to_int32(math.equal(arrays.range(rank), axis % rank)), 1
            ) * [0, frame_length]
            signal = arrays.pad(signal, paddings, constant_values=pad_value)
        return arrays.gather(signal, _positions(count, frame_length, frame_step), axis=axis)


def overlap_and_add(signal: Any, frame_step: Any, name: str | None = None) -> Tensor:
    """Join the frames in the last two axes into one signal, adding where they overlap."""
    with name_scope(name, "overlap_and_add", [signal, frame_step]):
        signal = convert_to_tensor(signal, name="signal")
        signal.shape.with_rank_at_least(2)
        shape = arrays.shape(signal)
        batch, count, length = shape[:-2], shape[-2], shape[-1]
        frames = arrays.reshape(signal, [math.reduce_prod(batch), count, length])
        samples = (count - 1) * frame_step + length
        positions = _positions(count, length, frame_step)
        summed = arrays.unsorted_segment_sum(
            arrays.transpose(frames, [1, 2, 0]), positions, samples
        )
        return arrays.reshape(arrays.transpose(summed), arrays.concat([batch, [samples]], 0))


def _fft_length(frame_length: Any, fft_length: Any) -> Any:
    """By default, the least power of two that holds a frame."""
    if fft_length is not None:
        return fft_length
    powers = convert_to_tensor(1 << np.arange(31, dtype=np.int32))
    return arrays.gather(powers, math.reduce_sum(math.to_int32(powers < frame_length)))


def stft(
    signals: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Window | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "stft", [signals, frame_length, frame_step]):
        frames = frame(signals, frame_length, frame_step, pad_end)
        if window_fn is not None:
            frames *= window_fn(frame_length, dtype=frames.dtype)
        return rfft(frames, [_fft_length(frame_length, fft_length)])


def inverse_stft(
    stfts: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Window | None = hann_window,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "inverse_stft", [stfts]):
        frames = resized(irfft(stfts, [_fft_length(frame_length, fft_length)]), frame_length)
        if window_fn is not None:
            frames *= window_fn(frame_length, dtype=frames.dtype)
        return overlap_and_add(frames, frame_step)


def inverse_stft_window_fn(
    frame_step: Any, forward_window_fn: Window = hann_window, name: str | None = None
) -> Window:
    """The window with which `inverse_stft` gives the signal back."""

    def window(frame_length: Any, dtype: Any) -> Tensor:
        with name_scope(name, "inverse_stft_window_fn"):
            forward = forward_window_fn(frame_length, dtype=dtype)
            phases = arrays.range(frame_length) % frame_step
            overlaps = arrays.unsorted_segment_sum(forward * forward, phases, frame_step)
            return forward / arrays.gather(overlaps, phases)

    return window


def _to_mel(hertz: Tensor) -> Tensor:
    return 1127 * math.log1p(hertz / 700)


def linear_to_mel_weight_matrix(
    num_mel_bins: int = 20,
    num_spectrogram_bins: Any = 129,
    sample_rate: Any = 8000,
    lower_edge_hertz: float = 125.0,
    upper_edge_hertz: float = 3800.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """A column for each triangular filter. They are evenly spaced on the mel scale."""
    nyquist = np.inf if isinstance(sample_rate, Tensor) else sample_rate / 2
    if num_mel_bins <= 0 or not 0 <= lower_edge_hertz < upper_edge_hertz <= nyquist:
        raise ValueError(
            "there must be mel bins, and 0 <= lower_edge_hertz < upper_edge_hertz <= sample_rate / 2"
        )
    with name_scope(name, "linear_to_mel_weight_matrix") as scope:
        zero, low, high = (
            convert_to_tensor(x, dtypes.float64) for x in (0, lower_edge_hertz, upper_edge_hertz)
        )
        bins = _to_mel(arrays.linspace(zero, math.to_double(sample_rate) / 2, num_spectrogram_bins))
        low, high = _to_mel(low), _to_mel(high)
        centres = arrays.linspace(low, high, num_mel_bins + 2)[1:-1]
        distances = (
            math.abs(arrays.expand_dims(bins, 1) - centres) * (num_mel_bins + 1) / (high - low)
        )
        return math.cast(math.maximum(1 - distances, 0), dtype, scope)


def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "mfccs_from_log_mel_spectrograms", [log_mel_spectrograms]):
        x = convert_to_tensor(log_mel_spectrograms)
        return dct(x) * math.rsqrt(math.cast(2 * arrays.shape(x)[-1], x.dtype))
