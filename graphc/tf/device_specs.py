"""`tf.DeviceSpec`: the name of a device, in parts."""

from __future__ import annotations

import dataclasses
import re
from typing import Any, Self

_PART = re.compile(r"(job|replica|task):([^:]+)|(?:device:(\w+)|(?i:(cpu|gpu)))(?::(\d+|\*))?")


@dataclasses.dataclass
class DeviceSpec:
    job: str | None = None
    replica: int | None = None
    task: int | None = None
    device_type: str | None = None
    device_index: int | None = None

    @classmethod
    def from_string(cls, spec: str) -> Self:
        fields: dict[str, Any] = {}
        for part in filter(None, spec.split("/")):
            if not (match := _PART.fullmatch(part)):
                raise ValueError(f"Unknown attribute: '{part}' in '{spec}'")
            key, value, long_type, short_type, index = match.groups()
            if key:
                fields[key] = value if key == "job" else int(value)
            else:
                fields["device_type"] = long_type or short_type.upper()
                fields["device_index"] = None if index in (None, "*") else int(index)
        return cls(**fields)

    def to_string(self) -> str:
        index = "*" if self.device_index is None else self.device_index
        device = self.device_type and f"{self.device_type.upper()}:{index}"
        parts = {"job": self.job, "replica": self.replica, "task": self.task, "device": device}
        return "".join(f"/{key}:{value}" for key, value in parts.items() if value is not None)

    def merge_from(self, dev: DeviceSpec) -> None:
        vars(self).update({key: value for key, value in vars(dev).items() if value is not None})

    def parse_from_string(self, spec: str) -> Self:
        vars(self).update(vars(self.from_string(spec)))
        return self

    def make_merged_spec(self, dev: DeviceSpec) -> DeviceSpec:
        merged = dataclasses.replace(self)
        merged.merge_from(dev)
        return merged

    def __call__(self, op: Any) -> str:
        """As the argument of `tf.device`, it fills in what inner scopes left open."""
        return self.make_merged_spec(self.from_string(op.device)).to_string()
