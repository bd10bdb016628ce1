"""The trail of a compilation: the stages that it reaches, for whoever is watching.

The compiler calls `reached` and `remark`, which do nothing unless there is a watcher. GRAPHC_LOG and
GRAPHC_DUMP each add one to every compilation; `graphc ir` and the report bring their own.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path

from graphc import ir
from graphc.ir.changes import History

# The function, which later passes go on changing, or else what makes the stage's text.
Product = ir.Function | Callable[[], str]

_SUFFIXES = {"llvm": "ll", "asm": "s", "ptx": "ptx"}


class Watcher:
    # Whether it must see the last stages too, which the compile cache would skip.
    wants_code = False

    def reached(self, stage: str, product: Product, seconds: float) -> None:
        """`stage` is one of the compiler's stages or passes, and took `seconds`."""

    def remark(self, subject: Hashable, text: str) -> None:
        """A pass says why it did, or did not do, something to `subject`."""


class _Trail(threading.local):
    watchers: tuple[Watcher, ...] = ()
    last_time = 0.0


_trail = _Trail()


@contextlib.contextmanager
def watching(*watchers: Watcher) -> Iterator[None]:
    outer = _trail.watchers
    _trail.watchers, _trail.last_time = outer + watchers, time.perf_counter()
    try:
        yield
    finally:
        _trail.watchers = outer


def wants_code() -> bool:
    return any(watcher.wants_code for watcher in _trail.watchers)


def reached(stage: str, product: Product) -> None:
    if _trail.watchers:
        seconds = time.perf_counter() - _trail.last_time
        for watcher in _trail.watchers:
            watcher.reached(stage, product, seconds)
        _trail.last_time = time.perf_counter()


def remark(subject: Hashable, explain: Callable[..., str], *facts: object) -> None:
    """`explain(*facts)` says why, and is called only for a watcher."""
    for watcher in _trail.watchers:
        watcher.remark(subject, explain(*facts))


@contextlib.contextmanager
def compilation(name: str, why: Callable[[], str] = str) -> Iterator[None]:
    """Logs and dumps what is compiled inside, if the environment asks for that."""
    topic, folder = os.environ.get("GRAPHC_LOG"), os.environ.get("GRAPHC_DUMP")
    if topic and topic != "compile":
        raise ValueError(f"GRAPHC_LOG is {topic!r}, but the only topic is 'compile'")
    log = _Log() if topic else None
    dump = _Dump(Path(folder), name) if folder else None
    with watching(*filter(None, (log, dump))):
        yield
    if log is not None:
        log.write(name, why())


class _Log(Watcher):
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    def reached(self, stage: str, product: Product, seconds: float) -> None:
        self.seconds[stage] = self.seconds.get(stage, 0) + seconds

    def write(self, name: str, why: str) -> None:
        total = sum(self.seconds.values())
        source = "" if "asm" in self.seconds or "ptx" in self.seconds else ", with cached code"
        times = ", ".join(f"{stage} {1000 * x:.1f}" for stage, x in self.seconds.items())
        lines = [f"graphc: compiled {name} in {1000 * total:.1f} ms{source}", why, f"ms: {times}"]
        print("\n  ".join(filter(None, lines)), file=sys.stderr)


class _Dump(Watcher):
    """A folder for the compilation, with a file for each stage and each pass that changed something."""

    wants_code = True

    def __init__(self, parent: Path, name: str) -> None:
        self.folder = _numbered_folder(parent, re.sub(r"\W+", "_", name, flags=re.ASCII)[:48])
        self.full = os.environ.get("GRAPHC_DUMP_FULL") == "1"
        self.history = History(self.full)
        self.numbers = itertools.count()

    def reached(self, stage: str, product: Product, seconds: float) -> None:
        if not isinstance(product, ir.Function):
            files = {_SUFFIXES.get(stage, "txt"): product()}
        elif stage == "ssa":
            self.history = History(self.full)
            self.history.add(product)
            files = {"ir": self.history.text}
        elif stage == "optimized":
            files = {"ir": ir.to_text(product, self.full)}
        elif self.history.lines and (changes := self.history.add(product)):
            files = {"ir": self.history.text, "diff": changes}
        else:
            return
        number = next(self.numbers)
        for suffix, text in files.items():
            (self.folder / f"{number:02}-{stage}.{suffix}").write_text(text, encoding="utf-8")


def _numbered_folder(parent: Path, name: str) -> Path:
    """A new folder, numbered after all that are there, whichever process made them."""
    parent.mkdir(parents=True, exist_ok=True)
    while True:
        taken = [int(found[0]) for x in parent.iterdir() if (found := re.match(r"[0-9]+", x.name))]
        folder = parent / f"{max(taken, default=0) + 1:03}-{name.strip('_')}"
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            return folder
