"""The GPU that kernels are made for. The driver compiles their PTX for any later one."""

from __future__ import annotations

import os
from dataclasses import dataclass

from graphc.ir.target import Target

WARP = 32
# Every kernel runs in blocks of this many threads.
THREADS = 256
# The widest load or store, and the alignment of every buffer.
VECTOR_BYTES = 16
# The most shared memory that a block can have on every supported GPU: sm_86's limit.
SHARED_BYTES = 99 << 10
# A kernel has to ask the driver for more than this.
FREE_SHARED_BYTES = 48 << 10
# About how many blocks keep a large GPU busy: two on each of its multiprocessors.
BUSY_BLOCKS = 256


@dataclass(frozen=True)
class GpuTarget(Target):
    # Whether float32 products may round their factors to ten bits, and so use tensor cores.
    allows_tf32: bool = False


def gpu_target() -> GpuTarget:
    return GpuTarget(
        "nvptx64-nvidia-cuda",
        "sm_80",
        "+ptx70",
        vector_bytes=VECTOR_BYTES,
        vector_registers=255,
        cheap_masks=True,
        l1_bytes=SHARED_BYTES,
        l2_bytes=0,
        threads=THREADS,
        allows_tf32=os.environ.get("GRAPHC_TF32") == "1",
    )
