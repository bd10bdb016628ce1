"""A step as one IR function: feeds and variables in, fetches and the variables' new values out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphc import ir
from graphc.graph.bundles import Tentative, Unranked
from graphc.graph.lowering import Context, Lowered
from graphc.graph.plan import Plan
from graphc.graph.store import Store
from graphc.graph.tensor import Operation, Tensor


def _store_if_set(store: Store, variable: Operation, state: Tentative) -> None:
    """Whether the variable now exists is known only at run time, so the step itself must say."""

    def keep(array: ir.Array) -> list[Any]:
        store.set(variable, array)
        return []

    ir.cond(state.is_set, lambda: ir.host_call("initialize", keep, [state.value], [], True), list)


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
                context.look_from_the_end(tensor.op)
                ir.core.cursor.origin = tensor.op.origin
                function.results.append(context.value(tensor))
    in_place: dict[Operation, ir.Value] = {}
    for variable, writes in context.history.items():
        old, new = context.start_value(variable), writes[-1][1]
        if not isinstance(new, ir.Value):
            if isinstance(new, Tentative):
                with ir.building(function):
                    _store_if_set(store, variable, new)
        elif old is not None and old.type == new.type and new.dtype != ir.STRING:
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
