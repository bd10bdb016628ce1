"""`tf.keras.initializers`: those of `tf.initializers`, three of them with narrower defaults."""

from __future__ import annotations

import dataclasses
from typing import Any

from graphc.tf import initializers
from graphc.tf.initializers import (
    Constant,
    GlorotNormal,
    GlorotUniform,
    Identity,
    Initializer,
    Ones,
    Orthogonal,
    VarianceScaling,
    Zeros,
    constant,
    glorot_normal,
    glorot_uniform,
    identity,
    ones,
    orthogonal,
    zeros,
)
from graphc.tf.keras.serialization import Catalog

__all__ = [
    "Constant",
    "GlorotNormal",
    "GlorotUniform",
    "HeNormal",
    "HeUniform",
    "Identity",
    "Initializer",
    "LecunNormal",
    "LecunUniform",
    "Ones",
    "Orthogonal",
    "RandomNormal",
    "RandomUniform",
    "TruncatedNormal",
    "VarianceScaling",
    "Zeros",
    "constant",
    "glorot_normal",
    "glorot_uniform",
    "he_normal",
    "he_uniform",
    "identity",
    "lecun_normal",
    "lecun_uniform",
    "normal",
    "ones",
    "orthogonal",
    "random_normal",
    "random_uniform",
    "truncated_normal",
    "uniform",
    "zeros",
]


@dataclasses.dataclass(eq=False)
class RandomUniform(initializers.RandomUniform):
    minval: Any = -0.05
    maxval: Any = 0.05


@dataclasses.dataclass(eq=False)
class RandomNormal(initializers.RandomNormal):
    stddev: Any = 0.05


@dataclasses.dataclass(eq=False)
class TruncatedNormal(initializers.TruncatedNormal):
    stddev: Any = 0.05


uniform = random_uniform = RandomUniform
normal = random_normal = RandomNormal
truncated_normal = TruncatedNormal
# Files from later releases of Keras have the capitalised names.
he_normal = HeNormal = initializers.he_normal
he_uniform = HeUniform = initializers.he_uniform
lecun_normal = LecunNormal = initializers.lecun_normal
lecun_uniform = LecunUniform = initializers.lecun_uniform

_get, serialize, deserialize = Catalog.of_module("initializer", globals()).functions()


def get(identifier: Any) -> Any:
    found = _get(identifier)
    is_maker = isinstance(found, type) or found in (
        he_normal,
        he_uniform,
        lecun_normal,
        lecun_uniform,
    )
    return found() if is_maker else found
