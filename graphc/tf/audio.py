"""`tf.audio`, and the spectrograms that speech programs take from `contrib_audio`."""

from __future__ import annotations

import io
import wave
from typing import Any, NamedTuple

import numpy as np

from graphc.graph import dtypes
from graphc.graph.tensor import Tensor
from graphc.ops import audio
from graphc.tf import arrays, basic


class DecodeWav(NamedTuple):
    audio: Tensor
    sample_rate: Tensor


def decode_wav(
    contents: Any, desired_channels: int = -1, desired_samples: int = -1, name: str | None = None
) -> DecodeWav:
    wanted = {"desired_channels": desired_channels, "desired_samples": desired_samples}
    return DecodeWav(*audio.DecodeWav(contents, **wanted, name=name))


def _as_wav(samples: Any, rate: Any) -> bytes:
    levels = np.trunc(samples * 2.0**15 + np.copysign(0.5, samples)).clip(-(2**15), 2**15 - 1)
    with wave.open(contents := io.BytesIO(), "wb") as file:
        file.setparams((samples.shape[1], 2, int(rate), len(samples), "NONE", ""))
        file.writeframes(levels.astype(np.int16).tobytes())
    return contents.getvalue()


def encode_wav(audio: Any, sample_rate: Any, name: str | None = None) -> Tensor:
    inputs = [arrays.ensure_shape(audio, [None, None]), sample_rate]
    return arrays.ensure_shape(basic.py_func(_as_wav, inputs, dtypes.string, False, name), [])


def audio_spectrogram(
    input: Any,
    window_size: int,
    stride: int,
    magnitude_squared: bool = False,
    name: str | None = None,
) -> Tensor:
    return audio.AudioSpectrogram(
        input,
        window_size=window_size,
        stride=stride,
        magnitude_squared=magnitude_squared,
        name=name,
    )


def mfcc(
    spectrogram: Any,
    sample_rate: Any,
    upper_frequency_limit: float = 4000,
    lower_frequency_limit: float = 20,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
    name: str | None = None,
) -> Tensor:
    return audio.Mfcc(
        spectrogram,
        sample_rate,
        upper_frequency_limit=upper_frequency_limit,
        lower_frequency_limit=lower_frequency_limit,
        filterbank_channel_count=filterbank_channel_count,
        dct_coefficient_count=dct_coefficient_count,
        name=name,
    )
