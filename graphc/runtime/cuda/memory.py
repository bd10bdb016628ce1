"""A GPU's context and stream, the memory on it, and arrays and variables in that memory."""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphc import ir
from graphc.runtime.buffers import bytes_of
from graphc.runtime.cuda.devices import driver

# DLPack's number for CUDA memory, and the array interface's for the legacy default stream.
_DLPACK_CUDA, _DEFAULT_STREAM = 2, 1


class Gpu:
    """The driver is called inside `with gpu`, which makes the device's primary context current.

    PyTorch and CuPy use that context too. All work goes through one stream, which is ordered with
    their default one.
    """

    def __init__(self, ordinal: int) -> None:
        self.driver = driver()
        self._context = self.driver.Device(ordinal).retain_primary_context()
        with self:
            self.stream = self.driver.Stream()

    def __enter__(self) -> None:
        self._context.push()

    def __exit__(self, *exception: object) -> None:
        self.driver.Context.pop()

    def wait(self) -> None:
        self.stream.synchronize()

    def upload(self, address: int, array: ir.Array) -> None:
        if array.size:
            self.driver.memcpy_htod_async(address, bytes_of(array), self.stream)

    def download(self, array: ir.Array, address: int) -> None:
        """The array is filled by the next `wait`."""
        if array.size:
            self.driver.memcpy_dtoh_async(bytes_of(array), address, self.stream)

    def copy(self, destination: int, source: int, size: int) -> None:
        """Addresses are unique across devices, so the source may be on any."""
        if size:
            self.driver.memcpy_dtod_async(destination, source, size, self.stream)

    def release(self, objects: list[Any]) -> None:
        with self:
            self.wait()
            objects.clear()


opened: dict[int, Gpu] = {}


def gpu_at(ordinal: int) -> Gpu:
    return opened.get(ordinal) or opened.setdefault(ordinal, Gpu(ordinal))


class Owned:
    """Holds an object of pycuda's, which would leak if it died in another thread without its context."""

    def __init__(self, gpu: Gpu, make: Callable[[], Any]) -> None:
        try:
            with gpu:
                self._held = [make()]
        except gpu.driver.MemoryError as error:
            raise MemoryError(str(error)) from None
        weakref.finalize(self, gpu.release, self._held).atexit = False

    @property
    def value(self) -> Any:
        return self._held[0]


class Allocation(Owned):
    def __init__(self, gpu: Gpu, size: int) -> None:
        super().__init__(gpu, lambda: gpu.driver.mem_alloc(max(size, 1)))
        self.size = size
        self.address = int(self.value)


class Pinned(Owned):
    """Host bytes that the device copies to and from by itself."""

    def __init__(self, gpu: Gpu, size: int) -> None:
        super().__init__(gpu, lambda: gpu.driver.pagelocked_empty(max(size, 1), np.uint8))
        self.size = size

    def view(self, start: int, shape: tuple[int, ...], dtype: ir.DType) -> ir.Array:
        return np.ndarray(shape, dtype, self.value, start)


@dataclass
class DeviceArray:
    """A dense array on a GPU, for as long as `owner` lives."""

    gpu: Gpu
    address: int
    shape: tuple[int, ...]
    dtype: ir.DType
    owner: object = None

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        layout = {"shape": self.shape, "typestr": self.dtype.str, "data": (self.address, False)}
        return {**layout, "version": 3}

    def read_into(self, array: ir.Array) -> ir.Array:
        with self.gpu:
            self.gpu.download(array, self.address)
            self.gpu.wait()
        return array

    def write(self, array: ir.Array) -> None:
        with self.gpu:
            self.gpu.upload(self.address, array)
            self.gpu.wait()

    def copy(self) -> ir.Array:
        """On the host."""
        return self.read_into(np.empty(self.shape, self.dtype))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> ir.Array:
        return self.copy()


def to_device(array: ir.Array, gpu: Gpu) -> DeviceArray:
    memory = Allocation(gpu, array.nbytes)
    copy = DeviceArray(gpu, memory.address, array.shape, array.dtype, memory)
    copy.write(array)
    return copy


def is_on_device(value: object) -> bool:
    return hasattr(value, "__cuda_array_interface__")


def as_device_array(value: Any, dtype: ir.DType, is_written: bool = False) -> DeviceArray:
    """A view of another library's array, once the work that fills it is ordered before ours."""
    if isinstance(value, DeviceArray) and value.dtype == dtype:
        return value
    interface = value.__cuda_array_interface__
    (address, is_read_only), shape = interface["data"], tuple(interface["shape"])
    # The interface has no name for bfloat16 but that of any two bytes.
    if (actual := np.dtype(interface["typestr"])) != (
        np.dtype("V2") if dtype == ir.BF16 else dtype
    ):
        raise TypeError(f"an array on a GPU must be {dtype} already, not {actual}")
    dense = [math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape))]
    steps = zip(shape, interface.get("strides") or dense, dense, strict=True)
    has_gaps = all(shape) and any(n > 1 and a != b for n, a, b in steps)
    if has_gaps or interface.get("mask") is not None:
        raise ValueError("an array on a GPU must be dense and in row-major order")
    if is_written and is_read_only:
        raise ValueError("the array on the GPU is read-only")
    kind, ordinal = getattr(value, "__dlpack_device__", lambda: (_DLPACK_CUDA, 0))()
    gpu = gpu_at(ordinal if kind == _DLPACK_CUDA else 0)
    if interface.get("stream") not in (None, _DEFAULT_STREAM) or gpu.driver.Device.count() > 1:
        with gpu:
            gpu.driver.Context.synchronize()
    return DeviceArray(gpu, address, shape, dtype, value)


class Mirror:
    """A variable's array on the host with its copy on a GPU. Each is updated when it is needed."""

    def __init__(self, array: ir.Array) -> None:
        self.array = array
        self._copy: DeviceArray | None = None
        self._host_is_current, self._copy_is_current = True, False
        self._updating = threading.RLock()

    def on_host(self) -> ir.Array:
        with self._updating:
            if not self._host_is_current and self._copy is not None:
                self._copy.read_into(self.array)
                self._host_is_current = True
        return self.array

    def copy(self) -> ir.Array:
        return self.on_host().copy()

    def on_device(self, gpu: Gpu) -> DeviceArray:
        with self._updating:
            if self._copy is None or self._copy.gpu is not gpu:
                self._copy = to_device(self.on_host(), gpu)
            elif not self._copy_is_current:
                self._copy.write(self.array)
            self._copy_is_current = True
            return self._copy

    def changed(self, on_host: bool) -> None:
        with self._updating:
            self._host_is_current, self._copy_is_current = on_host, not on_host
