"""Blocks kept on disk, for data sets that do not fit in memory."""

from __future__ import annotations

import itertools
import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator

from graphc.ops.data.blocks import Block


class Spool:
    """A list in a file beside `path`. That has no name, so it is never stale or left behind."""

    def __init__(self, path: str) -> None:
        self._file = tempfile.TemporaryFile(dir=os.path.dirname(path) or ".")  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)
        self._ends = [0]

    def append(self, block: Block) -> None:
        pickle.dump(block, self._file, pickle.HIGHEST_PROTOCOL)
        self._file.flush()
        self._ends.append(self._file.tell())

    def __iter__(self) -> Iterator[Block]:
        for start, end in itertools.pairwise(self._ends):
            yield pickle.loads(os.pread(self._file.fileno(), end - start, start))
