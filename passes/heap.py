"""Gives out ranges of a block of memory, at compile time."""

from __future__ import annotations

import bisect


class Heap:
    """First fit, over a sorted list of free ranges."""

    # Past this many ranges a search gives up and takes new memory, so planning stays linear.
    _SEARCHED = 256

    def __init__(self) -> None:
        self.top = 0
        self._free: list[tuple[int, int]] = []

    def take(self, size: int) -> int:
        for at, (start, end) in enumerate(self._free[: self._SEARCHED]):
            if end - start >= size or end == self.top:
                self._free[at : at + 1] = [(start + size, end)] if start + size < end else []
                self.top = max(self.top, start + size)
                return start
        self.top += size
        return self.top - size

    def release(self, start: int, size: int) -> None:
        end, at = start + size, bisect.bisect(self._free, (start, start))
        if not size:
            return
        if at < len(self._free) and self._free[at][0] == end:
            end = self._free.pop(at)[1]
        if at and self._free[at - 1][1] == start:
            at -= 1
            start = self._free.pop(at)[0]
        self._free.insert(at, (start, end))
