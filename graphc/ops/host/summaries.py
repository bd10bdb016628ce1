"""Ops whose result is a serialized Summary."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.messages import CONVERTERS
from graphc.graph.registry import op
from graphc.ir import Value
from graphc.ops.arrays.creation import scalar
from graphc.ops.host.calls import as_text, call

_RED = np.array([255, 0, 0, 255], np.uint8)
_summary_op = functools.partial(op, shapes=lambda op: [()], differentiable=False)


def _summarize(name: str, encode: Callable[..., bytes], *operands: Value) -> Value:
    """`encode` takes the module of encoders, then the operands' values."""
    from graphc.formats import summaries  # It loads protobuf.

    def run(*arrays: ir.Array) -> list[Any]:
        return [np.array(encode(summaries, *arrays), object)]

    return call(name, run, operands, [(ir.STRING, ())])[0]


def _text(tag: ir.Array) -> str:
    return as_text(tag.item())


def _first(batch: Value, count: int) -> Value:
    """Only these are computed and copied."""
    if count < 1 or not batch.rank:
        raise ir.ShapeError("a summary needs a batch, and at least one output")
    return ir.slice_axis(batch, 0, 0, ir.sizes.minimum(batch.shape[0], count))


@_summary_op("ScalarSummary", "string, T -> string", T=ir.REALS)
def ScalarSummary(tags: Value, values: Value) -> Value:
    def encode(formats: Any, tags: ir.Array, values: ir.Array) -> Any:
        if tags.shape != values.shape and not tags.size == values.size == 1:
            raise ValueError(
                f"tags and values not the same shape: {list(tags.shape)} != {list(values.shape)}"
            )
        return formats.scalars([*map(as_text, tags.flat)], values.ravel().tolist())

    return _summarize("ScalarSummary", encode, tags, ir.convert(values, ir.F32))


@_summary_op("HistogramSummary", "string, T -> string", T=ir.REALS)
def HistogramSummary(tag: Value, values: Value) -> Value:
    def encode(formats: Any, tag: ir.Array, values: ir.Array) -> Any:
        return formats.histogram(_text(tag), values)

    return _summarize("HistogramSummary", encode, scalar(tag, "tag"), values)


@_summary_op("ImageSummary", "string, T -> string", T=ir.FLOATS | {ir.U8}, ranks={"tensor": 4})
def ImageSummary(
    tag: Value, tensor: Value, *, max_images: int = 3, bad_color: ir.Array = _RED
) -> Value:
    def encode(formats: Any, tag: ir.Array, images: ir.Array) -> Any:
        return formats.images(_text(tag), images, max_images, bad_color)

    images = _first(ir.expect_rank(tensor, 4, "the images"), max_images)
    return _summarize("ImageSummary", encode, scalar(tag, "tag"), images)


@_summary_op("AudioSummaryV2", "string, float32, float32 -> string")
def AudioSummaryV2(tag: Value, tensor: Value, sample_rate: Value, *, max_outputs: int = 3) -> Value:
    def encode(formats: Any, tag: ir.Array, clips: ir.Array, rate: ir.Array) -> Any:
        return formats.audio(_text(tag), clips, max_outputs, rate.item())

    operands = scalar(tag, "tag"), _first(tensor, max_outputs), scalar(sample_rate, "sample_rate")
    return _summarize("AudioSummary", encode, *operands)


@_summary_op("AudioSummary", "string, float32 -> string")
def AudioSummary(tag: Value, tensor: Value, *, sample_rate: float, max_outputs: int = 3) -> Any:
    rate = ir.constant(sample_rate, ir.F32)
    return AudioSummaryV2.lower(tag, tensor, rate, max_outputs=max_outputs)


@_summary_op("TensorSummaryV2", "string, T, string -> string")
def TensorSummaryV2(tag: Value, tensor: Value, serialized_summary_metadata: Value) -> Value:
    def encode(formats: Any, tag: ir.Array, values: ir.Array, metadata: ir.Array) -> Any:
        return formats.tensor(_text(tag), CONVERTERS["tensor_proto"](values), metadata.item())

    operands = scalar(tag, "tag"), tensor, scalar(serialized_summary_metadata, "the metadata")
    return _summarize("TensorSummary", encode, *operands)


def _tag_and_number(summary: Value) -> Sequence[Value] | None:
    """What it is made of, if it is a summary of one scalar."""
    node = summary.made_by(ir.HOST_CALL)
    is_scalar = node and node["function"].name == "ScalarSummary"
    return node.operands if node and is_scalar and not any(x.rank for x in node.operands) else None


def _with_scalars_joined(summaries: Sequence[Value]) -> Iterator[Value]:
    """Neighbouring scalars need only one call into Python."""
    for is_scalar, group in itertools.groupby(summaries, lambda x: bool(_tag_and_number(x))):
        if is_scalar:
            columns = zip(*filter(None, map(_tag_and_number, group)), strict=True)
            yield ScalarSummary.lower(*(ir.stack(x, 0) for x in columns))
        else:
            yield from group


@_summary_op("MergeSummary", "N*string -> string")
def MergeSummary(inputs: list[Value]) -> Value:
    def encode(formats: Any, *arrays: ir.Array) -> Any:
        return formats.merge(x for array in arrays for x in array.flat)

    return _summarize("MergeSummary", encode, *_with_scalars_joined(inputs))
