"""`tf.contrib.data`: `tf.data.experimental` under its older name, and what was dropped on the way."""

from __future__ import annotations

from typing import Any

from graphc.tf.data import *  # noqa: F403
from graphc.tf.data import Dataset, specs
from graphc.tf.data.experimental import *  # noqa: F403
from graphc.tf.data.experimental.transformations import Transformation


def batch_and_drop_remainder(batch_size: Any) -> Transformation:
    return lambda dataset: dataset.batch(batch_size, drop_remainder=True)


def padded_batch_and_drop_remainder(
    batch_size: Any, padded_shapes: Any, padding_values: Any = None
) -> Transformation:
    return lambda dataset: dataset.padded_batch(batch_size, padded_shapes, padding_values, True)


def sloppy_interleave(map_func: Any, cycle_length: Any, block_length: Any = 1) -> Transformation:
    return lambda dataset: dataset.interleave(map_func, cycle_length, block_length)


def sliding_window_batch(
    window_size: Any, stride: Any = None, window_shift: Any = None, window_stride: Any = 1
) -> Transformation:
    shift = next(x for x in (stride, window_shift, 1) if x is not None)

    def apply(dataset: Dataset) -> Dataset:
        def stack(*parts: Any) -> Dataset:
            whole = specs.rebuild(dataset.element_spec, specs.leaves(parts))
            return Dataset.zip(whole).batch(window_size)

        return dataset.window(window_size, shift, window_stride, True).flat_map(stack)

    return apply
