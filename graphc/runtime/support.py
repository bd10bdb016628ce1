"""What all programs in a process share: the thread pools, and the helpers that they call."""

from __future__ import annotations

import ctypes
import functools
import importlib
import os

from graphc.backends.cpu import cpython, pool
from graphc.backends.cpu.codegen import to_llvm, to_object
from graphc.backends.cpu.host import host_target
from graphc.runtime import cache
from graphc.runtime.buffers import ALIGNMENT, result_buffer
from graphc.runtime.library import Library

libc = ctypes.CDLL(None)
libc.aligned_alloc.restype = ctypes.c_void_p
libc.aligned_alloc.argtypes = [ctypes.c_size_t, ctypes.c_size_t]
libc.free.argtypes = [ctypes.c_void_p]

# Positions in the table of NumPy's C API.
_NUMPY_API = {
    "PyArray_Type": 2,
    "PyArray_Return": 76,
    "PyArray_NewFromDescr": 94,
    "PyArray_SetBaseObject": 282,
}
_pools: dict[int, int] = {}


@functools.cache
def imports() -> dict[str, int]:
    """The addresses that programs link against, beside those of the process itself."""
    unwrap = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    capsule = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
    table = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    addresses = {name: table[position] for name, position in _NUMPY_API.items()}
    addresses["graphc_result_buffer"] = id(result_buffer)
    target = host_target(threads=1)

    def generate() -> tuple[bytes, list[str]]:
        procedures = [*pool.procedures(), *cpython.procedures()]
        exports = [procedure.name for procedure in procedures if procedure.exported]
        return to_object(to_llvm(procedures, target), target), exports

    library = Library(*cache.cached(cache.digest("support", target), generate), addresses)
    # Workers run this code until the process ends, so it must never be unloaded.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(library))
    return addresses | library.addresses


def _reset(threads: int, address: int) -> None:
    ctypes.memset(address, 0, 8 * pool.pool_words(threads))
    ctypes.c_int64.from_address(address + 8 * pool.THREADS).value = threads


def pool_address(threads: int) -> int:
    """The pool of this many threads. Its workers start when a kernel first needs them."""
    if threads not in _pools:
        address = libc.aligned_alloc(ALIGNMENT, 8 * pool.pool_words(threads))
        _reset(threads, address)
        _pools.setdefault(threads, address)
    return _pools[threads]


def _forget_workers() -> None:
    for threads, address in _pools.items():
        _reset(threads, address)


os.register_at_fork(after_in_child=_forget_workers)
