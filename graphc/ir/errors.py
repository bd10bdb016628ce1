"""What building, checking and running IR can raise."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphc.ir.core import Origin, Value


class ShapeError(ValueError):
    """Operands whose shapes, or attributes whose values, cannot work."""


class NotConstantError(Exception):
    """A value that decides a rank or an axis is not known while compiling."""

    def __init__(self, value: Value) -> None:
        super().__init__("the value must be known when the graph is compiled")
        self.value = value


class CheckError(Exception):
    """A `check` failed at run time. `code` is a TensorFlow status name."""

    def __init__(self, code: str, message: str, origin: Origin | None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.origin = origin


class InvalidIRError(Exception):
    """IR that breaks an invariant: a fault in the text that was parsed, or in graphc."""
