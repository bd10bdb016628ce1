"""Queues: first in first out, padding, shuffling and by priority."""

from __future__ import annotations

import collections
import heapq
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.dtypes import int64
from graphc.graph.plan import Plan
from graphc.graph.pulls import PULLERS, Pull
from graphc.graph.shapes import TensorShape
from graphc.graph.store import Store
from graphc.graph.tensor import Operation
from graphc.ops.host.calls import HostError
from graphc.ops.input.hosting import Site, handle_ops, host_ops, keyword, resource_before_step
from graphc.ops.input.randomness import Words
from graphc.ops.input.stacking import column_of, padded, zero_of

# A value for each component. A scalar is not an array here, because those stack slowly.
Element = Sequence[Any]
Arrays = Sequence[ir.Array]


@dataclass(eq=False)
class _Offer:
    """What an enqueue has still to add."""

    elements: Iterator[Element]
    count: int


class Queue:
    """First in, first out. Other orders replace `_add` and `_remove`.

    Whoever makes room admits the elements that wait for it, so no thread has to wake for that.
    """

    # How many elements a dequeue must leave behind, while the queue is open.
    reserve = 0

    def __init__(self, site: Site, types: Sequence[Any], shapes: Sequence[Any], capacity: int):
        self.name = f"{site.op.type.removesuffix('V2')} '{site.op.name}'"
        self.types = [x.held_as for x in types]
        self.shapes = [TensorShape(x) for x in shapes]
        self.capacity = capacity if capacity >= 0 else sys.maxsize
        self.is_closed = self._refuses_waiting = False
        self._elements: Any = collections.deque()
        self._monitor = site.store.monitor()
        # In order of arrival. A closed queue is not over until they are.
        self._offers: collections.deque[_Offer] = collections.deque()
        # How many dequeues have begun, and how many elements the one that waits for some lacks.
        self._consumers = self._lacking = 0

    def __len__(self) -> int:
        return len(self._elements)

    def room(self) -> int:
        """How many elements could be added now without waiting."""
        return max(self.capacity - len(self) + self._lacking, 0)

    def _add(self, elements: Iterable[Element]) -> None:
        self._elements.extend(elements)

    def _remove(self) -> Element:
        return self._elements.popleft()  # type: ignore[no-any-return]

    def _restore(self, elements: list[Element]) -> None:
        self._elements.extendleft(reversed(elements))

    def _stack(self, rows: Sequence[Any], dtype: ir.DType, shape: TensorShape) -> ir.Array:
        return np.array(rows, dtype)

    def _check(self, block: Arrays) -> None:
        if [x.dtype for x in block] != self.types:
            raise ValueError(f"{self.name} holds {self.types}, but was given other types")
        if len({x.shape[:1] for x in block}) > 1 or not block[0].ndim:
            raise ValueError("The components of enqueue_many must have one size along axis 0")
        for at, (x, shape) in enumerate(zip(block, self.shapes, strict=False)):
            if x.shape[1:] != shape.sizes and not shape.is_compatible_with(x.shape[1:]):
                got = list(x.shape[1:])
                raise ValueError(f"Shape mismatch in component {at}. Expected {shape}, got {got}")

    def _admit(self) -> None:
        while self._offers and not self._refuses_waiting:
            offer = self._offers[0]
            count = max(min(offer.count, self.capacity - len(self)), 0)
            self._add(itertools.islice(offer.elements, count))
            offer.count -= count
            if offer.count:
                return
            self._offers.popleft()
            self._monitor.notify_all()

    def put(self, block: Arrays, overfill: bool = False) -> None:
        """`block` has the elements along axis 0."""
        self._check(block)
        offer = _Offer(zip(*block, strict=True), len(block[0]))
        with self._monitor:
            if self.is_closed:
                raise HostError("CANCELLED", f"{self.name} is closed.")
            self._monitor.notify_all()
            if overfill or not offer.count:
                self._add(offer.elements)
                return
            self._offers.append(offer)
            try:
                self._admit()
                self._monitor.wait_until(lambda: not offer.count or self._refuses_waiting)
                if offer.count:
                    raise HostError("CANCELLED", "Enqueue operation was cancelled")
            finally:
                if offer.count:
                    self._offers.remove(offer)
                    self._monitor.notify_all()

    def _is_over(self) -> bool:
        return self.is_closed and not self._offers

    def _available(self) -> int:
        return len(self._elements) - (0 if self.is_closed else self.reserve)

    def _gather(self, taken: list[Element], count: int, patience: int) -> None:
        while len(taken) < count:
            if self._available() <= 0 and len(taken) < patience:
                self._lacking = count - len(taken)
                try:
                    self._monitor.wait_until(lambda: self._available() > 0 or self._is_over())
                finally:
                    self._lacking = 0
            if (wanted := min(count - len(taken), self._available())) <= 0:
                return
            taken += [self._remove() for _ in range(wanted)]
            self._admit()

    def take(self, count: int, at_least: int, patience: int | None = None) -> list[Element]:
        """Elements leave as they come, so `count` may exceed the capacity. A failure loses none.

        It waits only for the first `patience` of them, which by default are all.
        """
        taken: list[Element] = []
        with self._monitor:
            self._consumers += 1
            try:
                self._monitor.wait_until(lambda: not self._lacking)
                self._gather(taken, count, count if patience is None else patience)
                if len(taken) < at_least:
                    message = (
                        f"is closed and has insufficient elements (requested {patience or count}, "
                    )
                    raise HostError(
                        "OUT_OF_RANGE", f"{self.name} {message}current size {len(taken)})"
                    )
            except BaseException:
                self._restore(taken)
                raise
            finally:
                self._consumers -= 1
                if self._consumers:
                    self._monitor.notify_all()
        return taken

    def take_one(self) -> Arrays:
        return list(map(np.asarray, self.take(1, 1)[0], self.types))

    def take_block(self, count: int) -> list[Any]:
        """One element, and up to `count` if they are there."""
        return list(map(column_of, zip(*self.take(count, 1, 1), strict=True), self.types))

    def take_batch(self, count: int, up_to: bool) -> list[ir.Array]:
        if count < 0:
            raise ValueError(f"Cannot dequeue {count} elements")
        if not self.shapes:
            raise ValueError(f"{self.name} needs its components' shapes to dequeue many elements")
        if not count:
            shapes = [[0, *(n or 0 for n in x.as_list())] for x in self.shapes]
            return list(map(np.empty, shapes, self.types))
        columns = zip(*self.take(count, 1 if up_to else count), strict=True)
        return list(map(self._stack, columns, self.types, self.shapes))

    def close(self, cancel_pending: bool) -> None:
        with self._monitor:
            self.is_closed = True
            self._refuses_waiting |= cancel_pending
            self._monitor.notify_all()


class _PaddingQueue(Queue):
    def _stack(self, rows: Sequence[Any], dtype: ir.DType, shape: TensorShape) -> ir.Array:
        if not shape.rank:
            return super()._stack(rows, dtype, shape)
        return padded(rows, shape.as_list(), zero_of(dtype))


def _unshared(element: Element) -> Element:
    """The last row of a block to leave would otherwise have kept all the others in memory."""
    return [x.copy() if type(x) is np.ndarray else x for x in element]


class _ShufflingQueue(Queue):
    def __init__(self, reserve: int, words: Words, *arguments: Any) -> None:
        super().__init__(*arguments)
        if not 0 <= reserve < self.capacity:
            raise ValueError(f"min_after_dequeue {reserve} must be in [0, {self.capacity})")
        self.reserve, self._words, self._elements = reserve, iter(words), []

    def _add(self, elements: Iterable[Element]) -> None:
        self._elements += map(_unshared, elements)

    def _remove(self) -> Element:
        elements, at = self._elements, next(self._words) % len(self._elements)
        elements[at], elements[-1] = elements[-1], elements[at]
        return elements.pop()  # type: ignore[no-any-return]

    def _restore(self, elements: list[Element]) -> None:
        self._elements += elements


class _PriorityQueue(Queue):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._elements, self._arrivals = [], itertools.count()

    def _add(self, elements: Iterable[Element]) -> None:
        for x in map(_unshared, elements):
            heapq.heappush(self._elements, (int(x[0]), next(self._arrivals), x))

    def _remove(self) -> Element:
        return heapq.heappop(self._elements)[2]  # type: ignore[no-any-return]

    _restore = _add


@handle_ops()
def FIFOQueueV2(site: Site, *, component_types: Any, shapes: Any = (), capacity: int = -1) -> Queue:
    return Queue(site, component_types, shapes, capacity)


@handle_ops()
def PaddingFIFOQueueV2(
    site: Site, *, component_types: Any, shapes: Any = (), capacity: int = -1
) -> Queue:
    return _PaddingQueue(site, component_types, shapes, capacity)


@handle_ops()
def RandomShuffleQueueV2(
    site: Site,
    *,
    component_types: Any,
    shapes: Any = (),
    capacity: int = -1,
    min_after_dequeue: int = 0,
    seed: int = 0,
    seed2: int = 0,
) -> Queue:
    words = Words(seed, seed2)
    return _ShufflingQueue(min_after_dequeue, words, site, component_types, shapes, capacity)


@handle_ops()
def PriorityQueueV2(
    site: Site, *, shapes: Any, component_types: Any = (), capacity: int = -1
) -> Queue:
    """The priority is a first component that the attributes leave out."""
    return _PriorityQueue(site, [int64, *component_types], shapes and [(), *shapes], capacity)


# TensorFlow declares it, and refuses any value but this one.
_TIMEOUT = [keyword("timeout_ms", "int", -1)]


@host_ops("handle, *Tcomponents ->", unread=_TIMEOUT)
def QueueEnqueueV2(site: Site, handle: Any, components: Arrays) -> None:
    site.resource(handle).put([x[None] for x in components], site.is_drained_by_own_step)


@host_ops("handle, *Tcomponents ->", unread=_TIMEOUT)
def QueueEnqueueManyV2(site: Site, handle: Any, components: Arrays) -> None:
    site.resource(handle).put(components, site.is_drained_by_own_step)


def _element_shapes(op: Operation, leading: Sequence[int | None] = ()) -> list[Any]:
    source = op.inputs[0].op
    shapes = list(source.attributes.get("shapes") or ()) if "Queue" in source.type else []
    shapes = [()] * (bool(shapes) and "Priority" in source.type) + shapes
    return [TensorShape(leading).concatenate(x) for x in shapes] or [None] * len(op.outputs)


def _many_shapes(op: Operation) -> list[Any]:
    count = op.inputs[1].known
    return _element_shapes(op, [None if count is None or count.item() is None else int(count)])


@host_ops("handle -> *component_types", _element_shapes, unread=_TIMEOUT)
def QueueDequeueV2(site: Site, handle: Any) -> Any:
    return site.resource(handle).take_one()


@host_ops("handle, int32 -> *component_types", _many_shapes, unread=_TIMEOUT)
def QueueDequeueManyV2(site: Site, handle: Any, n: Any) -> Any:
    return site.resource(handle).take_batch(int(n), up_to=False)


@host_ops(
    "handle, int32 -> *component_types", lambda x: _element_shapes(x, [None]), unread=_TIMEOUT
)
def QueueDequeueUpToV2(site: Site, handle: Any, n: Any) -> Any:
    return site.resource(handle).take_batch(int(n), up_to=True)


@host_ops("handle ->")
def QueueCloseV2(site: Site, handle: Any, *, cancel_pending_enqueues: bool = False) -> None:
    site.resource(handle).close(cancel_pending_enqueues)


@host_ops("handle -> int32")
def QueueSizeV2(site: Site, handle: Any) -> list[int]:
    return [len(site.resource(handle))]


@host_ops("handle -> bool")
def QueueIsClosedV2(site: Site, handle: Any) -> list[bool]:
    return [site.resource(handle).is_closed]


def _pull(op: Operation, plan: Plan, store: Store) -> Pull | None:
    handle, *count = op.inputs
    if any(x.op.type != "Const" or x in plan.fed for x in count):
        return None
    if (queue := resource_before_step(handle, plan, store)) is None:
        return None
    take: Callable[..., Any] = lambda feeds: queue.take_one()  # noqa: E731
    if count:
        n, up_to = int(count[0].op.attributes["value"]), "UpTo" in op.type
        take = lambda feeds: queue.take_batch(n, up_to)  # noqa: E731
    return Site(op, store).reporting(take)


PULLERS.update({f"QueueDequeue{x}{y}": _pull for x in ("", "Many", "UpTo") for y in ("", "V2")})
