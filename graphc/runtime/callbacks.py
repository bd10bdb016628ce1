"""What generated code calls back in Python: for its host calls, and to report a failure."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from graphc import ir
from graphc.backends.cpu import frame as layout
from graphc.backends.cpu.main import host_call_symbols
from graphc.ir import sizes
from graphc.ir.host import HostCaller
from graphc.runtime.buffers import ALIGNMENT, address, pooled_empty
from graphc.runtime.strings import StringTable, as_stored

if TYPE_CHECKING:
    from graphc.runtime.executable import Executable

# Gives the error that the program's user is to see.
Translate = Callable[[ir.CheckError], Exception]
# All memory as one buffer. It starts past the null pointer, which NumPy takes for no buffer.
_MEMORY = memoryview((ctypes.c_char * (1 << 62)).from_address(ALIGNMENT))


def out_of_memory(message: str) -> ir.CheckError:
    return ir.CheckError("RESOURCE_EXHAUSTED", message, None)


class CallSite:
    """What can be worked out about a host call before it runs. Its words begin at `start`."""

    def __init__(self, node: ir.Node, start: int) -> None:
        self.node, self.start = node, start
        self.symbols = host_call_symbols(node)
        self.end = start + len(node.operands) + len(self.symbols)
        self.dtypes = [x.dtype for x in node.operands]
        self.shapes = (
            [x.shape for x in node.operands],
            [tuple(None if n in node.binds else n for n in x.shape) for x in node.results],
        )
        places = {
            n: (at, axis) for at, x in enumerate(node.results) for axis, n in enumerate(x.shape)
        }
        # For each size that the call chooses, a result and an axis that have it.
        self.binds = [places[symbol] for symbol in node.binds]
        self._latest: tuple[Sequence[int], Any] = [], self.shapes

    def shapes_for(self, numbers: Sequence[int]) -> Any:
        """Those of the operands and of the results, given a number for each of `symbols`."""
        known, found = self._latest
        if numbers != known:
            values = dict(zip(self.symbols, numbers, strict=True))
            found = [
                [tuple([n and sizes.substitute(n, values) for n in shape]) for shape in shapes]
                for shapes in self.shapes
            ]
            self._latest = numbers, found
        return found


class Host:
    """Answers the code that runs in one frame, `words`."""

    def __init__(
        self,
        executable: Executable,
        words: ir.Array,
        translate: Translate,
        lock: threading.Lock | None,
    ) -> None:
        self.executable = executable
        self.words = words.data
        self.translate = translate
        self.lock = lock
        self.strings, self.caller = StringTable(executable.strings), _FORGETFUL_CALLER
        # The last call's results, which the program copies as soon as the call returns.
        self.results: list[ir.Array] = []

    def begin(self) -> None:
        self.caller = HostCaller(copies=False)
        if self.lock:
            self.lock.acquire()

    def end(self) -> None:
        self.strings.reset()
        self.caller = _FORGETFUL_CALLER
        if self.lock:
            self.lock.release()

    def fail(self, status: int) -> None:
        if status == layout.OUT_OF_MEMORY:
            raise self.translate(out_of_memory("a tensor is too large to allocate"))
        node, start = self.executable.checks[status - layout.FIRST_CHECK]
        details = list(self.words[start : start + len(node.operands) - 1])
        message = ir.checks.fill_message(node["message"], details)
        raise self.translate(ir.CheckError(node["code"], message, node.origin))

    def _read(self, dtype: ir.DType, shape: tuple[int, ...], at: int) -> ir.Array:
        view = np.ndarray(shape, as_stored(dtype), _MEMORY, max(at - ALIGNMENT, 0))
        if dtype.hasobject:
            return self.strings.decode(view)
        copy = pooled_empty(shape, dtype)
        copy[...] = view
        return copy

    def call(self, number: int) -> None:
        site, words = self.executable.host_calls[number], self.words
        told = list(words[site.start : site.end])
        given, wanted = site.shapes_for(told[len(site.dtypes) :])
        operands = list(map(self._read, site.dtypes, given, told))
        if self.lock:
            self.lock.release()
        try:
            results = self.caller(site.node, operands, wanted)
        except ir.CheckError as failure:
            raise self.translate(failure) from None
        finally:
            if self.lock:
                self.lock.acquire()
        self.results = results = list(map(self.strings.encode, results))
        answer = [*map(address, results), *[results[at].shape[axis] for at, axis in site.binds]]
        for word, value in enumerate(answer, site.start):
            words[word] = value


# It serves the runs that go straight to the native entry.
_FORGETFUL_CALLER = HostCaller(copies=False)
