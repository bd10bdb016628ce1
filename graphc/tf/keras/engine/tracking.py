"""What a layer holds: weights, losses, updates, and other layers with theirs."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphc.graph import structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import get_default_graph
from graphc.graph.subgraph import ancestors
from graphc.graph.tensor import Tensor
from graphc.graph.variable import Variable
from graphc.tf.keras.backend import sessions

# These grow with every call and hold no layers, so searching them would take quadratic time.
_RECORDS = ("_inbound_nodes", "_outbound_nodes", "_losses", "_latest", "_updates", "_metrics")


# Most models have none, and are then spared a search at each call.
_WITH_LATEST_LOSSES: weakref.WeakSet[Tracking] = weakref.WeakSet()


def is_immediate() -> bool:
    """Whether a call's updates run by themselves, and its losses replace those of the last."""
    graph = get_default_graph()
    return graph.is_eager or graph.building_function


class Effect(NamedTuple):
    """A loss, update or metric. It is conditional if it belongs to one call and not to the weights."""

    value: Any
    is_conditional: bool


def _held(value: Any, kind: type) -> Iterator[Any]:
    if isinstance(value, kind):
        yield value
    elif structure.is_nested(value):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _held(item, kind)


def _relevant(effects: list[Effect], inputs: Any) -> list[Any]:
    if inputs is None:
        return [x.value for x in effects if not x.is_conditional]
    sources = {x.op for x in structure.flatten(inputs) if isinstance(x, Tensor)}
    first = min((op.position for op in sources), default=0)

    def follows(value: Any) -> bool:
        before = ancestors([getattr(value, "op", value)], lambda op: op.position >= first)
        return not sources.isdisjoint(before)

    return [x.value for x in effects if x.is_conditional and follows(x.value)]


class UnlessSet:
    """A property that yields to an attribute, for names that programs' subclasses also use."""

    def __init__(self, get: Callable[[Any], Any]) -> None:
        self._get = get

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else self._get(instance)


class Tracking:
    """Layers and variables count as held if an attribute has them, in lists and dicts too."""

    name: str
    built: bool
    stateful = False

    def __init__(self, trainable: bool) -> None:
        self._trainable = trainable
        self._trainable_weights: list[Any] = []
        self._non_trainable_weights: list[Any] = []
        self._losses: list[Effect] = []
        # The losses of its latest call that ran eagerly or in a traced function.
        self._latest: list[Effect] = []
        self._updates: list[Effect] = []
        self._metrics: list[Effect] = []

    def _attributes_of(self, kind: type) -> list[Any]:
        attributes = [x for name, x in vars(self).items() if name not in _RECORDS]
        return list(dict.fromkeys(_held(attributes, kind)))

    @property
    def _sublayers(self) -> list[Any]:
        return self._attributes_of(Tracking)

    _layers = UnlessSet(lambda self: self._sublayers)

    def _family(self) -> dict[Tracking, bool]:
        """This layer and all below it, parents first, each with whether it may be trained."""
        found: dict[Tracking, bool] = {}
        pending: list[tuple[Tracking, bool]] = [(self, True)]
        while pending:
            layer, may_train = pending.pop()
            if layer not in found:
                found[layer] = may_train and layer.trainable
                pending += [(inner, found[layer]) for inner in reversed(layer._sublayers)]
        return found

    @property
    def submodules(self) -> tuple[Any, ...]:
        return tuple(self._family())[1:]

    @property
    def trainable(self) -> bool:
        return self._trainable

    @trainable.setter
    def trainable(self, value: bool) -> None:
        for layer in self._family():
            layer._trainable = value

    def _own_weights(self, trainable: bool) -> list[Variable]:
        added = {*self._trainable_weights, *self._non_trainable_weights}
        others = [x for x in self._attributes_of(Variable) if x not in added]
        chosen = self._trainable_weights if trainable else self._non_trainable_weights
        return chosen + [x for x in others if x.trainable == trainable]

    @property
    def trainable_weights(self) -> list[Variable]:
        layers = [layer for layer, may_train in self._family().items() if may_train]
        return list(dict.fromkeys(x for layer in layers for x in layer._own_weights(True)))

    @property
    def non_trainable_weights(self) -> list[Variable]:
        found = []
        for layer, may_train in self._family().items():
            found += ([] if may_train else layer._own_weights(True)) + layer._own_weights(False)
        return list(dict.fromkeys(found))

    @property
    def weights(self) -> list[Variable]:
        return list(dict.fromkeys(self.trainable_weights + self.non_trainable_weights))

    variables = property(lambda self: self.weights)
    trainable_variables = property(lambda self: self.trainable_weights)
    non_trainable_variables = property(lambda self: self.non_trainable_weights)

    def count_params(self) -> int:
        if not self.built:
            raise ValueError(f"Layer {self.name} is not built yet, so it has no weights to count.")
        return sum(x.shape.num_elements() or 0 for x in self.weights)

    def get_weights(self) -> list[Any]:
        return sessions.batch_get_value(self.weights)

    def set_weights(self, weights: Sequence[Any]) -> None:
        own = self.weights
        if len(own) != len(weights):
            raise ValueError(
                f"Layer {self.name} has {len(own)} weights, but set_weights got {len(weights)}."
            )
        for variable, value in zip(own, weights, strict=True):
            if not variable.shape.is_compatible_with(np.shape(value)):
                raise ValueError(
                    f"Weight {variable.name} of layer {self.name} has shape {variable.shape}, "
                    f"but set_weights got {np.shape(value)}."
                )
        sessions.batch_set_value(zip(own, weights, strict=True))

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        """A callable is a loss of the weights, computed whenever `losses` is read."""
        for loss in structure.flatten(losses):
            if loss is not None:
                value = loss if callable(loss) else convert_to_tensor(loss)
                if inputs is not None and is_immediate() and not callable(value):
                    self._latest.append(Effect(value, False))
                    _WITH_LATEST_LOSSES.add(self)
                else:
                    self._losses.append(Effect(value, inputs is not None))

    def _own_losses(self, is_latest: bool) -> list[Effect]:
        if not (is_latest and self._latest):
            return self._losses
        return self._latest + [x for x in self._losses if not x.is_conditional]

    def _forget_latest_losses(self) -> None:
        for layer in self._family() if _WITH_LATEST_LOSSES else ():
            layer._latest.clear()
            _WITH_LATEST_LOSSES.discard(layer)

    def _all_losses(self) -> list[Effect]:
        is_latest = is_immediate()
        found = [
            Effect(x.value(), False) if callable(x.value) else x
            for layer in self._family()
            for x in sorted(layer._own_losses(is_latest), key=lambda x: callable(x.value))
        ]
        return [x for x in found if x.value is not None]

    def _all_updates(self) -> list[Effect]:
        family = self._family().items()
        return [x for layer, may in family if may or layer.stateful for x in layer._updates]

    @property
    def losses(self) -> list[Tensor]:
        return [x.value for x in self._all_losses()]

    @property
    def updates(self) -> list[Any]:
        return [x.value for x in self._all_updates()]

    def get_losses_for(self, inputs: Any) -> list[Tensor]:
        """Those that depend on `inputs`, or for None those that belong to no call."""
        return _relevant(self._all_losses(), inputs)

    def get_updates_for(self, inputs: Any) -> list[Any]:
        return _relevant(self._all_updates(), inputs)

    @property
    def metrics(self) -> list[Any]:
        return list(dict.fromkeys(x.value._metric_obj for y in self._family() for x in y._metrics))

    def get_metrics_for(self, inputs: Any) -> dict[Any, Tensor]:
        """The metrics that were added in calls on `inputs`, with their results."""
        found = _relevant([x for layer in self._family() for x in layer._metrics], inputs)
        return {x._metric_obj: x for x in found}
