"""`optimize_loss`: a whole training step from a loss and an optimiser's name."""

from __future__ import annotations

import functools
from typing import Any

from graphc.graph.collections import GraphKeys
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, initializers, math, random, summary, train
from graphc.tf.collections import get_collection
from graphc.tf.contrib.slim.steps import Gradients, multiply_gradients, values_of
from graphc.tf.control.ordering import with_dependencies
from graphc.tf.variables import get_variable, variable_scope

OPTIMIZER_CLS_NAMES: dict[str, Any] = {
    "Adagrad": train.AdagradOptimizer,
    "Adam": train.AdamOptimizer,
    "Ftrl": train.FtrlOptimizer,
    "Momentum": functools.partial(train.MomentumOptimizer, momentum=0.9),
    "RMSProp": train.RMSPropOptimizer,
    "SGD": train.GradientDescentOptimizer,
}
OPTIMIZER_SUMMARIES = [
    "learning_rate",
    "loss",
    "gradients",
    "gradient_norm",
    "global_gradient_norm",
]


def _optimizer(choice: Any, rate: Any) -> Any:
    if isinstance(choice, str):
        if choice not in OPTIMIZER_CLS_NAMES or rate is None:
            raise ValueError(
                f"The optimizer {choice!r} must be among {list(OPTIMIZER_CLS_NAMES)}, "
                "and have a learning rate."
            )
        choice = OPTIMIZER_CLS_NAMES[choice]
    if callable(choice):
        choice = choice() if rate is None else choice(rate)
    if not isinstance(choice, train.Optimizer):
        raise ValueError(
            f"The optimizer must be a name, an Optimizer or a function that makes one: {choice!r}"
        )
    return choice


def _rate(learning_rate: Any) -> Any:
    if not isinstance(learning_rate, int | float):
        return learning_rate
    if learning_rate < 0:
        raise ValueError(f"The learning rate cannot be negative: {learning_rate}")
    return get_variable(
        "learning_rate", [], initializer=initializers.constant(learning_rate), trainable=False
    )


def _noisy(gradient: Any, scale: Any) -> Any:
    if gradient is None:
        return None
    dense = convert_to_tensor(gradient)
    return dense + scale * random.truncated_normal(arrays.shape(dense), dtype=dense.dtype)


def _clipped(pairs: Gradients, limit: Any) -> Gradients:
    if callable(limit):
        return limit(pairs)
    gradients, variables = zip(*pairs, strict=True)
    return list(zip(math.clip_by_global_norm(gradients, limit)[0], variables, strict=True))


def _summarize_norm(tag: str, pairs: Gradients, summaries: Any) -> None:
    if {"global_gradient_norm", "gradient_norm"} & set(summaries):
        summary.scalar(f"global_norm/{tag}", math.global_norm([g for g, _ in pairs]))


def _summarize_each(pairs: Gradients, summaries: Any) -> None:
    for gradient, variable in pairs:
        label = variable.name.replace(":", "_")
        if gradient is not None and "gradients" in summaries:
            summary.histogram(f"gradients/{label}", values_of(gradient))
        if gradient is not None and "gradient_norm" in summaries:
            summary.scalar(f"gradient_norm/{label}", math.global_norm([gradient]))


def optimize_loss(
    loss: Any,
    global_step: Any,
    learning_rate: Any,
    optimizer: Any,
    gradient_noise_scale: Any = None,
    gradient_multipliers: Any = None,
    clip_gradients: Any = None,
    learning_rate_decay_fn: Any = None,
    update_ops: Any = None,
    variables: Any = None,
    name: str | None = None,
    summaries: Any = None,
    colocate_gradients_with_ops: bool = False,
    increment_global_step: bool = True,
) -> Tensor:
    """The loss, as a tensor whose evaluation takes the step."""
    summaries = (
        ["loss", "learning_rate", "global_gradient_norm"] if summaries is None else summaries
    )
    if unknown := set(summaries) - set(OPTIMIZER_SUMMARIES):
        raise ValueError(f"Summaries must be among {OPTIMIZER_SUMMARIES}, not {sorted(unknown)}")
    global_step = train.get_global_step() if global_step is None else global_step
    loss = convert_to_tensor(loss)
    loss.shape.assert_has_rank(0)
    with variable_scope(name, "OptimizeLoss", [loss]):
        updates = get_collection(GraphKeys.UPDATE_OPS) if update_ops is None else update_ops
        loss = with_dependencies(updates, loss)
        rate = _rate(learning_rate)
        if rate is not None and learning_rate_decay_fn is not None:
            if global_step is None:
                raise ValueError("learning_rate_decay_fn needs a global step.")
            rate = learning_rate_decay_fn(rate, global_step)
            if "learning_rate" in summaries:
                summary.scalar("learning_rate", rate)
        optimizer = _optimizer(optimizer, rate)
        pairs = optimizer.compute_gradients(loss, variables)
        if gradient_noise_scale is not None:
            pairs = [(_noisy(g, gradient_noise_scale), x) for g, x in pairs]
        if gradient_multipliers is not None:
            pairs = multiply_gradients(pairs, gradient_multipliers, lambda x: x.name)
        _summarize_norm("gradient_norm", pairs, summaries)
        if clip_gradients is not None:
            pairs = _clipped(pairs, clip_gradients)
            _summarize_norm("clipped_gradient_norm", pairs, summaries)
        if "loss" in summaries:
            summary.scalar("loss", loss)
        _summarize_each(pairs, summaries)
        step = optimizer.apply_gradients(
            pairs, global_step if increment_global_step else None, "train"
        )
        return with_dependencies([step], loss)
