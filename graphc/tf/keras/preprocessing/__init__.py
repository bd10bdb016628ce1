"""`tf.keras.preprocessing`."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(__name__, {})
