"""A SavedModel's folder: the names of its parts, and the message that holds its meta graphs."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.meta_graph_pb2 import (
    AssetFileDef,
    MetaGraphDef,
    SignatureDef,
    TensorInfo,
)

from graphc.formats.schemas import define

__all__ = ["AssetFileDef", "SavedModel", "SignatureDef", "TensorInfo"]

SavedModel = define(
    "saved_model",
    {"SavedModel": "int64 saved_model_schema_version = 1; repeated MetaGraphDef meta_graphs = 2"},
    using=[MetaGraphDef],
)["SavedModel"]

SAVED_MODEL_SCHEMA_VERSION = 1
SAVED_MODEL_FILENAME_PB = "saved_model.pb"
SAVED_MODEL_FILENAME_PBTXT = "saved_model.pbtxt"
ASSETS_DIRECTORY = "assets"
EXTRA_ASSETS_DIRECTORY = "assets.extra"
VARIABLES_DIRECTORY = VARIABLES_FILENAME = "variables"

# Collections.
ASSETS_KEY = "saved_model_assets"
LEGACY_INIT_OP_KEY = "legacy_init_op"
MAIN_OP_KEY = "saved_model_main_op"
TRAIN_OP_KEY = "saved_model_train_op"

# Signatures. The last two only name an op.
DEFAULT_SERVING_SIGNATURE_DEF_KEY = "serving_default"
INIT_OP_SIGNATURE_KEY = "__saved_model_init_op"
TRAIN_OP_SIGNATURE_KEY = "__saved_model_train_op"

SERVING = "serve"


def message_file(folder: Path) -> Path | None:
    paths = (folder / name for name in (SAVED_MODEL_FILENAME_PB, SAVED_MODEL_FILENAME_PBTXT))
    return next(filter(Path.is_file, paths), None)


def variables_prefix(folder: Path) -> Path:
    return folder / VARIABLES_DIRECTORY / VARIABLES_FILENAME


def tags_of(meta: Any) -> list[str]:
    return sorted(meta.meta_info_def.tags)


def as_tags(tags: str | Iterable[str]) -> list[str]:
    """In one string, they are apart by commas."""
    return sorted(set(filter(None, tags.split(",")) if isinstance(tags, str) else tags))
