"""`tf.contrib.nn`."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(__name__, {"arrays.sorting": "nth_element", "nn": "conv1d_transpose"})
