"""Strings and tables, which run in Python."""

from graphc.ops.host import (
    checkpoints,
    crosses,
    encodings,
    hashes,
    images,
    patterns,
    ragged,
    strings,
    summaries,
    tables,
    tensor_protos,
    unicode,
)
