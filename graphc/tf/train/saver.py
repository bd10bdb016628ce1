"""`tf.train.Saver`, and the meta graphs that it writes beside its checkpoints."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tensorboard.compat.proto.saver_pb2 import SaverDef

from graphc.formats import protos
from graphc.formats.input_protos import QueueRunnerDef
from graphc.graph import errors
from graphc.graph.collections import GraphKeys
from graphc.graph.file_errors import local, reporting
from graphc.graph.graph import (
    Graph,
    control_dependencies,
    get_default_graph,
    graph_of,
    init_scope,
    name_scope,
)
from graphc.graph.registry import OPS
from graphc.models import meta_graphs
from graphc.models.importer import as_own_graph_def
from graphc.models.meta_graphs import MetaGraphDef, scoped, unscoped
from graphc.ops.host import checkpoints
from graphc.tf import arrays, basic, logging
from graphc.tf.train import bias_pairs, checkpoint_readers, checkpoint_state, saveables
from graphc.tf.train.queue_runner import QueueRunner
from graphc.tf.train.saveables import SaveableObject

__all__ = ["MetaGraphDef", "Saver", "SaverDef", "export_meta_graph", "import_meta_graph"]

_KEPT_GRAPH_BYTES = 1 << 25
_NAMES = ("filename_tensor_name", "save_tensor_name", "restore_op_name")


def _everything_to_save() -> list[Any]:
    keys = GraphKeys.GLOBAL_VARIABLES, GraphKeys.SAVEABLE_OBJECTS
    return [x for key in keys for x in get_default_graph().get_collection(key)]


def _renamed(saver_def: Any, rename: Any, scope: str | None) -> Any:
    renamed = SaverDef.FromString(saver_def.SerializeToString())
    for key in _NAMES:
        setattr(renamed, key, rename(getattr(renamed, key), scope))
    return renamed


def _shape(tensor: Any) -> Any:
    """A static one serves before the variable has a value."""
    return tensor.shape.as_list() if tensor.shape.is_fully_defined() else arrays.shape(tensor)


def _readable(tensor: Any) -> Any:
    """TensorFlow would save a handle, not what it refers to."""
    return OPS["ReadVariableOp"](tensor) if tensor.op.type == "VarHandleOp" else tensor


class Saver:
    """On one device there is one shard, and restoring takes no extra memory whatever the order."""

    def __init__(
        self,
        var_list: Any = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: Any = None,
        builder: Any = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = SaverDef.V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        if builder is not None:
            raise NotImplementedError("graphc does not support a Saver's `builder`")
        if defer_build and var_list:
            raise ValueError("If `var_list` is provided then build cannot be deferred.")
        self._var_list, self._reshape, self._allow_empty = var_list, reshape, allow_empty
        self._name, self._filename = name, filename
        self._pad_step_number, self._save_relative_paths = pad_step_number, save_relative_paths
        self._settings = SaverDef(
            max_to_keep=max_to_keep,
            sharded=sharded,
            keep_checkpoint_every_n_hours=keep_checkpoint_every_n_hours,
            version=write_version,
        )
        self.saver_def: Any = None if saver_def is None else _renamed(saver_def, scoped, name)
        self._is_built = saver_def is not None
        # When each checkpoint was written, oldest first.
        self._last_checkpoints: dict[str, float] = {}
        self._last_preserved = time.time()
        self._encoded: dict[tuple[Graph, int], Any] = {}
        # A loaded model's state by its names in checkpoints, and the op that restores the rest.
        self._loaded: dict[str, Any] = {}
        self._restore_own: Any = None
        # The tensors that bring pairs of biases, and what each restores.
        self._pairs: dict[Any, saveables.SaveSpec] = {}
        if not defer_build:
            self.build()

    def build(self) -> None:
        if self._is_built:
            return
        if self._var_list is None:
            loaded = saveables.loaded_state(get_default_graph())
            self._var_list = [*_everything_to_save(), *loaded]
            self._loaded = {
                x.name: x.tensor for item in saveables.as_saveables(loaded) for x in item.specs
            }
        with get_default_graph().symbolically():
            items = saveables.as_saveables(self._var_list)
        if items:
            graph = graph_of([items[0].specs[0].tensor])
            with graph.as_default(), init_scope(), graph.symbolically():
                self._build_ops(items)
        elif not self._allow_empty:
            raise ValueError("No variables to save")
        self._is_built = True

    def _build_ops(self, items: Sequence[SaveableObject]) -> None:
        specs = [x for item in items for x in item.specs]
        is_v2 = self._settings.version == SaverDef.V2
        with name_scope(self._name, "save"):
            specs += bias_pairs.sums(specs)
            names, slices = [x.name for x in specs], [x.slice_spec for x in specs]
            path = basic.placeholder_with_default(self._filename or "model", (), name="filename")
            path = target = result = basic.placeholder_with_default(path, (), name="Const")
            if self._settings.sharded and not is_v2:
                target = checkpoints.ShardedFilename(path, 0, 1)
                result = checkpoints.ShardedFilespec(path, 1)
            save = checkpoints.SaveV2 if is_v2 else checkpoints.SaveSlices
            with control_dependencies(
                [save(target, names, slices, [_readable(x.tensor) for x in specs])]
            ):
                saved = basic.identity(result, name="control_dependency")
            restore = self._restore_op(path, items)
            if self._loaded and (own := [x for x in items if x.specs[0].name not in self._loaded]):
                self._restore_own = self._restore_op(path, own)
        self.saver_def = self._settings
        self._elements = (
            path,
            saved,
            restore,
        )  # Under eager execution, the graph does not keep them.
        for key, element in zip(_NAMES, self._elements, strict=True):
            setattr(self.saver_def, key, element.name)

    def _restore_op(self, path: Any, items: Sequence[SaveableObject]) -> Any:
        """A pair of biases has a read of its own, so that `restore` can feed it."""
        specs = [x for item in items for x in item.specs]
        pairs = [x for x in specs if bias_pairs.is_paired(x.tensor.op.name)]
        tensors: dict[int, Any] = {}
        for group in filter(None, [[x for x in specs if x not in pairs], *([x] for x in pairs)]):
            tensors.update(
                zip(map(id, group), saveables.restored_tensors(path, group), strict=True)
            )
        self._pairs |= {tensors[id(x)]: x for x in pairs}
        restores = [
            item.restore(
                [tensors[id(x)] for x in item.specs],
                [_shape(x.tensor) for x in item.specs] if self._reshape else None,
            )
            for item in items
        ]
        return basic.group(restores, name="restore_all")

    def as_saver_def(self) -> Any:
        return self.saver_def

    def to_proto(self, export_scope: str | None = None) -> Any:
        if self.saver_def is None or export_scope is None:
            return self.saver_def
        proto = _renamed(self.saver_def, unscoped, export_scope)
        return None if proto == self.saver_def else proto

    @staticmethod
    def from_proto(saver_def: Any, import_scope: str | None = None) -> Saver:
        return Saver(saver_def=saver_def, name=import_scope)

    @property
    def last_checkpoints(self) -> list[str]:
        return list(self._last_checkpoints)

    def set_last_checkpoints(self, last_checkpoints: Iterable[str]) -> None:
        self._last_checkpoints = dict.fromkeys(last_checkpoints, self._last_preserved)

    def set_last_checkpoints_with_time(
        self, last_checkpoints_with_time: Iterable[tuple[str, float]]
    ) -> None:
        self._last_checkpoints = dict(last_checkpoints_with_time)

    def recover_last_checkpoints(self, checkpoint_paths: Iterable[str]) -> None:
        self._last_checkpoints = {
            path: mtime
            for path in checkpoint_paths
            for mtime in checkpoint_state.get_checkpoint_mtimes([path])
        }

    def _record(self, path: str) -> list[str]:
        """Note a new checkpoint, and give those that are to go."""
        kept, settings = self._last_checkpoints, self.saver_def
        if not settings.max_to_keep:
            return []
        for same in [x for x in kept if os.path.abspath(x) == os.path.abspath(path)]:
            del kept[same]
        kept[path] = time.time()
        if len(kept) <= max(settings.max_to_keep, 1):
            return []
        oldest = next(iter(kept))
        interval = (settings.keep_checkpoint_every_n_hours or 10000) * 3600
        if kept.pop(oldest) <= self._last_preserved + interval:
            return [oldest]
        self._last_preserved += interval
        return []

    def save(
        self,
        sess: Any,
        save_path: Any,
        global_step: Any = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str | None:
        """The list of checkpoints changes once the new one is whole. Only then does an old one go."""
        if not self._is_built:
            raise RuntimeError("`build()` should be called before save if defer_build==True")
        if (graph := get_default_graph()).is_eager:
            sess, write_meta_graph = graph.own_session, False
        if not hasattr(sess, "run"):
            raise TypeError(f"'sess' must be a Session; {sess}")
        if os.path.dirname(latest_filename or ""):
            raise ValueError("'latest_filename' must not contain path components")
        prefix = local(save_path)
        if global_step is not None:
            step: Any = sess.run(global_step) if hasattr(global_step, "graph") else global_step
            prefix += f"-{int(step):08}" if self._pad_step_number else f"-{int(step)}"
        folder = os.path.dirname(prefix)
        if prefix == checkpoint_state.state_path(folder, latest_filename):
            raise ValueError(f"'latest_filename' collides with 'save_path': '{prefix}'")
        path = None
        if self.saver_def is not None:
            feeds = {self.saver_def.filename_tensor_name: os.fsencode(prefix)}
            path = os.fsdecode(sess.run(self.saver_def.save_tensor_name, feeds))
        if write_meta_graph:
            self._write_meta_graph(sess.graph, f"{prefix}.{meta_graph_suffix}")
        if path and write_state:
            outdated = self._record(path)
            checkpoint_state.update_checkpoint_state(
                folder,
                path,
                self.last_checkpoints,
                latest_filename,
                save_relative_paths=self._save_relative_paths,
            )
            for old in outdated:
                checkpoint_state.remove_checkpoint(old, self.saver_def.version, meta_graph_suffix)
        return path

    def _write_meta_graph(self, graph: Graph, path: str) -> None:
        """Its nodes take longer to encode than a small model takes to save, and rarely change."""
        state = graph, graph.version
        graph_def = self._encoded.get(state) or graph.as_graph_def(add_shapes=True)
        export_meta_graph(path, graph_def=graph_def, saver_def=self.saver_def, graph=graph)
        self._encoded = {state: graph_def} if os.path.getsize(path) < _KEPT_GRAPH_BYTES else {}

    def _restorer_for(self, path: str) -> Any:
        """TensorFlow's Saver leaves a loaded model out, so a checkpoint may lack all of it."""
        if self._restore_own is not None and not self._has_loaded_state(path):
            logging.warning("%s lacks the loaded SavedModel, which keeps its values.", path)
            return self._restore_own
        return self.saver_def.restore_op_name

    def _has_loaded_state(self, path: str) -> bool:
        """Also under another `import_scope`. Those values would be passed over, so that must fail."""
        own = saveables.by_saved_name(self._var_list).keys() - self._loaded.keys()
        stored = checkpoint_readers.list_variables(path)
        spare = [(name.rpartition("/")[2], shape) for name, shape in stored if name not in own]
        return any(
            name.rpartition("/")[2] == last and tensor.shape.is_compatible_with(shape)
            for name, tensor in self._loaded.items()
            for last, shape in spare
        ) or any(name in self._loaded for name, _ in stored)

    def restore(self, sess: Any, save_path: Any) -> None:
        if self._is_built and self.saver_def is None:
            return
        if save_path is None:
            raise ValueError("Can't load save_path when it is None.")
        if (graph := get_default_graph()).is_eager:
            sess = graph.own_session
        path = local(save_path)
        if not checkpoint_state.checkpoint_exists(path):
            raise ValueError(f"The passed save_path is not a valid checkpoint: {path}")
        logging.info("Restoring parameters from %s", path)
        feeds = {self.saver_def.filename_tensor_name: os.fsencode(path)}
        try:
            if self._pairs:
                reader = checkpoint_readers.CheckpointReader(path)
                for tensor, x in self._pairs.items():
                    feeds[tensor] = bias_pairs.read(reader, x.name, x.tensor.op.name)
            sess.run(self._restorer_for(path), feeds)
        except errors.NotFoundError:
            # An object-based checkpoint notes the names that its variables had.
            keys = checkpoint_readers.keys_by_variable_name(path)
            named = self._var_list or {}
            named = named if isinstance(named, dict) else saveables.by_saved_name(named)
            if self._loaded.keys().isdisjoint(keys):
                loaded = {*self._loaded, *(x.removesuffix("-keys") for x in self._loaded)}
                named = {name: x for name, x in named.items() if name not in loaded}
            found = {x: keys.get(x) or keys.get(bias_pairs.single_name(x)) for x in named}
            if not named or not all(found.values()):
                raise
            Saver({found[name]: item for name, item in named.items()}).restore(sess, path)

    def export_meta_graph(
        self,
        filename: Any = None,
        collection_list: Iterable[str] | None = None,
        as_text: bool = False,
        export_scope: str | None = None,
        clear_devices: bool = False,
        clear_extraneous_savers: bool = False,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> Any:
        return export_meta_graph(
            filename,
            saver_def=self.to_proto(export_scope),
            collection_list=collection_list,
            as_text=as_text,
            export_scope=export_scope,
            clear_devices=clear_devices,
            clear_extraneous_savers=clear_extraneous_savers,
        )


def _reader(holder: Any, message: Any) -> Callable[[bytes, str | None], Any]:
    return lambda data, scope: holder.from_proto(message.FromString(data), scope)


meta_graphs.READERS[GraphKeys.SAVERS] = _reader(Saver, SaverDef)
meta_graphs.READERS[GraphKeys.QUEUE_RUNNERS] = _reader(QueueRunner, QueueRunnerDef)


def export_meta_graph(
    filename: Any = None,
    meta_info_def: Any = None,
    graph_def: Any = None,
    saver_def: Any = None,
    collection_list: Iterable[str] | None = None,
    as_text: bool = False,
    graph: Graph | None = None,
    export_scope: str | None = None,
    clear_devices: bool = False,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
) -> Any:
    graph = graph or get_default_graph()
    keys = graph.get_all_collection_keys() if collection_list is None else collection_list
    keys = [x for x in keys if not (clear_extraneous_savers and x == GraphKeys.SAVERS)]
    graph_def = graph_def and as_own_graph_def(graph_def)
    meta = meta_graphs.export_meta_graph(graph, graph_def, keys, export_scope, clear_devices)
    for field, given in ((meta.meta_info_def, meta_info_def), (meta.saver_def, saver_def)):
        if given is not None:
            field.MergeFromString(given.SerializeToString())
    if filename:
        with reporting():
            os.makedirs(os.path.dirname(local(filename)) or ".", exist_ok=True)
            protos.write_message(local(filename), meta, as_text)
    return meta


def import_meta_graph(
    meta_graph_or_file: Any,
    clear_devices: bool = False,
    import_scope: str | None = None,
    *,
    graph: Graph | None = None,
    input_map: Any = None,
    restore_collections_predicate: Any = lambda key: True,
) -> Saver | None:
    """Gives the graph's own saver, or else one for all variables, if there are any."""
    meta, graph = meta_graphs.read_meta_graph(meta_graph_or_file), graph or get_default_graph()
    scope, _ = meta_graphs.import_meta_graph(
        graph, meta, import_scope, input_map, None, clear_devices, restore_collections_predicate
    )
    if meta.HasField("saver_def"):
        return Saver(saver_def=meta.saver_def, name=scope)
    with graph.as_default():
        named = saveables.by_saved_name(_everything_to_save())
        inside = {unscoped(x, scope): named[x] for x in named if x.startswith(scoped("", scope))}
        return Saver(inside) if inside else None
