"""Small photographs in ten classes."""

from __future__ import annotations

import numpy as np

from graphc.tf.keras.datasets import sources


def load_data() -> sources.Split:
    parts = [[f"data_batch_{n}" for n in range(1, 6)], ["test_batch"]]
    (x, y), test = sources.cifar("cifar-10-python.tar.gz", "cifar-10-batches-py", parts, "labels")
    return (x, y.astype(np.uint8)), test
