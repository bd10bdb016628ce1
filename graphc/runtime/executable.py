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
from graphc.runtime import support
from graphc.runtime.buffers import address, aligned_empty, as_constant
from graphc.runtime.callbacks import CallSite, Host, Translate, out_of_memory
from graphc.runtime.library import Library
from graphc.runtime.strings import StringTable, as_stored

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
        self.host_calls = [CallSite(_detached(nodes[at]), word) for at, word in frame.host_calls]

    def bind(
        self,
        keys: Sequence[Any],
        state: Sequence[Any],
        translate: Translate,
        lock: threading.Lock | None = None,
    ) -> Bound:
        """`keys` name the feeds, and `state` holds the other parameters. Runs hold `lock`."""
        new_instance = functools.partial(_Instance, self, keys, state, translate, lock)
        return Bound(new_instance, is_plain=lock is None and not self._keeps_objects())

    def _keeps_objects(self) -> bool:
        """Whether Python holds something for each run: its strings, or its host calls' results."""
        calls = [site.node for site in self.host_calls]
        types = [*self.parameters, *self.outputs]
        types += [x.type for node in calls for x in (*node.operands, *node.results)]
        has_strings = any(x.dtype == ir.STRING for x in types)
        return has_strings or any(node["function"].remembered for node in calls)


class Bound:
    """A program with its variables. Threads may share it: each concurrent run has a frame."""

    def __init__(self, new_instance: Callable[[], _Instance], is_plain: bool) -> None:
        self._new_instance = new_instance
        self._idle = [new_instance()]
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
        translate: Translate,
        lock: threading.Lock | None,
    ) -> None:
        self.executable = x = executable
        frame = x.frame
        # CPython's PyMethodDef takes the last four words.
        words = np.zeros(frame.size + 4, np.int64)
        self.host = host = Host(x, words, translate, lock)
        self.state = dict(zip(frame.arguments[len(keys) :], state, strict=True))
        self.feed_dtypes = [as_stored(type.dtype) for type in x.parameters[: len(keys)]]
        output_dtypes = [as_stored(type.dtype) for type in x.outputs]
        objects: dict[int, Any] = {layout.HOST: host.call, layout.FAIL: host.fail}
        objects.update(zip(frame.keys, keys, strict=True))
        objects.update(zip(frame.feed_dtypes, self.feed_dtypes, strict=True))
        objects.update(zip(frame.output_dtypes, output_dtypes, strict=True))
        try:
            arena = aligned_empty((frame.arena_bytes,), ir.U8)
            scratch = aligned_empty((frame.scratch_bytes * x.threads,), ir.U8)
        except (MemoryError, ValueError):
            raise translate(out_of_memory(f"cannot allocate {frame.arena_bytes} bytes")) from None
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
