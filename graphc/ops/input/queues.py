"""Queues: first in first out, padding, shuffling and by priority."""

from __future__ import annotations

import collections
import heapq
import itertools
from collections.abc import Callable, Sequence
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
from graphc.ops.input.stacking import padded, zero_of

Element = Sequence[ir.Array]


class Queue:
    """First in, first out. Other orders replace `_add` and `_remove`."""

    # How many elements a dequeue must leave behind, while the queue is open.
    reserve = 0

    def __init__(self, site: Site, types: Sequence[Any], shapes: Sequence[Any], capacity: int):
        self.name = f"{site.op.type.removesuffix('V2')} '{site.op.name}'"
        self.types = [x.held_as for x in types]
        self.shapes = [TensorShape(x) for x in shapes]
        self.capacity = capacity if capacity >= 0 else float("inf")
        self.is_closed = self._refuses_waiting = False
        self._elements: Any = collections.deque()
        self._monitor = site.store.monitor()
        # The enqueues under way, in order of arrival. A closed queue is not over until they are.
        self._producers: collections.deque[object] = collections.deque()
        self._has_consumer = False

    def __len__(self) -> int:
        return len(self._elements)

    def _add(self, element: Element) -> None:
        self._elements.append(element)

    def _remove(self) -> Element:
        return self._elements.popleft()  # type: ignore[no-any-return]

    def _restore(self, elements: list[Element]) -> None:
        self._elements.extendleft(reversed(elements))

    def _stack(self, rows: Sequence[ir.Array], shape: TensorShape) -> ir.Array:
        return np.concatenate([row[None] for row in rows])

    def check(self, components: Element, leading: int) -> None:
        if [x.dtype for x in components] != self.types:
            raise ValueError(f"{self.name} holds {self.types}, but was given other types")
        if leading and (len({x.shape[:1] for x in components}) > 1 or not components[0].ndim):
            raise ValueError("The components of enqueue_many must have one size along axis 0")
        for at, (x, shape) in enumerate(zip(components, self.shapes, strict=False)):
            if x.shape[leading:] != shape.sizes and not shape.is_compatible_with(x.shape[leading:]):
                got = list(x.shape[leading:])
                raise ValueError(f"Shape mismatch in component {at}. Expected {shape}, got {got}")

    def put(self, elements: Sequence[Element], overfill: bool = False) -> None:
        def may_go_on() -> bool:
            has_room = self._producers[0] is turn and len(self._elements) < self.capacity
            return has_room or overfill or self._refuses_waiting

        with self._monitor:
            if self.is_closed:
                raise HostError("CANCELLED", f"{self.name} is closed.")
            self._producers.append(turn := object())
            try:
                for element in elements:
                    if not may_go_on():
                        self._monitor.notify_all()
                        self._monitor.wait_until(may_go_on)
                    if self._refuses_waiting:
                        raise HostError("CANCELLED", "Enqueue operation was cancelled")
                    self._add(element)
            finally:
                self._producers.remove(turn)
                self._monitor.notify_all()

    def _is_over(self) -> bool:
        return self.is_closed and not self._producers

    def _available(self) -> int:
        return len(self._elements) - (0 if self.is_closed else self.reserve)

    def take(self, count: int, at_least: int) -> list[Element]:
        """Elements leave as they come, so `count` may exceed the capacity. A failure loses none."""
        taken: list[Element] = []
        with self._monitor:
            self._monitor.wait_until(lambda: not self._has_consumer)
            self._has_consumer = True
            try:
                while len(taken) < count:
                    if self._available() <= 0:
                        self._monitor.notify_all()
                        self._monitor.wait_until(lambda: self._available() > 0 or self._is_over())
                    if not self._elements:
                        break
                    wanted = min(count - len(taken), self._available())
                    taken += [self._remove() for _ in range(wanted)]
                if len(taken) < at_least:
                    message = f"is closed and has insufficient elements (requested {count}, "
                    raise HostError(
                        "OUT_OF_RANGE", f"{self.name} {message}current size {len(taken)})"
                    )
            except BaseException:
                self._restore(taken)
                raise
            finally:
                self._has_consumer = False
                self._monitor.notify_all()
        return taken

    def take_batch(self, count: int, up_to: bool) -> list[ir.Array]:
        if count < 0:
            raise ValueError(f"Cannot dequeue {count} elements")
        if not self.shapes:
            raise ValueError(f"{self.name} needs its components' shapes to dequeue many elements")
        if not count:
            shapes = [[0, *(n or 0 for n in x.as_list())] for x in self.shapes]
            return list(map(np.empty, shapes, self.types))
        columns = zip(*self.take(count, 1 if up_to else count), strict=True)
        return list(map(self._stack, columns, self.shapes))

    def close(self, cancel_pending: bool) -> None:
        with self._monitor:
            self.is_closed = True
            self._refuses_waiting |= cancel_pending
            self._monitor.notify_all()


class _PaddingQueue(Queue):
    def _stack(self, rows: Sequence[ir.Array], shape: TensorShape) -> ir.Array:
        return padded(rows, shape.as_list(), zero_of(rows[0].dtype))


class _ShufflingQueue(Queue):
    def __init__(self, reserve: int, words: Words, *arguments: Any) -> None:
        super().__init__(*arguments)
        if not 0 <= reserve < self.capacity:
            raise ValueError(f"min_after_dequeue {reserve} must be in [0, {self.capacity})")
        self.reserve, self._words, self._elements = reserve, iter(words), []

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

    def _add(self, element: Element) -> None:
        heapq.heappush(self._elements, (int(element[0]), next(self._arrivals), element))

    def _remove(self) -> Element:
        return heapq.heappop(self._elements)[2]  # type: ignore[no-any-return]

    def _restore(self, elements: list[Element]) -> None:
        for element in elements:
            self._add(element)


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
def QueueEnqueueV2(site: Site, handle: Any, components: Element) -> None:
    queue = site.resource(handle)
    queue.check(components, leading=0)
    queue.put([components], site.is_drained_by_own_step)


@host_ops("handle, *Tcomponents ->", unread=_TIMEOUT)
def QueueEnqueueManyV2(site: Site, handle: Any, components: Element) -> None:
    queue = site.resource(handle)
    queue.check(components, leading=1)
    rows = [[x[at, ...] for x in components] for at in range(len(components[0]))]
    queue.put(rows, site.is_drained_by_own_step)


def _element_shapes(op: Operation, leading: Sequence[int | None] = ()) -> list[Any]:
    source = op.inputs[0].op
    shapes = list(source.attributes.get("shapes") or ()) if "Queue" in source.type else []
    shapes = [()] * (bool(shapes) and "Priority" in source.type) + shapes
    return [TensorShape(leading).concatenate(x) for x in shapes] or [None] * len(op.outputs)


def _many_shapes(op: Operation) -> list[Any]:
    count = op.inputs[1].known
    return _element_shapes(op, [None if count is None or count.item() is None else int(count)])


@host_ops("handle -> *component_types", _element_shapes, unread=_TIMEOUT)
def QueueDequeueV2(site: Site, handle: Any) -> Element:
    return site.resource(handle).take(1, 1)[0]  # type: ignore[no-any-return]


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
    take: Callable[..., Any] = lambda feeds: queue.take(1, 1)[0]  # noqa: E731
    if count:
        n, up_to = int(count[0].op.attributes["value"]), "UpTo" in op.type
        take = lambda feeds: queue.take_batch(n, up_to)  # noqa: E731
    return Site(op, store).reporting(take)


PULLERS.update({f"QueueDequeue{x}{y}": _pull for x in ("", "Many", "UpTo") for y in ("", "V2")})
