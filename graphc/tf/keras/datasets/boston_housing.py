"""House prices, for regression."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.tf.keras.datasets import sources


def load_data(
    path: Any = "boston_housing.npz", test_split: float = 0.2, seed: int = 113
) -> sources.Split:
    if not 0 <= test_split < 1:
        raise ValueError(f"test_split must be at least 0 and below 1, but is {test_split}")
    x, y = sources.ragged_arrays(sources.fetch(path, "boston_housing.npz"), "x", "y")
    order = np.random.RandomState(seed).permutation(len(x))
    return sources.split(x[order], y[order], int(len(x) * (1 - test_split)))
