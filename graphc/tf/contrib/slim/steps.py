"""A training step from a loss and an optimiser, with its gradients scaled or clipped."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from graphc.graph.collections import GraphKeys
from graphc.graph.graph import name_scope
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.tensor import Tensor
from graphc.tf import debugging, math, summary, train
from graphc.tf.collections import add_to_collection, get_collection
from graphc.tf.control.ordering import with_dependencies

Gradients = list[tuple[Any, Any]]
USE_GLOBAL_STEP: Any = 0


def values_of(gradient: Any) -> Tensor:
    return gradient.values if isinstance(gradient, IndexedSlices) else gradient


def _changed(gradient: Any, change: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(gradient, IndexedSlices):
        return IndexedSlices(change(gradient.values), gradient.indices, gradient.dense_shape)
    return None if gradient is None else change(gradient)


def clip_gradient_norms(gradients_to_variables: Gradients, max_norm: Any) -> Gradients:
    """Each gradient by itself."""
    return [
        (_changed(g, lambda x: math.clip_by_norm(x, max_norm)), v)
        for g, v in gradients_to_variables
    ]


def multiply_gradients(
    grads_and_vars: Gradients,
    gradient_multipliers: Mapping[Any, Any],
    name_of: Callable[[Any], str] = lambda variable: variable.op.name,
) -> Gradients:
    """The keys are variables or their names."""

    def multiplied(gradient: Any, variable: Any) -> Any:
        factor = gradient_multipliers.get(variable, gradient_multipliers.get(name_of(variable)))
        return (
            gradient
            if factor is None
            else _changed(gradient, lambda x: x * math.cast(factor, x.dtype))
        )

    return [(multiplied(g, v), v) for g, v in grads_and_vars]


def add_gradients_summaries(grads_and_vars: Gradients) -> list[Tensor]:
    made = []
    for gradient, variable in grads_and_vars:
        if gradient is not None:
            made.append(summary.histogram(f"{variable.op.name}_gradient", values_of(gradient)))
            made.append(
                summary.scalar(f"{variable.op.name}_gradient_norm", math.global_norm([gradient]))
            )
    return made


def create_train_op(
    total_loss: Any,
    optimizer: Any,
    global_step: Any = USE_GLOBAL_STEP,
    update_ops: Any = None,
    variables_to_train: Any = None,
    transform_grads_fn: Callable[[Gradients], Gradients] | None = None,
    summarize_gradients: bool = False,
    gate_gradients: int = 1,
    aggregation_method: Any = None,
    colocate_gradients_with_ops: bool = False,
    check_numerics: bool = True,
) -> Tensor:
    """The loss, as a tensor whose evaluation takes the step and runs `update_ops`."""
    if global_step is USE_GLOBAL_STEP:
        global_step = train.get_or_create_global_step()
    updates = get_collection(GraphKeys.UPDATE_OPS) if update_ops is None else update_ops
    total_loss = with_dependencies(updates, total_loss)
    pairs = optimizer.compute_gradients(total_loss, variables_to_train)
    pairs = transform_grads_fn(pairs) if transform_grads_fn else pairs
    if summarize_gradients:
        with name_scope("summarize_grads"):
            add_gradients_summaries(pairs)
    step = optimizer.apply_gradients(pairs, global_step=global_step)
    with name_scope("train_op"):
        if check_numerics:
            total_loss = debugging.check_numerics(total_loss, "LossTensor is inf or nan")
        train_op = with_dependencies([step], total_loss)
    add_to_collection(GraphKeys.TRAIN_OP, train_op)
    return train_op
