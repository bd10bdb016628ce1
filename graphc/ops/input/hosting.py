"""Ops that are a Python function of arrays, and the objects that their handles stand for."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from graphc import ir
from graphc.graph import errors, file_errors
from graphc.graph.lowering import Context
from graphc.graph.plan import Plan
from graphc.graph.registry import OpDef, op, scalar_shapes
from graphc.graph.store import Store
from graphc.graph.tensor import Operation, Tensor
from graphc.ops.basic import call_with_any_rank
from graphc.ops.host.calls import HostError

Function = Callable[..., Any]
Register = Callable[[Function], OpDef]
Shapes = Callable[[Operation], Sequence[Any]]
# For each op that gives a handle, what makes its object.
_MAKERS: dict[str, Callable[[Site], Any]] = {}


@dataclass
class Site:
    """An op in one session."""

    op: Operation
    store: Store
    # Whether the op adds to a queue that its own step takes from, and so must not wait for room.
    is_drained_by_own_step: bool = False

    def resource(self, handle: Any) -> Any:
        def missing() -> None:
            raise HostError("NOT_FOUND", "the handle belongs to nothing in this session")

        return self.store.shared_object(int(handle), missing)

    def failure(self, error: Exception) -> errors.OpError:
        """`error` as TensorFlow would raise it here. One that is no fault of the input goes on up."""
        try:
            with file_errors.reporting():
                raise error
        except errors.OpError as known:
            return known if known.op else errors.at_op(type(known), self.op, known.message)
        except HostError as known:
            kind = errors.exception_type_from_error_code(getattr(errors, known.code))
            return errors.at_op(kind, self.op, str(known))
        except ValueError:
            return errors.at_op(errors.InvalidArgumentError, self.op, str(error))

    def reporting(self, function: Function) -> Function:
        def run(*arguments: Any) -> Any:
            try:
                return function(*arguments)
            except Exception as error:
                raise self.failure(error) from error.__cause__

        return run


def keyword(name: str, annotation: str, default: Any = inspect.Parameter.empty) -> Any:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, annotation=annotation, default=default)


def _declare(lower: Function, like: Function, *more: inspect.Parameter) -> Function:
    """Give `lower` the inputs and attributes of `like`, whose first parameter is its `Site`."""
    own = list(inspect.signature(like).parameters.values())[1:]
    lower.__signature__ = inspect.Signature([*own, *more, keyword("context", "Context")])  # type: ignore[attr-defined]
    return lower


def host_op(
    name: str,
    signature: str,
    shapes: Shapes = scalar_shapes,
    *,
    effect: bool = True,
    unread: Sequence[inspect.Parameter] = (),
    **options: Any,
) -> Register:
    """Register `function(site, *arrays, **attributes)`, which gives an array for each output.

    Scalars come as arrays too. `unread` are attributes that the function has no parameter for.
    """

    def register(function: Function) -> OpDef:
        def lower(*inputs: Any, context: Context, **attributes: Any) -> Any:
            site = Site(context.op, context.store, context.op in context.plan.supplying)
            for parameter in unread:
                del attributes[parameter.name]
            values = [
                x for group in inputs for x in (group if isinstance(group, list) else [group])
            ]
            # A constant, which may be a whole data set, need not pass through generated code.
            constants = [x.constant for x in values]
            counts = [len(group) if isinstance(group, list) else None for group in inputs]

            def run(*computed: ir.Array) -> Any:
                rest = iter(computed)
                arrays = iter([next(rest) if x is None else x for x in constants])
                grouped = [
                    next(arrays) if n is None else [next(arrays) for _ in range(n)] for n in counts
                ]
                return function(site, *grouped, **attributes) or ()

            operands = [x for x in values if x.constant is None]
            return call_with_any_rank(name, site.reporting(run), operands, site.op.outputs, effect)

        declared = _declare(lower, function, *unread)
        return op(name, signature, shapes=shapes, differentiable=False, **options)(declared)

    return register


def _create(owner: Operation, store: Store) -> Any:
    """Ops with one shared name have one object. A handle is its op's place in the graph."""
    names = owner.attributes["container"] or owner.container, owner.attributes["shared_name"]
    keeper, key = (store.common, (owner.type, *names)) if names[1] else (store, owner)
    make = functools.partial(_MAKERS[owner.type], Site(owner, keeper))
    return store.shared_object(owner.position, lambda: keeper.shared_object(key, make))


def handle_op(name: str, dtype: str = "resource", **options: Any) -> Register:
    """Register `make(site, **attributes)`, which runs once in each session that needs the object."""

    def register(make: Function) -> OpDef:
        def lower(*, context: Context, **attributes: Any) -> ir.Value:
            _create(context.op, context.store)
            return ir.constant(context.op.position, ir.I64)

        own = list(inspect.signature(make).parameters)[1:]
        _MAKERS[name] = lambda site: site.reporting(
            functools.partial(make, site, **{key: site.op.attributes[key] for key in own})
        )()
        names = [keyword(key, "str", "") for key in ("container", "shared_name")]
        definition = op(name, f"-> {dtype}", shapes=scalar_shapes, is_global=True, **options)
        return definition(_declare(lower, make, *names))

    return register


def resource_before_step(handle: Tensor, plan: Plan, store: Store) -> Any:
    """The object behind `handle`, if that is fixed and just one op of the step uses it."""
    is_fixed = handle.op.type in _MAKERS and not handle.op.control_inputs and handle not in plan.fed
    users = sum(handle in x.inputs for x in plan.operations)
    return _create(handle.op, store) if is_fixed and users == 1 else None


def old_and_new(register: Callable[[str, str], Register]) -> Register:
    """Ops from before 1.0 have no "V2" in their names, and strings for handles."""

    def both(function: Function) -> OpDef:
        register(function.__name__.removesuffix("V2"), "string")(function)
        return register(function.__name__, "resource")(function)

    return both


def handle_ops(**options: Any) -> Register:
    return old_and_new(lambda name, handle: handle_op(name, handle, **options))


def host_ops(signature: str, shapes: Shapes = scalar_shapes, **options: Any) -> Register:
    """`signature` spells a handle "handle"."""
    return old_and_new(
        lambda name, handle: host_op(name, signature.replace("handle", handle), shapes, **options)
    )
