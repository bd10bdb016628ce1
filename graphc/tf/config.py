"""`tf.config`: the questions about devices that programs ask as they start."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

from graphc.tf.test.devices import list_local_devices

experimental = sys.modules[__name__]


class PhysicalDevice(NamedTuple):
    name: str
    device_type: str


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    return [
        PhysicalDevice(x.name.replace("device", "physical_device"), x.device_type)
        for x in list_local_devices()
        if device_type in (None, x.device_type)
    ]


def experimental_list_devices() -> list[str]:
    return [x.name for x in list_local_devices()]


def set_memory_growth(device: Any, enable: bool) -> None:
    """graphc never takes more memory than a step needs."""


def set_soft_device_placement(enabled: bool) -> None:
    """No placement is an error."""
