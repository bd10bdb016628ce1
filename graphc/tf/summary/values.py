"""Summary ops. A tag is the op's name; before 1.0, the caller gave it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from graphc.graph import dtypes
from graphc.graph.collections import GraphKeys
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import get_default_graph, name_scope
from graphc.graph.tensor import Tensor
from graphc.ops.host import summaries

__all__ = ["audio", "histogram", "image", "merge", "merge_all", "scalar", "tensor_summary", "text"]

Keys = Iterable[str] | None


def _cleaned(name: str) -> str:
    return re.sub(r"[^-/\w.]", "_", name, flags=re.ASCII).lstrip("/")


@contextlib.contextmanager
def _tagged(name: str, family: str | None, tensor: Any) -> Iterator[tuple[str, str]]:
    """The tag, which a family heads so that TensorBoard groups by it, and the op's name."""
    head = f"{_cleaned(family)}/" if family else ""
    with name_scope(head + _cleaned(name), values=[tensor]) as scope:
        yield head + scope.rstrip("/"), scope


def _collected(summary: Tensor, collections: Keys) -> Tensor:
    keys = [GraphKeys.SUMMARIES] if collections is None else collections
    summary.graph.add_to_collections(keys, summary)
    return summary


def scalar_summary(tags: Any, values: Any, collections: Keys = None, name: Any = None) -> Tensor:
    return _collected(summaries.ScalarSummary(tags, values, name=name), collections)


def histogram_summary(tag: Any, values: Any, collections: Keys = None, name: Any = None) -> Tensor:
    return _collected(summaries.HistogramSummary(tag, values, name=name), collections)


def image_summary(
    tag: Any, tensor: Any, max_images: int = 3, collections: Keys = None, name: Any = None
) -> Tensor:
    summary = summaries.ImageSummary(tag, tensor, max_images=max_images, name=name)
    return _collected(summary, collections)


def audio_summary(
    tag: Any,
    tensor: Any,
    sample_rate: Any,
    max_outputs: int = 3,
    collections: Keys = None,
    name: Any = None,
) -> Tensor:
    summary = summaries.AudioSummaryV2(tag, tensor, sample_rate, max_outputs=max_outputs, name=name)
    return _collected(summary, collections)


def scalar(name: str, tensor: Any, collections: Keys = None, family: str | None = None) -> Tensor:
    with _tagged(name, family, tensor) as (tag, scope):
        return scalar_summary(tag, tensor, collections, scope)


def histogram(
    name: str, values: Any, collections: Keys = None, family: str | None = None
) -> Tensor:
    with _tagged(name, family, values) as (tag, scope):
        return histogram_summary(tag, values, collections, scope)


def image(
    name: str,
    tensor: Any,
    max_outputs: int = 3,
    collections: Keys = None,
    family: str | None = None,
) -> Tensor:
    with _tagged(name, family, tensor) as (tag, scope):
        return image_summary(tag, tensor, max_outputs, collections, scope)


def audio(
    name: str,
    tensor: Any,
    sample_rate: Any,
    max_outputs: int = 3,
    collections: Keys = None,
    family: str | None = None,
) -> Tensor:
    with _tagged(name, family, tensor) as (tag, scope):
        return audio_summary(tag, tensor, sample_rate, max_outputs, collections, scope)


def tensor_summary(
    name: str,
    tensor: Any,
    summary_description: str | None = None,
    collections: Keys = None,
    summary_metadata: Any = None,
    family: str | None = None,
    display_name: str | None = None,
) -> Tensor:
    from graphc.formats.summaries import SummaryMetadata

    metadata = summary_metadata.SerializeToString() if summary_metadata else b""
    texts = SummaryMetadata(summary_description=summary_description, display_name=display_name)
    with _tagged(name, family, tensor) as (tag, scope):
        metadata += texts.SerializeToString()
        return _collected(summaries.TensorSummaryV2(tag, tensor, metadata, name=scope), collections)


def text(name: str, tensor: Any, collections: Keys = None) -> Tensor:
    from graphc.formats.summaries import SummaryMetadata

    tensor = convert_to_tensor(tensor)
    if tensor.dtype.base_dtype != dtypes.string:
        raise ValueError(f"Expected tensor {tensor.name} to have dtype string, got {tensor.dtype}")
    metadata = SummaryMetadata(plugin_data={"plugin_name": "text"})
    return tensor_summary(name, tensor, collections=collections, summary_metadata=metadata)


def merge_summary(inputs: Sequence[Any], collections: Keys = None, name: Any = None) -> Tensor:
    """An item that is itself a list of summaries is stacked, as it is in TensorFlow."""
    return _collected(summaries.MergeSummary(inputs, name=name), collections or ())


def merge(inputs: Sequence[Any], collections: Keys = None, name: str | None = None) -> Tensor:
    with name_scope(name and _cleaned(name), "Merge", inputs):
        return merge_summary(inputs, collections, name and _cleaned(name))


def merge_all(
    key: str = GraphKeys.SUMMARIES, scope: str | None = None, name: str | None = None
) -> Tensor | None:
    found = get_default_graph().get_collection(key, scope)
    return merge(found, name=name) if found else None
