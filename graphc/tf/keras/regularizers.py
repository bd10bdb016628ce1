"""`tf.keras.regularizers`: callables from a tensor to a penalty."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from graphc.tf import basic, math
from graphc.tf.keras.serialization import Catalog


class Regularizer:
    def __call__(self, x: Any) -> Any:
        return 0.0

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


class L1L2(Regularizer):
    def __init__(self, l1: float = 0.0, l2: float = 0.0) -> None:
        self.l1, self.l2 = float(np.float32(l1)), float(np.float32(l2))

    def __call__(self, x: Any) -> Any:
        terms = [(self.l1, math.abs), (self.l2, math.square)]
        penalties = [factor * math.reduce_sum(size(x)) for factor, size in terms if factor]
        return math.add_n(penalties) if penalties else basic.constant(0.0)

    def get_config(self) -> dict[str, float]:
        return {"l1": self.l1, "l2": self.l2}


def l1(l: float = 0.01) -> L1L2:  # noqa: E741
    return L1L2(l1=l)


def l2(l: float = 0.01) -> L1L2:  # noqa: E741
    return L1L2(l2=l)


def l1_l2(l1: float = 0.01, l2: float = 0.01) -> L1L2:
    return L1L2(l1, l2)


# Files from later releases of Keras name a class for each norm.
_NAMED = {"L1L2": L1L2, "L1": L1L2, "L2": L1L2, "l1": l1(), "l2": l2(), "l1_l2": l1_l2()}
get, serialize, deserialize = Catalog("regularizer", _NAMED).functions()
