"""`tf.data.Options`. They tune TensorFlow's scheduling, and none of them changes a result."""

from __future__ import annotations

import copy
from types import SimpleNamespace

_GROUPS = ("distribute", "optimization", "stats", "threading")


class Options(SimpleNamespace):
    def __init__(self) -> None:
        super().__init__(experimental_deterministic=None, experimental_slack=None)
        vars(self).update({f"experimental_{name}": SimpleNamespace() for name in _GROUPS})

    def merge(self, options: Options) -> Options:
        merged = copy.copy(self)
        vars(merged).update({key: x for key, x in vars(options).items() if x is not None})
        return merged
