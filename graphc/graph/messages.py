"""The way from graphs, operations and shapes to their protocol buffers."""

from __future__ import annotations

import importlib
from typing import Any


def graph_io() -> Any:
    """A layer above this one, loaded on first use: it imports protobuf, which is slow."""
    return importlib.import_module("graphc.tf.graph_io")
