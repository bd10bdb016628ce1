"""How fast this machine can compute and move memory, measured once in a process."""

from __future__ import annotations

import ctypes
import functools
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from graphc import ir
from graphc.backends.cpu.codegen import to_llvm, to_object
from graphc.backends.cpu.host import host_target
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER
from graphc.ir.target import Target
from graphc.probes.profiles import Profile
from graphc.probes.timed import Timed
from graphc.runtime.buffers import aligned_empty
from graphc.runtime.library import Library

# Enough independent sums to hide a multiply-add's latency on two units.
_CHAINS = 12
_TRIPS = 500_000
_TRIES = 50
# Bytes moved by one kernel: from the first-level cache to main memory.
_WORKING_SETS = (32 << 10, 512 << 10, 8 << 20, 256 << 20)


class Limits(NamedTuple):
    threads: int
    # For float32.
    gflops: float
    # GB/s for each of `_WORKING_SETS`.
    gbytes: dict[int, float]

    def gbytes_for(self, size: int) -> float:
        """The best rate of any level of memory that a kernel moving `size` bytes might stay in."""
        level = max((x for x in self.gbytes if x <= size), default=0)
        return max(rate for x, rate in self.gbytes.items() if x >= level)

    def __str__(self) -> str:
        rates = ", ".join(
            f"{rate:.0f} GB/s over {f'{n >> 20} MB' if n >> 20 else f'{n >> 10} KB'}"
            for n, rate in self.gbytes.items()
        )
        return f"measured limits on {self.threads} thread(s): {self.gflops:.0f} GFLOP/s; {rates}"


@functools.cache
def measure_limits(threads: int = 0) -> Limits:
    target = host_target(threads)
    rates = {size: _gbytes(size, threads) for size in _WORKING_SETS}
    return Limits(target.threads, _gflops(target), rates)


def _gflops(target: Target) -> float:
    """Multiply-adds on registers alone, on every thread at once."""
    lanes = target.vector_bytes // 4
    b = Builder("spin", {"memory": POINTER}, straight=True)
    b.procedure.exported = True
    (memory,) = b.parameters
    x, *sums = (b.load(memory, ir.F32, at * lanes + b.lane(lanes)) for at in range(_CHAINS + 1))
    for _ in b.loop(0, _TRIPS, sums):
        sums[:] = [b.fma(total, x, x) for total in sums]
    for at, total in enumerate(sums):
        b.store(memory, at * lanes + b.lane(lanes), total)
    library = Library(to_object(to_llvm([b.procedure], target), target), ["spin"])
    spin = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(library.addresses["spin"])

    def rate(thread: int) -> float:
        zeros, times = (ctypes.c_float * (lanes * (_CHAINS + 1)))(), []
        for _ in range(_TRIES):
            start = time.perf_counter_ns()
            spin(zeros)
            times.append(time.perf_counter_ns() - start)
        # The best would be one that had a shared core to itself.
        return 2 * lanes * _CHAINS * _TRIPS / statistics.median(times)

    with ThreadPoolExecutor(target.threads) as pool:
        return sum(pool.map(rate, range(target.threads)))


def _gbytes(size: int, threads: int) -> float:
    """A kernel that updates an array in place, which reads and writes each byte once."""
    array = aligned_empty((size // 8,), ir.F32)
    array[...] = 0
    function = ir.trace(lambda x: [x + 1], ir.TensorType(ir.F32, array.shape))
    function.updated = [0]
    timed = Timed(function, threads, [], [array], lambda failure: failure)
    profile = Profile()
    for _ in range(_TRIES if size < _WORKING_SETS[-1] else 5):
        timed.run({}, profile)
    return size / max(min(event.end - event.start for event in profile.events), 1)
