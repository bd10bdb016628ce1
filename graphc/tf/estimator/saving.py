"""Writing a model's serving graph and a checkpoint's values as a SavedModel."""

from __future__ import annotations

import itertools
import os
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphc.graph.collections import GraphKeys
from graphc.graph.graph import get_default_graph
from graphc.graph.session import Session
from graphc.tf import logging, saved_model, train


def _signature_defs(receiver: Any, outputs: Mapping[str, Any]) -> dict[str, Any]:
    alternatives = receiver.receiver_tensors_alternatives or {}
    inputs = {"": receiver.receiver_tensors} | {f"{x}:": y for x, y in alternatives.items()}
    signatures = {}
    for (prefix, tensors), (name, output) in itertools.product(inputs.items(), outputs.items()):
        try:
            signatures[prefix + name] = output.as_signature_def(tensors)
        except ValueError as error:
            logging.warning("The export lacks the signature %r: %s", prefix + name, error)
    return signatures


def _copy_assets(assets: Mapping[str, Any], folder: Path) -> None:
    for name, source in assets.items():
        target = Path(os.path.normpath(folder / name))
        if not target.is_relative_to(folder):
            raise ValueError(f"The asset {name!r} would lie outside the export.")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)


def write_saved_model(
    base: Any, checkpoint: str, receiver: Any, spec: Any, assets_extra: Any, as_text: bool
) -> bytes:
    """The default graph goes into a new folder of `base`, named after the time."""
    saver = spec.scaffold.saver or train.Saver(sharded=True)
    main_op = spec.scaffold.local_init_op or train.Scaffold.default_local_init_op()
    base = os.fsdecode(base)
    os.makedirs(base, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="temp-", dir=base) as scratch, Session() as session:
        draft = Path(scratch, "export").absolute()
        saver.restore(session, checkpoint)
        builder = saved_model.Builder(str(draft))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            _signature_defs(receiver, spec.export_outputs),
            get_default_graph().get_collection(GraphKeys.ASSET_FILEPATHS),
            main_op=main_op,
            saver=saver,
        )
        builder.save(as_text)
        _copy_assets(assets_extra or {}, draft / "assets.extra")
        # Servers take the highest number for the newest model.
        later = [int(name) + 1 for name in os.listdir(base) if name.isdecimal()]
        path = os.path.join(base, str(max([int(time.time()), *later])))
        draft.rename(path)
    return os.fsencode(path)
