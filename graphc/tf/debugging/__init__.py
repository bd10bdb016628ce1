"""`tf.debugging`: assertions, numeric checks and printing."""

from graphc.tf.debugging.numerics import (
    add_check_numerics_ops,
    assert_all_finite,
    check_numerics,
    verify_tensor_all_finite,
)
from graphc.tf.debugging.printing import Print, print_v2
from graphc.tf.debugging.shapes import (
    assert_integer,
    assert_proper_iterable,
    assert_rank,
    assert_rank_at_least,
    assert_rank_in,
    assert_same_float_dtype,
    assert_scalar,
    assert_shapes,
    assert_type,
    is_numeric_tensor,
)
from graphc.tf.debugging.values import (
    Assert,
    assert_equal,
    assert_greater,
    assert_greater_equal,
    assert_less,
    assert_less_equal,
    assert_near,
    assert_negative,
    assert_non_negative,
    assert_non_positive,
    assert_none_equal,
    assert_positive,
    is_non_decreasing,
    is_strictly_increasing,
)
from graphc.tf.math import is_finite, is_inf, is_nan
