"""`tf.keras.optimizers`."""

from typing import Any

from graphc.tf.keras.optimizers import schedules
from graphc.tf.keras.optimizers.base import Optimizer
from graphc.tf.keras.optimizers.standard import (
    SGD,
    Adadelta,
    Adagrad,
    Adam,
    Adamax,
    Ftrl,
    Nadam,
    RMSprop,
)
from graphc.tf.keras.serialization import deserialize_keras_object, serialize_keras_object
from graphc.tf.train import optimizer as train

OptimizerV2 = Optimizer
serialize = serialize_keras_object
_NAMED = {
    x.__name__.lower(): x for x in (Adadelta, Adagrad, Adam, Adamax, Ftrl, Nadam, RMSprop, SGD)
}


def deserialize(config: Any, custom_objects: Any = None) -> Any:
    name = config["class_name"]
    found = {name: _NAMED.get(name.lower())}
    return deserialize_keras_object(config, found, custom_objects, "optimizer")


def get(identifier: Any) -> Any:
    if isinstance(identifier, train.Optimizer):
        return identifier
    if not isinstance(identifier, str | dict):
        raise ValueError(f"Could not interpret optimizer identifier: {identifier!r}")
    is_name = isinstance(identifier, str)
    return deserialize({"class_name": identifier, "config": {}} if is_name else identifier)
