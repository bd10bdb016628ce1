"""Lowers operations to IR, a region at a time, and keeps track of what they read and write.

Variables become parameters and results. A consumer reads a variable when it runs: it sees the
last write that it depends on, or else the value at the start of the step. An update works on the
latest value, so unordered updates all apply.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from graphc import ir
from graphc.graph import bundles, errors
from graphc.graph.bundles import Item, Unranked, Unset
from graphc.graph.plan import Plan
from graphc.graph.slots import Slot, checked_value, following
from graphc.graph.store import Store
from graphc.graph.subgraph import GATHERS, Subgraph, ancestors
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.unknowns import input_to_blame, unknown_source

if TYPE_CHECKING:
    from graphc.graph.registry import Argument

T = TypeVar("T")

# The inputs, by op type and name, that take a bundle as it is. So do all `_FLOW_INPUTS`.
_TAKES_BUNDLES = {
    "Assert": {"data"},
    "Identity": {"input"},
    "IdentityN": {"input"},
    "Print": {"input", "data"},
    "StopGradient": {"input"},
    "StringFormat": {"inputs"},
    "TensorArrayWriteV3": {"value"},
}
_FLOW_INPUTS = ("flow_in", "input_handle")


class NeedsValueError(Exception):
    """Lowering cannot go on until `tensor` has been computed: for its elements, or just its rank."""

    def __init__(self, tensor: Tensor, elements: bool) -> None:
        super().__init__(tensor.name)
        self.tensor = tensor
        self.elements = elements


@dataclass
class Lowered:
    """`function` takes the feeds, then the variables in `state`.

    Its outputs are the fetches (two for each one in `unranked`), then the values of the variables
    in `replaced`, which had no storage of the right type to update in place.
    """

    function: ir.Function = field(default_factory=ir.Function)
    state: dict[Operation, ir.Value] = field(default_factory=dict)
    # The variables whose storage is read-only, which makes them constants.
    frozen: dict[Operation, ir.Value] = field(default_factory=dict)
    replaced: list[Operation] = field(default_factory=list)
    unranked: list[int] = field(default_factory=list)
    # Every variable whose type, or lack of a value, shaped the function.
    consulted: set[Operation] = field(default_factory=set)
    # The loops whose bodies could not be lowered, and so fail if they make a trip.
    failing: dict[Operation, errors.OpError] = field(default_factory=dict)
    # What the lowerings of related ops tell each other.
    notes: dict[Any, Any] = field(default_factory=dict)
    # While this is set, a gather passes ones back in place of its gradient.
    is_counting: bool = False

    def counted(self, gathered: ir.Value) -> ir.Value:
        def rule(grads: list[ir.Value], *_: Any) -> list[ir.Value]:
            return [ir.full(x.shape, 1, x.dtype) if self.is_counting else x for x in grads]

        return ir.with_derivative([gathered], [gathered], rule)[0]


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
        self.values: dict[Tensor, Item] = {}
        # Each write has a bit. `seen` holds, for each op, the bits of the writes it depends on.
        self.history: dict[Operation, list[tuple[int, Item]]] = {}
        self.seen: dict[Operation, int] = {}
        self._next_bit = 1
        # Ops whose work the lowering of an earlier one has taken on.
        self.absorbed: set[Operation] = set()

    def start_value(self, variable: Operation) -> ir.Value | None:
        """A variable's value at the start of the step, or None if it has none."""
        lowered = self.lowered
        if variable not in lowered.consulted and (array := self.store.get(variable)) is not None:
            if array.flags.writeable:
                type = ir.TensorType(array.dtype, array.shape)
                lowered.state[variable] = ir.Value(type, variable.name)
            else:
                lowered.frozen[variable] = ir.constant(array)
        lowered.consulted.add(variable)
        return lowered.state.get(variable) or lowered.frozen.get(variable)

    def latest(self, variable: Operation, seen: int = -1) -> Item:
        """The last value written among the writes in `seen`, by default all."""
        writes = self.history.get(variable, ())
        found = next((x for bit, x in reversed(writes) if not bit or bit & seen), None)
        if found is None and (parent := self.parent) is not None:
            found = parent.latest(variable, -1 if seen == -1 else parent.seen[parent.op])
        found = found or self.start_value(variable) or Unset()
        if isinstance(found, Unset):
            # One initialiser may read another's variable without depending on it.
            return next((x for _, x in writes if not isinstance(x, Unset)), found)
        return found

    def record(self, variable: Operation, value: Item) -> None:
        self.history.setdefault(variable, []).append((self._next_bit, value))
        self.seen[self.op] |= self._next_bit
        self._next_bit <<= 1

    def look_from_the_end(self, op: Operation) -> None:
        """From here on, read tensors on behalf of `op`, as if it depended on every write."""
        self.op, self.seen[op] = op, -1

    def slot(self, variable: Operation) -> Slot:
        return Slot(self, variable)

    def shared_object(self, owner: Operation, make: Callable[[], T]) -> T:
        """The session's one Python object for `owner`, such as a table."""
        return self.store.shared_object(owner, make)

    def lookup(self, tensor: Tensor) -> Item | None:
        context: Context | None = self
        while context is not None and tensor not in context.values:
            context = context.parent
        return None if context is None else context.values[tensor]

    def fed_in_place_of(self, tensor: Tensor) -> Item | None:
        """What replaces a variable's tensor, if it or the variable behind it is fed."""
        assert tensor.variable is not None
        if tensor.op in self.plan.done:  # An earlier stage only fetched it: updates still count.
            current = self.latest(tensor.variable, self.seen[self.op])
            if current is not self.start_value(tensor.variable):
                return None
        return self.lookup(tensor) or self.lookup(tensor.variable.outputs[0])

    def item(self, tensor: Tensor) -> Item:
        """`tensor` as an input of the current op, in whatever form it has."""
        found = self.fed_in_place_of(tensor) if tensor.is_live else self.lookup(tensor)
        if found is not None:
            return found
        assert tensor.variable is not None, tensor
        return checked_value(tensor.variable, self.latest(tensor.variable, self.seen[self.op]))

    def value(self, tensor: Tensor, rank: int = 0) -> ir.Value:
        """`tensor` as a plain value. `rank` is the best guess, where its own cannot be found out."""
        found = self.item(tensor)
        if isinstance(found, ir.Value):
            return found
        if not isinstance(found, Unranked):
            return ir.zeros((), tensor.dtype.numpy)  # A TensorArray's flow has no other meaning.
        if self.op.type == "Reshape" and tensor is self.op.inputs[0]:
            return found.elements
        if self.plan.is_outermost(tensor.op):
            raise NeedsValueError(tensor, elements=False)
        what = f"{tensor.name} is in a branch or a loop and set_shape was not called on it, so it"
        return found.shaped([None] * rank, what)

    def define(self, tensor: Tensor, value: Item) -> None:
        if isinstance(value, Unranked) and tensor.shape.sizes is not None:
            value = value.shaped(tensor.shape.sizes, tensor.name)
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
            for source in op.sources:
                seen |= self.seen.get(source, 0)
            self.seen[op] = seen
            if not (op.outputs and op.outputs[0].is_live) and op not in self.absorbed:
                (self._lower_again if op in self.plan.done else self._lower)(op)
        ir.core.cursor.origin = outer_origin

    def _input(self, argument: Argument, tensor: Tensor) -> Item | Slot:
        if argument.access and tensor.variable:
            return self.slot(tensor.variable)
        if argument.name in _FLOW_INPUTS or argument.name in _TAKES_BUNDLES.get(self.op.type, ()):
            return self.item(tensor)
        return self.value(tensor, self.op.op_def.ranks.get(argument.name, 0))

    def _lower(self, op: Operation) -> None:
        definition = op.op_def
        inputs: list[Any] = []
        try:
            if definition.takes_values:
                for argument, group in definition.grouped(op, op.inputs):
                    inputs += [self._input(argument, x) for x in group]
            results = definition.apply(op, inputs, context=self, state=self.slot(op))
            if op.type in GATHERS and results[0].dtype in ir.INEXACT and self.plan.counts_gathers:
                results = [self.lowered.counted(results[0])]
            if inputs and not definition.differentiable:
                results = bundles.rebuild(results, map(ir.stop_gradient, bundles.flatten(results)))
            for tensor, value in zip(op.outputs, results, strict=True):
                if (fed := self.values.get(tensor)) is None:
                    self.define(tensor, value)
                elif isinstance(fed, ir.Value) and isinstance(value, ir.Value):
                    self.values[tensor] = _fed_result(op, fed, value)
        except ir.NotConstantError as error:
            raise self._not_constant(op, inputs, error.value) from None
        except ir.ShapeError as error:
            # A failing loop hands on its inputs, so it is the cause of what they do not fit.
            for source in ancestors([op], lambda _: True) if self.lowered.failing else ():
                if source in self.lowered.failing:
                    raise self.lowered.failing[source] from None
            raise errors.at_op(errors.InvalidArgumentError, op, str(error)) from None
        except NotImplementedError as error:
            raise errors.at_op(errors.UnimplementedError, op, str(error)) from None

    def _lower_again(self, op: Operation) -> None:
        """An earlier stage has run `op`, but could not hand over its TensorArrays or derivative."""
        region = ir.Region()
        with ir.building(region):
            self._lower(op)
        calls = [
            x["function"].name
            for x in region.walk()
            if x.primitive is ir.HOST_CALL and x.has_effect
        ]
        if op.writes or set(calls) - {"Assert"}:
            raise errors.at_op(
                errors.UnimplementedError,
                op,
                "this op has side effects and would have to run twice, because a rank or an axis after "
                "it is known only at run time. Call set_shape on the result of unknown rank",
            )
        ir.control.splice(region)

    def _not_constant(self, op: Operation, inputs: Sequence[Any], value: ir.Value) -> Exception:
        """Specialising on what this error names brings `value` a step closer to being known."""
        culprit = input_to_blame(op, inputs, value)
        if (source := unknown_source(self, culprit)) is not None:
            return NeedsValueError(source, elements=True)
        message = (
            f"{culprit.name} decides a rank or an axis, so it must not depend on a loop variable, "
            "on a side effect or on a large tensor"
        )
        return errors.at_op(errors.UnimplementedError, op, message)

    def inline(
        self, subgraph: Subgraph, arguments: Sequence[Item], state: Mapping[Operation, Item]
    ) -> tuple[list[Item], list[Item]]:
        """Lower a subgraph of the current op: its results, and the new values of `state`."""
        inner = Context(self.plan, self.store, self.lowered, self)
        for variable, value in state.items():
            before = self.latest(variable)
            inner.history[variable] = [(0, value if value is before else following(before, value))]
        for tensor, value in zip(subgraph.parameters, arguments, strict=True):
            inner.define(tensor, value)
        parameters = {x.op for x in subgraph.parameters}
        with ir.known.forgetting():
            inner.lower([op for op in subgraph.operations if op not in parameters])
        inner.op, inner.seen[self.op] = self.op, (1 << inner._next_bit.bit_length()) - 1
        results = [inner.item(x) for x in subgraph.results]
        return results, [inner.history[variable][-1][1] for variable in state]


def _fed_result(op: Operation, fed: ir.Value, computed: ir.Value) -> ir.Value:
    """`fed`, with `computed`'s gradient. A rule that uses the op's result sees the fed one."""
    node = computed.node
    is_own = node is not None and node.origin is op.origin and fed.type == computed.type
    if node is None or not is_own or not isinstance(node.primitive, ir.Elementwise):
        return ir.stand_in(fed, computed)
    vjp, attributes = node.primitive.vjp, node.attributes
    rule = vjp and (lambda grads, out, inputs: vjp(*grads, *out, *inputs, **attributes))
    return ir.with_derivative([fed], node.operands, rule)[0]
