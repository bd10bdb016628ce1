"""What a model function is told, and what it answers."""

from __future__ import annotations

import collections
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

from graphc.graph import structure
from graphc.graph.collections import GraphKeys
from graphc.graph.graph import get_default_graph
from graphc.graph.tensor import Operation
from graphc.tf import arrays, basic, train
from graphc.tf.estimator.export import completed_outputs


class ModeKeys:
    TRAIN, EVAL, PREDICT = "train", "eval", "infer"


class WarmStartSettings(NamedTuple):
    ckpt_to_initialize_from: Any
    vars_to_warm_start: Any = ".*"
    var_name_to_vocab_info: Any = None
    var_name_to_prev_var_name: Any = None


def parameters_of(function: Callable[..., Any]) -> list[str]:
    """The names that can be passed, less those that `functools.partial` has bound."""
    bound = getattr(function, "keywords", ())
    return [
        name
        for name, x in inspect.signature(function).parameters.items()
        if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD) and name not in bound
    ]


def call_with(function: Callable[..., Any], **offered: Any) -> Any:
    """Pass those of the arguments that `function` asks for."""
    return function(**{x: offered[x] for x in parameters_of(function) if x in offered})


def checked_hooks(hooks: Any) -> tuple[Any, ...]:
    hooks = tuple(hooks or ())
    for hook in hooks:
        if not isinstance(hook, train.SessionRunHook):
            raise TypeError(f"All hooks must be SessionRunHook instances, given: {hook!r}")
    return hooks


def _check_tensors(what: str, values: Any) -> None:
    for x in structure.flatten(values):
        if not (basic.is_tensor(x) or isinstance(x, Operation)):
            raise TypeError(f"{what} must be made of tensors or operations, given: {x!r}")
        if x.graph is not get_default_graph():
            raise ValueError(
                f"{what} is not from the default graph. Estimator makes a new graph for each "
                "call, so make every tensor inside input_fn or model_fn."
            )


def _metric_pair(name: str, metric: Any) -> tuple[Any, Any]:
    """A value and its update. A Keras metric has the two in itself."""
    if hasattr(metric, "update_state"):
        users = [op for x in metric.variables for op in x.op.outputs[0].consumers()]
        starts = [x.initializer for x in metric.variables]
        if not (updates := [op for op in users if op.writes and op not in starts]):
            raise ValueError(f"Call update_state on the metric {name!r} before returning it.")
        for variable in metric.variables:
            get_default_graph().add_to_collection(GraphKeys.LOCAL_VARIABLES, variable)
        return metric.result(), basic.group(updates)
    if not (isinstance(metric, tuple) and len(metric) == 2):
        raise TypeError(f"The metric {name!r} must be a (value, update_op) tuple, not {metric!r}")
    _check_tensors(f"eval_metric_ops[{name!r}]", metric)
    return metric


_NEEDED = {
    ModeKeys.TRAIN: ["loss", "train_op"],
    ModeKeys.EVAL: ["loss"],
    ModeKeys.PREDICT: ["predictions"],
}
_Fields = collections.namedtuple(
    "_Fields",
    """mode predictions loss train_op eval_metric_ops export_outputs training_chief_hooks
    training_hooks scaffold evaluation_hooks prediction_hooks""",
)
_Fields.__new__.__defaults__ = (None,) * (len(_Fields._fields) - 1)


class EstimatorSpec(_Fields):
    __signature__ = inspect.signature(_Fields)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        given = _Fields(*args, **kwargs)._asdict()
        for name in ("loss", "train_op", "predictions"):
            if given[name] is not None:
                _check_tensors(name, given[name])
            elif name in _NEEDED.get(given["mode"], ()):
                raise ValueError(f"Missing {name}.")
        if (loss := given["loss"]) is not None:
            if loss.shape.num_elements() not in (None, 1):
                raise ValueError(f"Loss must be scalar, given: {loss}")
            given["loss"] = loss if loss.shape.rank == 0 else arrays.reshape(loss, [])
        if given["predictions"] is None:
            given["predictions"] = {}
        if not isinstance(metrics := given["eval_metric_ops"] or {}, Mapping):
            raise TypeError(f"eval_metric_ops must be a dict, given: {metrics!r}")
        given["eval_metric_ops"] = {name: _metric_pair(name, x) for name, x in metrics.items()}
        if given["mode"] == ModeKeys.PREDICT:
            given["export_outputs"] = completed_outputs(
                given["export_outputs"], given["predictions"]
            )
        given["scaffold"] = train.Scaffold(copy_from_scaffold=given["scaffold"])
        given |= {name: checked_hooks(x) for name, x in given.items() if name.endswith("hooks")}
        return super().__new__(cls, **given)

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**self._asdict() | changes)
