"""`tf.layers.Layer`: a Keras layer that gets its weights from `tf.get_variable`."""

from __future__ import annotations

from typing import Any

from graphc.graph import structure
from graphc.graph.collections import GraphKeys
from graphc.graph.graph import get_default_graph, graph_of, init_scope
from graphc.graph.variable import Variable
from graphc.tf.keras.backend import get_uid
from graphc.tf.keras.engine import layer as keras
from graphc.tf.variables import VariableScope, get_variable, variable_scope
from graphc.tf.variables.partitioned import parts_of


def _collect(key: str, items: list[Any], start: int = 0) -> None:
    """Add those that the collection does not have from `start` on."""
    if items:
        collection = get_default_graph().get_collection_ref(key)
        present = set(collection[start:])
        collection += [x for x in items if x not in present]


class Layer(keras.Layer):
    """Its losses and updates also go to the graph's collections.

    Its variable scope is `_scope`, or else is chosen when it is first called.
    """

    def __init__(
        self,
        trainable: bool = True,
        name: Any = None,
        dtype: Any = None,
        *,
        _scope: Any = None,
        _reuse: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, dtype, **kwargs)
        self._reuse = _reuse
        # By the id of each layer within this one, how many of its updates have been collected.
        self._collected: dict[int, int] = {}
        self._scope: Any = None
        if _scope:
            self._set_scope(_scope)

    def _choose_name(self, name: Any) -> str:
        kind = keras.to_snake_case(type(self).__name__)
        is_scope = isinstance(name, VariableScope)
        self._base_name = name.name if is_scope else name or kind
        return name if name and not is_scope else f"{kind}_{get_uid(kind)}"

    @property
    def scope_name(self) -> str:
        if self._scope is None:
            raise ValueError(f"Layer {self.name} has no scope until it is first called.")
        return self._scope.name

    def _set_scope(self, scope: Any = None) -> None:
        if self._scope is None:
            # A layer that reuses variables must find their scope, and not a fresh one.
            target = self._base_name if scope is None and self._reuse else scope
            with variable_scope(target, self._base_name) as self._scope:
                pass

    def _own_scope(self) -> variable_scope:
        self._set_scope()
        reuse = self.built or self._reuse
        return variable_scope(self._scope, reuse=reuse, auxiliary_name_scope=False)

    def _op_scope(self) -> str:
        return self._scope.original_name_scope

    def _make_weight(
        self, name: Any, shape: Any, dtype: Any, initializer: Any, regularizer: Any, **options: Any
    ) -> Any:
        version = get_default_graph().version
        with self._own_scope():
            weight = get_variable(name, shape, dtype, initializer, **options)
        for part in parts_of(weight) if regularizer else ():
            # A shared variable got its penalty when it was made.
            if not isinstance(part, Variable) or part.op.position > version:
                with init_scope():
                    self.add_loss(self._penalty(regularizer, part))
        return weight

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        count = len(self._losses)
        super().add_loss([x() if callable(x) else x for x in structure.flatten(losses)], inputs)
        _collect(GraphKeys.REGULARIZATION_LOSSES, [x.value for x in self._losses[count:]])

    def __call__(self, inputs: Any, *args: Any, scope: Any = None, **kwargs: Any) -> Any:
        with graph_of(structure.flatten(inputs)).as_default() as graph:
            start = 0
            if self._collected:
                _collect(GraphKeys.UPDATE_OPS, self._new_updates())
                start = len(graph.get_collection_ref(GraphKeys.UPDATE_OPS))
            self._set_scope(scope)
            with self._own_scope() as entered:
                if "scope" in self._call_parameters:
                    kwargs["scope"] = entered
                outputs = super().__call__(inputs, *args, **kwargs)
            _collect(GraphKeys.UPDATE_OPS, self._new_updates(), start)
        return outputs

    def _new_updates(self) -> list[Any]:
        """Going through all of `updates` at each call would take quadratic time."""
        found = []
        for layer, may_train in self._family().items():
            if layer._updates and (may_train or layer.stateful):
                found += [x.value for x in layer._updates[self._collected.get(id(layer), 0) :]]
                self._collected[id(layer)] = len(layer._updates)
        return found
