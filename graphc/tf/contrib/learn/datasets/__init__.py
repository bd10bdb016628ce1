"""`tf.contrib.learn.datasets`."""

from typing import Any

from graphc.tf.contrib.learn.datasets import base, mnist
from graphc.tf.contrib.learn.datasets.base import load_iris

_LOADERS = {"iris": load_iris, "mnist": mnist.load_mnist}


def load_dataset(name: str) -> Any:
    if name not in _LOADERS:
        raise ValueError(f"graphc has loaders for {list(_LOADERS)} only, not for {name!r}")
    return _LOADERS[name]()  # type: ignore[operator,unused-ignore]
