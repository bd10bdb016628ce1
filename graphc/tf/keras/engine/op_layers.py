"""The layers that a functional model makes of what its author wrote between layers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from graphc.graph import structure
from graphc.graph.graph import get_default_graph
from graphc.graph.subgraph import ancestors, subgraphs_of
from graphc.graph.tensor import Operation, Tensor
from graphc.tf import basic
from graphc.tf.keras.backend import sessions
from graphc.tf.keras.engine.layer import Layer
from graphc.tf.keras.engine.nodes import Node, history_of
from graphc.tf.keras.engine.options import REQUIRED, StandardLayer


class TensorFlowOpLayer(Layer):
    """One op. `constants` has, by position, its inputs that do not come from other layers."""

    def __init__(
        self, node_def: Any, name: str, constants: Mapping[Any, Any] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(name=f"tf_op_layer_{name}", **kwargs)
        self._op, self.built = node_def, True
        self.constants = {int(at): value for at, value in (constants or {}).items()}

    @property
    def node_def(self) -> Any:
        from google.protobuf import json_format

        from graphc.formats import protos

        if not isinstance(self._op, Operation):
            return json_format.ParseDict(self._op, protos.NodeDef())
        if subgraphs_of(self._op):
            raise NotImplementedError(
                f"A model cannot be saved or called again with the {self._op.type} op "
                f"{self._op.name} between its layers. Put that in a Lambda layer."
            )
        return self._op.node_def

    def call(self, inputs: Any) -> Any:
        node, operands = self.node_def, structure.flatten(inputs)
        for at, value in sorted(self.constants.items()):
            operands.insert(at, self._as_operand(node, at, value))
        name = node.name.rpartition("/")[2]
        op = get_default_graph().create_op(node.op, operands, name=name, attrs=node.attr)
        return op.outputs[0] if len(op.outputs) == 1 else op.outputs

    @staticmethod
    def _as_operand(node: Any, position: int, value: Any) -> Tensor:
        """A config holds plain numbers, whose type follows from the op's."""
        from graphc.graph.registry import OPS
        from graphc.models import attributes

        if isinstance(value, Tensor):
            return value
        definition = OPS[node.op]
        known = {key: attributes.decode(x) for key, x in node.attr.items()}
        types = [x for each in definition.inputs for x in each.dtypes(definition.defaults | known)]
        return basic.constant(value, types[position].base_dtype)

    def get_config(self) -> dict[str, Any]:
        from google.protobuf import json_format

        values = {at: sessions.get_value(x) for at, x in self.constants.items()}
        return {
            **super().get_config(),
            "name": self.name.removeprefix("tf_op_layer_"),
            "node_def": json_format.MessageToDict(self.node_def),
            "constants": values,
        }


def _is_constant(op: Operation) -> bool:
    source = op.inputs[0] if op.type == "Identity" else op.outputs[0]
    return op.type in ("Const", "PlaceholderWithDefault") or source.variable is not None


def record_raw_ops(tensors: Iterable[Any]) -> None:
    """Make a layer of each op between `tensors` and the layers that they come from."""

    def is_raw(op: Operation) -> bool:
        return bool(op.outputs) and not any(map(history_of, op.outputs)) and not _is_constant(op)

    for op in ancestors([x.op for x in tensors if isinstance(x, Tensor)], is_raw):
        if op.type == "Placeholder":
            raise ValueError(f"Graph disconnected: {op.name} does not come from keras.Input.")
        constants = {at: x for at, x in enumerate(op.inputs) if not history_of(x)}
        layer = TensorFlowOpLayer(op, op.name, constants)
        Node(layer, list(filter(history_of, op.inputs)), op.outputs, {})


class AddLoss(StandardLayer):
    _options = {"unconditional": False}

    def call(self, inputs: Any) -> Any:
        self.add_loss(inputs)
        return inputs


class AddMetric(StandardLayer):
    _options = {"aggregation": REQUIRED, "metric_name": REQUIRED}

    def call(self, inputs: Any) -> Any:
        self.add_metric(inputs, self.aggregation, self.metric_name)
        return inputs
