"""What `compile` was told, and the compiled steps that train and test by it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from graphc.graph import structure
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, math, variables
from graphc.tf.keras import backend as K
from graphc.tf.keras import losses, metrics, optimizers
from graphc.tf.keras.backend.sessions import track_variable
from graphc.tf.keras.backend.settings import one_of
from graphc.tf.keras.engine.nodes import mask_of

# For each output, the ranks of its target and of its weights. None is for one that is not fed.
Ranks = tuple[tuple[int | None, int | None], ...]


def per_output(given: Any, names: Sequence[str], what: str) -> list[Any]:
    """From a dict by name, a list in order, or one value for all."""
    if isinstance(given, Mapping) and "class_name" not in given:
        if unknown := sorted(given.keys() - set(names)):
            raise ValueError(f"Unknown entries in {what}: {unknown}. The outputs are {names}.")
        return [given.get(name) for name in names]
    if not isinstance(given, list | tuple):
        return [given] * len(names)
    if len(given) != len(names):
        raise ValueError(f"{what} needs an entry for each of {names}, but has {len(given)}.")
    return list(given)


def _metric_lists(given: Any, names: Sequence[str]) -> list[list[Any]]:
    if not isinstance(given, list | tuple | Mapping | None):
        raise TypeError(f"metrics must be a list or a dict, not {given!r}")
    if isinstance(given, Mapping) or any(isinstance(x, list | tuple) for x in given or ()):
        return [structure.as_list(x or []) for x in per_output(given, names, "metrics")]
    # A metric object has state, so further outputs get copies.
    return [
        [
            x.from_config(x.get_config()) if at and isinstance(x, metrics.Metric) else x
            for x in given or ()
        ]
        for at in range(len(names))
    ]


def _as_loss(identifier: Any) -> Any:
    loss = losses.get(identifier)
    is_function = loss is not None and hasattr(loss, "__name__")
    if is_function or isinstance(loss, functools.partial):
        return losses.LossFunctionWrapper(loss)
    return loss


@dataclasses.dataclass
class Endpoint:
    """An output that has a loss."""

    name: str
    output: Tensor
    loss: Any
    weight: Any
    is_temporal: bool
    # If `compile` was given one.
    target: Any
    # Each with whether it takes the sample weights.
    metrics: list[tuple[metrics.Metric, bool]] = dataclasses.field(default_factory=list)

    def uses(self, *functions: Any) -> bool:
        return getattr(self.loss, "fn", None) in functions

    def function_for(self, identifier: Any) -> tuple[str, Any]:
        """A metric's name and function. Accuracy and cross-entropy follow the loss."""
        if identifier not in ("accuracy", "acc", "crossentropy", "ce"):
            found = metrics.get(identifier)
            return getattr(found, "name", None) or getattr(found, "__name__", "metric"), found
        kind = "categorical"
        if self.output.shape[-1].value == 1 or self.uses(losses.binary_crossentropy):
            kind = "binary"
        elif self.uses(losses.sparse_categorical_crossentropy):
            kind = "sparse_categorical"
        if identifier.startswith("acc"):
            return "acc", metrics.get(f"{kind}_accuracy")
        return "ce", metrics.get(f"{kind}_crossentropy")


class Function(NamedTuple):
    """One compiled step. The first fetches are its `results`, and the last is its updates."""

    placeholders: list[Any]
    fetches: list[Any]
    results: int


@contextlib.contextmanager
def building(tensor: Tensor) -> Iterator[None]:
    """Add ops to its graph, even under eager execution."""
    with tensor.graph.as_default(), tensor.graph.symbolically():
        yield


def fed_inputs(model: Any) -> list[tuple[str, Any]]:
    pairs = zip(model.input_names, model.inputs, strict=True)
    return [(name, x) for name, x in pairs if K.is_sparse(x) or x.op.type == "Placeholder"]


class Objective:
    """The weights to train and the updates to run are those at the time that it is made.

    Losses and metrics accumulate in variables, inside the step.
    """

    def __init__(self, model: Any, settings: Mapping[str, Any]) -> None:
        self.model, self.trained = model, model.trainable_weights
        self._updates, self._state_updates = model.updates, model.state_updates
        self._penalties, self._replicas = model.losses, settings["replicas"]
        self.endpoints = self._endpoints(settings)
        if not (self.endpoints or self._penalties):
            raise ValueError("The model cannot be compiled because it has no loss to optimize.")
        parts = self.endpoints if len(model.outputs) > 1 else []
        self.names = ["loss", *(f"{x.name}_loss" for x in parts)]
        self._means = [metrics.Mean("loss") for _ in self.names]
        self._add_metrics(settings)
        self._added = model.get_metrics_for(model.inputs)
        self.names += [x.name for x in self._added]
        self.metrics = [*(x for each in self.endpoints for x, _ in each.metrics), *self._added]
        # Whether the last batch was to leave its metrics for the next.
        self.is_carrying = False
        self._functions: dict[tuple[Ranks, bool], Function] = {}
        self.usual_ranks: Ranks = tuple(
            (x.output.shape.rank if x.target is None else None, None) for x in self.endpoints
        )
        self._measures: dict[Ranks, tuple[list[Any], list[Any], list[Any]]] = {}
        self.targets, _, (self.total_loss, *_) = self._measure(self.usual_ranks)

    def _endpoints(self, settings: Mapping[str, Any]) -> list[Endpoint]:
        names = self.model.output_names
        keys = "loss", "loss_weights", "sample_weight_mode", "target_tensors"
        columns = [per_output(settings[key], names, key) for key in keys]
        return [
            Endpoint(
                name,
                output,
                _as_loss(loss),
                1.0 if weight is None else weight,
                bool(one_of("sample_weight_mode", mode, None, "temporal")),
                target,
            )
            for name, output, loss, weight, mode, target in zip(
                names, self.model.outputs, *columns, strict=True
            )
            if loss is not None
        ]

    def _add_metrics(self, settings: Mapping[str, Any]) -> None:
        names = self.model.output_names
        plain, weighted = (
            _metric_lists(settings[x], names) for x in ("metrics", "weighted_metrics")
        )
        for endpoint in self.endpoints:
            at = names.index(endpoint.name)
            for identifiers, is_weighted in [(plain[at], False), (weighted[at], True)]:
                for name, found in map(endpoint.function_for, identifiers):
                    name = f"weighted_{name}" if is_weighted else name
                    name = self._new_name(f"{endpoint.name}_{name}" if len(names) > 1 else name)
                    if not isinstance(found, metrics.Metric):
                        found = metrics.MeanMetricWrapper(found, name.strip("<>_").replace("<", ""))
                    endpoint.metrics.append((found, is_weighted))

    def _new_name(self, base: str) -> str:
        numbered = (f"{base}_{at}" if at else base for at in range(len(self.names) + 1))
        self.names.append(next(x for x in numbered if x not in self.names))
        return self.names[-1]

    def _measure(self, ranks: Ranks) -> tuple[list[Any], list[Any], list[Any]]:
        """The targets, the weights, and the batch's loss followed by the value for each name."""
        if ranks in self._measures:
            return self._measures[ranks]
        targets, weights, parts, values = [], [], [], []
        for endpoint, (target_rank, weight_rank) in zip(self.endpoints, ranks, strict=True):
            output, target, weight = endpoint.output, endpoint.target, None
            dtype = output.dtype.base_dtype
            if target is None:
                target = K.placeholder(None, target_rank, dtype, name=f"{endpoint.name}_target")
            if weight_rank is not None:
                weight = K.placeholder(None, weight_rank, dtype, name=f"{endpoint.name}_weights")
            targets.append(target)
            weights.append(weight)
            mask = None if mask_of(output) is None else math.cast(mask_of(output), dtype)
            if mask is not None:
                weight = mask if weight is None else mask * losses.aligned(weight, mask)
            with name_scope("loss"):
                parts.append(K.mean(endpoint.loss(target, output, sample_weight=weight)))
            values += [
                metric(target, output, sample_weight=weight if is_weighted else mask)
                for metric, is_weighted in endpoint.metrics
            ]
        with name_scope("loss"):
            terms = [x.weight * part for x, part in zip(self.endpoints, parts, strict=True)]
            terms += map(K.mean, self._penalties)
            total = math.add_n([math.cast(x, terms[0].dtype) for x in terms])
            size = self._batch_size()
            means = [mean(x, size) for mean, x in zip(self._means, [total, *parts], strict=False)]
        self._measures[ranks] = targets, weights, [total, *means, *values, *self._added.values()]
        return self._measures[ranks]

    def _batch_size(self) -> Any:
        first = self.model.inputs[0]
        return arrays.shape(first)[0] if first.shape.rank != 0 else 1

    def function(self, ranks: Ranks, trains: bool) -> Function:
        if (ranks, trains) not in self._functions:
            with building(self.total_loss):
                targets, weights, results = self._measure(ranks)
                updates = self._state_updates
                if trains:
                    results, updates = self._training_together(results)
                fed = [
                    x
                    for x, each in zip(targets, self.endpoints, strict=True)
                    if each.target is None
                ]
                inputs = [x for _, x in fed_inputs(self.model)]
                self._functions[ranks, trains] = Function(
                    [*inputs, *fed, *(x for x in weights if x is not None)],
                    [*results, basic.group(updates)],
                    len(results),
                )
        return self._functions[ranks, trains]

    def _training_together(self, results: list[Any]) -> tuple[list[Any], list[Any]]:
        """Every worker of a strategy gets the same results, so their callbacks decide alike."""
        reductions = [getattr(x.loss, "reduction", None) for x in self.endpoints]
        if self._replicas.num_workers > 1 and "sum" in reductions:
            raise NotImplementedError("Several workers need losses that are means, and not sums")
        with self._replicas.averaging():
            loss = self._replicas.weighted(results[0], self._batch_size())
            updates = self._training(loss)
            return self._replicas.mean([loss, *results[1:]]), updates

    @functools.cached_property
    def _agreement(self) -> list[Any]:
        with building(self.total_loss):
            return self._replicas.agree(self.model.weights)

    def agree(self) -> None:
        """Workers' weights can differ if made outside a strategy's scope, or if they are statistics."""
        if self._agreement:
            K.get_session(self._agreement).run(self._agreement)

    def _training(self, loss: Tensor) -> list[Any]:
        optimizer = self.model.optimizer
        if not self.trained:
            return self._updates
        with name_scope("training"):
            if isinstance(optimizer, optimizers.Optimizer):
                steps = optimizer.get_updates(loss=loss, params=self.trained)
            else:
                steps = [optimizer.minimize(loss, var_list=self.trained)]
                for variable in optimizer.variables():
                    track_variable(variable)
            return [
                *(variables.assign(*x) if isinstance(x, tuple) else x for x in steps),
                *self._updates,
            ]

    @functools.cached_property
    def _resets(self) -> tuple[Any, list[metrics.Metric]]:
        """One op for all metrics, but for those with a way of their own."""
        every = [*self._means, *self.metrics]
        own = [x for x in every if type(x).reset_states is not metrics.Metric.reset_states]
        state = [weight for x in every if x not in own for weight in x.weights]
        with building(self.total_loss):
            return basic.group(
                [x.assign(arrays.zeros(x.shape, x.dtype.base_dtype)) for x in state]
            ), own

    def reset(self) -> None:
        op, others = self._resets
        K.get_session([op]).run(op)
        for metric in others:
            metric.reset_states()
        self.is_carrying = False
