"""`tf.contrib.learn.io`: arrays and data frames as input functions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from graphc.graph.graph import Graph
from graphc.tf.contrib.layers.feature_column import infer_real_valued_columns
from graphc.tf.estimator import inputs

numpy_input_fn = functools.partial(inputs.numpy_input_fn, shuffle=True)
pandas_input_fn = functools.partial(inputs.pandas_input_fn, shuffle=True)


def _arrays(data: Any) -> Any:
    if isinstance(data, Mapping):
        return {key: _arrays(x) for key, x in data.items()}
    return None if data is None else np.asarray(list(data) if isinstance(data, Iterator) else data)


def input_from(
    x: Any, y: Any, input_fn: Any, batch_size: int | None, epochs: int | None = 1
) -> Callable[..., Any]:
    """Without a batch size, each batch is all the data. Endless input is shuffled."""
    if input_fn is not None:
        if any(given is not None for given in (x, y, batch_size)):
            raise ValueError("Can not provide both input_fn and x, y or batch_size.")
        return input_fn
    if x is None:
        raise ValueError("Either x or input_fn must be provided.")
    x, y = _arrays(x), _arrays(y)
    count = len(next(iter(x.values())) if isinstance(x, dict) else x)
    size = max(min(batch_size or count, count), 1)
    return inputs.numpy_input_fn(x, y, size, epochs, shuffle=epochs is None and size < count)


def infer_real_valued_columns_from_input_fn(input_fn: Callable[[], Any]) -> list[Any]:
    with Graph().as_default():
        made = input_fn()
        return infer_real_valued_columns(made[0] if isinstance(made, tuple) else made)


def infer_real_valued_columns_from_input(x: Any) -> list[Any]:
    return infer_real_valued_columns_from_input_fn(input_from(x, None, None, None))
