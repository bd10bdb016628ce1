"""Loading a SavedModel into a program's own session."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from graphc.formats.saved_models import message_file
from graphc.graph.file_errors import local
from graphc.models.saved_model.loading import Tags, find_file, load_into, read_meta_graph
from graphc.tf.train import saver  # noqa: F401  Collections hold savers, which it decodes.
from graphc.tf.train.saveables import LOADED_STATE_KEY


def maybe_saved_model_directory(export_dir: Any) -> bool:
    return message_file(Path(local(export_dir))) is not None


def load(
    sess: Any,
    tags: Tags,
    export_dir: Any,
    import_scope: str | None = None,
    *,
    allow_files: bool = False,
    **saver_kwargs: Any,
) -> Any:
    """Import the meta graph with these tags, restore its variables and run its main op.

    Gives the MetaGraphDef. With `allow_files`, its ops may touch other files than its assets.
    """
    if keep := saver_kwargs.pop("restore_collections_predicate", None):
        saver_kwargs["keep_collection"] = keep
    file = find_file(Path(local(export_dir)))
    meta = read_meta_graph(file, tags)
    first = len(sess.graph.get_operations())
    loaded = load_into(sess, meta, file, import_scope, **saver_kwargs)
    added = sess.graph.get_operations()[first:]
    for op in added:
        is_bare_variable = op in loaded.restored and op.outputs[0].owner is None
        if is_bare_variable or op.type.startswith("MutableHashTable"):
            sess.graph.add_to_collection(LOADED_STATE_KEY, op.outputs[0])
    if not allow_files:
        touching = {op for op in added if op.op_def.touches_files}
        sess.untrusted.update(touching - loaded.trusted)
    if loaded.main_ops:
        sess.run(loaded.main_ops)
    return meta
