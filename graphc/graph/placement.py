"""Where a step runs: on the CPU, unless it or its session asks for a GPU."""

from __future__ import annotations

import os
import re
import sys
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from graphc.graph import errors
from graphc.graph.tensor import Operation

if TYPE_CHECKING:
    from graphc.passes.split_devices import Placement

_ASKED = re.compile(r"/(?:device:)?(cpu|gpu)(?::(\d+))?", re.IGNORECASE)
_DESCRIPTION = (
    "device: {0}, name: {1.name}, pci bus id: {1.bus_id}, "
    "compute capability: {1.capability[0]}.{1.capability[1]}"
)
_ADVICE = (
    "To use whatever device there is, set allow_soft_placement=True in the session's ConfigProto"
)


class DeviceAttributes(NamedTuple):
    name: str
    device_type: str
    memory_limit: int = 2**28  # What TensorFlow reports for any CPU.
    physical_device_desc: str = ""

    @property
    def memory_limit_bytes(self) -> int:
        return self.memory_limit


def gpu_named(device: str) -> int | None:
    """The number of the GPU that a `device=` names, or None for the CPU."""
    if not (match := re.fullmatch(r"cpu|cuda(?::(\d+))?", device)):
        raise ValueError(f'a device is "cpu", "cuda" or "cuda:N", not {device!r}')
    return None if device == "cpu" else int(match[1] or 0)


@dataclass(frozen=True)
class Placer:
    # "cpu" overrules the graph. A GPU takes each step whose ops do not all ask for the CPU.
    device: str | None = None
    # Whether a missing GPU is replaced by another device. With None it is, after a warning.
    is_soft: bool | None = None
    logs: bool = False
    # How many GPUs the session may see, if not all.
    visible: int | None = None

    def __post_init__(self) -> None:
        gpu_named(self.device or "cpu")

    @classmethod
    def of(cls, config: Any) -> Placer:
        return cls(
            os.environ.get("GRAPHC_DEVICE") or None,
            getattr(config, "allow_soft_placement", None),
            getattr(config, "log_device_placement", False),
            dict(getattr(config, "device_count", {})).get("GPU"),
        )

    def devices(self, task: str = "") -> list[DeviceAttributes]:
        from graphc.runtime.cuda.devices import usable_devices

        gpus = [
            DeviceAttributes(
                f"{task}/device:GPU:{number}",
                "GPU",
                gpu.memory_bytes,
                _DESCRIPTION.format(number, gpu),
            )
            for number, gpu in enumerate(usable_devices()[: self.visible])
        ]
        return [DeviceAttributes(f"{task}/device:CPU:0", "CPU"), *gpus]

    def place(self, operations: Iterable[Operation]) -> Placement | None:
        """None for the CPU."""
        kinds = {op: _ASKED.search(op.device) if op.device else None for op in operations}
        wanted = {op: int(x[2] or 0) for op, x in kinds.items() if x and x[1].lower() == "gpu"}
        is_pinned = not wanted and all(kinds.values())
        default = gpu_named(self.device) if self.device and not is_pinned else None
        placement = None
        if self.device != "cpu" and (wanted or default is not None):
            placement = self._on_gpus(wanted, default)
        for op in kinds if self.logs else ():
            name = (
                "CPU:0"
                if placement is None
                else f"GPU:{placement.asked.get(op.name, placement.first)}"
            )
            print(
                f"{op.name}: ({op.type}): /job:localhost/replica:0/task:0/device:{name}",
                file=sys.stderr,
            )
        return placement

    def _on_gpus(self, wanted: dict[Operation, int], default: int | None) -> Placement | None:
        from graphc.passes.split_devices import Placement
        from graphc.runtime.cuda.devices import MissingGpuError, device_numbered

        present = set()
        askers = {number: op for op, number in reversed(wanted.items())}
        for number in sorted({*askers, *([] if default is None else [default])}):
            try:
                if self.visible is not None and number >= self.visible:
                    raise MissingGpuError(f"device_count allows {self.visible} GPUs")
                device_numbered(number)
                present.add(number)
            except MissingGpuError as missing:
                if number == default:
                    message = f"cannot run on the device {self.device!r}: {missing}"
                    raise errors.InvalidArgumentError(None, None, message) from None
                self._do_without(askers[number], str(missing))
        if not present:
            return None
        asked = {op.name: number for op, number in wanted.items() if number in present}
        return Placement(min(present) if default is None else default, asked)

    def _do_without(self, op: Operation, reason: str) -> None:
        if self.is_soft is None:
            message = f"{op.device} was asked for, but {reason}. Another device takes its place"
            warnings.warn_explicit(
                message, RuntimeWarning, op.origin.file, op.origin.line, registry=_warned
            )
        elif not self.is_soft:
            message = f"Cannot assign a device for operation {op.name}: it asks for {op.device}, but {reason}"
            raise errors.at_op(errors.InvalidArgumentError, op, f"{message}. {_ADVICE}")


_warned: dict[Any, Any] = {}
