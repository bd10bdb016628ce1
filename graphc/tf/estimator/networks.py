"""The logits of the canned models, under TensorFlow's names for their variables."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, feature_column, initializers, layers, nn, summary, train
from graphc.tf.estimator.specs import ModeKeys
from graphc.tf.variables import get_variable, get_variable_scope, variable_scope
from graphc.tf.variables.partitioned import min_max_variable_partitioner

_OPTIMIZERS = {
    "Adagrad": train.AdagradOptimizer,
    "Adam": train.AdamOptimizer,
    "Ftrl": train.FtrlOptimizer,
    "RMSProp": train.RMSPropOptimizer,
    "SGD": train.GradientDescentOptimizer,
}
_TABLE_SLICE_BYTES = 64 << 20


def optimizer_from(choice: Any, rate: float) -> Any:
    if isinstance(choice, str):
        if choice not in _OPTIMIZERS:
            raise ValueError(f"The optimizer {choice!r} is not among {list(_OPTIMIZERS)}")
        return _OPTIMIZERS[choice](rate)
    optimizer = choice() if callable(choice) else choice
    if not isinstance(optimizer, train.Optimizer):
        raise ValueError(f"The given object is not an Optimizer instance. Given: {optimizer!r}")
    return optimizer


def layer_partitioner(config: Any) -> Any:
    return min_max_variable_partitioner(config.num_ps_replicas)


def table_partitioner(config: Any, slice_bytes: int | None = None) -> Any:
    return min_max_variable_partitioner(
        config.num_ps_replicas, 0, slice_bytes or _TABLE_SLICE_BYTES
    )


@contextlib.contextmanager
def scope_of_head(name: str) -> Iterator[None]:
    """Enter a model's scope again, if it has just one. Its optimiser's variables are named by it."""
    scope = variable_scope(name or get_variable_scope(), auxiliary_name_scope=False)
    with scope, name_scope(name and f"{name}/"):
        yield


def summarize_layer(activations: Tensor, scope: str) -> None:
    with name_scope(None):
        summary.scalar(f"{scope}/fraction_of_zero_values", nn.zero_fraction(activations))
        summary.histogram(f"{scope}/activation", activations)


def dnn_logit_fn_builder(
    units: int,
    hidden_units: Sequence[int],
    feature_columns: Any,
    activation_fn: Any,
    dropout: float | None,
    input_layer_partitioner: Any,
    batch_norm: bool,
) -> Callable[[Any, str], Tensor]:
    def dense(x: Any, size: int, activation: Any, name: str) -> tuple[Any, str]:
        with variable_scope(name) as scope:
            return layers.dense(x, size, activation, name=scope), scope.name

    def logit_fn(features: Any, mode: str) -> Any:
        is_training = mode == ModeKeys.TRAIN
        with variable_scope("input_from_feature_columns", partitioner=input_layer_partitioner):
            x = feature_column.input_layer(features, feature_columns)
        for at, size in enumerate(hidden_units):
            x, scope = dense(x, size, activation_fn, f"hiddenlayer_{at}")
            if dropout and is_training:
                x = nn.dropout(x, rate=dropout)
            if batch_norm:
                name = f"hiddenlayer_{at}/batchnorm_{at}"
                x = layers.batch_normalization(x, momentum=0.999, training=is_training, name=name)
            summarize_layer(x, scope)
        x, scope = dense(x, units, None, "logits")
        summarize_layer(x, scope)
        return x

    return logit_fn


def linear_logit_fn_builder(
    units: int, feature_columns: Any, sparse_combiner: str = "sum"
) -> Callable[[Any], Tensor]:
    return lambda features: feature_column.linear_model(
        features, feature_columns, units, sparse_combiner
    )


def baseline_logits(features: Any, units: int) -> Any:
    example = next(iter(features.values())) if isinstance(features, dict) else features
    with variable_scope("baseline"):
        bias = get_variable("bias", [units], initializer=initializers.zeros())
        return bias * arrays.ones([arrays.shape(example)[0], units])
