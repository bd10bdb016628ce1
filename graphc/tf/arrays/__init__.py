"""Making, rearranging and indexing tensors."""

from graphc.tf.arrays import (
    counting,
    creation,
    indexing,
    joining,
    padding,
    segments,
    shapes,
    slicing,
    sorting,
)
from graphc.tf.arrays.counting import *
from graphc.tf.arrays.creation import *
from graphc.tf.arrays.indexing import *
from graphc.tf.arrays.joining import *
from graphc.tf.arrays.padding import *
from graphc.tf.arrays.segments import *
from graphc.tf.arrays.shapes import *
from graphc.tf.arrays.slicing import *
from graphc.tf.arrays.sorting import *

_MODULES = (counting, creation, indexing, joining, padding, segments, shapes, slicing, sorting)
__all__ = [name for module in _MODULES for name in module.__all__]
