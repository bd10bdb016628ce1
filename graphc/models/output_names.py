"""TensorFlow's names for the results of ops. Inside a function, an edge is `node:result:index`."""

from __future__ import annotations

import functools
from importlib import resources

from graphc.graph.registry import OPS


@functools.cache
def _table() -> dict[str, list[str]]:
    text = resources.files("graphc.models").joinpath("output_names.txt").read_text()
    rows = [line.split() for line in text.splitlines() if not line.startswith("#")]
    return {op: names.split(",") for names, *ops in rows for op in ops}


def output_names(op: str) -> list[str]:
    count = len(OPS[op].outputs) if op in OPS else 1
    return _table().get(op) or ["output", *(f"output_{at}" for at in range(1, count))]
