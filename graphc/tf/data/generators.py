"""What a Python generator yields, as the arrays of a dataset's elements."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.conversion import as_strings
from graphc.tf.data import specs


def _as_array(value: Any, spec: specs.TensorSpec) -> ir.Array:
    """A copy, because generators often fill one buffer again and again."""
    array = np.array(value, spec.dtype.numpy)
    if array.shape != spec.shape.sizes and not spec.shape.is_compatible_with(array.shape):
        raise ValueError(f"the generator yielded the shape {array.shape}, not {spec.shape}")
    return as_strings(array) if array.dtype.hasobject else array


def converting(
    generator: Callable[..., Iterable[Any]], element_spec: Any
) -> Callable[..., Iterator[list[ir.Array]]]:
    flat = specs.leaves(element_spec)

    def generate(*arguments: Any) -> Iterator[list[ir.Array]]:
        for element in generator(*arguments):
            yield list(map(_as_array, specs.leaves(element_spec, element), flat))

    return generate
