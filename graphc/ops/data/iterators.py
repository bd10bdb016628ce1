"""Iterators, and the other ops that consume a dataset."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from graphc.graph import errors
from graphc.graph.plan import Plan
from graphc.graph.pulls import PULLERS, Pull
from graphc.graph.shapes import TensorShape
from graphc.graph.store import Store
from graphc.graph.subgraph import Subgraph
from graphc.graph.tensor import Operation
from graphc.ops.data.blocks import Cursor, Dataset, Element
from graphc.ops.data.definition import SHAPES, taking_datasets, tuning
from graphc.ops.data.functions import Function
from graphc.ops.host.calls import HostError, as_bytes
from graphc.ops.input.hosting import (
    Register,
    Site,
    handle_op,
    host_op,
    keyword,
    resource_before_step,
)

_HANDLE_PREFIX = b"iterator:"
_NOT_INITIALIZED = (
    "GetNext() failed because the iterator has not been initialized, or was interrupted. "
    "Ensure that you have run the initializer operation for this iterator."
)


class Iterator:
    def __init__(self, site: Site, factory: Callable[[], Dataset] | None = None) -> None:
        self.op, self._factory = site.op, factory
        self._cursor: Cursor | None = None
        self._lock = threading.Lock()

    def initialize(self, dataset: Dataset) -> None:
        self._cursor = Cursor(dataset.open())

    def next(self) -> Element:
        with self._lock:
            if self._factory:
                self.initialize(self._factory())
                self._factory = None
            if self._cursor is None:
                raise HostError("FAILED_PRECONDITION", _NOT_INITIALIZED)
            try:
                element = self._cursor.next()
            except errors.OpError:
                raise
            except BaseException:  # It has ended the generators, which must not pass for the end.
                self._cursor = None
                raise
        if element is None:
            raise HostError("OUT_OF_RANGE", "End of sequence")
        return element


@handle_op("IteratorV2")
def IteratorV2(site: Site, *, output_types: Any, output_shapes: Any) -> Iterator:
    return Iterator(site)


@handle_op("OneShotIterator")
def OneShotIterator(
    site: Site, *, dataset_factory: Subgraph, output_types: Any, output_shapes: Any
) -> Iterator:
    return Iterator(site, lambda: Function(site, dataset_factory, [])()[0].item())


@host_op("MakeIterator", "variant, resource ->")
def MakeIterator(site: Site, dataset: Any, iterator: Any) -> None:
    site.resource(iterator).initialize(dataset.item())


def _declared_shapes(op: Operation) -> Any:
    return op.attributes["output_shapes"]


@host_op("IteratorGetNext", "resource -> *output_types", _declared_shapes, unread=[SHAPES])
def IteratorGetNext(site: Site, iterator: Any) -> Element:
    return site.resource(iterator).next()  # type: ignore[no-any-return]


@host_op("IteratorToStringHandle", "resource -> string")
def IteratorToStringHandle(site: Site, resource_handle: Any) -> list[bytes]:
    return [b"%s%d" % (_HANDLE_PREFIX, int(resource_handle))]


def _named_by(site: Site, text: bytes) -> Iterator:
    number = text.removeprefix(_HANDLE_PREFIX)
    found = site.resource(number) if number != text and number.isdigit() else None
    if not isinstance(found, Iterator):
        raise ValueError(f"{text[:50]!r} is not what an iterator's string_handle() gives")
    wanted, given = site.op.attributes, found.op.attributes
    shapes = zip(wanted["output_shapes"], given["output_shapes"], strict=False)
    if list(wanted["output_types"] or given["output_types"]) != list(given["output_types"]) or any(
        not TensorShape(a).is_compatible_with(b) for a, b in shapes
    ):
        raise ValueError(f"The iterator '{found.op.name}' has other types or shapes than expected")
    return found


@host_op(
    "IteratorFromStringHandleV2",
    "string -> resource",
    unread=[keyword("output_types", "Any", ()), keyword("output_shapes", "Any", ())],
)
def IteratorFromStringHandleV2(site: Site, string_handle: Any) -> list[int]:
    return [_named_by(site, string_handle.item()).op.position]


def _pull(op: Operation, plan: Plan, store: Store) -> Pull | None:
    site, source = Site(op, store), op.inputs[0].op
    if source.type == "IteratorFromStringHandleV2":
        if (text := source.inputs[0]) not in plan.fed or source.control_inputs:
            return None
        lookup, found = Site(source, store), dict[Any, Iterator]()

        def from_handle(feeds: Any) -> Element:
            name = feeds[text]
            name = name if type(name) is bytes else as_bytes(np.array(name, object).item())
            if name not in found:
                found[name] = _named_by(lookup, name)
            return found[name].next()

        return site.reporting(from_handle)
    iterator = resource_before_step(op.inputs[0], plan, store)
    return iterator and site.reporting(lambda feeds: iterator.next())


PULLERS["IteratorGetNext"] = _pull


def _consuming(signature: str, *unread: Any, shapes: Any = _declared_shapes) -> Register:
    return lambda run: host_op(run.__name__, signature, shapes, unread=unread)(
        taking_datasets(run, signature)
    )


@_consuming(
    "variant, *Tstate, *Targuments -> *output_types", SHAPES, *tuning(use_inter_op_parallelism=True)
)
def ReduceDataset(
    site: Site, input_dataset: Dataset, initial_state: Element, other_arguments: Any, *, f: Function
) -> Element:
    state, cursor = initial_state, Cursor(input_dataset.open())
    while (element := cursor.next()) is not None:
        state = f(*state, *element)
    return state


@_consuming("variant -> *output_types", SHAPES)
def DatasetToSingleElement(site: Site, dataset: Dataset) -> Element:
    cursor = Cursor(dataset.open())
    if (element := cursor.next()) is None or cursor.available():
        raise ValueError(
            f"Dataset {'was empty' if element is None else 'had more than one element'}."
        )
    return element


@_consuming("variant -> int64", shapes=lambda op: [()])
def DatasetCardinality(site: Site, input_dataset: Dataset) -> list[int]:
    return [-2 if input_dataset.length is None else input_dataset.length]
