"""Writing a SavedModel."""

from __future__ import annotations

import errno
import filecmp
import itertools
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from graphc.formats import protos, saved_models
from graphc.formats.files import replacing
from graphc.graph import dtypes
from graphc.graph.collections import GraphKeys
from graphc.graph.file_errors import local, reporting
from graphc.graph.graph import Graph, get_default_graph
from graphc.graph.tensor import Operation, Tensor
from graphc.tf.saved_model.portable import portable_meta_graph
from graphc.tf.saved_model.signature_def_utils import predict_signature_def
from graphc.tf.saved_model.utils import build_tensor_info
from graphc.tf.train.saver import Saver

Signatures = Mapping[str, Any] | None


def _check_signatures(signatures: Mapping[str, Any]) -> None:
    for name, signature in signatures.items():
        if name in (saved_models.INIT_OP_SIGNATURE_KEY, saved_models.TRAIN_OP_SIGNATURE_KEY):
            raise KeyError(f"A signature cannot be named {name!r}, which the format reserves.")
        for key, info in (*signature.inputs.items(), *signature.outputs.items()):
            if not info.WhichOneof("encoding") or not (
                info.dtype or info.HasField("composite_tensor")
            ):
                raise AssertionError(f"{key!r} in the signature {name!r} needs a name and a dtype.")


def _default_saver(graph: Graph) -> Saver:
    with graph.as_default():
        return Saver(sharded=True, allow_empty=True)


class SavedModelBuilder:
    """The folder is no SavedModel until `save` has written its last file."""

    def __init__(self, export_dir: Any) -> None:
        self._folder = Path(local(export_dir))
        if self._folder.is_dir() and any(self._folder.iterdir()):
            raise AssertionError(f"Export directory already exists and is not empty: {export_dir}")
        with reporting():
            self._folder.mkdir(parents=True, exist_ok=True)
        self._model = saved_models.SavedModel(
            saved_model_schema_version=saved_models.SAVED_MODEL_SCHEMA_VERSION
        )

    def add_meta_graph_and_variables(
        self,
        sess: Any,
        tags: Iterable[str],
        signature_def_map: Signatures = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        if self._model.meta_graphs:
            raise AssertionError("The variables have already been saved: call add_meta_graph().")
        main_op = legacy_init_op if main_op is None else main_op
        meta, saver = self._meta_graph(
            sess.graph, tags, signature_def_map, assets_collection, main_op, clear_devices, saver
        )
        prefix = saved_models.variables_prefix(self._folder)
        prefix.parent.mkdir(exist_ok=True)
        saver.save(sess, prefix, write_meta_graph=False, write_state=False)
        self._model.meta_graphs.append(meta)

    def add_meta_graph(
        self,
        tags: Iterable[str],
        signature_def_map: Signatures = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """The default graph, which shares the variables that were saved with the first."""
        if not self._model.meta_graphs:
            raise AssertionError(
                "Call add_meta_graph_and_variables() first, to save the variables."
            )
        graph, main_op = get_default_graph(), legacy_init_op if main_op is None else main_op
        meta, _ = self._meta_graph(
            graph, tags, signature_def_map, assets_collection, main_op, clear_devices, saver
        )
        self._model.meta_graphs.append(meta)

    def _meta_graph(
        self,
        graph: Graph,
        tags: Iterable[str],
        signatures: Signatures,
        assets: Iterable[Tensor] | None,
        main_op: Operation | None,
        clear_devices: bool,
        saver: Saver | None,
    ) -> tuple[Any, Saver]:
        if not isinstance(main_op, Operation | None):
            raise TypeError(f"main_op needs to be an Operation: {main_op!r}")
        _check_signatures(signatures or {})
        assets = list(assets or ())
        asset_defs = list(map(self._copy_asset, assets))
        saver = saver or _default_saver(graph)
        meta = portable_meta_graph(
            graph, signatures or {}, saver.saver_def, main_op, assets, clear_devices
        )
        meta.meta_info_def.tags.extend([tags] if isinstance(tags, str) else tags)
        for asset in asset_defs:
            meta.collection_def[saved_models.ASSETS_KEY].any_list.value.add(
                type_url="type.googleapis.com/tensorflow.AssetFileDef",
                value=asset.SerializeToString(),
            )
        return meta, saver

    def _copy_asset(self, path: Tensor) -> Any:
        """Gives its AssetFileDef. Files that differ and have one name are numbered."""
        if not isinstance(path, Tensor) or path.op.type != "Const" or path.dtype != dtypes.string:
            raise TypeError(f"An asset's path must be a constant string Tensor, not {path!r}.")
        source = Path(local(path.op.attributes["value"].item()))
        names = (f"{source.name}_{n}" if n else source.name for n in itertools.count())
        with reporting():
            if not source.is_file():
                raise FileNotFoundError(errno.ENOENT, "an asset is not a file", str(source))
            (folder := self._folder / saved_models.ASSETS_DIRECTORY).mkdir(exist_ok=True)
            target = next(
                x
                for x in map(folder.joinpath, names)
                if not x.exists() or filecmp.cmp(x, source, shallow=False)
            )
            with source.open("rb") as original, replacing(target) as copy:
                shutil.copyfileobj(original, copy)
        return saved_models.AssetFileDef(tensor_info=build_tensor_info(path), filename=target.name)

    def save(self, as_text: bool = False) -> bytes:
        """Gives the path of the file that it wrote."""
        names = saved_models.SAVED_MODEL_FILENAME_PB, saved_models.SAVED_MODEL_FILENAME_PBTXT
        path = self._folder / names[bool(as_text)]
        with reporting():
            protos.write_message(path, self._model, as_text)
        return os.fsencode(path)


def simple_save(
    session: Any,
    export_dir: Any,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    legacy_init_op: Operation | None = None,
) -> None:
    signature = predict_signature_def(inputs, outputs)
    builder = SavedModelBuilder(export_dir)
    builder.add_meta_graph_and_variables(
        session,
        [saved_models.SERVING],
        {saved_models.DEFAULT_SERVING_SIGNATURE_DEF_KEY: signature},
        session.graph.get_collection(GraphKeys.ASSET_FILEPATHS),
        main_op=legacy_init_op,
        clear_devices=True,
    )
    builder.save()
