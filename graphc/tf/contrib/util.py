"""`tf.contrib.util`."""

from graphc.tf.basic import get_static_value as constant_value
from graphc.tf.graph_io import make_ndarray, make_tensor_proto

__all__ = ["constant_value", "make_ndarray", "make_tensor_proto"]
