"""Handwritten digits."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.tf.keras.datasets import sources


def load_data(path: Any = "mnist.npz") -> sources.Split:
    with np.load(sources.fetch(path, "mnist.npz")) as file:
        return (file["x_train"], file["y_train"]), (file["x_test"], file["y_test"])
