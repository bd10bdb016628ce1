"""From operations to a GraphDef. Branches and loop bodies become functions of its library."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

from graphc.formats import protos
from graphc.graph import dtypes
from graphc.graph.dtypes import DType
from graphc.graph.graph import GRAPH_DEF_VERSION, Graph
from graphc.graph.registry import OPS
from graphc.graph.subgraph import Subgraph, ancestors
from graphc.graph.tensor import Operation, Tensor
from graphc.models import attributes
from graphc.models.output_names import output_names


def _dtype(tensor: Tensor) -> DType:
    return dtypes.resource if tensor.op.type == "VarHandleOp" else tensor.dtype.base_dtype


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


class _Writer:
    """Writes the nodes of the top level, or of one function."""

    def __init__(
        self, nodes: Any, edge: Callable[[Tensor], str], functions: dict[str, Any], add_shapes: bool
    ) -> None:
        self.nodes = nodes
        self.edge = edge
        self.functions = functions
        self.add_shapes = add_shapes

    def write(self, op: Operation) -> None:
        inputs = [self.edge(x) for x in op.inputs]
        values = op.attributes
        if op.type == "If":
            inputs[0] = self._scalar(op.inputs[0], f"{op.name}/predicate")
            values = {"Tcond": dtypes.bool, "Tin": [*map(_dtype, op.inputs[1:])]}
            values["Tout"] = op.attributes["Tout"]
        elif op.type == "While":
            values = {"T": [*map(_dtype, op.inputs)]}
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
            shapes = attributes.encode([x.shape for x in op.outputs])
            node.attr["_output_shapes"].CopyFrom(shapes)

    def _scalar(self, predicate: Tensor, name: str) -> str:
        """To TensorFlow's If and While, [False] would be true."""
        if predicate.shape.rank == 0:
            return self.edge(predicate)
        while name in predicate.graph:
            name += "_"
        node = self.nodes.add(name=name, op="Squeeze", input=[self.edge(predicate)])
        node.attr["T"].type = dtypes.bool.as_datatype_enum
        return name if self.edge is _graph_edge else f"{name}:output:0"

    def _function(self, owner: Operation, key: str, subgraph: Subgraph) -> str:
        """Every function of an If or a While takes all that it captures. A loop's body hands it on."""
        captured, operations = subgraph.captures, subgraph.operations
        if owner.type in ("If", "While"):
            captured = owner.inputs[len(owner.outputs) if owner.type == "While" else 1 :]
        elif not owner.inputs:  # A one-shot iterator's function holds a copy of all that it needs.
            captured, operations = [], ancestors([x.op for x in subgraph.results], lambda _: True)
        arguments = {x: f"argument_{at}" for at, x in enumerate([*subgraph.parameters, *captured])}
        function = protos.FunctionDef()
        inner = _Writer(
            function.node_def,
            lambda x: arguments.get(x) or _function_edge(x),
            self.functions,
            self.add_shapes,
        )
        operations = [op for op in operations if op.type != "Argument"]
        for op in operations:
            inner.write(op)
        results = subgraph.results + (captured if key == "body" else [])
        edges = (
            [inner._scalar(results[0], f"{owner.name}/predicate")]
            if key == "cond"
            else map(inner.edge, results)
        )
        signature = function.signature
        for tensor, name in arguments.items():
            signature.input_arg.add(name=name, type=_dtype(tensor).as_datatype_enum)
        for at, (tensor, edge) in enumerate(zip(results, edges, strict=True)):
            signature.output_arg.add(name=f"result_{at}", type=_dtype(tensor).as_datatype_enum)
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
        used.update([x.op for x in op.inputs], op.control_inputs)
    return [op for op in operations if op not in used]


def export_graph(graph: Graph, from_version: int | None = None, add_shapes: bool = False) -> Any:
    graph_def = protos.GraphDef(versions={"producer": GRAPH_DEF_VERSION})
    writer = _Writer(graph_def.node, _graph_edge, {}, add_shapes)
    for op in graph.get_operations()[from_version:]:
        if op.subgraph is None:
            writer.write(op)
    for function in writer.functions.values():
        graph_def.library.function.append(function)
    return graph_def


def export_operation(op: Operation) -> Any:
    nodes = protos.GraphDef().node
    _Writer(nodes, _graph_edge, {}, add_shapes=False).write(op)
    return nodes[-1]
