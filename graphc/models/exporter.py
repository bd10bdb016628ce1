"""From operations to a GraphDef. Branches and loop bodies become functions of its library."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from graphc.formats import protos
from graphc.graph import dtypes
from graphc.graph.dtypes import DType
from graphc.graph.graph import GRAPH_DEF_VERSION, Graph
from graphc.graph.registry import OPS
from graphc.graph.shapes import TensorShape
from graphc.graph.subgraph import Subgraph, ancestors
from graphc.graph.tensor import Operation, Tensor
from graphc.models import attributes
from graphc.models.output_names import output_names


def _dtype(tensor: Tensor) -> DType:
    """To TensorFlow, a resource variable's tensor and its copies are handles."""
    op = tensor.op
    source = op.inputs[tensor.value_index].op if op.type in ("Identity", "IdentityN") else op
    return dtypes.resource if source.type == "VarHandleOp" else tensor.dtype.base_dtype


def _shape(tensor: Tensor) -> TensorShape:
    return TensorShape(None) if _dtype(tensor) is dtypes.resource else tensor.shape


def _graph_edge(tensor: Tensor) -> str:
    return tensor.name if tensor.value_index else tensor.op.name


def _function_edge(tensor: Tensor) -> str:
    op, index = tensor.op, tensor.value_index
    *others, last = zip(op.op_def.outputs, output_names(op.type), strict=True)
    for argument, name in others:
        if index < (count := len(argument.dtypes(op.attributes))):
            return f"{op.name}:{name}:{index}"
        index -= count
    return f"{op.name}:{last[1]}:{index}"


class Writer:
    """Writes the nodes of the top level, or of one function."""

    def __init__(self, add_shapes: bool) -> None:
        self.graph_def = protos.GraphDef(versions={"producer": GRAPH_DEF_VERSION})
        self.nodes = self.graph_def.node
        self.subgraph: Subgraph | None = None
        self.edge: Callable[[Tensor], str] = _graph_edge
        self.functions: dict[str, Any] = {}
        self.add_shapes = add_shapes

    def export(self, operations: Iterable[Operation]) -> Any:
        for op in operations:
            if op.subgraph is None:
                self.write(op)
        self.graph_def.library.function.extend(self.functions.values())
        return self.graph_def

    def captured(self, tensor: Tensor) -> str:
        """The edge by which a branch or a loop gets `tensor`."""
        return self.edge(tensor)

    def captured_type(self, tensor: Tensor) -> DType:
        return _dtype(tensor)

    def value(self, tensor: Tensor, after: Sequence[Operation]) -> str:
        """The edge that has the value of `tensor` once those ops have run."""
        return self.edge(tensor)

    def write(self, op: Operation) -> None:
        count = {"If": 1, "While": len(op.outputs)}.get(op.type, len(op.inputs))
        taken, captured = op.inputs[:count], op.inputs[count:]
        after = op.sources
        inputs = [*(self.value(x, after) for x in taken), *map(self.captured, captured)]
        values = op.attributes
        if op.type == "If":
            inputs[0] = self._scalar(taken[0], inputs[0], f"{op.name}/predicate")
            values = {"Tcond": dtypes.bool, "Tin": [*map(self.captured_type, captured)]}
            values["Tout"] = op.attributes["Tout"]
        elif op.type == "While":
            values = {"T": [*map(_dtype, taken), *map(self.captured_type, captured)]}
        elif op.type == "IdentityN":
            values = {**values, "T": [*map(_dtype, op.outputs)]}
        elif op.type == "Identity":
            values = {**values, "T": _dtype(op.outputs[0])}
        if op.op_def is not OPS.get(op.type):  # It has a gradient function, which stays behind.
            values = {"_gradient_op_type": "CustomGradient", **values}
        # The owner of a subgraph waits for the outer operations that its own depend on.
        controls = [
            f"^{x.name}"
            for x in op.control_inputs
            if x.subgraph is op.subgraph and x.type != "Argument"
        ]
        node = self.nodes.add(name=op.name, op=op.type, input=inputs + controls, device=op.device)
        plain = {key: x for key, x in values.items() if not isinstance(x, Subgraph)}
        attributes.write(node, plain, op.op_def)
        for key, subgraph in op.attributes.items():
            if isinstance(subgraph, Subgraph):
                node.attr[key].func.name = self._function(op, key, subgraph)
        if self.add_shapes and op.outputs and op.type != "While":
            shapes = attributes.encode([_shape(x) for x in op.outputs])
            node.attr["_output_shapes"].CopyFrom(shapes)

    def _scalar(self, predicate: Tensor, edge: str, name: str) -> str:
        """To TensorFlow's If and While, [False] would be true."""
        if predicate.shape.rank == 0:
            return edge
        while name in predicate.graph:
            name += "_"
        node = self.nodes.add(name=name, op="Squeeze", input=[edge])
        node.attr["T"].type = dtypes.bool.as_datatype_enum
        return name if self.subgraph is None else f"{name}:output:0"

    def within(self, function: Any, subgraph: Subgraph, arguments: Mapping[Tensor, str]) -> Self:
        """A writer for a function's nodes."""
        inner = copy.copy(self)
        inner.nodes, inner.subgraph = function.node_def, subgraph
        inner.edge = lambda x: arguments.get(x) or inner.result_edge(x)
        return inner

    def result_edge(self, tensor: Tensor) -> str:
        return _function_edge(tensor)

    def _function(self, owner: Operation, key: str, subgraph: Subgraph) -> str:
        """Every function of an If or a While takes all that it captures. A loop's body hands it on."""
        captured, operations = subgraph.captures, subgraph.operations
        if owner.type in ("If", "While"):
            captured = owner.inputs[len(owner.outputs) if owner.type == "While" else 1 :]
        elif not owner.inputs:  # A one-shot iterator's function holds a copy of all that it needs.
            captured, operations = [], ancestors([x.op for x in subgraph.results], lambda _: True)
        arguments = {x: f"argument_{at}" for at, x in enumerate([*subgraph.parameters, *captured])}
        function = protos.FunctionDef()
        inner = self.within(function, subgraph, arguments)
        operations = [op for op in operations if op.type != "Argument"]
        for op in operations:
            inner.write(op)
        results = subgraph.results
        edges = [(inner.value(x, operations), _dtype(x)) for x in results]
        if key == "cond":
            edges = [
                (inner._scalar(results[0], edges[0][0], f"{owner.name}/predicate"), dtypes.bool)
            ]
        edges += [(inner.edge(x), self.captured_type(x)) for x in captured if key == "body"]
        signature = function.signature
        for tensor, name in arguments.items():
            signature.input_arg.add(name=name, type=self.captured_type(tensor).as_datatype_enum)
        for at, (edge, dtype) in enumerate(edges):
            signature.output_arg.add(name=f"result_{at}", type=dtype.as_datatype_enum)
            function.ret[f"result_{at}"] = edge
        for at, op in enumerate(_effects(operations, results)):
            signature.control_output.append(f"effect_{at}")
            function.control_ret[f"effect_{at}"] = op.name
        signature.is_stateful = True
        # TensorFlow has one library for all imports, in which a name must keep its meaning.
        digest = hashlib.sha256(function.SerializeToString(deterministic=True)).hexdigest()
        signature.name = f"{key}_{digest[:16]}"
        self.functions[signature.name] = function
        return str(signature.name)


def _effects(operations: Sequence[Operation], results: Sequence[Tensor]) -> list[Operation]:
    """Those that run although nothing uses them."""
    used = {x.op for x in results}
    for op in operations:
        used.update(op.sources)
    return [op for op in operations if op not in used]


def export_graph(graph: Graph, from_version: int | None = None, add_shapes: bool = False) -> Any:
    return Writer(add_shapes).export(graph.get_operations()[from_version:])


def export_operation(op: Operation) -> Any:
    writer = Writer(add_shapes=False)
    writer.write(op)
    return writer.nodes[-1]
