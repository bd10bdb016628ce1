"""Pictures of clothes, in the format of MNIST."""

from __future__ import annotations

import gzip
from typing import Any

import numpy as np

from graphc.tf.keras.datasets import sources


def _read(name: str, header: int) -> Any:
    path = sources.fetch(name, name, cache_subdir="datasets/fashion-mnist")
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)


def load_data() -> sources.Split:
    train, test = (
        (
            _read(f"{x}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28),
            _read(f"{x}-labels-idx1-ubyte.gz", 8),
        )
        for x in ("train", "t10k")
    )
    return train, test
