"""Runs a function of loop IR values over arrays, with nothing of the compiler in between."""

import ctypes

import numpy as np

from graphc import ir
from graphc.backends.cpu.codegen import to_llvm, to_object
from graphc.backends.cpu.host import host_target
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER
from graphc.runtime.library import Library


def apply_to_arrays(function, *arrays):
    """`function(*vectors)` on vectors of one dtype, with denormals flushed as in a real call."""
    target, dtype, count = host_target(), arrays[0].dtype, len(arrays[0])
    width = target.vector_bytes // dtype.itemsize
    b = Builder("run", {f"p{i}": POINTER for i in range(len(arrays) + 1)}, exported=True)
    room = b.local()
    mode = b.emit("get_float_mode", ir.I64, 1, room)
    b.emit("set_float_mode", None, 1, room, mode, attribute=True)
    for i in b.loop(0, -(-count // width)):
        at = i * width + b.lane(width)
        mask = b.is_below(at, count)
        result = function(*(b.load(p, dtype, at, mask) for p in b.parameters[1:]))
        b.store(b.parameters[0], at, result, mask)
    b.emit("set_float_mode", None, 1, room, mode, attribute=False)
    library = Library(to_object(to_llvm([b.procedure], target), target), ["run"])
    buffers = [np.empty(count, dtype), *map(np.ascontiguousarray, arrays)]
    ctypes.CFUNCTYPE(None)(library.addresses["run"])(
        *(ctypes.c_void_p(x.ctypes.data) for x in buffers)
    )
    return buffers[0]
