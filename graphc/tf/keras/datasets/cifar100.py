"""Small photographs in a hundred fine classes, or twenty coarse ones."""

from __future__ import annotations

from graphc.tf.keras.backend.settings import one_of
from graphc.tf.keras.datasets import sources


def load_data(label_mode: str = "fine") -> sources.Split:
    labels = f"{one_of('label_mode', label_mode, 'fine', 'coarse')}_labels"
    return sources.cifar(
        "cifar-100-python.tar.gz", "cifar-100-python", [["train"], ["test"]], labels
    )
