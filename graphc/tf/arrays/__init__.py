"""Making, rearranging and indexing tensors."""

from graphc.tf.arrays import creation, indexing, joining, shapes, slicing
from graphc.tf.arrays.creation import *
from graphc.tf.arrays.indexing import *
from graphc.tf.arrays.joining import *
from graphc.tf.arrays.shapes import *
from graphc.tf.arrays.slicing import *

__all__ = [
    name for module in (creation, indexing, joining, shapes, slicing) for name in module.__all__
]
