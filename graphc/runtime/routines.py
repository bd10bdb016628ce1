"""Small procedures in the loop IR that Python calls directly: parsers, and loops over bytes."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from graphc import ir
from graphc.backends.cpu.frame import ARRAY_DATA
from graphc.ir import loops
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Var


class Cell:
    """A 64-bit integer that loops and branches can change."""

    def __init__(self, b: Builder, value: Var | int = 0) -> None:
        self._b, self._room = b, b.local()
        self.set(value)

    @property
    def value(self) -> Var:
        return self._b.load(self._room, ir.I64)

    def set(self, value: Var | int) -> None:
        self._b.store(self._room, 0, value if isinstance(value, Var) else self._b.index(value))


class Memory:
    """The elements of a contiguous array. Integers load as 64 bits, whatever their own width."""

    def __init__(self, b: Builder, array: Var, dtype: ir.DType) -> None:
        self._b, self._dtype, self._data = b, dtype, b.load(array, POINTER, ARRAY_DATA)

    def address(self, at: Var | int) -> Var:
        step = at if isinstance(at, Var) else self._b.index(at)
        return self._b.emit("offset", POINTER, 1, self._data, step, attribute=self._dtype)

    def __getitem__(self, at: Var | int) -> Var:
        item = self._b.load(self.address(at), self._dtype)
        return item.convert(ir.I64) if self._dtype in ir.INTEGERS else item

    def __setitem__(self, at: Var | int, value: Var | int) -> None:
        item = value if isinstance(value, Var) else self._b.index(value)
        self._b.store(self.address(at), 0, item.convert(self._dtype))


@contextlib.contextmanager
def counting(b: Builder, count: Var) -> Iterator[Var]:
    for at in b.loop(0, b.symbol(count)):
        yield b.index(at)


class Routine:
    """Compiled at its first call. It holds the GIL, and trusts its caller about arrays' sizes."""

    def __init__(self, write: Callable[..., Var | int], arrays: dict[str, ir.DType]) -> None:
        self._write, self._arrays = write, arrays
        self._names = list(inspect.signature(write).parameters)[1:]

    def _procedure(self) -> loops.Procedure:
        types = {name: POINTER if name in self._arrays else ir.I64 for name in self._names}
        b = Builder("routine", types, ir.I64, exported=True, straight=True)
        arguments = [
            Memory(b, x, self._arrays[x.name]) if x.name in self._arrays else x
            for x in b.parameters
        ]
        b.leave(self._write(b, *arguments))
        return b.procedure

    @functools.cached_property
    def call(self) -> Callable[..., int]:
        from graphc.backends.cpu.codegen import to_llvm, to_object
        from graphc.backends.cpu.host import host_target
        from graphc.runtime import cache
        from graphc.runtime.library import Library

        target = host_target(threads=1)
        text = to_llvm([self._procedure()], target)
        code, _ = cache.cached(cache.digest(text, target), lambda: (to_object(text, target), None))
        self._library = Library(code, ["routine"])
        types: list[Any] = [
            ctypes.py_object if name in self._arrays else ctypes.c_int64 for name in self._names
        ]
        return ctypes.PYFUNCTYPE(ctypes.c_int64, *types)(self._library.addresses["routine"])


def routine(**arrays: ir.DType) -> Callable[[Callable[..., Var | int]], Routine]:
    """The function takes a builder, then a `Memory` for each of `arrays` and an i64 for the rest."""
    return lambda write: Routine(write, arrays)
