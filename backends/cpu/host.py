"""This machine as a `Target`."""

from __future__ import annotations

import functools
import math
import os
from pathlib import Path

from graphc.ir.target import Target

# The instruction sets that GRAPHC_ISA can hold x86-64 code down to, with LLVM's name for each.
_LEVELS = {"avx512": "x86-64-v4", "avx2": "x86-64-v3", "sse4": "x86-64-v2"}
_REQUIRES = {"avx512": "avx512bw", "avx2": "avx2", "sse4": "sse4.2"}
_USUAL_CACHES = {1: 32 << 10, 2: 1 << 20}


def _cache_bytes(level: int) -> int:
    for folder in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        facts = {x.name: x for x in folder.iterdir()}
        if {"level", "type", "size"} <= facts.keys():
            number, kind, size = (facts[x].read_text().strip() for x in ("level", "type", "size"))
            if number == str(level) and kind != "Instruction":
                return int(size.rstrip("K")) << 10
    return _USUAL_CACHES[level]


def usable_cores() -> int:
    """The cores that this process may run on, within any CPU quota of its container."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        files = [Path("/sys/fs/cgroup", name) for name in names]
        if all(file.exists() for file in files):
            quota, period = " ".join(file.read_text() for file in files).split()
            if quota.isdecimal():
                cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def host_target(threads: int = 0) -> Target:
    """With `threads` zero, every usable core."""
    return _describe(os.environ.get("GRAPHC_ISA", ""), threads if threads > 0 else usable_cores())


@functools.cache
def _describe(isa: str, threads: int) -> Target:
    import llvmlite.binding as llvm

    triple, present = llvm.get_process_triple(), llvm.get_host_cpu_features()
    usable = [name for name, feature in _REQUIRES.items() if present.get(feature)]
    if isa and isa not in usable:
        raise ValueError(f"GRAPHC_ISA is {isa!r}, but this CPU runs only {usable}")
    cpu, features = (_LEVELS[isa], "") if isa else (llvm.get_host_cpu_name(), present.flatten())
    isa = isa or next(iter(usable), "")
    width = {"avx512": 64, "avx2": 32}.get(isa, 16)
    registers = 16 if triple.startswith("x86") and isa != "avx512" else 32
    caches = _cache_bytes(1), _cache_bytes(2)
    return Target(triple, cpu, features, width, registers, isa == "avx512", *caches, threads)
