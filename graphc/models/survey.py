"""What can be said of a model file without building its graph, and so even if that would fail."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple


class Port(NamedTuple):
    name: str
    type: str
    # A size may be a name. None is an unknown size, or an unknown rank.
    shape: Sequence[int | str | None] | None


class Survey(NamedTuple):
    version: str
    ops: Counter[str]
    inputs: list[Port]
    outputs: list[Port]
