"""Strings and tables, which run in Python."""

from graphc.ops.host import (
    checkpoints,
    encodings,
    hashes,
    images,
    patterns,
    ragged,
    strings,
    summaries,
    tables,
)
