"""The GPUs that this process can use."""

from __future__ import annotations

import functools
import importlib
from typing import Any, NamedTuple

from graphc.runtime import extras

# Kernels use `cp.async` and bfloat16 tensor cores, which came with Ampere.
LEAST_CAPABILITY = (8, 0)


class MissingGpuError(RuntimeError):
    """Its message says what is missing: the extra, the driver or the device."""


class Device(NamedTuple):
    # Its number in "/gpu:N" counts usable devices only. This is the driver's.
    ordinal: int
    name: str
    capability: tuple[int, int]
    memory_bytes: int
    bus_id: str


@functools.cache
def driver() -> Any:
    """`pycuda.driver`, initialised."""
    try:
        module = importlib.import_module("pycuda.driver")
    except ModuleNotFoundError:
        raise MissingGpuError(f"pycuda is not installed; {extras.advice('cuda')}") from None
    except ImportError as error:
        raise MissingGpuError(f"NVIDIA's driver cannot be loaded: {error}") from None
    try:
        module.init()
    except module.Error as error:
        raise MissingGpuError(f"NVIDIA's driver finds no GPU: {error}") from None
    return module


def _all_devices() -> list[Device]:
    found = map(driver().Device, range(driver().Device.count()))
    return [
        Device(at, x.name(), tuple(x.compute_capability()), x.total_memory(), x.pci_bus_id())
        for at, x in enumerate(found)
    ]


def usable_devices() -> list[Device]:
    """In the order of their numbers. Without pycuda or a driver there are none."""
    try:
        return [x for x in _all_devices() if x.capability >= LEAST_CAPABILITY]
    except MissingGpuError:
        return []


def device_numbered(number: int) -> Device:
    usable = usable_devices()
    if number < len(usable):
        return usable[number]
    present = ", ".join("{} ({}.{})".format(x.name, *x.capability) for x in _all_devices())
    raise MissingGpuError(
        f"there is no GPU {number} of compute capability {LEAST_CAPABILITY[0]}.0 or more; "
        f"this machine has {present or 'none'}"
    )
