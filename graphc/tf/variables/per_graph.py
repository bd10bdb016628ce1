"""State that lives as long as one graph does."""

from __future__ import annotations

from typing import TypeVar

from graphc.graph.graph import Graph, get_default_graph

T = TypeVar("T")


def kept_by_graph(kind: type[T], graph: Graph | None = None) -> T:
    """The graph's one instance of `kind`. Its collection's key is no string, so it is not saved."""
    holder = (graph or get_default_graph()).get_collection_ref(kind)
    if not holder:
        holder.append(kind())
    return holder[0]
