"""The arithmetic of gated cells. Each kind of cell brings its own weights and order of gates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphc.graph.tensor import Tensor
from graphc.tf import math

Activation = Callable[[Tensor], Tensor]


def clipped(x: Tensor, limit: Any) -> Tensor:
    return x if limit is None else math.clip_by_value(x, -limit, limit)


def lstm(
    gates: Sequence[Any],
    c: Tensor,
    activation: Activation = math.tanh,
    squash: Activation = math.sigmoid,
    forget_bias: float = 0.0,
    peepholes: Sequence[Any] = (None, None, None),
    on_candidate: Activation = lambda x: x,
    on_cell: Activation = lambda x: x,
) -> tuple[Tensor, Tensor]:
    """The next cell state and output, from the input, candidate, forget and output gates' sums.

    Without an input gate, the cell takes in as much as it forgets.
    """
    i, candidate, f, o = gates

    def opened(gate: Tensor, peephole: Any, cell: Tensor) -> Tensor:
        return squash(gate if peephole is None else gate + peephole * cell)

    kept = opened(f + forget_bias if forget_bias else f, peepholes[1], c)
    taken = 1 - kept if i is None else opened(i, peepholes[0], c)
    c = on_cell(kept * c + taken * on_candidate(activation(candidate)))
    return c, opened(o, peepholes[2], c) * activation(c)


def blend(kept: Tensor, old: Tensor, new: Tensor) -> Tensor:
    """A GRU's update: the share `kept` of the old state, and the rest from the candidate."""
    mixed: Tensor = kept * old + (1 - kept) * new
    return mixed
