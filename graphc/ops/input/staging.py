"""Staging areas: queues that their ops find by name, and that may limit their bytes."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

from graphc import ir
from graphc.graph.registry import unknown_shapes
from graphc.ops.host.calls import HostError
from graphc.ops.input.hosting import Site, host_op, keyword

Element = Sequence[ir.Array]

_AREA = [
    keyword("capacity", "int", 0),
    keyword("memory_limit", "int", 0),
    keyword("container", "str", ""),
    keyword("shared_name", "str", ""),
]
_TYPED_AREA = [*_AREA, keyword("dtypes", "list[ir.DType]")]


class _Area:
    def __init__(self, site: Site) -> None:
        self.elements: collections.deque[Element] = collections.deque()
        self.bytes = 0
        self.monitor = site.store.monitor()


def _area(site: Site) -> _Area:
    names = site.op.attributes["container"], site.op.attributes["shared_name"] or site.op.name
    return site.store.shared_object(("staging area", *names), lambda: _Area(site))


def _bytes(element: Element) -> int:
    return sum(x.nbytes for x in element)


@host_op("Stage", "*dtypes ->", unread=_AREA)
def Stage(site: Site, values: Element) -> None:
    area, size = _area(site), _bytes(values)
    capacity, limit = (site.op.attributes[x] or float("inf") for x in ("capacity", "memory_limit"))
    if size > limit:
        raise HostError("RESOURCE_EXHAUSTED", f"{size} bytes exceed the memory limit of {limit}")
    with area.monitor:
        if not site.is_drained_by_own_step:
            area.monitor.wait_until(
                lambda: len(area.elements) < capacity and area.bytes + size <= limit
            )
        area.elements.append(values)
        area.bytes += size
        area.monitor.notify_all()


@host_op("Unstage", "-> *dtypes", unknown_shapes, unread=_AREA)
def Unstage(site: Site) -> Element:
    area = _area(site)
    with area.monitor:
        area.monitor.wait_until(lambda: area.elements)
        area.bytes -= _bytes(area.elements[0])
        area.monitor.notify_all()
        return area.elements.popleft()


@host_op("StagePeek", "int32 -> *dtypes", unknown_shapes, unread=_AREA)
def StagePeek(site: Site, index: Any) -> Element:
    area = _area(site)
    if index < 0:
        raise ValueError(f"index must not be negative, but is {index}")
    with area.monitor:
        area.monitor.wait_until(lambda: len(area.elements) > index)
        return area.elements[int(index)]


@host_op("StageSize", "-> int32", unread=_TYPED_AREA)
def StageSize(site: Site) -> list[int]:
    return [len(_area(site).elements)]


@host_op("StageClear", "->", unread=_TYPED_AREA)
def StageClear(site: Site) -> None:
    area = _area(site)
    with area.monitor:
        area.elements.clear()
        area.bytes = 0
        area.monitor.notify_all()
