"""Merging a region's nodes into groups while keeping them in a valid order."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

from graphc import ir
from graphc.ir import Node, Region, Value
from graphc.ir.core import clone

T = TypeVar("T")
# How many groups one merge may move out of its way. The bound keeps grouping linear.
_MAX_MOVED = 64


class Group(Generic[T]):
    def __init__(self, content: T, place: tuple[float, ...], is_fixed: bool) -> None:
        self.content = content
        self.place = place
        # It has an effect or updates a variable, so it never moves ahead of anything.
        self.is_fixed = is_fixed
        self.needs: set[Group[T]] = set()
        self.is_needed = False


class Timeline(Generic[T]):
    """Groups in program order. Work arrives in that order, and starts a group or joins one."""

    def __init__(self) -> None:
        self._groups: list[Group[T]] = []
        # The group that makes each value.
        self.makers: dict[Value, Group[T]] = {}
        self._serials = itertools.count()
        # The last place where a size was bound or checked. What has symbols stays after it.
        self._fence: tuple[float, ...] = ()

    def makers_of(self, values: Iterable[Value]) -> set[Group[T]]:
        return {self.makers[x] for x in values if x in self.makers}

    def credit(self, group: Group[T], values: Iterable[Value]) -> None:
        self.makers.update(dict.fromkeys(values, group))

    def _end(self) -> tuple[float, ...]:
        return next(self._serials), math.inf

    def _link(self, group: Group[T], needs: Iterable[Group[T]]) -> None:
        for other in needs:
            if other is not group:
                group.needs.add(other)
                other.is_needed = True

    def start(
        self,
        content: T,
        needs: Iterable[Group[T]],
        *,
        is_fixed: bool = False,
        is_fence: bool = False,
    ) -> Group[T]:
        group = Group(content, self._end(), is_fixed)
        self._link(group, needs)
        self._groups.append(group)
        if is_fence:
            self._fence = group.place
        return group

    def start_with(self, content: T, node: Node, is_update: bool) -> None:
        """A group for a node of a fused region."""
        is_fixed = is_update or not (node.is_plain or node.primitive is ir.FUSED)
        needs = self.makers_of(node.inputs)
        group = self.start(content, needs, is_fixed=is_fixed, is_fence=is_fence(node))
        self.credit(group, node.results)

    def join(
        self,
        group: Group[T],
        needs: Iterable[Group[T]],
        *,
        has_symbols: bool,
        is_fixed: bool = False,
    ) -> bool:
        """Add work to `group`, if the group can come down to it or it can go up to the group."""
        needs = set(needs)
        if not group.is_needed:
            group.place = self._end()
        elif (
            is_fixed
            or (has_symbols and group.place < self._fence)
            or not self._move_before(group, needs)
        ):
            return False
        group.is_fixed |= is_fixed
        self._link(group, needs)
        return True

    def _move_before(self, group: Group[T], needs: set[Group[T]]) -> bool:
        """Bring ahead of `group` whatever in `needs`, or needed by those, comes after it."""
        later: set[Group[T]] = set()
        pending = [other for other in needs if other.place > group.place]
        while pending:
            other = pending.pop()
            if (
                other.is_fixed
                or group in other.needs
                or len(later) == _MAX_MOVED
                or group.place < self._fence
            ):
                return False
            later.add(other)
            pending += [x for x in other.needs if x.place > group.place and x not in later]
        for other in sorted(later, key=lambda x: x.place):
            other.place = (*group.place[:-1], *self._end())
        return True

    def crossing(self, nodes_of: Callable[[T], Iterable[Node]]) -> set[Value]:
        """The values that one group makes and another reads."""
        return {
            x
            for group in self._groups
            for node in nodes_of(group.content)
            for x in node.inputs
            if self.makers.get(x, group) is not group
        }

    def in_order(self) -> list[T]:
        return [group.content for group in sorted(self._groups, key=lambda group: group.place)]


def regions_of_nests(region: Region) -> Iterator[Region]:
    """After fusion: a region and those of its branches and loops, the innermost first."""
    for node in region.nodes:
        for inner in node.regions if node.primitive is not ir.FUSED else ():
            yield from regions_of_nests(inner)
    yield region


def latest_first(groups: Iterable[Group[T]]) -> list[Group[T]]:
    return sorted(groups, key=lambda group: group.place, reverse=True)


def group_node(
    primitive: ir.Primitive, nodes: Iterable[Node], results: list[Value], **attributes: object
) -> Node:
    """Copies of `nodes` in a region. It takes over `results`, so that their readers need no change."""
    copies: dict[Value, Value] = {}
    region = Region([], [clone(node, copies, {}) for node in nodes], [copies[x] for x in results])
    group = Node(primitive, [], attributes, [], [region])
    group.origin, group.results = region.nodes[-1].origin, results
    for x in results:
        x.node = group
    return group


def is_fence(node: Node) -> bool:
    """Whether later nodes may count on this one for their sizes, and so for staying in bounds."""
    return bool(node.binds) or "guards_sizes" in node.attributes
