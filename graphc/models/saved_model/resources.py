"""Writing the variables that a branch or a loop updates as TensorFlow's resource variables.

Its functions cannot take a reference to any other kind.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from graphc.graph import dtypes
from graphc.graph.dtypes import DType
from graphc.graph.registry import OPS
from graphc.graph.tensor import Operation, Tensor
from graphc.models import attributes
from graphc.models.exporter import Writer
from graphc.models.meta_graphs import VARIABLE_KEYS, VariableDef

# The twins that are not named "Resource" and then the op's type.
_TWINS = {
    "Assign": "AssignVariableOp",
    "AssignAdd": "AssignAddVariableOp",
    "AssignSub": "AssignSubVariableOp",
    "IsVariableInitialized": "VarIsInitializedOp",
}


class ResourceWriter(Writer):
    def __init__(self, operations: Sequence[Operation]) -> None:
        super().__init__(add_shapes=True)
        inside = [x for op in operations if op.type in ("If", "While") for x in op.writes]
        self.resources = {x for x in inside if x.type in ("Variable", "VariableV2")}
        self._numbers = itertools.count()

    def _is_handle(self, tensor: Tensor) -> bool:
        return tensor.is_live and tensor.variable in self.resources

    def _handle(self, tensor: Tensor) -> str:
        """A function has an argument for each of the variable's tensors that it captures."""
        assert tensor.variable is not None
        is_argument = self.subgraph is not None and tensor.is_live
        return self.edge(tensor if is_argument else tensor.variable.outputs[0])

    def _controls(self, after: Sequence[Operation]) -> list[str]:
        names = (x.name for x in after if x.subgraph is self.subgraph and x.type != "Argument")
        return [f"^{name}" for name in dict.fromkeys(names)]

    def _read(self, name: str, tensor: Tensor, controls: list[str]) -> str:
        node = self.nodes.add(
            name=name, op="ReadVariableOp", input=[self._handle(tensor), *controls]
        )
        node.attr["dtype"].type = tensor.dtype.base_dtype.as_datatype_enum
        return name if self.subgraph is None else f"{name}:value:0"

    def captured_type(self, tensor: Tensor) -> DType:
        return dtypes.resource if self._is_handle(tensor) else super().captured_type(tensor)

    def captured(self, tensor: Tensor) -> str:
        return self._handle(tensor) if self._is_handle(tensor) else self.edge(tensor)

    def value(self, tensor: Tensor, after: Sequence[Operation]) -> str:
        if not self._is_handle(tensor):
            return self.edge(tensor)
        name = f"{tensor.op.name}/ReadResource_{next(self._numbers)}"
        return self._read(name, tensor, self._controls(after))

    def result_edge(self, tensor: Tensor) -> str:
        is_read = tensor.variable in self.resources
        return f"{tensor.op.name}:value:0" if is_read else super().result_edge(tensor)

    def write(self, op: Operation) -> None:
        if op in self.resources:
            node = self.nodes.add(name=op.name, op="VarHandleOp", device=op.device)
            values = {key: op.attributes[key] for key in ("dtype", "shape")}
            attributes.write(node, values | {"shared_name": op.name}, OPS[node.op])
        elif op.outputs and self._is_handle(op.outputs[0]):
            self._read(op.name, op.outputs[0], [])
        elif any(self._references(op)):
            self._write_twin(op)
        else:
            super().write(op)

    def _references(self, op: Operation) -> list[bool]:
        """For each input that must be a variable, whether it is one of the resources."""
        if not any(x.access for x in op.op_def.inputs):
            return []
        groups = op.op_def.grouped(op, op.inputs)
        return [x.variable in self.resources for a, group in groups if a.access for x in group]

    def _write_twin(self, op: Operation) -> None:
        """An update of a resource has no result, so a read after it takes the op's name."""
        twin = OPS.get(_TWINS.get(op.type, f"Resource{op.type}"))
        if twin is None or not all(self._references(op)):
            raise NotImplementedError(
                f"a SavedModel cannot hold the {op.type} op {op.name}, "
                "because a branch or a loop updates one of its variables too"
            )
        after = op.sources
        inputs = [
            self._handle(x) if argument.access else self.value(x, after)
            for argument, group in op.op_def.grouped(op, op.inputs)
            for x in group
        ]
        name = op.name if twin.outputs else f"{op.name}/{twin.name}"
        node = self.nodes.add(name=name, op=twin.name, input=inputs + self._controls(after))
        known = attributes.declared(twin).keys() - {"validate_shape"}
        values = {"dtype": op.attributes.get("T"), **op.attributes}
        attributes.write(node, {key: x for key, x in values.items() if key in known}, twin)
        if not twin.outputs:
            self._read(op.name, op.inputs[0], [f"^{name}"])

    def mark_resources(self, meta: Any) -> None:
        """Say so in the meta graph's collections of variables."""
        names = {x.outputs[0].name for x in self.resources}
        for key in meta.collection_def.keys() & set(VARIABLE_KEYS):
            entries = meta.collection_def[key].bytes_list.value
            for at, variable in enumerate(map(VariableDef.FromString, entries)):
                if variable.variable_name in names:
                    variable.is_resource = True
                    variable.initializer_name += "/AssignVariableOp"
                    entries[at] = variable.SerializeToString()
