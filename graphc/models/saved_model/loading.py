"""From a SavedModel's folder to a session that holds its graph and its values."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.trackable_object_graph_pb2 import TrackableObjectGraph

from graphc.formats import protos, saved_models
from graphc.formats.checkpoints import OBJECT_GRAPH_KEY, open_checkpoint
from graphc.formats.saved_models import INIT_OP_SIGNATURE_KEY, LEGACY_INIT_OP_KEY, MAIN_OP_KEY
from graphc.graph import file_errors
from graphc.graph.collections import GraphKeys
from graphc.graph.session import Session
from graphc.graph.tensor import Operation
from graphc.models.meta_graphs import VariableDef, import_meta_graph, scoped
from graphc.models.nodes import Output
from graphc.models.restoring import restore
from graphc.models.saved_model.assets import asset_readers, locate_assets
from graphc.models.saved_model.signatures import tensor_names

Tags = str | Iterable[str] | None


class UnknownTagsError(ValueError, RuntimeError):
    """TensorFlow's loaders raise a RuntimeError."""


def find_file(path: Path) -> Path:
    """The message's file, given that or its folder."""
    if (file := path if path.is_file() else saved_models.message_file(path)) is None:
        raise FileNotFoundError(f"SavedModel file does not exist at: {path}/saved_model.pb")
    return file


def read_meta_graph(file: Path, tags: Tags) -> Any:
    """The one with just these tags. Without any, the only one, or else that for serving."""
    metas = protos.read_message(file, saved_models.SavedModel).meta_graphs
    if not metas:
        raise ValueError(f"{file} is empty, or is not a SavedModel")
    if tags is None and len(metas) == 1:
        return metas[0]
    wanted = saved_models.as_tags(saved_models.SERVING if tags is None else tags)
    for meta in metas:
        if saved_models.as_tags(meta.meta_info_def.tags) == wanted:
            return meta
    offered = " or ".join(str(saved_models.tags_of(x)) for x in metas)
    raise UnknownTagsError(f"{file.parent} has no meta graph with the tags {wanted}, but {offered}")


def _main_op_names(meta: Any) -> list[str]:
    if INIT_OP_SIGNATURE_KEY in meta.signature_def:
        return [x.name for x in meta.signature_def[INIT_OP_SIGNATURE_KEY].outputs.values()]
    found = meta.collection_def.get(MAIN_OP_KEY) or meta.collection_def.get(LEGACY_INIT_OP_KEY)
    return list(found.node_list.value) if found else []


def _trainable_names(meta: Any, scope: str) -> set[str]:
    """What TensorFlow 1 says in a collection."""
    found = meta.collection_def.get(GraphKeys.TRAINABLE_VARIABLES)
    variables = map(VariableDef.FromString, found.bytes_list.value) if found else ()
    return {scoped(Output.parse(x.variable_name).node, scope) for x in variables}


def _trainable_keys(meta: Any, prefix: str) -> set[str]:
    """TensorFlow 2 says it of objects, which the checkpoint lists in the same order."""
    with file_errors.reporting(), contextlib.closing(open_checkpoint(prefix)) as reader:
        if OBJECT_GRAPH_KEY not in reader.tensors:
            return set()
        stored = TrackableObjectGraph.FromString(reader.read(OBJECT_GRAPH_KEY).item())
    pairs = zip(meta.object_graph_def.nodes, stored.nodes, strict=False)
    return {
        x.checkpoint_key for one, node in pairs if one.variable.trainable for x in node.attributes
    }


class Loaded(NamedTuple):
    # What must run before anything else does, to fill tables for one.
    main_ops: list[Operation]
    # The ops that only read the model's assets.
    trusted: set[Operation]
    # The variables that now have values, and whether each is trainable.
    restored: dict[Operation, bool]


def load_into(session: Session, meta: Any, file: Path, scope: str | None, **options: Any) -> Loaded:
    """Import `meta`, which this changes, and restore its variables. None of its ops is run."""
    try:
        return _load(session, meta, file, scope, options)
    except DecodeError as error:  # Collections hold messages as bytes, which are parsed late.
        raise ValueError(f"{file} is damaged: {error}") from None


def _load(session: Session, meta: Any, file: Path, scope: str | None, options: Any) -> Loaded:
    graph, first = session.graph, len(session.graph.get_operations())
    assets = locate_assets(meta, file)
    scope, _ = import_meta_graph(graph, meta, scope, **options)

    def operation(name: str) -> Operation:
        if (name := scoped(Output.parse(name).node, scope)) not in graph:
            raise ValueError(f"{file} refers to an op {name!r} that it does not have")
        return graph.get_operation_by_name(name)

    added = graph.get_operations()[first:]
    main_ops = list(dict.fromkeys(map(operation, _main_op_names(meta))))
    keys, prefix = {}, str(saved_models.variables_prefix(file.parent))
    if name := meta.saver_def.restore_op_name:
        keys = restore(session.store, operation(name), prefix, file)
    names = _trainable_names(meta, scope)
    trainable_keys = (
        _trainable_keys(meta, prefix) if keys and meta.object_graph_def.nodes else set()
    )
    restored = {op: op.name in names or key in trainable_keys for op, key in keys.items()}
    inputs = (name for x in meta.signature_def.values() for _, name in tensor_names(x.inputs))
    fed = {scoped(Output.parse(name).node, scope) for name in inputs}
    return Loaded(main_ops, asset_readers(added, assets, fed), restored)
