"""The way between graphs, operations or shapes and their protocol buffers.

The layer that reads and writes models fills in `CONVERTERS` as it is imported.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

CONVERTERS: dict[str, Callable[..., Any]] = {}
