"""A loaded program, and the frames and arenas that its calls run in."""

from __future__ import annotations

import copy
import ctypes
import functools
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.backends.cpu import frame as layout
from graphc.backends.cpu.frame import Frame
from graphc.backends.cpu.main import host_call_symbols
from graphc.ir import sizes
from graphc.ir.host import HostCaller
from graphc.runtime import support
from graphc.runtime.buffers import ALIGNMENT, address, aligned_empty, as_constant
from graphc.runtime.library import Library
from graphc.runtime.strings import StringTable, as_stored

# All memory as one buffer. It starts past the null pointer, which NumPy takes for no buffer.
_MEMORY = memoryview((ctypes.c_char * (1 << 62)).from_address(ALIGNMENT))
_METH_O = 0x8
_ENTRY_NAME = ctypes.create_string_buffer(b"entry")
_new_builtin = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


def _detached(node: ir.Node) -> ir.Node:
    """A copy that does not keep alive what computes its operands, and the weights behind that."""
    detached = copy.copy(node)
    detached.operands = [ir.Value(x.type) for x in node.operands]
    detached.results = [ir.Value(x.type) for x in node.results]
    return detached


class _CallSite:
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


class Executable:
    """`code` and `frame` were made from `function`, whose types Python sees as given here."""

    def __init__(
        self,
        code: bytes | Sequence[bytes],
        frame: Frame,
        function: ir.Function,
        parameters: Sequence[ir.TensorType],
        outputs: Sequence[ir.TensorType],
        strings: StringTable,
        threads: int,
    ) -> None:
        self.library = Library(code, ["entry"], support.imports())
        self.frame = frame
        self.parameters = parameters
        self.outputs = outputs
        self.strings = strings
        self.threads = threads
        captures, nodes = function.captures(), list(function.walk())
        self.constants = {
            word: as_constant(np.asarray(captures[at].constant)) for at, word in frame.constants
        }
        self.checks = [(_detached(nodes[at]), word) for at, word in frame.checks]
        self.host_calls = [_CallSite(_detached(nodes[at]), word) for at, word in frame.host_calls]

    def bind(
        self,
        keys: Sequence[Any],
        state: Sequence[Any],
        translate: Callable[[ir.CheckError], Exception],
        lock: threading.Lock | None = None,
    ) -> Bound:
        """`keys` name the feeds, and `state` holds the other parameters. Runs hold `lock`."""
        return Bound(self, keys, state, translate, lock)


class Bound:
    """A program with its variables. Threads may share it: each concurrent run has a frame."""

    def __init__(
        self,
        executable: Executable,
        keys: Sequence[Any],
        state: Sequence[ir.Array],
        translate: Callable[[ir.CheckError], Exception],
        lock: threading.Lock | None,
    ) -> None:
        self._new_instance = functools.partial(_Instance, executable, keys, state, translate, lock)
        self._idle = [self._new_instance()]
        types = [*executable.parameters, *executable.outputs]
        calls = [site.node for site in executable.host_calls]
        types += [x.type for node in calls for x in (*node.operands, *node.results)]
        is_plain = (
            lock is None
            and all(x.dtype != ir.STRING for x in types)
            and not any(node["function"].remembered for node in calls)
        )
        # The native entry itself, where a run needs nothing else. See `graphc.backends.cpu.entry`.
        self.try_run: Callable[[Any], Any] | None = self._idle[0].entry if is_plain else None

    def run(self, feeds: Mapping[Any, ir.Array]) -> list[Any]:
        """`feeds` are contiguous, aligned arrays of the right types."""
        taken = []
        try:
            while True:
                try:
                    taken.append(self._idle.pop())
                except IndexError:
                    taken.append(self._new_instance())
                outputs = taken[-1].run(feeds)
                if outputs is not NotImplemented:
                    return list(outputs)
                # Only the first frame can be in use by `try_run`.
                assert taken[-1].entry is self.try_run and len(taken) == 1, "feeds do not match"
        finally:
            self._idle += taken


class _Words(np.ndarray[Any, Any]):
    """A frame's memory. The entry refers to it, and it keeps alive all that it points to."""

    kept: list[Any]


def _free_growing(words: ir.Array, slots: Sequence[int]) -> None:
    for slot in slots:
        support.libc.free(int(words[slot]))


class _Instance:
    def __init__(
        self,
        executable: Executable,
        keys: Sequence[Any],
        state: Sequence[ir.Array],
        translate: Callable[[ir.CheckError], Exception],
        lock: threading.Lock | None,
    ) -> None:
        self.executable = x = executable
        frame = x.frame
        # CPython's PyMethodDef takes the last four words.
        words = np.zeros(frame.size + 4, np.int64)
        self.host = host = Host(x, words, translate, lock)
        self.state = dict(zip(frame.arguments[len(keys) :], state, strict=True))
        self.feed_dtypes = [as_stored(type.dtype) for type in x.parameters[: len(keys)]]
        objects = {
            layout.HOST: host.call,
            layout.FAIL: host.fail,
            **dict(zip(frame.keys, keys, strict=True)),
            **dict(zip(frame.feed_dtypes, self.feed_dtypes, strict=True)),
            **dict(
                zip(
                    frame.output_dtypes,
                    (as_stored(type.dtype) for type in x.outputs),
                    strict=True,
                )
            ),
        }
        try:
            arena, scratch = (
                aligned_empty((size,), ir.U8)
                for size in (frame.arena_bytes, frame.scratch_bytes * x.threads)
            )
        except (MemoryError, ValueError):
            raise translate(
                ir.CheckError(
                    "RESOURCE_EXHAUSTED", f"cannot allocate {frame.arena_bytes} bytes", None
                )
            ) from None
        arrays = {layout.ARENA: arena, layout.SCRATCH: scratch, **self.state}
        arrays |= x.constants
        words[list(objects)] = list(map(id, objects.values()))
        words[list(arrays)] = list(map(address, arrays.values()))
        words[layout.POOL] = support.pool_address(x.threads)
        words[-4:-1] = ctypes.addressof(_ENTRY_NAME), x.library.addresses["entry"], _METH_O
        owner = words.view(_Words)
        owner.kept = [objects, arrays, x.library]
        weakref.finalize(owner, _free_growing, words, frame.growing).atexit = False
        self.keys = keys
        self.string_state = {word: x for word, x in self.state.items() if x.dtype == ir.STRING}
        self.string_outputs = [at for at, type in enumerate(x.outputs) if type.dtype == ir.STRING]
        self.entry = _new_builtin(address(words[-4:]), owner, None)

    def run(self, feeds: Mapping[Any, ir.Array]) -> Any:
        host = self.host
        host.begin()
        try:
            strings, given = host.strings, {}
            for key, dtype in zip(self.keys, self.feed_dtypes, strict=True):
                array = strings.encode(feeds[key])
                # The entry compares dtypes by identity, and equal ones need not be the same object.
                given[key] = array if array.dtype is dtype else array.view(dtype)
            string_state = {word: strings.encode(x) for word, x in self.string_state.items()}
            for word, handles in string_state.items():
                host.words[word] = address(handles)
            outputs = self.entry(given)
            for at in self.string_outputs if outputs is not NotImplemented else ():
                decoded = strings.decode(np.asarray(outputs[at]))
                outputs[at] = decoded if decoded.ndim else decoded[()]
            return outputs
        finally:
            host.end()


class Host:
    """What generated code calls back."""

    def __init__(
        self,
        executable: Executable,
        words: ir.Array,
        translate: Callable[[ir.CheckError], Exception],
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
            raise self.translate(
                ir.CheckError("RESOURCE_EXHAUSTED", "a tensor is too large to allocate", None)
            )
        node, start = self.executable.checks[status - layout.FIRST_CHECK]
        details = list(self.words[start : start + len(node.operands) - 1])
        raise self.translate(
            ir.CheckError(
                node["code"], ir.checks.fill_message(node["message"], details), node.origin
            )
        )

    def _read(self, dtype: ir.DType, shape: tuple[int, ...], at: int) -> ir.Array:
        view = np.ndarray(shape, as_stored(dtype), _MEMORY, max(at - ALIGNMENT, 0))
        return self.strings.decode(view) if dtype.hasobject else view.copy()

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
