"""The string functions whose results or arguments are ragged."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.ops.host.ragged import StringNGrams
from graphc.tf import arrays
from graphc.tf.ragged.tensor import RaggedTensor, as_rows


def with_new_axis(split: Callable[[Tensor], RaggedTensor], texts: Any) -> Any:
    """Extends a function from a vector of strings to their rows of pieces, to any rank."""
    texts = as_rows(texts)
    if isinstance(texts, RaggedTensor):
        return texts.with_values(with_new_axis(split, texts.values))
    if len(texts.shape) > 1:
        return with_new_axis(split, RaggedTensor.from_tensor(texts))
    return split(texts) if len(texts.shape) else split(texts[None]).values


def of_last_axis(function: Callable[[RaggedTensor], Any], x: RaggedTensor) -> Any:
    """Extends a function of ragged matrices to any rank."""
    if len(x.shape) == 2:
        return function(x)
    inner = x.values if x.ragged_rank > 1 else RaggedTensor.from_tensor(x.values)
    return x.with_values(of_last_axis(function, inner))


def ngrams(
    data: Any,
    ngram_width: Any,
    separator: str = " ",
    pad_values: Any = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: str | None = None,
) -> Any:
    widths = np.ravel(ngram_width).tolist()
    if min(*widths, 1 if padding_width is None else padding_width) < 1:
        raise ValueError("ngram_width and padding_width must be positive")
    if padding_width and pad_values is None:
        raise ValueError("padding_width needs pad_values")
    left, right = pad_values if isinstance(pad_values, tuple | list) else [pad_values or ""] * 2

    def join(words: RaggedTensor) -> RaggedTensor:
        grams = StringNGrams(
            words.values,
            words.row_splits,
            separator=separator,
            ngram_widths=widths,
            left_pad=left,
            right_pad=right,
            pad_width=0 if pad_values is None else padding_width or -1,
            preserve_short_sequences=preserve_short_sequences,
        )
        return RaggedTensor(*grams)

    with name_scope(name, "StringNGrams"):
        data = as_rows(data)
        if isinstance(data, RaggedTensor):
            return of_last_axis(join, data)
        return of_last_axis(
            join, RaggedTensor.from_tensor(arrays.expand_dims(data, 0))
        ).to_tensor()[0]
