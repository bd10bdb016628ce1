"""Shrinks every threshold, so that small programs get the schedules that large ones do."""

import dataclasses

from graphc import compiler
from graphc.backends.cpu import main
from graphc.passes import pack_operands, row_chains, tile_rows
from graphc.passes.lower import schedule, tiles

THRESHOLDS = [
    (main, {"TASK_WORK": 4}),
    (pack_operands, {"_REUSE_TO_TRANSPOSE": 1, "_REUSE_FOR_PANELS": 2}),
    (tile_rows, {"TASK_WORK": 1, "_MIN_ELEMENTS": 4, "_LONG_SUM": 4}),
    (row_chains, {"TASK_WORK": 1, "_MIN_PRODUCT_ROWS": 2, "_NARROW_VECTORS": 1}),
    (tiles, {"_LONG_ROW": 5}),
    (schedule, {"TASK_WORK": 4, "_ACROSS_DEPTH": 3, "_SHALLOW_DEPTH": 2, "_ALONG_DEPTH": 16}),
    (
        schedule,
        {"_BLOCK_ROWS": 10, "_BLOCK_COLUMNS": 16, "_BLOCK_ELEMENTS": 32, "_MIN_TRANSPOSED": 4},
    ),
]


def shrink_thresholds(monkeypatch):
    for module, values in THRESHOLDS:
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)
    host_target = compiler.host_target
    monkeypatch.setattr(
        compiler,
        "host_target",
        lambda threads: dataclasses.replace(host_target(threads), l1_bytes=1024),
    )
