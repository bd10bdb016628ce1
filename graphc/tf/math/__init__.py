"""`tf.math`: arithmetic, reductions and products. `__all__` is what `tf` itself also has."""

from graphc.tf.math import arithmetic, casts, clipping, elementwise, operators, products, reductions
from graphc.tf.math.arithmetic import *
from graphc.tf.math.casts import *
from graphc.tf.math.clipping import *
from graphc.tf.math.elementwise import *
from graphc.tf.math.products import *
from graphc.tf.math.reductions import *

__all__ = [
    name
    for module in (arithmetic, casts, clipping, elementwise, products, reductions)
    for name in module.__all__
]
