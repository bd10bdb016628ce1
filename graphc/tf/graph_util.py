"""`tf.graph_util`: GraphDefs cut down for inference."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from graphc.formats import protos
from graphc.graph.shapes import TensorShape
from graphc.models import attributes
from graphc.models.functions import functions_called_by
from graphc.models.importer import VARIABLES, as_own_graph_def, import_graph_def
from graphc.models.nodes import Output

__all__ = [
    "convert_variables_to_constants",
    "extract_sub_graph",
    "import_graph_def",
    "remove_training_nodes",
    "tensor_shape_from_node_def_name",
]


def _source(edge: str) -> str:
    return Output.parse(edge.removeprefix("^")).node


def _colocated(node: Any) -> list[str]:
    names = node.attr["_class"].list.s if "_class" in node.attr else []
    return [name.decode().removeprefix("loc:@") for name in names]


def _reachable(roots: Iterable[str], edges: Mapping[str, Sequence[str]]) -> set[str]:
    found, pending = set[str](), list(roots)
    while pending:
        if (name := pending.pop()) in edges and name not in found:
            found.add(name)
            pending += edges[name]
    return found


def _with_nodes(graph_def: Any, nodes: Sequence[Any]) -> Any:
    """A GraphDef of these nodes, with the functions that they need."""
    functions = graph_def.library.function
    calls = {x.signature.name: functions_called_by(x.node_def) for x in functions}
    needed = _reachable(functions_called_by(nodes), calls)
    result = protos.GraphDef(node=nodes, versions=graph_def.versions)
    for function in functions:
        if function.signature.name in needed:
            result.library.function.append(function)
    return result


def extract_sub_graph(graph_def: Any, dest_nodes: Iterable[str]) -> Any:
    """The named nodes, and all that they depend on."""
    graph_def = as_own_graph_def(graph_def)
    if isinstance(dest_nodes, str):
        raise TypeError("dest_nodes must be a list.")
    edges = {x.name: [*map(_source, x.input), *_colocated(x)] for x in graph_def.node}
    roots = list(dest_nodes)
    for name in roots:
        if name not in edges:
            raise AssertionError(f"{name} is not in graph")
    kept = _reachable(roots, edges)
    return _with_nodes(graph_def, [node for node in graph_def.node if node.name in kept])


def _rewrite(node: Any, op: str, **values: Any) -> None:
    node.op = op
    node.ClearField("attr")
    for key, value in values.items():
        node.attr[key].CopyFrom(attributes.encode(value))


def _read_constant(graph_def: Any, node: Any) -> None:
    """Turn a read through a resource variable's handle into the plain op."""
    values = {key: attributes.decode(x) for key, x in node.attr.items() if not key.startswith("_")}
    if node.op == "ReadVariableOp":
        _rewrite(node, "Identity", T=values["dtype"])
        return
    if node.op not in ("ResourceGather", "ResourceGatherNd"):
        raise NotImplementedError(
            f"{node.op} '{node.name}' needs a variable's handle, so that variable cannot be frozen"
        )
    types = {"Tparams": values["dtype"], "Tindices": values["Tindices"]}
    if node.op == "ResourceGatherNd":
        _rewrite(node, "GatherNd", **types)
        return
    axis = np.array(values.get("batch_dims", 0), np.int32)
    _rewrite(graph_def.node.add(name=f"{node.name}/axis"), "Const", dtype=axis.dtype, value=axis)
    _rewrite(node, "GatherV2", Taxis=axis.dtype, batch_dims=int(axis), **types)
    node.input.insert(2, f"{node.name}/axis")


def convert_variables_to_constants(
    sess: Any,
    input_graph_def: Any,
    output_node_names: Iterable[str],
    variable_names_whitelist: Collection[str] | None = None,
    variable_names_blacklist: Collection[str] | None = None,
) -> Any:
    """What the outputs need, with each variable replaced by the value that it has in `sess`."""
    graph_def = extract_sub_graph(input_graph_def, output_node_names)
    variables = [
        node
        for node in graph_def.node
        if node.op in VARIABLES
        and (variable_names_whitelist is None or node.name in variable_names_whitelist)
        and node.name not in (variable_names_blacklist or ())
    ]
    handles = {node.name for node in variables if node.op == "VarHandleOp"}
    values = sess.run([f"{node.name}:0" for node in variables]) if variables else []
    for node, value in zip(variables, values, strict=True):
        dtype = attributes.decode(node.attr["dtype"])
        _rewrite(node, "Const", dtype=dtype, value=np.asarray(value, dtype.numpy))
    for node in [x for x in graph_def.node if not handles.isdisjoint(x.input)]:
        _read_constant(graph_def, node)
    return graph_def


def remove_training_nodes(input_graph: Any, protected_nodes: Collection[str] | None = None) -> Any:
    """Without CheckNumerics, and without the identities that no control edge touches."""
    graph_def = as_own_graph_def(input_graph)
    protected = {
        *(protected_nodes or ()),
        *(x for node in graph_def.node for x in _colocated(node)),
    }
    waited_for = {edge[1:] for node in graph_def.node for edge in node.input if edge[0] == "^"}
    spliced = {
        node.name: node
        for node in graph_def.node
        if len(node.input) == 1
        and node.name not in protected
        and (node.op == "CheckNumerics" or (node.op == "Identity" and node.name not in waited_for))
    }

    def bypass(edge: str) -> str:
        for _ in range(len(spliced) + 1):
            if _source(edge) not in spliced:
                return edge
            edge = spliced[_source(edge)].input[0]
        raise ValueError(f"The graph has a cycle of identities through '{edge}'")

    result = _with_nodes(graph_def, [node for node in graph_def.node if node.name not in spliced])
    for node in result.node:
        node.input[:] = [bypass(x) for x in node.input if x[0] != "^" or x[1:] not in spliced]
    return result


def tensor_shape_from_node_def_name(graph: Any, input_name: str) -> TensorShape:
    return graph.get_tensor_by_name(str(Output.parse(input_name))).shape
