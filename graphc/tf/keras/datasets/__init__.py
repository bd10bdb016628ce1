"""`tf.keras.datasets`. Their files are cached where Keras keeps them."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(__name__, {})
