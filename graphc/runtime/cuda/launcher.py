"""One program on one GPU: its memory, and the answers to what its `run` asks of the driver."""

from __future__ import annotations

import ctypes
import functools
import itertools
import math
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.backends.cpu import frame as layout
from graphc.backends.cpu.frame import Frame
from graphc.backends.ptx.program import Request, Requests
from graphc.backends.ptx.target import FREE_SHARED_BYTES, THREADS, VECTOR_BYTES
from graphc.ir import Symbol, sizes
from graphc.ir.host import HostCaller
from graphc.passes.plan_memory import LINE
from graphc.passes.tuning import round_up
from graphc.runtime.buffers import address
from graphc.runtime.callbacks import Host, Translate
from graphc.runtime.cuda.memory import Allocation, DeviceArray, Gpu, Owned, Pinned, to_device
from graphc.runtime.executable import Executable
from graphc.runtime.strings import StringTable, as_stored

Argument = ir.Array | DeviceArray
_BLOCK = (THREADS, 1, 1)
# It keeps the GIL, which pycuda releases while it waits, and passes on what a host call raises.
_Entry = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)


class GpuCode:
    """`host` is the program's `run`. `symbols` are the frame's words for the sizes of its arrays."""

    def __init__(
        self,
        host: Executable,
        ptx: str,
        requests: Requests,
        symbols: Mapping[Symbol, int],
        gpu: Gpu,
    ) -> None:
        self.host = host
        self.requests = requests
        self.symbols = symbols
        self.gpu = gpu
        self._ptx = ptx

    @functools.cached_property
    def constants(self) -> dict[int, DeviceArray]:
        return {word: to_device(x, self.gpu) for word, x in self.host.constants.items()}

    @functools.cached_property
    def kernels(self) -> Owned:
        return Owned(self.gpu, self._load)

    def _load(self) -> list[Any]:
        """Each function keeps its module loaded."""
        driver = self.gpu.driver
        module, functions = driver.module_from_buffer(self._ptx.encode() + b"\0"), []
        for name, count, shared_bytes in self.requests.kernels:
            functions.append(function := module.get_function(name).prepare("q" * count))
            if shared_bytes > FREE_SHARED_BYTES:
                limit = driver.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES
                function.set_attribute(limit, shared_bytes)
        return functions


def sizes_of(shapes: Sequence[ir.Shape], arrays: Sequence[Argument]) -> dict[Symbol, int]:
    return {
        size: actual
        for shape, x in zip(shapes, arrays, strict=True)
        for size, actual in zip(shape, x.shape, strict=True)
        if isinstance(size, Symbol)
    }


def _lay_out(lengths: Sequence[int]) -> list[int]:
    """Where each of some runs of bytes starts, and then where the last ends."""
    return [0, *itertools.accumulate(round_up(length, LINE) for length in lengths)]


class Launcher(Host):
    """Carries out one run at a time: `start` queues its work, and `finish` waits for it."""

    def __init__(self, code: GpuCode, translate: Translate, lock: threading.Lock | None) -> None:
        self.code, self.gpu, self.requests = code, code.gpu, code.requests
        self.frame: Frame = code.host.frame
        self.array = np.zeros(self.frame.size, np.int64)
        super().__init__(code.host, self.array, translate, lock)
        self._entry = _Entry(code.host.library.addresses["entry"])
        # Device memory by its word in the frame or its use, and pinned memory by its use.
        self._memory: dict[int | str, Allocation] = {}
        self._pinned: dict[str, Pinned] = {}
        self.words[layout.ARENA] = self._room(layout.ARENA, self.frame.arena_bytes).address
        for word, constant in code.constants.items():
            self.words[word] = constant.address
        self._record_is_clear = False
        self._status = layout.SUCCESS
        # For each output, where it is on the device, and its place in pinned memory if it has one.
        self._outputs: list[tuple[DeviceArray, int | None]] = []

    def _room(self, use: int | str, size: int) -> Allocation:
        """Memory that is kept from run to run. What it held is lost if it has to grow."""
        if use not in self._memory or self._memory[use].size < size:
            self._memory.pop(use, None)
            if size >= layout.TOO_MANY_BYTES:
                raise MemoryError
            self._memory[use] = Allocation(self.gpu, size)
        return self._memory[use]

    def _staging(self, use: str, size: int) -> Pinned:
        if use not in self._pinned or self._pinned[use].size < size:
            self._pinned[use] = Pinned(self.gpu, size)
        return self._pinned[use]

    # A run

    def start(
        self, arguments: Sequence[Argument], caller: HostCaller, stay: Sequence[bool]
    ) -> None:
        """Outputs that `stay` are left on the device."""
        self.strings, self.caller = StringTable(self.executable.strings), caller
        self._outputs = []
        call = self.call
        self.words[layout.HOST] = id(call)
        with self.gpu:
            if not self._record_is_clear:
                zeros = np.zeros(self.requests.failure_bytes, np.uint8)
                self.gpu.upload(self._record_address, zeros)
            self._record_is_clear = False
            try:
                self._pass_arguments(arguments)
                self._status = self._entry(address(self.array))
                if self._status == layout.SUCCESS:
                    self._fetch_outputs(stay)
            except MemoryError:
                self._status = layout.OUT_OF_MEMORY
            self._fetch_record()

    def finish(self) -> list[Argument]:
        """Outputs that stay on the device are good until the next run starts."""
        with self.gpu:
            # A check that failed on the device came before anything that stopped the host.
            status = self._wait() or self._status
        if status != layout.SUCCESS:
            self.fail(status)
        self._record_is_clear = True
        return [
            x if start is None else self._take(x, start, type.dtype)
            for (x, start), type in zip(self._outputs, self.executable.outputs, strict=True)
        ]

    def _take(self, x: DeviceArray, start: int, dtype: ir.DType) -> ir.Array:
        array = self._pinned["outputs"].view(start, x.shape, x.dtype)
        return self.strings.decode(array) if dtype == ir.STRING else array.copy()

    def _pass_arguments(self, arguments: Sequence[Argument]) -> None:
        """Host arrays go in one copy. Those on this GPU are used where they are, if aligned."""
        frame, words, gpu = self.frame, self.words, self.gpu
        values = sizes_of([x.shape for x in self.executable.parameters], arguments)
        staged: dict[int, ir.Array] = {}
        moved: dict[int, DeviceArray] = {}
        for word, x in zip(frame.arguments, arguments, strict=True):
            if not isinstance(x, DeviceArray):
                staged[word] = self.strings.encode(x)
            elif x.gpu is gpu and x.address % VECTOR_BYTES == 0:
                words[word] = x.address
            else:
                moved[word] = x
        lengths = {word: x.nbytes for group in (staged, moved) for word, x in group.items()}
        for word, type in zip(frame.outputs, self.executable.outputs, strict=True):
            shape = sizes.substitute(type.shape, values)
            if all(isinstance(size, int) for size in shape):
                # A size can be negative only if a check is about to fail, which says why.
                lengths[word] = math.prod(max(n, 0) for n in shape) * as_stored(type.dtype).itemsize
        starts = _lay_out(list(lengths.values()))
        base = self._room("arrays", starts[-1]).address
        pinned = self._staging("feeds", starts[len(staged)])
        for word, start in zip(lengths, starts, strict=False):
            words[word] = base + start
            if word in staged:
                pinned.view(start, staged[word].shape, staged[word].dtype)[...] = staged[word]
            elif word in moved:
                gpu.copy(base + start, moved[word].address, lengths[word])
        gpu.upload(base, pinned.view(0, (starts[len(staged)],), ir.U8))
        for symbol, word in self.code.symbols.items():
            words[word] = values.get(symbol, 0)

    def _fetch_outputs(self, stay: Sequence[bool]) -> None:
        values = {symbol: self.words[word] for symbol, word in self.code.symbols.items()}
        arrays = [
            DeviceArray(
                self.gpu,
                self.words[word],
                sizes.substitute(x.shape, values),
                as_stored(x.dtype),
            )
            for word, x in zip(self.frame.outputs, self.executable.outputs, strict=True)
        ]
        starts = _lay_out([0 if stays else x.nbytes for x, stays in zip(arrays, stay, strict=True)])
        pinned = self._staging("outputs", starts[-1])
        for x, start, stays in zip(arrays, starts, stay, strict=False):
            if not stays:
                self.gpu.download(pinned.view(start, x.shape, x.dtype), x.address)
            self._outputs.append((x, None if stays else start))

    # The failure record

    @property
    def _record_address(self) -> int:
        return int(self.words[layout.ARENA]) + self.requests.failure_offset

    def _fetched_words(self) -> ir.Array:
        """A word for a scalar, then the failure record."""
        size = 8 + self.requests.failure_bytes
        return self._staging("words", size).view(0, (size // 8,), ir.I64)

    def _fetch_record(self) -> None:
        self.gpu.download(self._fetched_words()[1:], self._record_address)

    def _wait(self) -> int:
        """The status in the record that was last fetched."""
        self.gpu.wait()
        record, start = self._fetched_words()[1:], self.requests.failure
        self.array[start : start + record.size] = record
        return int(record[0]) if record.size else layout.SUCCESS

    # What `run` asks for

    def call(self, number: int) -> None:
        words, at = self.words, self.requests.words
        if number == Request.LAUNCH:
            self._launch(kernel=words[at], blocks=words[at + 1], first_argument=at + 2)
        elif number == Request.FETCH:
            words[at] = self._fetch(source=words[at], size=words[at + 1])
        elif number == Request.GROW:
            self._grow(slot=words[at], size=words[at + 1])
        else:
            super().call(number)
            self._upload_results(self.executable.host_calls[number].start)

    def _launch(self, kernel: int, blocks: int, first_argument: int) -> None:
        _, count, shared_bytes = self.requests.kernels[kernel]
        arguments = self.words[first_argument : first_argument + count]
        self.code.kernels.value[kernel].prepared_async_call(
            (blocks, 1), _BLOCK, self.gpu.stream, *arguments, shared_size=shared_bytes
        )

    def _fetch(self, source: int, size: int) -> int:
        self.gpu.download(self._fetched_words().view(np.uint8)[:size], source)
        self._fetch_record()
        self._wait()
        return int(self._fetched_words()[0])

    def _upload_results(self, first_word: int) -> None:
        starts = _lay_out([x.nbytes for x in self.results])
        base = self._room("answers", starts[-1]).address
        for word, (x, start) in enumerate(zip(self.results, starts, strict=False), first_word):
            self.gpu.upload(base + start, x)
            self.words[word] = base + start

    def _grow(self, slot: int, size: int) -> None:
        if size >= layout.TOO_MANY_BYTES:
            raise MemoryError
        # Growing by half at least makes appending linear.
        capacity = self.words[slot + 1]
        memory = Allocation(self.gpu, round_up(max(size, capacity + capacity // 2), LINE))
        self.gpu.copy(memory.address, self.words[slot], capacity)
        self.words[slot], self.words[slot + 1] = memory.address, memory.size
        self._memory[slot] = memory

    def _read(self, dtype: ir.DType, shape: tuple[int, ...], at: int) -> ir.Array:
        array = np.asarray(DeviceArray(self.gpu, at, shape, as_stored(dtype)))
        return self.strings.decode(array) if dtype == ir.STRING else array
