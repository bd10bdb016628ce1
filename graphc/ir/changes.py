"""What passes change in a function's text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from graphc.ir.core import Function
from graphc.ir.text import Numbering, to_listing

_CONTEXT = 2


class History:
    """Prints one function again and again. Values keep their numbers, so only real changes show."""

    def __init__(self, full: bool = False) -> None:
        self.full = full
        self.numbering = Numbering()
        self.lines: list[str] = []

    @property
    def text(self) -> str:
        return "\n".join(self.lines) + "\n"

    def add(self, function: Function) -> str:
        """The difference from the last time, as the hunks of a unified diff."""
        old, self.lines = self.lines, to_listing(function, self.full, self.numbering).lines
        return "".join(f"{line}\n" for line in _hunks(list(_edits(old, self.lines))))


def _edits(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    """Each line after "-", "+" or " ". SSA's lines are unique but for braces, so one walk will do.

    `difflib` is quadratic on long functions with many small changes.
    """
    old_left, new_left = Counter(old), Counter(new)
    i = j = 0
    while i < len(old) or j < len(new):
        if i == len(old) or j == len(new):
            sign = "+" if i == len(old) else "-"
        elif old[i] == new[j]:
            sign = " "
        elif not new_left[old[i]]:
            sign = "-"
        else:
            sign = "+" if not old_left[new[j]] or new_left[new[j]] > old_left[old[i]] else "-"
        yield sign + (new[j] if sign == "+" else old[i])
        if sign != "+":
            old_left[old[i]] -= 1
            i += 1
        if sign != "-":
            new_left[new[j]] -= 1
            j += 1


def _hunks(edits: Sequence[str]) -> Iterator[str]:
    spans: list[list[int]] = []
    for at in (at for at, line in enumerate(edits) if line[0] != " "):
        if not spans or at - _CONTEXT > spans[-1][1]:
            spans.append([max(at - _CONTEXT, 0), 0])
        spans[-1][1] = at + 1 + _CONTEXT
    old = new = 1
    done = 0
    for start, end in spans:
        old, new = old + start - done, new + start - done
        old_count, new_count = (sum(x[0] != sign for x in edits[start:end]) for sign in "+-")
        yield f"@@ -{old},{old_count} +{new},{new_count} @@"
        yield from edits[start:end]
        old, new, done = old + old_count, new + new_count, end
