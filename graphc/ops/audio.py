"""The front end of speech models: from a WAV file's bytes to mel cepstra."""

from __future__ import annotations

import io
import math
import wave
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph import errors
from graphc.graph.lowering import Context
from graphc.graph.registry import op
from graphc.graph.tensor import Operation
from graphc.ir import Value, sizes
from graphc.ops.math.fourier import transform

_SMALLEST_ENERGY = 1e-12


def _audio_shape(op: Operation) -> list[int | None]:
    wanted = [op.attributes["desired_samples"], op.attributes["desired_channels"]]
    if min(wanted) < -1:
        raise ir.ShapeError(f"the desired samples and channels must be -1 or more, not {wanted}")
    return [None if size == -1 else size for size in wanted]


@op("DecodeWav", "string -> float32, int32", shapes=lambda op: [_audio_shape(op), ()])
def DecodeWav(
    contents: Value, *, context: Context, desired_channels: int = -1, desired_samples: int = -1
) -> list[Value]:
    """Missing samples are silence, and missing channels repeat the last one."""
    op, shape = context.op, _audio_shape(context.op)

    def decode(data: ir.Array) -> list[Any]:
        try:
            with wave.open(io.BytesIO(data.item())) as file:
                header, frames = file.getparams(), file.readframes(file.getnframes())
            if header.sampwidth != 2:
                raise ValueError("its samples must have 16 bits")
            audio = np.frombuffer(frames, "<i2").reshape(header.nframes, header.nchannels)
        except (wave.Error, EOFError, ValueError) as error:
            message = f"cannot decode the WAV data: {str(error) or 'it is truncated'}"
            raise errors.at_op(errors.InvalidArgumentError, op, message) from None
        samples, channels = (m if n is None else n for n, m in zip(shape, audio.shape, strict=True))
        audio = audio[:samples].take(np.arange(channels), axis=1, mode="clip")
        return [np.pad(audio, [(0, samples - len(audio)), (0, 0)]) / 2**15, header.framerate]

    operands = [ir.expect_shape(contents, (), "contents")]
    return ir.host_call("DecodeWav", decode, operands, [(ir.F32, shape), (ir.I32, ())])


@op("AudioSpectrogram", "float32 -> float32", ranks={"input": 2})
def AudioSpectrogram(
    input: Value, *, window_size: int, stride: int, magnitude_squared: bool = False
) -> Value:
    """From [samples, channels] to [channels, frames, frequencies], through a Hann window."""
    if window_size < 2 or stride < 1:
        raise ir.ShapeError(f"cannot take windows of {window_size} samples, {stride} apart")
    signal = ir.convert(ir.transpose(ir.expect_rank(input, 2, "input"), (1, 0)), ir.F64)
    count = sizes.maximum((signal.shape[1] - window_size) // stride + 1, 0)
    hann = 0.5 - 0.5 * ir.cos(ir.iota([window_size], 0, ir.F64) * (2 * math.pi / window_size))
    length = 1 << (window_size - 1).bit_length()
    frames = ir.window(signal, 1, count, window_size, stride) * hann
    padded = ir.convert(ir.pad_axis(frames, 2, 0, length - window_size), ir.C128)
    spectrum = ir.slice_axis(transform(padded, range(2, 3)), 2, 0, length // 2 + 1)
    magnitude = ir.complex.magnitude(spectrum)
    return ir.convert(magnitude * magnitude if magnitude_squared else magnitude, ir.F32)


def _mel(hertz: Value) -> Value:
    return 1127 * ir.log1p(hertz / 700)


def _mel_filters(bins: ir.Size, rate: Value, low: Value, high: Value, count: int) -> Value:
    """[bins, count] triangles, evenly spaced in mels between two frequencies."""
    spacing = 0.5 * rate / ir.from_size(bins - 1, ir.F64)
    first, last = ir.floor(1.5 + low / spacing), ir.floor(high / spacing)
    ir.check(
        last < ir.from_size(bins, ir.F64), "upper_frequency_limit is above half the sample rate"
    )
    index = ir.iota([bins, count], 0, ir.F64)
    position = (_mel(index * spacing) - _mel(low)) / (_mel(high) - _mel(low)) * (count + 1)
    triangles = ir.maximum(1 - ir.abs(position - 1 - ir.iota([count], 0, ir.F64)), 0)
    return ir.select((first <= index) & (index <= last), triangles, 0)


@op("Mfcc", "float32, int32 -> float32", ranks={"spectrogram": 3, "sample_rate": 0})
def Mfcc(
    spectrogram: Value,
    sample_rate: Value,
    *,
    upper_frequency_limit: float = 4000.0,
    lower_frequency_limit: float = 20.0,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
) -> Value:
    """The cosine transform of the logarithm of a squared spectrogram's mel bands."""
    limits, bands = (lower_frequency_limit, upper_frequency_limit), filterbank_channel_count
    if not (0 <= limits[0] < limits[1] and 0 < dct_coefficient_count <= bands):
        raise ir.ShapeError(
            f"cannot take {dct_coefficient_count} coefficients of {bands} bands in {limits} Hz"
        )
    bins = ir.expect_rank(spectrogram, 3, "spectrogram").shape[2]
    ir.require_at_most(2, bins, "a spectrogram needs two frequencies or more")
    rate = ir.convert(ir.expect_shape(sample_rate, (), "sample_rate"), ir.F64)
    ir.check(rate > 0, "sample_rate must be positive")
    low, high = (ir.constant(x, ir.F64) for x in limits)
    magnitudes = ir.sqrt(ir.convert(spectrogram, ir.F64))
    energies = ir.dot(magnitudes, _mel_filters(bins, rate, low, high, bands), "ctf,fb->ctb")
    band, coefficient = (ir.iota([bands, dct_coefficient_count], axis, ir.F64) for axis in (0, 1))
    cosines = ir.cos((band + 0.5) * coefficient * (math.pi / bands)) * math.sqrt(2 / bands)
    logarithms = ir.log(ir.maximum(energies, _SMALLEST_ENERGY))
    return ir.convert(ir.dot(logarithms, cosines, "ctb,bk->ctk"), ir.F32)
