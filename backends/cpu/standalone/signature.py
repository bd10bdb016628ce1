"""What an entry point takes and gives, and the statuses that it returns."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from graphc import ir
from graphc.ir import Symbol


class Status(enum.IntEnum):
    OK = 0
    BAD_ARGUMENT = 1
    WORKSPACE_TOO_SMALL = 2
    CAPACITY_TOO_SMALL = 3
    WRONG_WEIGHTS = 4
    # This and those above it: a check in the graph failed.
    FIRST_CHECK = 5


MESSAGES = (
    "success",
    "a pointer is null or misaligned, or a size is negative or too large",
    "the workspace is too small for these sizes and this pool",
    "a size that depends on the data is above the capacity",
    "the weights are missing or were not exported for this library",
)


@dataclass
class Port:
    """An input or an output. `name` is its name in C, and `tensor` in the graph."""

    name: str
    tensor: str
    type: ir.TensorType
    # Where a model file names an output, the C name of its tensor, which serves as well.
    alias: str | None = None


@dataclass
class Signature:
    name: str
    # Their names are C's.
    sizes: list[Symbol]
    inputs: list[Port]
    outputs: list[Port]
    updates_variables: bool
    # The last of `sizes`, if any size depends on data. It stands for those in outputs' shapes.
    capacity: Symbol | None = None

    def reports_shape(self, output: Port) -> bool:
        return self.capacity in output.type.shape

    @property
    def pointers(self) -> dict[str, Port]:
        """The parameters that follow the sizes."""
        found = {x.name: x for x in self.inputs}
        for x in self.outputs:
            found[x.name] = x
            if self.reports_shape(x):
                shape = ir.TensorType(ir.I64, (len(x.type.shape),))
                found[shape_name(x)] = Port(shape_name(x), f"the shape of {x.tensor}", shape)
        return found


def shape_name(output: Port) -> str:
    return f"shape_{output.name}"
