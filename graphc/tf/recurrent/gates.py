"""The arithmetic of gated cells. Each kind of cell brings its own weights and order of gates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphc.graph.tensor import Tensor
from graphc.tf import math

Activation = Callable[[Tensor], Tensor]


def clipped(x: Tensor, limit: Any) -> Tensor:
    return x if limit is None else math.clip_by_value(x, -limit, limit)


def _peeping(gate: Tensor, peephole: Any, c: Tensor) -> Any:
    return gate if peephole is None else gate + peephole * c


def remembered(
    gates: Sequence[Any],
    c: Tensor,
    activation: Activation = math.tanh,
    squash: Activation = math.sigmoid,
    forget_bias: float = 0.0,
    peepholes: Sequence[Any] = (None, None),
) -> Tensor:
    """An LSTM's next cell state, from the input, candidate and forget gates' sums.

    Without an input gate, the cell takes in as much as it forgets.
    """
    i, candidate, f = gates
    kept = squash(_peeping(f + forget_bias if forget_bias else f, peepholes[1], c))
    taken = 1 - kept if i is None else squash(_peeping(i, peepholes[0], c))
    return math.add(kept * c, taken * activation(candidate))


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
    """The next cell state and output, from those three sums and the output gate's."""
    rest = squash, forget_bias, peepholes
    c = on_cell(remembered(gates[:3], c, lambda x: on_candidate(activation(x)), *rest))
    return c, squash(_peeping(gates[3], peepholes[2], c)) * activation(c)


def blend(kept: Tensor, old: Tensor, new: Tensor) -> Tensor:
    """A GRU's update: the share `kept` of the old state, and the rest from the candidate."""
    mixed: Tensor = kept * old + (1 - kept) * new
    return mixed
