"""Datasets and iterators. Elements move in blocks, so that Python does no work for each one."""

from graphc.ops.data import (
    batching,
    combining,
    files,
    interleaving,
    iterators,
    mapping,
    ordering,
    prefetching,
    sources,
)
