"""How the graph's seed and an op's seed combine."""

from __future__ import annotations

import operator
from typing import Any

from graphc.graph.graph import get_default_graph

_DEFAULT_GRAPH_SEED = 87654321
_MODULUS = 2**31 - 1


def set_random_seed(seed: int | None) -> None:
    get_default_graph().seed = seed


def get_seed(op_seed: int | None) -> tuple[int, int] | tuple[None, None]:
    graph = get_default_graph()
    if graph.seed is None and op_seed is None:
        return None, None
    first = operator.index(_DEFAULT_GRAPH_SEED if graph.seed is None else graph.seed) % _MODULUS
    second = operator.index(graph.default_op_seed() if op_seed is None else op_seed) % _MODULUS
    return (first, second) if first or second else (0, _MODULUS)  # Two zeros mean "no seed".


def seed_attributes(op_seed: int | None) -> dict[str, Any]:
    return dict(zip(("seed", "seed2"), get_seed(op_seed), strict=True))
