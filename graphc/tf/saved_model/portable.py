"""The part of a graph that goes into a SavedModel, as a meta graph that TensorFlow can load."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from graphc.formats.saved_models import ASSETS_KEY, LEGACY_INIT_OP_KEY, MAIN_OP_KEY
from graphc.graph.collections import GraphKeys
from graphc.graph.graph import Graph
from graphc.graph.subgraph import ancestors, walk
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variable import Variable
from graphc.models import meta_graphs
from graphc.models.nodes import Output
from graphc.models.saved_model.resources import ResourceWriter
from graphc.models.saved_model.signatures import tensor_names
from graphc.tf import logging
from graphc.tf.train.saveables import LOADED_STATE_KEY

# TensorFlow lacks these, or in the case of Python functions finds no code for them.
_OWN_TYPES = ("Gradients", "Onnx", "PyFunc", "PyGeneratorDataset", "Tensordot", "Unsupported")
# What these hold is kept only if something else needs it.
_STANDARD_KEYS = {key for name, key in vars(GraphKeys).items() if name.isupper()}
_KEPT_KEYS = (GraphKeys.TABLE_INITIALIZERS, *meta_graphs.VARIABLE_KEYS)
# These hold objects whose ops may be left out, or describe another SavedModel's files.
_DROPPED_KEYS = (GraphKeys.QUEUE_RUNNERS, GraphKeys.SAVERS, ASSETS_KEY, LOADED_STATE_KEY)


def _is_own(op: Operation) -> bool:
    return op.type in _OWN_TYPES or not op.op_def.lower.__module__.startswith("graphc.ops")


def _portable(graph: Graph) -> set[Operation]:
    """The top-level ops that need none of graphc's own."""
    found: set[Operation] = set()
    for op in graph.get_operations():
        if (
            op.subgraph is None
            and found.issuperset(op.sources)
            and not any(map(_is_own, walk([op])))
        ):
            found.add(op)
    return found


def _ops_of(item: Any) -> list[Operation]:
    """Those that a collection's entry for `item` names."""
    if isinstance(item, Variable):
        parts = item.op, item.initializer, item.live_value(), item.initial_value
        # TensorFlow looks for this read of a resource variable by its name.
        reads = [x for x in item.handle.consumers() if x.name.endswith("/Read/ReadVariableOp")]
        return [op for x in (*parts, *reads) for op in _ops_of(x)]
    return [item.op] if isinstance(item, Tensor) else [item] if isinstance(item, Operation) else []


def _collected(graph: Graph) -> list[Operation]:
    """The ops of variables, of tables, and of the collections that the program named itself."""
    keys = [
        x for x in graph.get_all_collection_keys() if x in _KEPT_KEYS or x not in _STANDARD_KEYS
    ]
    return [op for key in keys for item in graph.get_collection(key) for op in _ops_of(item)]


def _named(graph: Graph, signatures: Iterable[Any], saver_def: Any) -> list[Operation]:
    sides = [side for x in signatures for side in (x.inputs, x.outputs)]
    names = [name for side in sides for _, name in tensor_names(side)]
    names += [saver_def.save_tensor_name, saver_def.restore_op_name] if saver_def else []
    return [graph.get_operation_by_name(Output.parse(x).node) for x in names]


def _drop_missing(meta: Any) -> None:
    """Take from the collections what the meta graph does not have."""
    nodes = {node.name for node in meta.graph_def.node}

    def has(*names: str) -> bool:
        return nodes.issuperset(Output.parse(x).node for x in names if x)

    def has_variable(serialized: bytes) -> bool:
        x = meta_graphs.VariableDef.FromString(serialized)
        return has(x.variable_name, x.initializer_name, x.snapshot_name, x.initial_value_name)

    for key, collection in list(meta.collection_def.items()):
        kind = collection.WhichOneof("kind")
        values = getattr(collection, kind).value
        if kind == "node_list" or (kind == "bytes_list" and key in meta_graphs.VARIABLE_KEYS):
            values[:] = [x for x in values if (has if kind == "node_list" else has_variable)(x)]
        if not values:
            del meta.collection_def[key]


def portable_meta_graph(
    graph: Graph,
    signatures: Mapping[str, Any],
    saver_def: Any,
    main_op: Operation | None,
    assets: Sequence[Tensor],
    clear_devices: bool,
) -> Any:
    """With no signature to say what is needed, it has every op that TensorFlow can load."""
    required = _named(graph, signatures.values(), saver_def) + _ops_of(main_op)
    required += [x.op for x in assets]
    if own := sorted({x.type for x in walk(ancestors(required, lambda _: True)) if _is_own(x)}):
        logging.warning("TensorFlow cannot run this SavedModel, which needs %s.", ", ".join(own))
    portable = _portable(graph)
    wanted = portable.intersection(_collected(graph)) if signatures else portable
    operations = ancestors([*required, *wanted], lambda _: True)
    writer = ResourceWriter(operations)
    graph_def = writer.export(operations)
    dropped = (*_DROPPED_KEYS, *([MAIN_OP_KEY, LEGACY_INIT_OP_KEY] if main_op else []))
    keys = [x for x in graph.get_all_collection_keys() if x not in dropped]
    meta = meta_graphs.export_meta_graph(graph, graph_def, keys, None, clear_devices)
    _drop_missing(meta)
    writer.mark_resources(meta)
    if main_op is not None:
        meta.collection_def[MAIN_OP_KEY].node_list.value.append(main_op.name)
    if saver_def is not None:
        meta.saver_def.CopyFrom(saver_def)
    for name, signature in signatures.items():
        meta.signature_def[name].ParseFromString(signature.SerializeToString())
    return meta
