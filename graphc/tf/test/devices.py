"""The devices that sessions run on, as `device_lib` and `tf.test` report them."""

from __future__ import annotations

from typing import Any

from graphc.graph.placement import DeviceAttributes, Placer
from graphc.runtime.cuda.devices import usable_devices


def list_local_devices(session_config: Any = None) -> list[DeviceAttributes]:
    return Placer.of(session_config).devices()


def gpu_device_name() -> str:
    return next((x.name for x in list_local_devices() if x.device_type == "GPU"), "")


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Any = None) -> bool:
    return any(x.capability >= tuple(min_cuda_compute_capability or ()) for x in usable_devices())


def is_built_with_cuda() -> bool:
    """Programs choose layouts and cuDNN cells by this, so it tells whether a GPU can be used."""
    return is_gpu_available()


is_built_with_gpu_support = is_built_with_cuda


def is_built_with_rocm() -> bool:
    return False
