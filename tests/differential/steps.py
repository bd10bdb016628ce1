"""The table that programs are drawn from.

A step is a line of source. `<a|b>` is a choice, `$x` is the operand, and any other `$name` is drawn
by the method of that name in `fields.py`. A digit after a name draws it anew.
"""

import enum
from dataclasses import dataclass

WIDE = ("float32", "float64")
FLOATS = (*WIDE, "float16", "bfloat16")
COMPLEX = ("complex64", "complex128")
INDICES = ("int32", "int64")
INTEGERS = (*INDICES, "int8", "int16", "uint8", "uint16", "uint32", "uint64")
SIGNED = (*FLOATS, *INDICES, "int8", "int16")
REAL = (*FLOATS, *INTEGERS)
NUMBERS = (*REAL, *COMPLEX)
ANY = (*NUMBERS, "bool")
# Sums of half-precision numbers depend too much on their order to be compared.
SUMMED = (*WIDE, *INDICES)


class Kind(enum.Enum):
    """What a step does to rounding errors, and so which operands it may have."""

    MOVES = "copies elements, so any operand will do"
    ADDS = "is exact on short binary fractions"
    SMOOTH = "rounds, and magnifies no error much"
    KINKED = "is continuous, but its gradient is not"
    JUMPS = "is discontinuous, so its operands must be exact"
    SINGULAR = "rounds and has poles, so its operands must be exact"


MOVES, ADDS, SMOOTH, KINKED, JUMPS, SINGULAR = Kind


@dataclass(frozen=True)
class Step:
    source: str
    kind: Kind
    dtypes: tuple[str, ...]
    ranks: range
    takes_nan: bool


STEPS: list[Step] = []


def steps(kind, dtypes, lines, rank=None, least_rank=0, takes_nan=False):
    ranks = range(least_rank, 6) if rank is None else range(rank, rank + 1)
    STEPS.extend(Step(x.strip(), kind, dtypes, ranks, takes_nan) for x in lines.strip().split("\n"))


# fmt: off
# ruff: noqa: E501

# Elementwise
steps(ADDS, NUMBERS, """
    $x <+|-|*> $broadcast
    $broadcast <+|-|*> $x
    $x <+|-|*> <1|2|3>
    tf.add_n([$x, $same, $same2])
    tf.<square|negative>($x)
""", takes_nan=True)
steps(ADDS, SUMMED, "tf.squared_difference($x, $broadcast)", takes_nan=True)
steps(KINKED, REAL, """
    tf.<maximum|minimum>($x, $broadcast)
    tf.clip_by_value($x, <0|1>, <1|2>)
""")
steps(KINKED, SIGNED, "tf.<abs|nn.relu|nn.relu6>($x)")
steps(KINKED, WIDE, "tf.nn.leaky_relu($x, <0.25|0.5|2.0>)")
steps(JUMPS, REAL, """
    tf.<less|less_equal|greater|greater_equal|equal|not_equal>($x, $broadcast)
    tf.where($x > $same, $x, $same2)
""", takes_nan=True)
steps(JUMPS, FLOATS, "tf.<floor|ceil|round|rint|sign|is_nan|is_inf|is_finite>($x)", takes_nan=True)
steps(JUMPS, (*WIDE, *INTEGERS), "tf.<floordiv|floormod|truncatemod>($x, <$broadcast|$positive|$positive>)")
steps(JUMPS, INTEGERS, """
    tf.<truncatediv|div>($x, $positive)
    tf.bitwise.<bitwise_and|bitwise_or|bitwise_xor|left_shift|right_shift>($x, $broadcast)
    tf.<bitwise.invert|sign>($x)
    tf.cast($x, tf.$dtype)
""")
steps(JUMPS, INDICES, "tf.pow($x, $positive)")
# A float outside an integer type's range converts to an undefined value.
steps(JUMPS, FLOATS, "tf.<cast|saturate_cast>(tf.abs($x), tf.<int32|int64|int16|uint8>)")
steps(JUMPS, ANY, "tf.cast($x, tf.bool)")
steps(ADDS, (*REAL, "bool"), "tf.cast($x, tf.<float32|float32|float64|float16|bfloat16>)")
steps(MOVES, ("bool",), """
    tf.logical_<and|or|xor>($x, $broadcast)
    ~$x
    tf.reduce_<any|all>($x, $axes, keepdims=$flag)
    tf.where($x)
    tf.cast($x, tf.$dtype)
    tf.where_v2($x, $floats, <0.0|$floats2>)
""")
steps(SMOOTH, FLOATS, """
    tf.<tanh|sigmoid|sin|cos|atan|erf|erfc|asinh>($x)
    tf.<exp|expm1|sinh|cosh|tan|asin|acos|atanh>(tf.tanh($x) * 0.75)
    tf.<log|log1p|sqrt|rsqrt|reciprocal>(tf.square($x) + 1)
    $x / (tf.square($broadcast) + 1)
""")
steps(SMOOTH, WIDE, """
    tf.<nn.softplus|log_sigmoid|nn.swish>($x)
    tf.<lgamma|digamma|acosh>(tf.square($x) + 2)
    tf.pow(tf.sigmoid($x) + 1, tf.tanh($broadcast))
    tf.atan2($x, tf.square($broadcast) + 1)
""")
steps(SINGULAR, WIDE, """
    tf.<log|log1p|sqrt|rsqrt|reciprocal|exp|asin|acosh|atanh|tanh|sigmoid>($x)
    tf.<divide|pow|atan2>($x, $broadcast)
""", takes_nan=True)
steps(SINGULAR, WIDE, """
    tf.<div_no_nan|math.xlogy|math.xdivy>($x, $broadcast)
    tf.nn.<elu|selu|softsign>($x)
""")
steps(SINGULAR, INDICES, "$x / $positive")
steps(MOVES, WIDE, "tf.complex($x, $same)")
steps(MOVES, COMPLEX, "tf.<real|imag|conj>($x)")
steps(SMOOTH, COMPLEX, "tf.<exp|sin|cos>($x * 0.125)")
steps(SINGULAR, COMPLEX, "tf.abs($x)\n $x / $positive")
steps(SMOOTH, COMPLEX, "tf.signal.<fft|ifft>($x)", least_rank=1)

# Reductions and scans
steps(ADDS, (*SUMMED, *COMPLEX, "uint8", "int16"), """
    tf.reduce_sum($x, $axes, keepdims=$flag)
    tf.reduce_sum($x * $broadcast, $axes)
    tf.cumsum($x, $axis, exclusive=$flag, reverse=$flag2)
""")
steps(SMOOTH, SUMMED, "tf.reduce_mean($x, $axes, keepdims=$flag)")
steps(KINKED, REAL, "tf.reduce_<max|min>($x, $axes, keepdims=$flag)")
steps(JUMPS, REAL, """
    tf.arg<max|min>($x, $axis, output_type=tf.<int32|int64>)
    tf.count_nonzero($x, $axes)
""")
steps(SMOOTH, WIDE, """
    tf.reduce_prod(tf.tanh($x), $axes, keepdims=$flag)
    tf.cumprod(tf.sigmoid($x), $axis, exclusive=$flag, reverse=$flag2)
    tf.<reduce_logsumexp|math.reduce_variance>($x, $axes, keepdims=$flag)
    tf.nn.moments($x, [$axis], keep_dims=$flag)[<0|1>]
    $x - tf.reduce_mean($x, $axis, keepdims=True)
""")
steps(SINGULAR, WIDE, """
    tf.norm($x, <1|2|np.inf>, $axis)
    tf.nn.l2_normalize($x, $axis)
    tf.clip_by_norm($x, 1.3)
""")
steps(JUMPS, INDICES, "tf.reduce_prod($x, $axes)\n tf.cumprod($x, $axis)")

# Products and linear algebra
steps(ADDS, (*SUMMED, *COMPLEX), """
    tf.matmul($x, $right)
    tf.matmul($left, $x)
    tf.matmul($x, $same, <transpose_a|transpose_b|adjoint_a|adjoint_b>=True)
    tf.trace($x)
""", least_rank=2)
steps(ADDS, WIDE, """
    tf.einsum($einsum)
    tf.tensordot($x, $weights, 1)
    tf.nn.bias_add(tf.tensordot($x, $weights, 1), $bias)
""", least_rank=1)
steps(MOVES, ANY, """
    tf.matrix_band_part($x, <-1|0|1>, <-1|0|1>)
    tf.<matrix_diag_part|matrix_transpose>($x)
    tf.matrix_set_diag($x, tf.matrix_diag_part($same))
""", least_rank=2)
steps(MOVES, SUMMED, "tf.<matrix_diag|diag>($x)", rank=1)
steps(SMOOTH, WIDE, """
    tf.linalg.<inv|cholesky|logdet|det|eigvalsh|expm>($definite)
    tf.linalg.solve($definite, $x, adjoint=$flag)
    tf.linalg.triangular_solve($definite, $x, lower=$flag, adjoint=$flag2)
    tf.linalg.cholesky_solve(tf.linalg.cholesky($definite), $x)
""", least_rank=2)

# Layout
steps(MOVES, ANY, """
    tf.reshape($x, $reshaped)
    tf.reshape($x, <[-1]|tf.reverse(tf.shape($x), [0])>)
    tf.transpose($x, $permutation)
    tf.expand_dims($x, $new_axis)
    tf.stack([$x, $same], $new_axis)
    tf.tile($x, $multiples)
    tf.broadcast_to($x, $larger)
    tf.pad($x, $paddings)
    $x[$slices]
    tf.<zeros_like|ones_like|identity|stop_gradient>($x)
    tf.<shape|size|rank>($x)
    tf.where($mask, $x, $same)
    tf.where_v2($mask, $x, $broadcast)
""", takes_nan=True)
steps(MOVES, ANY, """
    $x[$slices]
    tf.slice($x, $box)
    tf.squeeze(tf.expand_dims($x, $axis), [$axis])
    tf.concat([$x, $joinable, <$x|$joinable2>], $axis)
    tf.split($x, $parts, $axis)[<0|-1>]
    tf.unstack($x, $length, $axis)[<0|-1>]
    tf.reverse($x, [$axis])
    tf.roll($x, <-7|-1|0|2>, $axis)
    tf.pad($x, $mirrored, '<REFLECT|SYMMETRIC>')
    tf.gather($x, $indices, axis=$axis)
    tf.gather_nd($x, $coordinates)
    tf.boolean_mask($x, $row_mask)
    tf.where($row_mask, $x, $same)
    tf.repeat($x, <0|2|$repeats>, $axis)
    tf.dynamic_partition($x, $segments, 4)[<0|1|3>]
    tf.dynamic_stitch([$row_order], [$x])
    tf.fill(tf.shape($x)[1:], tf.shape($x)[0])
    tf.range(tf.shape($x)[$axis])
""", least_rank=1, takes_nan=True)
steps(MOVES, (*SUMMED, "bool"), """
    tf.reverse_sequence($x, $lengths, 1, 0)
    tf.gather($x, $batch_indices, axis=1, batch_dims=1)
""", least_rank=2)
steps(MOVES, INDICES, """
    tf.one_hot($x, <1|3|5>, axis=$new_axis)
    tf.sequence_mask($x % 7<|, 4>)
    tf.bincount(tf.cast($x % 9, tf.int32)<|, minlength=4|, maxlength=4>)
    tf.gather($table, $x % 5)
""")

# Scatters, segments, sorts and sizes that depend on data
steps(ADDS, SUMMED, """
    tf.unsorted_segment_sum($x, $segments, <4|6>)
    tf.segment_sum($x, $sorted_segments)
    tf.scatter_nd($segments[:, None], $x, $scattered)
    tf.tensor_scatter_<add|sub>($x, $coordinates, tf.gather_nd($same, $coordinates))
    tf.tensor_scatter_update($x, $row_order[:2, None], $same[:2])
    tf.sparse_segment_sum($x, $row_order, $sorted_segments)
""", least_rank=1)
steps(SMOOTH, WIDE, """
    tf.segment_mean($x, $sorted_segments)
    tf.unsorted_segment_<mean|sqrt_n>($x, $segments, 5)
    tf.sparse_segment_<mean|sqrt_n>($x, $row_order, $sorted_segments)
""", least_rank=1)
steps(KINKED, SUMMED, """
    tf.segment_<max|min>($x, $sorted_segments)
    tf.unsorted_segment_<max|min>($x, $segments, 4)
    tf.sort($x, $axis, '<ASCENDING|DESCENDING>')
    tf.nn.top_k($x, $k).values
""", least_rank=1)
steps(JUMPS, SUMMED, """
    tf.nn.top_k($x, $k).indices
    tf.argsort($x, $axis, '<ASCENDING|DESCENDING>', stable=True)
    tf.unique_with_counts(tf.reshape($x, [-1]))[<0|1|2>]
    tf.boolean_mask($x, $x > 0)
    tf.where($x > 0)
    tf.searchsorted(tf.sort($x), $same, '<left|right>')
""", least_rank=1)

# Neural networks
steps(SMOOTH, WIDE, """
    tf.nn.<softmax|log_softmax>($x<|, axis=$axis>)
    tf.nn.softmax_cross_entropy_with_logits_v2(tf.nn.softmax($same), $x)
    tf.nn.sparse_softmax_cross_entropy_with_logits(labels=$labels, logits=$x)
    tf.nn.softmax_cross_entropy_with_logits_v2(tf.stop_gradient(tf.nn.softmax($same)), $x)
    tf.nn.log_poisson_loss($same, tf.tanh($x))
    tf.nn.l2_loss($x)
    tf.nn.batch_normalization($x, $channels, tf.square($channels2), $channels3, None, 0.5)
""", least_rank=1)
steps(SINGULAR, WIDE, """
    tf.nn.sigmoid_cross_entropy_with_logits(labels=tf.sigmoid($same), logits=$x)
    tf.nn.weighted_cross_entropy_with_logits(tf.sigmoid($same), $x, 1.5)
""")
steps(ADDS, WIDE, "tf.nn.conv1d($x, $filter, <1|2>, $padding)", rank=3)
steps(ADDS, WIDE, """
    tf.nn.conv2d($x, $filter, [1, <1|1|2>, <1|1|3>, 1], $padding)
    tf.nn.conv2d($x, $filter, [1, 1, 1, 1], <$padding|[[0, 0], [1, 2], [0, 1], [0, 0]]>)
    tf.nn.atrous_conv2d($x, $filter, 2, 'SAME')
    tf.nn.depthwise_conv2d($x, $filter, <[1, 1, 1, 1]|[1, 2, 2, 1]>, $padding)
    tf.nn.conv2d_transpose($x, tf.matrix_transpose($filter), $upsampled, [1, 2, 2, 1])
    tf.nn.conv2d($x, $filter, [1, 1, 1, 1], $padding, dilations=[1, <1|2>, <1|2>, 1])
    tf.nn.depthwise_conv2d($x, $filter, [1, 1, 1, 1], 'SAME', rate=[2, 2])
    tf.nn.bias_add($x, $channels)
""", rank=4)
steps(ADDS, WIDE, "tf.nn.conv3d($x, $filter, [1, <1|2>, 1, <1|2>, 1], $padding)", rank=5)
steps(KINKED, WIDE, "tf.nn.max_pool($x, $window, [1, <1|2>, <1|2|3>, 1], $padding)", rank=4)
steps(SMOOTH, ("float32",), """
    tf.nn.avg_pool($x, $window, [1, <1|2>, <1|2|3>, 1], $padding)
    tf.nn.lrn($x, <1|2>, 1.0, 0.25, <0.5|0.75>)
    tf.nn.fused_batch_norm($x, $channels, $channels2, epsilon=0.5)[0]
    tf.image.resize_<bilinear|nearest_neighbor>($x, [<1|4|8>, <2|4>], half_pixel_centers=$flag)
""", rank=4)
steps(MOVES, SUMMED, """
    tf.space_to_depth(tf.tile($x, [1, 2, 2, 1]), 2)
    tf.depth_to_space(tf.tile($x, [1, 1, 1, 4]), 2)
    tf.extract_image_patches($x, $window, [1, <1|2>, 1, 1], [1, 1, 1, 1], $padding)
""", rank=4)

steps(KINKED, ("float32",), """
    tf.nn.max_pool3d($x, $window, [1, <1|2>, 1, <1|2>, 1], $padding)
""", rank=5)
steps(SMOOTH, ("float32",), "tf.nn.avg_pool3d($x, $window, [1, <1|2>, 1, 2, 1], $padding)", rank=5)
steps(JUMPS, ("float32",), "tf.nn.in_top_k($x, $labels, <1|2>)", rank=2)

# Chains that the compiler fuses
steps(SMOOTH, WIDE, """
    tf.matmul(tf.nn.softmax(tf.matmul($x, $same, transpose_b=True) * 0.125), $same2)
    tf.tanh(tf.matmul(tf.sigmoid($x), $weights) * 0.125 + $bias)
    $x * tf.rsqrt(tf.reduce_mean(tf.square($x), $axis, keepdims=True) + 1)
    tf.reduce_mean($x, -1, keepdims=True) * tf.reduce_mean($same, -2, keepdims=True) + $x
""", least_rank=2)

# Control flow. Any other step may also be put inside one of `WRAPPERS`.
steps(SMOOTH, WIDE, """
    tf.cond($predicate, lambda: tf.tanh($x) * $same, lambda: <$x|$same2|tf.sin($x)>)
    tf.while_loop(lambda i, v: i < $count, lambda i, v: (i + 1, tf.tanh(v) * $same + $x), [0, $x])[1]
    tf.while_loop(lambda i, v, w: i < $count, lambda i, v, w: (i + 1, w, tf.sin(v - w)), [0, $x, $x * 2])[<1|2>]
    tf.case([($predicate, lambda: $x), ($predicate2, lambda: -$x)], lambda: $x * $same)
""")
steps(SMOOTH, WIDE, """
    tf.scan(lambda total, row: tf.tanh(total) * 0.5 + row, $x, reverse=$flag)
    tf.<foldl|foldr>(lambda total, row: tf.sin(total) * 0.5 - row, $x)
    tf.scan(lambda state, row: (state[1], tf.sin(state[0]) + row), $x, ($x[0], $x[-1]))[<0|1>]
    tf.map_fn(lambda row: tf.cond($predicate, lambda: tf.sin(row), lambda: row * $x[0]), $x)
    tf.TensorArray($x.dtype, 0, dynamic_size=True).unstack($x).gather($row_order)
    tf.while_loop(lambda i, v: i < tf.shape($x)[0], lambda i, v: (i + 1, tf.sin(v) * 0.5 + $x[i]), [0, $x[0]])[1]
    tf.while_loop(lambda i, v: i < $count, lambda i, v: (i + 1, tf.concat([v[:1] * 0.5, v], 0)), [0, $x], [tf.TensorShape([]), tf.TensorShape(None)])[1]
    tf.map_fn(lambda row: row * tf.reduce_mean(tf.tanh($x), 0), $x)
""", least_rank=1)

# `{step}` is a step whose operand is `v`, and `{dtype}` is the type of its result.
WRAPPERS = (
    "tf.cond($predicate, lambda v=$x: {step}, lambda v=$same9: {step})",
    "tf.map_fn(lambda v: {step}, tf.stack([$x, $x]), tf.{dtype})",
    "tf.map_fn(lambda v: {step}, tf.stack([$x, $same9]), tf.{dtype})",
)

# `{v}` is a variable, and `{loss}` may depend on it. The large epsilons keep updates smooth.
UPDATES = (
    "tf.train.GradientDescentOptimizer(0.01).minimize({loss})",
    "tf.train.MomentumOptimizer(0.01, 0.5, use_nesterov=<True|False>).minimize({loss})",
    "tf.train.<Adam|RMSProp|Adadelta>Optimizer(0.01, epsilon=0.5).minimize({loss})",
    "tf.train.AdagradOptimizer(0.01).minimize({loss})",
    "tf.assign_<add|sub>({v}, tf.sin({v} + tf.cast(tf.asinh({loss}), {v}.dtype.base_dtype)) * 0.25)",
    "tf.scatter_<add|sub>({v}, [0, 0], tf.stack([{v}[-1], tf.sin({v}[0])]) * 0.25)",
    "tf.assign({v}, tf.reshape(tf.reshape(tf.transpose({v}), [-1])[::-1], tf.shape({v})))",
)
