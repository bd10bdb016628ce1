"""Reading and writing variables while a step is lowered."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphc import ir
from graphc.graph import errors
from graphc.graph.bundles import Item, Tentative
from graphc.graph.tensor import Operation

if TYPE_CHECKING:
    from graphc.graph.lowering import Context


class Slot:
    """A variable, or an op's own state, as the op being lowered sees it."""

    def __init__(self, context: Context, variable: Operation) -> None:
        self._context = context
        self.variable = variable

    @property
    def is_initialized(self) -> bool:
        """Whether it is sure to have a value."""
        return isinstance(self._context.latest(self.variable), ir.Value)

    def has_value(self) -> ir.Value:
        current = self._context.latest(self.variable)
        return (
            current.is_set if isinstance(current, Tentative) else ir.constant(self.is_initialized)
        )

    def read(self) -> ir.Value:
        return checked_value(self.variable, self._context.latest(self.variable))

    def write(self, value: Item) -> None:
        self._context.record(self.variable, following(self._context.latest(self.variable), value))


def following(old: Item, new: Item) -> Item:
    """A variable's gradient sums over all its reads, whichever write they saw."""
    if not isinstance(new, ir.Value) or new.dtype not in ir.INEXACT:
        return new
    if isinstance(old, ir.Value) and old.type == new.type:
        return ir.stand_in(new, old)
    return ir.stop_gradient(new)


def checked_value(variable: Operation, current: Item) -> ir.Value:
    """Without a value it fails only if it runs, since nothing may need what it gives."""
    if isinstance(current, ir.Value):
        return current
    message = f"Attempting to use uninitialized value {variable.name}"
    if isinstance(current, Tentative):
        ir.check(current.is_set, message, code="FAILED_PRECONDITION")
        return current.value
    tensor = variable.outputs[0]
    if not tensor.shape.is_fully_defined():
        raise errors.at_op(errors.FailedPreconditionError, variable, message)
    ir.check(ir.constant(False), message, code="FAILED_PRECONDITION")
    return ir.zeros(tensor.shape.as_list(), tensor.dtype.numpy)
