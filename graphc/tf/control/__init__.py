"""Branches, loops, and the order in which operations run."""

from graphc.tf.control.branches import case, cond, smart_cond, smart_constant_value, switch_case
from graphc.tf.control.functional import foldl, foldr, map_fn, scan
from graphc.tf.control.loops import while_loop
from graphc.tf.control.ordering import tuple, with_dependencies
from graphc.tf.control.tensor_array import TensorArray

__all__ = [
    "TensorArray",
    "case",
    "cond",
    "foldl",
    "foldr",
    "map_fn",
    "scan",
    "switch_case",
    "tuple",
    "while_loop",
]
