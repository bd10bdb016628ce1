"""MetaGraphDefs: a graph, with the collections that say what its parts are for."""

from __future__ import annotations

import logging
import numbers
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from google.protobuf.any_pb2 import Any as AnyProto
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef
from tensorboard.compat.proto.variable_pb2 import VariableDef

from graphc.formats import protos
from graphc.graph.collections import GraphKeys
from graphc.graph.graph import Graph
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variable import Variable
from graphc.models.importer import import_graph_def

__all__ = ["MetaGraphDef", "VariableDef"]

VARIABLE_KEYS = (
    GraphKeys.GLOBAL_VARIABLES,
    GraphKeys.LOCAL_VARIABLES,
    GraphKeys.METRIC_VARIABLES,
    GraphKeys.MODEL_VARIABLES,
    GraphKeys.TRAINABLE_VARIABLES,
    GraphKeys.MOVING_AVERAGE_VARIABLES,
    GraphKeys.TRAINABLE_RESOURCE_VARIABLES,
    GraphKeys.GLOBAL_STEP,
)
# For other collections of objects: from a serialized message and a scope to the object.
READERS: dict[str, Callable[[bytes, str | None], Any]] = {}
# And back, for objects that have no `to_proto`.
WRITERS: dict[str, Callable[[Any, str | None], Any]] = {}
# TensorFlow's notes on its Switch and Merge nodes, and objects that a saver's ops stand for.
_UNUSED_KEYS = (GraphKeys.COND_CONTEXT, GraphKeys.WHILE_CONTEXT, GraphKeys.SAVEABLE_OBJECTS)
_PLAIN_KINDS: dict[str, Any] = {
    "bytes_list": str | bytes,
    "int64_list": numbers.Integral,
    "float_list": numbers.Real,
    "any_list": AnyProto,
}
_ELEMENTS = Tensor | Operation | Variable
_UNBOUND = "$unbound_inputs_"


def scoped(name: str, scope: str | None) -> str:
    return f"{scope.rstrip('/')}/{name}" if scope else name


def unscoped(name: str, scope: str | None) -> str:
    return re.sub(rf"^(\^?){re.escape(scope.rstrip('/'))}/", r"\1", name) if scope else name


def variable_proto(variable: Variable, scope: str | None = None) -> Any:
    if scope and unscoped(variable.name, scope) == variable.name:
        return None
    is_handle = variable.op.type == "VarHandleOp"
    named: dict[str, Any] = {
        "variable_name": variable,
        "initializer_name": variable.initializer,
        "snapshot_name": None if is_handle else variable.live_value(),
        "initial_value_name": variable.initial_value,
    }
    names = {key: unscoped(x.name, scope) for key, x in named.items() if x is not None}
    proto = VariableDef(**names, is_resource=is_handle, trainable=variable.trainable)
    proto.synchronization = variable.synchronization.value
    proto.aggregation = variable.aggregation.value
    if part := variable._save_slice_info:
        proto.save_slice_info_def.full_name = unscoped(part.full_name, scope)
        for key in ("full_shape", "var_offset", "var_shape"):
            getattr(proto.save_slice_info_def, key).extend(getattr(part, key))
    return proto


def _encoded(key: str, items: list[Any], scope: str | None) -> tuple[str, list[Any]] | None:
    """The kind of list that holds these items, and its values."""
    are_messages = key in (*VARIABLE_KEYS, *READERS) and all(hasattr(x, "to_proto") for x in items)
    if are_messages or key in WRITERS:
        messages = [x.to_proto(scope) if are_messages else WRITERS[key](x, scope) for x in items]
        return "bytes_list", [x.SerializeToString() for x in messages if x is not None]
    if all(isinstance(x, _ELEMENTS) for x in items):
        # What is inside a branch or a loop has no name in the file.
        names = [x.name for x in items if getattr(x, "op", x).subgraph is None]
        return "node_list", [
            unscoped(x, scope) for x in names if not scope or unscoped(x, scope) != x
        ]
    for kind, classes in _PLAIN_KINDS.items():
        if all(isinstance(x, classes) for x in items):
            return kind, [x.encode() if isinstance(x, str) else x for x in items]
    return None


def _keep_scope(graph_def: Any, scope: str) -> list[str]:
    """Leave only the nodes in `scope`, without it in their names. Gives the inputs from outside."""
    nodes, unbound = [x for x in graph_def.node if unscoped(x.name, scope) != x.name], []
    for node in nodes:
        node.name = unscoped(node.name, scope)
        for at, source in enumerate(node.input):
            node.input[at] = unscoped(source, scope)
            if node.input[at] == source:
                node.input[at] = re.sub(r"^\^?", lambda mark: mark[0] + _UNBOUND, source)
                unbound.append(node.input[at])
    kept = protos.GraphDef(node=nodes)
    graph_def.ClearField("node")
    graph_def.MergeFrom(kept)
    return list(dict.fromkeys(unbound))


def export_meta_graph(
    graph: Graph,
    graph_def: Any = None,
    keys: Iterable[str] | None = None,
    scope: str | None = None,
    clear_devices: bool = False,
) -> Any:
    meta = MetaGraphDef(graph_def=graph_def or graph.as_graph_def(add_shapes=True))
    meta.meta_info_def.tensorflow_version = "1.15.5"
    if scope and (unbound := _keep_scope(meta.graph_def, scope)):
        meta.collection_def["unbound_inputs"].bytes_list.value.extend(x.encode() for x in unbound)
    for node in meta.graph_def.node if clear_devices else ():
        node.device = ""
    for key in graph.get_all_collection_keys() if keys is None else keys:
        if key in _UNUSED_KEYS:
            continue
        if (encoded := _encoded(key, graph.get_collection(key), scope)) is None:
            message = "The meta graph leaves out the collection %r, which holds Python objects."
            logging.getLogger("tensorflow").warning(message, key)
        elif encoded[1]:
            getattr(meta.collection_def[key], encoded[0]).value.extend(encoded[1])
    return meta


def read_meta_graph(source: Any) -> Any:
    """From a binary or text file, or from a message of this class or of TensorFlow's."""
    if type(source).__name__ == "MetaGraphDef":
        return MetaGraphDef.FromString(source.SerializeToString())
    if not os.path.isfile(source):
        raise OSError(f"File {source} does not exist.")
    return protos.read_message(source, MetaGraphDef)


def _bind_inputs(graph_def: Any, input_map: Mapping[str, Any]) -> dict[str, Any]:
    """Give each input that an export of one scope left open a node, for `input_map` to replace."""
    bound, stand_ins = {}, dict[str, str]()
    for key, tensor in input_map.items():
        if key.startswith(_UNBOUND):
            name = stand_ins[key.removesuffix(":0")] = f"unbound_input_{len(stand_ins)}"
            dtype = {"type": tensor.dtype.base_dtype.as_datatype_enum}
            graph_def.node.add(name=name, op="Placeholder", attr={"dtype": dtype})
            key = name
        bound[key] = tensor
    for node in graph_def.node:
        for at, source in enumerate(node.input):
            if (name := source.removeprefix("^")).startswith(_UNBOUND):
                if name.removesuffix(":0") not in stand_ins:
                    raise ValueError(
                        f"Graph contains an unbound input: {name}. Map it in input_map."
                    )
                node.input[at] = source.replace(name, stand_ins[name.removesuffix(":0")])
    return bound


def import_meta_graph(
    graph: Graph,
    meta: Any,
    scope: str | None = None,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Iterable[str] | None = None,
    clear_devices: bool = False,
    keep_collection: Any = lambda key: True,
) -> tuple[str, list[Any] | None]:
    """Add a meta graph, which this may change, to `graph`. Gives the scope used, and the elements."""
    for node in meta.graph_def.node if clear_devices else ():
        node.device = ""
    if "unbound_inputs" in meta.collection_def:
        input_map = _bind_inputs(meta.graph_def, input_map or {})
        del meta.collection_def["unbound_inputs"]
    with graph.as_default():
        scope = graph.scope_name(scope) if scope else graph.get_name_scope()
        name = f"{scope}/" if scope else ""
        op_list = {x.name: x for x in meta.meta_info_def.stripped_op_list.op}
        elements = import_graph_def(
            meta.graph_def, input_map, return_elements, name, op_list=op_list
        )
        variables: dict[str, Variable] = {}
        for key, collection in sorted(meta.collection_def.items()):
            if key not in _UNUSED_KEYS and keep_collection(key):
                for item in _decoded(graph, key, collection, scope, variables):
                    graph.add_to_collection(key, item)
    return scope, elements


def _decoded(
    graph: Graph, key: str, collection: Any, scope: str, variables: dict[str, Variable]
) -> list[Any]:
    kind = collection.WhichOneof("kind")
    values = list(getattr(collection, kind).value) if kind else []
    if kind == "node_list":
        # The import drops the nodes of a branch that reach none of its results.
        names = [scoped(name, scope) for name in values]
        return [graph.as_graph_element(x) for x in names if x.partition(":")[0] in graph]
    if kind == "bytes_list" and key in VARIABLE_KEYS:
        found = [_variable(VariableDef.FromString(x), scope, variables) for x in values]
        for variable in found if key == GraphKeys.TRAINABLE_VARIABLES else ():
            variable.trainable = True  # Older files have only the collection to say so.
        return found
    if kind == "bytes_list" and key in READERS:
        return [READERS[key](x, scope or None) for x in values]
    return values


def _variable(proto: Any, scope: str, variables: dict[str, Variable]) -> Variable:
    """One object stands for a variable in all of its collections."""
    if proto.variable_name not in variables:
        variables[proto.variable_name] = Variable.from_proto(proto, scope)
    return variables[proto.variable_name]
