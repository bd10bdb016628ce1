"""One compilation, with all that it left on its trail."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from graphc import ir, trail
from graphc.ir.changes import History


class PassRun(NamedTuple):
    name: str
    seconds: float
    # How many operations the function has afterwards.
    nodes: int
    # The hunks of a unified diff, or nothing.
    changes: str


def _work(function: ir.Function) -> list[ir.Node]:
    return [x for x in function.walk() if x.primitive not in (ir.FUSED, ir.TILED)]


def _lines(nodes: Iterable[ir.Node]) -> set[tuple[str, int]]:
    return {(x.origin.file, x.origin.line) for x in nodes if x.origin}


class Record(trail.Watcher):
    """Watches the passes that run on `function` from now on."""

    def __init__(self, function: ir.Function, full: bool = False) -> None:
        self.history = History(full)
        self.history.add(function)
        self.first_text = self.history.text
        self.first_nodes = len(_work(function))
        self.passes: list[PassRun] = []
        self.remarks: dict[Hashable, str] = {}
        # For each line of source, the pass that removed the last of its operations.
        self.removed_by: dict[tuple[str, int], str] = {}
        self._lines = _lines(function.walk())

    def reached(self, stage: str, product: trail.Product, seconds: float) -> None:
        if isinstance(product, ir.Function) and stage not in ("ssa", "optimized"):
            nodes = _work(product)
            self.passes.append(PassRun(stage, seconds, len(nodes), self.history.add(product)))
            before, self._lines = self._lines, _lines(nodes)
            self.removed_by |= dict.fromkeys(before - self._lines, stage)

    def remark(self, subject: Hashable, text: str) -> None:
        self.remarks.setdefault(subject, text)

    def diff(self) -> str:
        """Every pass's changes, one after another."""
        return "".join(
            f"--- before {x.name}\n+++ after {x.name}\n{x.changes}"
            for x in self.passes
            if x.changes
        )
