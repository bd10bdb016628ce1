"""TensorFlow's checkpoints: tensor bundles (V2), and the older tables of slices (V1)."""

from __future__ import annotations

import errno
import glob
import os

from graphc.formats.checkpoints.bundles import BundleReader, merge_bundles, write_bundle
from graphc.formats.checkpoints.legacy import LegacyReader, write_legacy
from graphc.formats.checkpoints.reader import MissingKeyError, Reader
from graphc.formats.checkpoints.slices import Part, Region, parse_spec

# Where an object-based checkpoint says which object each tensor belongs to.
OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"

__all__ = [
    "OBJECT_GRAPH_KEY",
    "MissingKeyError",
    "Part",
    "Reader",
    "Region",
    "files_of",
    "merge_bundles",
    "open_checkpoint",
    "parse_spec",
    "write_bundle",
    "write_legacy",
]


def files_of(prefix: str) -> list[str]:
    """A bundle's index, or else the files that `prefix` names or, as a pattern, matches."""
    for path in (f"{prefix}.index", prefix):
        if os.path.isfile(path):
            return [path]
    return sorted(filter(os.path.isfile, glob.glob(prefix)))


def open_checkpoint(prefix: str) -> Reader:
    paths = files_of(prefix)
    if paths == [f"{prefix}.index"]:
        return BundleReader(prefix)
    stem, suffix = os.path.splitext(prefix)
    if suffix.startswith((".index", ".meta", ".data-")) and os.path.isfile(f"{stem}.index"):
        raise FileNotFoundError(errno.ENOENT, f"name the checkpoint by its prefix, {stem}", prefix)
    if not paths:
        raise FileNotFoundError(errno.ENOENT, "no checkpoint has this prefix", prefix)
    return LegacyReader(prefix, paths)
