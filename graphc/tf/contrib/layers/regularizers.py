"""Contrib's regularisers: functions from a weight to its penalty, or to None."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable
from typing import Any

from graphc.graph.collections import GraphKeys
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import basic, math, nn
from graphc.tf.collections import add_to_collection, get_collection

Regularizer = Callable[..., Tensor | None]


def _scaled(size: Callable[[Any], Tensor], scale: Any, scope: Any, default: str) -> Regularizer:
    is_number = isinstance(scale, numbers.Real)
    if is_number and scale < 0:
        raise ValueError(f"The scale of {default} cannot be negative: {scale}")

    def regularizer(weights: Any, name: str | None = None) -> Tensor | None:
        if is_number and scale == 0:
            return None
        with name_scope(scope, default, [weights]) as own:
            factor = convert_to_tensor(scale, weights.dtype.base_dtype, "scale")
            return math.multiply(factor, size(weights), name=own)

    return regularizer


def l1_regularizer(scale: Any, scope: str | None = None) -> Regularizer:
    return _scaled(lambda x: math.reduce_sum(math.abs(x)), scale, scope, "l1_regularizer")


def l2_regularizer(scale: Any, scope: str | None = None) -> Regularizer:
    """Half the sum of squares, where Keras's is the whole."""
    return _scaled(nn.l2_loss, scale, scope, "l2_regularizer")


def sum_regularizer(
    regularizer_list: Iterable[Any], scope: str | None = None
) -> Regularizer | None:
    regularizers = [x for x in regularizer_list if x is not None]

    def regularizer(weights: Any) -> Tensor | None:
        with name_scope(scope, "sum_regularizer", [weights]) as own:
            penalties = [x for each in regularizers if (x := each(weights)) is not None]
            return math.add_n(penalties, own) if penalties else None

    return regularizer if regularizers else None


def l1_l2_regularizer(
    scale_l1: Any = 1.0, scale_l2: Any = 1.0, scope: str | None = None
) -> Regularizer | None:
    return sum_regularizer(
        [l1_regularizer(scale_l1), l2_regularizer(scale_l2)], scope or "l1_l2_regularizer"
    )


def apply_regularization(regularizer: Regularizer, weights_list: Any = None) -> Tensor:
    """The total penalty, which also joins the regularisation losses."""
    weights = weights_list or get_collection(GraphKeys.WEIGHTS)
    if not weights:
        raise ValueError("No weights to regularize.")
    with name_scope("get_regularization_penalty", values=weights) as scope:
        penalties = [x for weight in weights if (x := regularizer(weight)) is not None]
        for penalty in penalties:
            penalty.shape.assert_has_rank(0)
        total = math.add_n(penalties or [basic.constant(0.0)], scope)
    add_to_collection(GraphKeys.REGULARIZATION_LOSSES, total)
    return total
