"""The devices that sessions run on, as `device_lib` and `tf.test` report them."""

from __future__ import annotations

from typing import Any, NamedTuple


class DeviceAttributes(NamedTuple):
    name: str
    device_type: str
    memory_limit: int = 2**28  # What TensorFlow reports for any CPU.
    physical_device_desc: str = ""


def list_local_devices(session_config: Any = None) -> list[DeviceAttributes]:
    return [DeviceAttributes("/device:CPU:0", "CPU")]


def gpu_device_name() -> str:
    return next((x.name for x in list_local_devices() if x.device_type == "GPU"), "")


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Any = None) -> bool:
    return bool(gpu_device_name())


def is_built_with_cuda() -> bool:
    """Programs choose layouts and cuDNN cells by this, so it tells whether a GPU can be used."""
    return is_gpu_available()


is_built_with_gpu_support = is_built_with_cuda


def is_built_with_rocm() -> bool:
    return False
