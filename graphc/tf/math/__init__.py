"""`tf.math`: arithmetic, reductions and products. `__all__` is what `tf` itself also has."""

from graphc.tf.arrays import (
    bincount,
    confusion_matrix,
    invert_permutation,
    segment_max,
    segment_mean,
    segment_min,
    segment_prod,
    segment_sum,
    unsorted_segment_max,
    unsorted_segment_mean,
    unsorted_segment_min,
    unsorted_segment_prod,
    unsorted_segment_sqrt_n,
    unsorted_segment_sum,
)
from graphc.tf.arrays.sorting import top_k
from graphc.tf.math import (
    arithmetic,
    casts,
    clipping,
    elementwise,
    operators,
    products,
    reductions,
    special,
)
from graphc.tf.math.arithmetic import *
from graphc.tf.math.casts import *
from graphc.tf.math.clipping import *
from graphc.tf.math.elementwise import *
from graphc.tf.math.products import *
from graphc.tf.math.reductions import *
from graphc.tf.math.special import *
from graphc.tf.namespaces import lazy

__all__ = [
    name
    for module in (arithmetic, casts, clipping, elementwise, products, reductions, special)
    for name in module.__all__
]

# Names whose homes are built on this package, and so load on first use.
__getattr__ = lazy(
    __name__,
    {
        "debugging": "is_non_decreasing is_strictly_increasing",
        "nn": "in_top_k l2_normalize log_softmax softmax softplus softsign zero_fraction",
    },
)
