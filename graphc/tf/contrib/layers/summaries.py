"""Summaries of tensors, and of whole collections."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

from graphc.graph.collections import GraphKeys
from graphc.graph.tensor import Tensor
from graphc.tf import math, summary
from graphc.tf.collections import get_collection

Summarizer = Callable[[Any], Tensor]


def summarize_tensor(tensor: Any, tag: str | None = None) -> Tensor:
    kind = summary.scalar if tensor.shape.rank == 0 else summary.histogram
    return kind(tag or f"{tensor.op.name}_summary", tensor)


def summarize_activation(op: Any) -> Tensor:
    """A histogram, and for a ReLU the share of its values at each bound."""
    bounds = {"Relu": {"zeros": 0}, "Relu6": {"zeros": 0, "sixes": 6}}.get(op.op.type, {})
    for label, bound in bounds.items():
        summary.scalar(
            f"{op.op.name}/{label}", math.reduce_mean(math.to_float(math.equal(op, bound)))
        )
    return summary.histogram(f"{op.op.name}/activation", op)


def summarize_tensors(
    tensors: Iterable[Any], summarizer: Summarizer = summarize_tensor
) -> list[Tensor]:
    return [summarizer(x) for x in tensors]


def summarize_collection(
    collection: str, name_filter: str | None = None, summarizer: Summarizer = summarize_tensor
) -> list[Tensor]:
    chosen = [x for x in get_collection(collection) if re.match(name_filter or "", x.op.name)]
    return summarize_tensors(chosen, summarizer)


def summarize_activations(
    name_filter: str | None = None, summarizer: Summarizer = summarize_activation
) -> list[Tensor]:
    return summarize_collection(GraphKeys.ACTIVATIONS, name_filter, summarizer)


summarize_variables = functools.partial(summarize_collection, GraphKeys.GLOBAL_VARIABLES)
summarize_weights = functools.partial(summarize_collection, GraphKeys.WEIGHTS)
summarize_biases = functools.partial(summarize_collection, GraphKeys.BIASES)
