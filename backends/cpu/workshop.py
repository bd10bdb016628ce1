"""Generates object code on other threads, while Python goes on lowering the next kernels."""

from __future__ import annotations

import contextlib
import ctypes
import threading
from collections import deque
from collections.abc import Iterator

from graphc.backends.cpu.codegen import generating_for, parsed, to_llvm
from graphc.ir.loops import Procedure
from graphc.ir.target import Target

# The instructions that are worth an object: LLVM takes about ten times as long over them as it
# does to set one up and to link it.
_BATCH = 500


class _Job:
    """llvmlite's `emit_object`, on a thread and without its lock.

    The lock guards LLVM's global context, which no module here uses. The thread makes just the
    one call, since it would wait milliseconds for the GIL after each.
    """

    def __init__(self, text: str, target: Target) -> None:
        from llvmlite.binding import ffi

        self._lib, self._owned = ffi.lib, contextlib.ExitStack()
        self._machine, self._module = self._owned.enter_context(parsed(text, target))
        self._error = self._owned.enter_context(ffi.OutputString())
        self._unlocked_emit = ffi.lib.LLVMPY_TargetMachineEmitToMemory._cfn
        self._done = threading.Event()
        try:
            threading.Thread(target=self._emit, name="graphc-llvm").start()
        except RuntimeError:  # Python is exiting, or has no threads left.
            self._emit()

    def _emit(self) -> None:
        self._buffer = self._unlocked_emit(self._machine, self._module, True, self._error)
        self._done.set()

    def code(self) -> bytes:
        self._done.wait()
        lib, buffer = self._lib, self._buffer
        with self._owned:
            if not buffer:
                raise RuntimeError(str(self._error))
            self._owned.callback(lib.LLVMPY_DisposeMemoryBuffer, buffer)
            start, size = lib.LLVMPY_GetBufferStart(buffer), lib.LLVMPY_GetBufferSize(buffer)
            return ctypes.string_at(start, size)


class Workshop:
    """Takes procedures as they are made, and gives objects that hold them all, in that order."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._batch: list[Procedure] = []
        self._instructions = 0
        self._jobs: deque[_Job] = deque()
        self._objects: list[bytes] = []

    @classmethod
    @contextlib.contextmanager
    def open(cls, target: Target) -> Iterator[Workshop]:
        with generating_for(target):
            workshop = cls(target)
            try:
                yield workshop
            finally:
                workshop._collect(running=0)

    def add(self, *procedures: Procedure) -> None:
        """These stay together."""
        self._batch += procedures
        self._instructions += sum(1 for x in procedures for _ in x.body.walk())
        if self._instructions >= _BATCH:
            self.end_object()

    def end_object(self) -> None:
        if self._batch:
            self._jobs.append(_Job(to_llvm(self._batch, self._target), self._target))
        self._batch, self._instructions = [], 0
        self._collect(running=self._target.threads - 1)

    def objects(self) -> list[bytes]:
        self.end_object()
        self._collect(running=0)
        return self._objects

    def _collect(self, running: int) -> None:
        while len(self._jobs) > running:
            self._objects.append(self._jobs.popleft().code())
