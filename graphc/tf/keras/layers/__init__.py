"""`tf.keras.layers`. Each module loads when one of its layers is first used."""

from graphc.tf.namespaces import lazy

NAMES = {
    "keras.engine.input_spec": "InputSpec",
    "keras.engine.layer": "Layer",
    "keras.layers.core": "Dense",
}
__getattr__ = lazy(__name__, NAMES)
