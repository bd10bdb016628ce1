"""`tf.contrib.learn.datasets`."""

from typing import Any

from graphc.tf.contrib.learn.datasets import base, mnist


def load_dataset(name: str) -> Any:
    if name != "mnist":
        raise ValueError(f"graphc has a loader for 'mnist' only, not for {name!r}")
    return mnist.load_mnist()
