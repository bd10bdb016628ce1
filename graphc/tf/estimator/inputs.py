"""`tf.estimator.inputs`: input functions over arrays in memory."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from graphc.graph import structure
from graphc.graph.conversion import as_strings
from graphc.graph.graph import get_default_graph
from graphc.graph.shapes import TensorShape
from graphc.tf.data import Dataset

# Short epochs are drawn several at a time.
_ROWS_AT_ONCE = 4096


def _batches_of_rows(
    count: int, batch_size: int, epochs: int | None, generator: np.random.Generator | None
) -> Iterator[Any]:
    """A batch runs on into the next epoch, so only the very last may be short."""
    rows, remaining = np.arange(0), itertools.islice(itertools.count(), epochs)
    while count and (more := len(list(itertools.islice(remaining, _ROWS_AT_ONCE // count + 1)))):
        fresh = np.tile(np.arange(count), (more, 1))
        rows = np.append(rows, generator.permuted(fresh, axis=1) if generator else fresh)
        whole, rows = np.split(rows, [len(rows) - len(rows) % batch_size])
        yield from whole.reshape(-1, batch_size)
    if len(rows):
        yield rows


def _as_array(name: str, values: Any) -> Any:
    array = np.asarray(values)
    if array.ndim == 0:
        raise TypeError(f"{name} must be an array with a row for each example, not {values!r}")
    try:
        return as_strings(array) if array.dtype.kind in "OSU" else array
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is neither all numbers nor all strings: {error}") from None


def _as_arrays(name: str, values: Any) -> Any:
    if not isinstance(values, Mapping):
        return _as_array(name, values)
    if not values:
        raise ValueError(f"{name} cannot be an empty dict")
    return {key: _as_array(f"{name}[{key!r}]", x) for key, x in values.items()}


def numpy_input_fn(
    x: Any,
    y: Any = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int = 1000,
    num_threads: int = 1,
) -> Callable[[], Any]:
    if not isinstance(shuffle, bool):
        raise ValueError(f"shuffle must be set to True or False, not {shuffle}")
    if batch_size < 1:
        raise ValueError(f"batch_size must be positive, not {batch_size}")

    def input_fn() -> Any:
        data = _as_arrays("x", x) if y is None else (_as_arrays("x", x), _as_arrays("y", y))
        arrays, seed = structure.flatten(data), get_default_graph().seed
        if len({len(array) for array in arrays}) != 1:
            shapes = structure.map_structure(lambda array: str(array.shape), data)
            raise ValueError(f"The arrays in x and y must have one length, not the shapes {shapes}")

        def generate() -> Iterator[Any]:
            generator = np.random.default_rng(seed and seed % 2**64) if shuffle else None
            for rows in _batches_of_rows(len(arrays[0]), batch_size, num_epochs, generator):
                yield tuple([array.take(rows, 0) for array in arrays])

        size = batch_size if num_epochs is None else None
        shapes = tuple(TensorShape([size, *array.shape[1:]]) for array in arrays)
        dataset = Dataset.from_generator(generate, tuple(array.dtype for array in arrays), shapes)
        return structure.pack_sequence_as(data, dataset.make_one_shot_iterator().get_next())

    return input_fn


def pandas_input_fn(
    x: Any,
    y: Any = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int = 1000,
    num_threads: int = 1,
    target_column: str = "target",
) -> Callable[[], Any]:
    if y is not None and not x.index.equals(y.index):
        raise ValueError(f"Index for x and y are mismatched: {x.index} and {y.index}")
    targets = dict(y.items()) if hasattr(y, "columns") else y
    return numpy_input_fn(dict(x.items()), targets, batch_size, num_epochs, shuffle)
