"""The default graph's collections and devices."""

from __future__ import annotations

import contextlib
from typing import Any

from graphc.graph.graph import get_default_graph

__all__ = [
    "add_to_collection",
    "add_to_collections",
    "device",
    "get_collection",
    "get_collection_ref",
]


def add_to_collection(name: Any, value: Any) -> None:
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: Any, value: Any) -> None:
    get_default_graph().add_to_collections(names, value)


def get_collection(key: Any, scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(key, scope)


def get_collection_ref(key: Any) -> list[Any]:
    return get_default_graph().get_collection_ref(key)


def device(device_name_or_function: Any) -> contextlib.AbstractContextManager[None]:
    """Ops record the name. All of them run on the CPU."""
    return get_default_graph().device(device_name_or_function)
