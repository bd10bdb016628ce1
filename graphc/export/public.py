"""`export_library` and `load`, as users call them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphc.api import Compiled
    from graphc.export.loader import Loaded


def export_library(
    functions: Mapping[str, Compiled],
    folder: str | os.PathLike[str],
    name: str = "net",
    *,
    target: str | None = None,
    weights: str = "embedded",
    shapes: Mapping[Any, Sequence[int | str | None]] | None = None,
    threads: int = 0,
) -> None:
    """Write a C library with an entry point for each function. They share their variables.

    `weights` is "embedded" or "file". `shapes` refines inputs' shapes: a number fixes a size, and
    sizes with the same name become one argument. `threads` is the pool size to schedule for.
    """
    from graphc.backends.cpu.platforms import platform_named
    from graphc.export.library import write_library

    if weights not in ("embedded", "file"):
        raise ValueError(f'weights must be "embedded" or "file", not {weights!r}')
    if len(sessions := {function.session for function in functions.values()}) != 1:
        raise ValueError("a library needs one or more functions, all compiled in one session")
    graph = sessions.pop().graph
    refined = {
        graph.as_graph_element(x, allow_operation=False): shape
        for x, shape in (shapes or {}).items()
    }
    for x in refined:
        if not any(x in set(function.inputs) for function in functions.values()):
            raise ValueError(f"{x.name} is given a shape, but is not an input")
    platform = platform_named(target, threads)
    entries = [function.entry_point(entry, refined) for entry, function in functions.items()]
    write_library(Path(folder), name, entries, platform, weights == "embedded")


def load(
    folder: str | os.PathLike[str],
    name: str | None = None,
    *,
    weights: str | os.PathLike[str] | None = None,
    threads: int = 0,
) -> Loaded:
    """An exported library, with variables of its own. `weights` is a file to use for its weights."""
    from graphc.export.loader import Loaded

    path = None if weights is None else Path(weights).resolve()
    return Loaded(Path(folder).resolve(), name, path, threads)
