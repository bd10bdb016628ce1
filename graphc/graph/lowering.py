"""From the operations that a step needs to one IR function.

Variables become parameters and results. A consumer reads a variable when it runs: it sees the
last write that it depends on, or else the value at the start of the step. An update works on the
latest value, so unordered updates all apply.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from graphc import ir
from graphc.graph import errors
from graphc.graph.plan import Plan
from graphc.graph.store import Store
from graphc.graph.subgraph import Subgraph
from graphc.graph.tensor import Operation, Tensor

T = TypeVar("T")


class NeedsValueError(Exception):
    """Lowering cannot go on until `tensor` has been computed: for its elements, or just its rank."""

    def __init__(self, tensor: Tensor, elements: bool) -> None:
        super().__init__(tensor.name)
        self.tensor = tensor
        self.elements = elements


@dataclass
class Unranked:
    """A host call's result whose rank nobody declared: its elements and its shape, as vectors."""

    elements: ir.Value
    shape: ir.Value


@dataclass
class Lowered:
    """`function` takes the feeds, then the variables in `state`.

    Its outputs are the fetches (two for each one in `unranked`), then the values of the variables
    in `replaced`, which had no storage of the right type to update in place.
    """

    function: ir.Function = field(default_factory=ir.Function)
    state: dict[Operation, ir.Value] = field(default_factory=dict)
    replaced: list[Operation] = field(default_factory=list)
    unranked: list[int] = field(default_factory=list)
    # Every variable whose type, or lack of a value, shaped the function.
    consulted: set[Operation] = field(default_factory=set)


class Slot:
    """A variable, or an op's own state, as the op being lowered sees it."""

    def __init__(self, context: Context, variable: Operation) -> None:
        self._context = context
        self.variable = variable

    @property
    def is_initialized(self) -> bool:
        return self._context.latest(self.variable) is not None

    def read(self) -> ir.Value:
        return self._context.latest(self.variable) or _read_uninitialized(self.variable)

    def write(self, value: ir.Value) -> None:
        old = self._context.latest(self.variable)
        if value.dtype in ir.INEXACT:
            # A variable's gradient sums over all its reads, whichever write they saw.
            same = old is not None and old.type == value.type
            value = ir.stand_in(value, old) if old and same else ir.stop_gradient(value)
        self._context.record(self.variable, value)


def _read_uninitialized(variable: Operation) -> ir.Value:
    """Fails only if it runs, since it may stand in a branch that is not taken."""
    message = f"Attempting to use uninitialized value {variable.name}"
    tensor = variable.outputs[0]
    if not tensor.shape.is_fully_defined():
        raise errors.at_op(errors.FailedPreconditionError, variable, message)
    ir.check(ir.constant(False), message, code="FAILED_PRECONDITION")
    return ir.zeros(tensor.shape.as_list(), tensor.dtype.numpy)


class Context:
    """Lowers the ops of one region. An op that asks for `context` gets this, with `op` set to it."""

    op: Operation

    def __init__(
        self, plan: Plan, store: Store, lowered: Lowered, parent: Context | None = None
    ) -> None:
        self.plan = plan
        self.store = store
        self.lowered = lowered
        self.parent = parent
        self.values: dict[Tensor, ir.Value | Unranked] = {}
        # Each write has a bit. `seen` holds, for each op, the bits of the writes it depends on.
        self.history: dict[Operation, list[tuple[int, ir.Value]]] = {}
        self.seen: dict[Operation, int] = {}
        self._next_bit = 1

    def start_value(self, variable: Operation) -> ir.Value | None:
        """A variable's value at the start of the step, or None if it has none."""
        self.lowered.consulted.add(variable)
        if variable not in self.lowered.state and (array := self.store.get(variable)) is not None:
            self.lowered.state[variable] = ir.Value(
                ir.TensorType(array.dtype, array.shape), variable.name
            )
        return self.lowered.state.get(variable)

    def latest(self, variable: Operation, seen: int = -1) -> ir.Value | None:
        """The last value written among the writes in `seen`, by default all."""
        writes = self.history.get(variable, ())
        for bit, value in reversed(writes):
            if not bit or bit & seen:
                return value
        if self.parent is None:
            before = self.start_value(variable)
        else:
            before = self.parent.latest(
                variable, -1 if seen == -1 else self.parent.seen[self.parent.op]
            )
        # One initialiser may read another's variable without depending on it.
        return before or (writes[0][1] if writes else None)

    def record(self, variable: Operation, value: ir.Value) -> None:
        self.history.setdefault(variable, []).append((self._next_bit, value))
        self.seen[self.op] |= self._next_bit
        self._next_bit <<= 1

    def slot(self, variable: Operation) -> Slot:
        return Slot(self, variable)

    def shared_object(self, owner: Operation, make: Callable[[], T]) -> T:
        """The session's one Python object for `owner`, such as a table."""
        return self.store.shared_object(owner, make)

    def lookup(self, tensor: Tensor) -> ir.Value | Unranked | None:
        context: Context | None = self
        while context is not None and tensor not in context.values:
            context = context.parent
        return None if context is None else context.values[tensor]

    def fed_in_place_of(self, tensor: Tensor) -> ir.Value | Unranked | None:
        """What replaces a variable's tensor, if it or the variable behind it is fed."""
        assert tensor.variable is not None
        return self.lookup(tensor) or self.lookup(tensor.variable.outputs[0])

    def value(self, tensor: Tensor) -> ir.Value:
        """`tensor` as an input of the current op."""
        found = self.fed_in_place_of(tensor) if tensor.is_live else self.lookup(tensor)
        if found is None:
            assert tensor.variable is not None, tensor
            return self.latest(tensor.variable, self.seen[self.op]) or _read_uninitialized(
                tensor.variable
            )
        if not isinstance(found, Unranked):
            return found
        if self.op.type == "Reshape" and tensor is self.op.inputs[0]:
            return found.elements
        if tensor.op.subgraph is None:
            raise NeedsValueError(tensor, elements=False)
        message = f"inside a branch or loop, {tensor.name} needs set_shape unless it is a scalar"
        ir.require_equal(found.shape.size, 0, message)
        return ir.reshape(found.elements, ())

    def define(self, tensor: Tensor, value: ir.Value | Unranked) -> None:
        if isinstance(value, ir.Value) and tensor in self.plan.graph.watched:
            # Two tensors may lower to one value, but each has its own gradient.
            value = ir.stand_in(value, value)
            value.known = None
        self.values[tensor] = value

    def lower(self, operations: Sequence[Operation]) -> None:
        outer_origin = ir.core.cursor.origin
        for op in operations:
            self.op, ir.core.cursor.origin = op, op.origin
            seen = 0
            for source in (*(x.op for x in op.inputs), *op.control_inputs):
                seen |= self.seen.get(source, 0)
            self.seen[op] = seen
            if not (op.outputs and op.outputs[0].is_live):
                self._lower(op)
        ir.core.cursor.origin = outer_origin

    def _lower(self, op: Operation) -> None:
        definition = op.op_def
        inputs: list[Any] = []
        try:
            if definition.takes_values:
                for argument, group in definition.grouped(op, op.inputs):
                    inputs += [
                        self.slot(x.variable) if argument.access and x.variable else self.value(x)
                        for x in group
                    ]
            results = definition.apply(op, inputs, context=self, state=self.slot(op))
        except ir.NotConstantError as error:
            raise self._not_constant(op, inputs, error.value) from None
        except ir.ShapeError as error:
            raise errors.at_op(errors.InvalidArgumentError, op, str(error)) from None
        except NotImplementedError as error:
            raise errors.at_op(errors.UnimplementedError, op, str(error)) from None
        for tensor, value in zip(op.outputs, results, strict=True):
            if isinstance(value, ir.Value) and not definition.differentiable:
                value = ir.stop_gradient(value) if inputs else value
            if (fed := self.values.get(tensor)) is None:
                self.define(tensor, value)
            elif isinstance(fed, ir.Value) and isinstance(value, ir.Value):
                self.values[tensor] = ir.stand_in(fed, value)

    def _not_constant(self, op: Operation, inputs: Sequence[Any], value: ir.Value) -> Exception:
        unknown = [
            x
            for x, v in zip(op.inputs, inputs, strict=False)
            if isinstance(v, ir.Value) and not ir.known.is_exact(v)
        ]
        exact = [x for x, v in zip(op.inputs, inputs, strict=False) if v is value]
        tensor = (exact or [x for x in unknown if not x.dtype.is_floating] or unknown)[0]
        if tensor.op.subgraph is None:
            return NeedsValueError(tensor, elements=True)
        message = f"{tensor.name} decides a rank or an axis, so it cannot be computed inside a branch or loop"
        return errors.at_op(errors.UnimplementedError, op, message)

    def inline(
        self, subgraph: Subgraph, arguments: Sequence[ir.Value], state: Mapping[Operation, ir.Value]
    ) -> tuple[list[ir.Value], list[ir.Value]]:
        """Lower a subgraph of the current op: its results, and the new values of `state`."""
        inner = Context(self.plan, self.store, self.lowered, self)
        inner.history = {variable: [(0, value)] for variable, value in state.items()}
        for tensor, value in zip(subgraph.parameters, arguments, strict=True):
            inner.define(tensor, value)
        parameters = {x.op for x in subgraph.parameters}
        inner.lower([op for op in subgraph.operations if op not in parameters])
        inner.op, inner.seen[self.op] = self.op, -1
        results = [inner.value(x) for x in subgraph.results]
        return results, [inner.history[variable][-1][1] for variable in state]


def lower_step(
    plan: Plan,
    feeds: Mapping[Tensor, ir.TensorType],
    constants: Mapping[Tensor, ir.Array],
    store: Store,
) -> Lowered:
    """`feeds` become parameters. `constants` are feeds whose values the function is made for."""
    lowered = Lowered()
    function = lowered.function
    context = Context(plan, store, lowered)
    function.parameters = [ir.Value(type, tensor.op.name) for tensor, type in feeds.items()]
    with ir.building(function):
        for tensor, parameter in zip(feeds, function.parameters, strict=True):
            context.define(tensor, parameter)
        for tensor, array in constants.items():
            context.define(tensor, ir.constant(array))
        context.lower(plan.in_order(store))
        for position, tensor in enumerate(plan.fetches):
            found = context.lookup(tensor)
            if isinstance(found, Unranked):
                lowered.unranked.append(position)
                function.results += [found.elements, found.shape]
            else:
                context.op, context.seen[tensor.op] = tensor.op, -1
                ir.core.cursor.origin = tensor.op.origin
                function.results.append(context.value(tensor))
    in_place: dict[Operation, ir.Value] = {}
    for variable, writes in context.history.items():
        old, new = context.start_value(variable), writes[-1][1]
        if old is not None and old.type == new.type and new.dtype != ir.STRING:
            in_place[variable] = new
        else:
            lowered.replaced.append(variable)
            function.results.append(new)
    positions = {variable: len(feeds) + at for at, variable in enumerate(lowered.state)}
    function.parameters += lowered.state.values()
    function.results += in_place.values()
    function.updated = [positions[variable] for variable in in_place]
    ir.erase_custom_derivatives(function)
    return lowered
