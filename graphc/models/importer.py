"""From a GraphDef to operations."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from graphc.formats import protos
from graphc.graph import dtypes, errors
from graphc.graph.conversion import convert_to_tensor, to_filled_array
from graphc.graph.graph import Graph, graph_of
from graphc.graph.registry import OPS, OpDef
from graphc.graph.shapes import TensorShape, unknown_shape
from graphc.graph.subgraph import Subgraph, reached_by_gradient
from graphc.graph.subgraph import walk as walk_operations
from graphc.graph.tensor import Operation, Tensor
from graphc.models import attributes
from graphc.models.dataflow import structure
from graphc.models.functions import Library, function_attributes, split_inputs
from graphc.models.nodes import ALIAS, Block, Node, Output, walk
from graphc.models.stand_ins import stand_in
from graphc.ops.control.build import add_parameter, build_if, build_while
from graphc.ops.data.definition import captures_input

VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
# Older names of ops that mean the same.
_RENAMED = {"Variable": "VariableV2", "PlaceholderV2": "Placeholder", "RefIdentity": "Identity"}
# Up to this version, a placeholder of unknown shape was written with a scalar's.
_LAST_AMBIGUOUS_SHAPE_VERSION = 21


def read_graph_def(path: str | os.PathLike[str]) -> Any:
    """The GraphDef in a binary or text file."""
    graph_def = protos.read_message(path, protos.GraphDef)
    if not graph_def.node or not all(node.name and node.op for node in graph_def.node):
        raise ValueError(f"{path} is empty, or is not a GraphDef")
    return graph_def


def as_own_graph_def(graph_def: Any) -> Any:
    """TensorFlow's own GraphDef class is another one, for the same bytes."""
    if isinstance(graph_def, protos.GraphDef):
        return graph_def
    if type(graph_def).__name__ != "GraphDef":
        raise TypeError(f"graph_def must be a GraphDef proto, not {type(graph_def).__name__}.")
    return protos.GraphDef.FromString(graph_def.SerializeToString())


def _definition(node: Node) -> OpDef:
    definition = OPS.get(_RENAMED.get(node.op, node.op))
    if definition is None or node.op == "Argument":
        raise NotImplementedError
    if any("Callable" in x for x in attributes.declared(definition).values()):
        raise NotImplementedError("a Python function, which a file cannot hold")
    return definition


def _read_attributes(
    nodes: Iterable[Node], op_list: Mapping[str, Any] | None = None
) -> dict[Node, dict[str, Any]]:
    """Every node's attributes, or one error that lists all that graphc does not support."""
    found: dict[Node, dict[str, Any]] = {}
    unsupported: dict[str, list[str]] = {}

    def read(node: Node) -> list[tuple[str, str]]:
        """What it and its blocks lack, and where, unless a stand-in can take its place."""
        lacking = [x for block in node.blocks for inner in block.nodes for x in read(inner)]
        try:
            if node.op != ALIAS and not (node.blocks and node.op in ("If", "While")):
                found[node] = attributes.read(node, _definition(node))
        except NotImplementedError as error:
            lacking.insert(0, (f"{node.op} with {error}" if error.args else node.op, node.name))
        except ValueError as error:
            raise ValueError(f"Node '{node.name}': {error}") from None
        if lacking and op_list is not None and (values := stand_in(node, lacking[0][0], op_list)):
            found[node] = values
            return []
        return lacking

    for node in nodes:
        for what, name in read(node):
            unsupported.setdefault(what, []).append(name)
    if unsupported:
        lines = [
            f"\n  {what}: '{names[0]}'" + f" and {len(names) - 1} more" * (len(names) > 1)
            for what, names in sorted(unsupported.items())
        ]
        kinds = ", ".join(sorted(unsupported))
        message = f"The graph uses ops that graphc does not support: {kinds}{''.join(lines)}"
        raise errors.NotFoundError(None, None, message)
    return found


def _check_no_shared_variables(found: Mapping[Node, Mapping[str, Any]]) -> None:
    """In TensorFlow, two nodes with one shared name are one variable."""
    owners: dict[tuple[str, str], Node] = {}
    for node, values in found.items():
        if node.op in VARIABLES:
            key = values.get("container", ""), values.get("shared_name") or node.name
            if (first := owners.setdefault(key, node)) is not node:
                message = f"'{first.name}' and '{node.name}' share one variable, '{key[1]}'"
                raise errors.UnimplementedError(None, None, message)


def _watch(gradients: Operation) -> None:
    """Do for an imported Gradients op what `tf.gradients` does for a new one."""
    ys, _, xs, stop, *_ = (x for _, x in gradients.op_def.grouped(gradients, gradients.inputs))
    for op in walk_operations({x.op for x in reached_by_gradient(ys, set(stop))}):
        if "_gradient_op_type" in op.attributes:
            message = (
                f"'{gradients.name}' needs the gradient function of '{op.name}', which files omit"
            )
            raise errors.UnimplementedError(None, None, message)
    gradients.graph.watched.update(xs, stop)


def _is_handle(tensor: Tensor) -> bool:
    return tensor.op.type == "VarHandleOp"


def _copies_a_handle(node: Node, inputs: Sequence[Tensor]) -> bool:
    """A resource variable's handle is the variable's own tensor here, so its copies must be too."""
    return node.op in ("Identity", "IdentityN") and any(map(_is_handle, inputs))


class _Builder:
    def __init__(
        self,
        graph: Graph,
        nodes: Sequence[Node],
        input_map: Mapping[Output, Tensor],
        version: int,
        op_list: Mapping[str, Any] | None,
    ) -> None:
        self.graph = graph
        self.input_map = input_map
        self.version = version
        self.attributes = _read_attributes(nodes, op_list)
        _check_no_shared_variables(self.attributes)
        self.prefix = f"{graph.get_name_scope()}/".lstrip("/")
        self.reserved = {self.prefix + node.name for node in walk(nodes)}
        self.outputs: dict[str, Sequence[Tensor]] = {}
        # What depending on a node means.
        self.operations: dict[str, list[Operation]] = {}
        # The control inputs of an alias, which pass to those that use it.
        self.inherited: dict[str, list[Operation]] = {}

    def tensor(self, output: Output) -> Tensor:
        if output.port >= len(self.outputs.get(output.node, ())):
            raise ValueError(f"'{output}' is not in graph_def")
        return self.outputs[output.node][output.port]

    def input(self, output: Output) -> Tensor:
        tensor = self.tensor(output)
        mapped = self.input_map.get(output, tensor)
        if mapped.dtype.base_dtype is not tensor.dtype.base_dtype:
            raise ValueError(f"input_map gives {mapped!r} for {tensor!r}, which has another dtype")
        return mapped

    def controls(self, names: Iterable[str], inputs: Iterable[Output | None]) -> list[Operation]:
        found = [op for x in inputs if x for op in self.inherited.get(x.node, ())]
        for name in names:
            if name not in self.operations:
                raise ValueError(f"'^{name}' is not in graph_def")
            # A replaced placeholder must not run: nothing feeds it.
            mapped = self.input_map.get(Output(name))
            replaced = mapped is not None and self.outputs[name][0].op.type == "Placeholder"
            found += [mapped.op] if mapped is not None and replaced else self.operations[name]
        return list(dict.fromkeys(found))

    def unique(self, name: str) -> str:
        name = self.prefix + name
        if name not in self.graph:
            return name
        others = (f"{name}_{count}" for count in itertools.count(1))
        return next(x for x in others if x not in self.graph and x not in self.reserved)

    def _define(self, name: str, op: Operation) -> None:
        self.outputs[name], self.operations[name] = op.outputs, [op]
        self.inherited.pop(name, None)

    def build(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            try:
                inputs = [self.input(x) for x in node.inputs]
                controls = self.controls(node.controls, node.inputs)
            except ValueError as error:
                raise ValueError(f"Node '{node.name}' has a bad input: {error}") from None
            if node.op == ALIAS:
                self.outputs[node.name], self.inherited[node.name] = inputs, controls
                self.operations[node.name] = [*(x.op for x in inputs), *controls]
            elif node.blocks and node.op != "Unsupported":
                with self.graph.control_dependencies(controls):
                    make = {"If": self._if, "While": self._while}.get(node.op, self._dataset)
                    self._define(node.name, make(node, inputs))
            else:
                self._define(node.name, self._operation(node, inputs, controls))
                if _copies_a_handle(node, inputs):
                    pairs = zip(inputs, self.outputs[node.name], strict=True)
                    self.outputs[node.name] = [x if _is_handle(x) else y for x, y in pairs]
                    self.inherited[node.name] = self.operations[node.name]

    def _fill(self, subgraph: Subgraph, block: Block) -> tuple[list[Any], list[Operation]]:
        """Build a block's nodes. Gives its results, and the operations that must run too."""
        with subgraph.entered():
            self.build(block.nodes)
        results = [x and self.input(x) for x in block.results]
        return results, self.controls(block.targets, block.results)

    def _extra(self, op: str, owner: Node, inputs: list[Tensor], **values: Any) -> Tensor:
        name = self.unique(f"{owner.name}/{op}")
        return OPS[op].create_checked(self.graph, name, inputs, values).outputs[0]

    def _truth(self, x: Tensor, owner: Node) -> Tensor:
        return x if x.dtype.is_bool else self._extra("Cast", owner, [x], DstT=dtypes.bool)

    def _stand_in(self, x: Tensor, owner: Node) -> Tensor:
        shape = [size or 0 for size in x.shape.sizes or ()]
        zeros = to_filled_array(np.empty(0, x.dtype.numpy), shape)
        return self._extra("Const", owner, [], value=zeros, dtype=x.dtype)

    def _if(self, node: Node, inputs: list[Tensor]) -> Operation:
        branches = [Subgraph(self.graph) for _ in node.blocks]
        results, targets = zip(*map(self._fill, branches, node.blocks), strict=True)
        if len(results[0]) != len(results[1]):
            raise ValueError(f"The branches of '{node.name}' have different numbers of results")
        for at, branch in enumerate(branches):
            pairs = zip(results[at], results[1 - at], strict=True)
            filled = [self._stand_in(other, node) if x is None else x for x, other in pairs]
            branch.close(filled, targets[at])
        return build_if(self.unique(node.name), self._truth(inputs[0], node), *branches)

    def _while(self, node: Node, inputs: list[Tensor]) -> Operation:
        initial = inputs[: len(node.blocks[0].parameters)]
        cond, body = Subgraph(self.graph), Subgraph(self.graph)
        for subgraph, block in zip((cond, body), node.blocks, strict=True):
            for name, tensor in zip(block.parameters, initial, strict=True):
                # The file does not say which sizes stay the same. Lowering finds out.
                shape = unknown_shape(tensor.shape.rank)
                parameter = add_parameter(subgraph, tensor.dtype, shape, self.unique(name))
                self._define(name, parameter.op)
            results, targets = self._fill(subgraph, block)
            with subgraph.entered():
                results = [self._truth(results[0], node)] if subgraph is cond else results
            subgraph.close(results, targets)
        return build_while(self.unique(node.name), initial, cond, body)

    def _dataset(self, node: Node, inputs: list[Tensor]) -> Operation:
        """Its functions capture other tensors than the file's did: their own constants, for one."""
        definition, values = _definition(node), dict(self.attributes[node])
        groups = split_inputs(node, inputs)
        for key, block in zip(function_attributes(node), node.blocks, strict=True):
            values[key] = subgraph = Subgraph(self.graph)
            shapes = inputs[0].op.attributes.get("output_shapes", ()) if inputs else ()
            if key not in ("f", "predicate") or len(shapes) != len(block.parameters):
                shapes = [None] * len(block.parameters)
            for name, enum, shape in zip(block.parameters, block.types, shapes, strict=True):
                parameter = add_parameter(subgraph, dtypes.as_dtype(enum), shape, self.unique(name))
                self._define(name, parameter.op)
            subgraph.close(*self._fill(subgraph, block))
            for argument in definition.inputs:
                if argument.name == captures_input(key, groups):
                    groups[argument.name] = subgraph.captures
                    values[argument.type] = [x.dtype.base_dtype for x in subgraph.captures]
        inputs = [x for group in groups.values() for x in group]
        return definition.create_checked(self.graph, self.unique(node.name), inputs, values)

    def _operation(self, node: Node, inputs: list[Tensor], controls: list[Operation]) -> Operation:
        definition, values = _definition(node), dict(self.attributes[node])
        ambiguous = node.op == "Placeholder" and self.version <= _LAST_AMBIGUOUS_SHAPE_VERSION
        if (ambiguous or node.op == "Variable") and values.get("shape") == []:
            values["shape"] = TensorShape(None)
        if _copies_a_handle(node, inputs):
            values.pop("T", None)
        name = self.unique(node.name)
        op = definition.create_checked(self.graph, name, inputs, values, controls)
        op.device = node.device or op.device
        if op.type == "Gradients":
            _watch(op)
        if "_output_shapes" in node.attributes and not self.input_map:
            shapes = node.attributes["_output_shapes"].list.shape
            for tensor, shape in zip(op.outputs, shapes, strict=False):
                if tensor.shape.is_compatible_with(shape):
                    tensor.set_shape(shape)
        return op

    def element(self, name: str) -> Tensor | Operation:
        if not isinstance(name, str):
            raise TypeError("return_elements must be a list of strings.")
        if ":" in name:
            return self.input(Output.parse(name))
        if name not in self.operations:
            raise ValueError(f"Requested return node '{name}' not found in graph def")
        return self.operations[name][0]


def import_operation(
    graph: Graph, op_type: str, name: str, inputs: Sequence[Tensor], values: Mapping[str, Any]
) -> Operation:
    node = Node(name, op_type, [], [], values)
    decoded = _read_attributes([node])[node]
    return _definition(node).create_checked(graph, name, inputs, decoded)


def import_graph_def(
    graph_def: Any,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Iterable[str] | None = None,
    name: str | None = None,
    op_dict: Any = None,
    producer_op_list: Any = None,
    *,
    op_list: Mapping[str, Any] | None = None,
) -> list[Any] | None:
    """Add `graph_def` to the default graph, which stays as it was if that fails.

    With `op_list`, a meta graph's OpDefs by name, an unsupported op fails only when it is run.
    """
    graph_def, input_map = as_own_graph_def(graph_def), input_map or {}
    if not isinstance(input_map, Mapping) or not all(isinstance(x, str) for x in input_map):
        raise TypeError("input_map must be a dictionary mapping strings to Tensor objects.")
    names = {node.name for node in graph_def.node}
    if missing := [key for key in input_map if Output.parse(key).node not in names]:
        raise ValueError(f"Attempted to map inputs that were not found in graph_def: {missing}")
    library = Library(graph_def.library, op_list)
    nodes = structure(library.expand(map(Node.from_proto, graph_def.node)))
    graph = graph_of(input_map.values())
    with graph.all_or_nothing(), graph.as_default():
        with graph.name_scope("import" if name is None else name):
            with graph.name_scope("_inputs" if graph.get_name_scope() else None):
                mapped = {Output.parse(x): convert_to_tensor(input_map[x]) for x in input_map}
            builder = _Builder(graph, nodes, mapped, graph_def.versions.producer, op_list)
        builder.build(nodes)
        for output in mapped:
            builder.input(output)
        return None if return_elements is None else [builder.element(x) for x in return_elements]
