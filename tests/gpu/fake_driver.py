"""Stands in for `pycuda.driver`, with the emulator for GPUs.

It is as strict as the real one may be: every call needs its context, work on a stream happens
only once something waits for it, new memory is full of NaNs, and device addresses mean nothing to
the host. `install` also has each PTX module carry its LLVM IR, in comments, for the emulator.
"""

import collections
import ctypes
import dataclasses
import gc
import math
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import threading
import types
import weakref
from pathlib import Path

import numpy as np
import pytest

from graphc.backends.ptx import codegen
from graphc.runtime.cuda import devices, memory
from tests.gpu import emulator


@dataclasses.dataclass
class Settings:
    capabilities: tuple = ((9, 0),)
    memory_bytes: int = 4 << 30
    # Whether threads and blocks run backward, for each launch in turn.
    orders: tuple = (False, True)
    # Whether `ptxas` has to accept each module.
    assembles: bool = False
    # A test that launches more blocks than this is skipped.
    blocks: float = math.inf


MARK = "\n// llvm "
# How often each call was made, and each kernel launched, by the stem of its name.
counts = collections.Counter()
settings = Settings()
_cache = tempfile.TemporaryDirectory(prefix="graphc-emulated-")
_local = threading.local()
# The emulator has one set of fibres.
_running = threading.RLock()
_pinned = weakref.WeakValueDictionary()
used_bytes = collections.Counter()
_streams = weakref.WeakSet()


class Error(Exception):
    pass


class LogicError(Error):
    pass


class MemoryError(Error):
    pass


class function_attribute:
    MAX_DYNAMIC_SHARED_SIZE_BYTES = 8


def install(patch, **options):
    """`patch` is a `pytest.MonkeyPatch`. See `Settings` for the options."""
    to_ptx = codegen.to_ptx

    def with_llvm(text, target):
        return to_ptx(text, target) + f"\n{text}".replace("\n", MARK)

    patch.setattr(codegen, "to_ptx", with_llvm)
    # A module that was compiled for a real GPU lacks its LLVM IR.
    patch.setenv("XDG_CACHE_HOME", _cache.name)
    patch.setitem(sys.modules, "pycuda", types.ModuleType("pycuda"))
    patch.setitem(sys.modules, "pycuda.driver", sys.modules[__name__])
    vars(settings).update(vars(Settings(**options)))
    counts.clear()
    forget()


def forget():
    devices.driver.cache_clear()
    memory.opened.clear()


def find_ptxas():
    """That of a CUDA toolkit, or the one that the "dev" extra brings."""
    packaged = Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin/ptxas")
    return shutil.which("ptxas") or next(packaged, None)


def assemble(ptx, architecture):
    """What `ptxas` says of each kernel: its registers, and the bytes that it spills."""
    with tempfile.TemporaryDirectory() as folder:
        command = [
            find_ptxas(),
            "-v",
            f"-arch={architecture}",
            "-o",
            f"{folder}/cubin",
            "-",
        ]
        done = subprocess.run(command, input=ptx, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    pattern = r"entry function '(\w+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers"
    return {
        name: (int(used), int(spilled))
        for name, spilled, used in re.findall(pattern, done.stderr, re.S)
    }


def init(flags=0):
    if not settings.capabilities:
        raise Error("cuInit failed: no CUDA-capable device is detected")


class Device:
    def __init__(self, ordinal):
        self.ordinal, self.capability = ordinal, settings.capabilities[ordinal]

    @staticmethod
    def count():
        return len(settings.capabilities)

    def name(self):
        return "Emulated GPU"

    def compute_capability(self):
        return self.capability

    def total_memory(self):
        return settings.memory_bytes

    def pci_bus_id(self):
        return f"0000:{self.ordinal:02x}:00.0"

    def retain_primary_context(self):
        return Context(self.ordinal)


def _stack():
    return vars(_local).setdefault("contexts", [])


def current_device():
    if not _stack():
        raise LogicError("invalid device context")
    return _stack()[-1].ordinal


class Context:
    def __init__(self, ordinal):
        self.ordinal = ordinal

    def push(self):
        _stack().append(self)

    @staticmethod
    def pop():
        _stack().pop()

    @staticmethod
    def synchronize():
        counts["synchronize context"] += 1
        for stream in list(_streams):
            if stream.device == current_device():
                stream.drain()


class Stream:
    def __init__(self, flags=0):
        self.device, self.queue = current_device(), collections.deque()
        _streams.add(self)

    def add(self, name, work):
        assert current_device() == self.device, "the stream belongs to another context"
        counts[name] += 1
        self.queue.append(work)
        busy = sum(bool(x.queue) for x in list(_streams))
        counts["most streams at work"] = max(counts["most streams at work"], busy)
        if len(self.queue) > 1024:
            self.drain()

    def drain(self):
        """A collection here could free memory, which drains, and so start work ahead of its turn."""
        with _running:
            was_enabled = gc.isenabled()
            gc.disable()
            try:
                while self.queue:
                    self.queue.popleft()()
            finally:
                if was_enabled:
                    gc.enable()

    def synchronize(self):
        counts["synchronize"] += 1
        self.drain()


class DeviceAllocation:
    def __init__(self, size):
        device = current_device()
        if size <= 0:
            raise LogicError("cuMemAlloc failed: invalid argument")
        if used_bytes[device] + size > settings.memory_bytes:
            raise MemoryError("cuMemAlloc failed: out of memory")
        used_bytes[device] += size
        raw = np.empty(size + 256, np.uint8)
        raw[: 1 << 24] = 0xFF
        with _running:
            self.address = emulator.machine().emulated_map(
                raw.ctypes.data + -raw.ctypes.data % 256, size, device
            )
        weakref.finalize(self, _free, self.address, size, device, raw).atexit = False

    def __int__(self):
        return self.address


def _free(address, size, device, raw):
    assert current_device() == device
    used_bytes[device] -= size
    with _running:
        emulator.machine().emulated_unmap(address)


def mem_alloc(size):
    counts["allocate"] += 1
    return DeviceAllocation(size)


def pagelocked_empty(shape, dtype):
    current_device()
    counts["allocate pinned"] += 1
    array = np.empty(shape, dtype)
    array.view(np.uint8)[: 1 << 24] = 0xFF
    _pinned[id(array)] = array
    return array


def real_address(address, size):
    assert type(address) is int
    found = emulator.machine().emulated_find(address, size, -1)
    if not found:
        raise LogicError(f"{size} bytes at {address:#x} are not in an allocation")
    return found


def _as_bytes(array):
    return np.frombuffer(memoryview(array).cast("B"), np.uint8)


def memcpy_htod_async(dest, src, stream):
    # Pageable memory is staged before the call returns. Pinned memory is read when the copy runs.
    data = _as_bytes(src) if id(src.base) in _pinned else _as_bytes(src).copy()
    stream.add(
        "upload", lambda: ctypes.memmove(real_address(dest, data.size), data.ctypes.data, data.size)
    )


def memcpy_dtoh_async(dest, src, stream):
    data = _as_bytes(dest)
    assert data.flags.writeable
    stream.add(
        "download",
        lambda: ctypes.memmove(data.ctypes.data, real_address(src, data.size), data.size),
    )


def memcpy_dtod_async(dest, src, size, stream):
    stream.add(
        "copy", lambda: ctypes.memmove(real_address(dest, size), real_address(src, size), size)
    )


class Module:
    def __init__(self, ptx):
        self.device = current_device()
        ptx, *lines = ptx.split(MARK)
        for architecture in ("sm_80", "sm_90") if settings.assembles and find_ptxas() else ():
            assemble(ptx, architecture)
        self.code = emulator.Module("\n".join(lines))
        assert set(self.code.arities) == set(re.findall(r"\.entry (\w+)", ptx))

    def get_function(self, name):
        return Function(self, name)


def module_from_buffer(buffer):
    assert buffer.endswith(b"\0")
    return Module(buffer[:-1].decode())


class Function:
    def __init__(self, module, name):
        self.module, self.name, self.shared_limit = module, name, 48 << 10

    def prepare(self, arg_types):
        assert arg_types == "q" * self.module.code.arities[self.name]
        return self

    def set_attribute(self, attribute, value):
        assert attribute == function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES and value <= 99 << 10
        self.shared_limit = value

    def prepared_async_call(self, grid, block, stream, *args, shared_size=0):
        assert block == (256, 1, 1) and 0 < grid[0] < 2**31 and grid[1:] == (1,)
        assert shared_size <= self.shared_limit and len(args) <= 512
        assert stream.device == self.module.device
        order = settings.orders[counts["launch"] % len(settings.orders)]
        counts["blocks"] += grid[0]
        if counts["blocks"] > settings.blocks:
            pytest.skip("too large for the emulator")
        counts[f"launch on {stream.device}"] += 1
        counts[self.name.rpartition("_")[0]] += 1
        launch = self.module.code.launch
        stream.add(
            "launch", lambda: launch(self.name, grid[0], shared_size, args, stream.device, order)
        )
