"""cuDNN trains two biases for a gate, and TensorFlow's checkpoints hold only their sum.

Here the two are the rows of a variable `NAME/cudnn_pair`. A checkpoint gets it and, as `NAME`, the
sum that plain cells read. One that has only the sum gives each row half.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from graphc.tf import math
from graphc.tf.train.checkpoint_readers import CheckpointReader
from graphc.tf.train.saveables import SaveSpec

SUFFIX = "/cudnn_pair"


def is_paired(name: str) -> bool:
    """True of a pair, and of its slots, which are named after it."""
    return f"{SUFFIX}/" in f"{name}/"


def single_name(name: str) -> str:
    return name.replace(SUFFIX, "")


def holds_biases(name: str) -> bool:
    """The other slots follow the gradient, which is the same for both rows as for their sum."""
    return name.removesuffix("/ExponentialMovingAverage").endswith(SUFFIX)


def sums(specs: Iterable[SaveSpec]) -> list[SaveSpec]:
    return [
        SaveSpec(math.reduce_sum(x.tensor, 0), "", single_name(x.name))
        for x in specs
        if holds_biases(x.name) and not x.slice_spec
    ]


def read(reader: CheckpointReader, key: str, name: str) -> Any:
    """The value of the paired variable `name`, which is stored under `key` or without its suffix."""
    value = reader.get_tensor(key if reader.has_tensor(key) else single_name(key))
    return np.stack([value / 2 if holds_biases(name) else value] * 2) if value.ndim == 1 else value
