"""A record of calls that names tensors by number, so that two runs of the same code are equal."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from graphc.eager.recipes import Line, Recipe
from graphc.graph.graph import Graph
from graphc.graph.tensor import Operation, Tensor

# For a call, its recipe, its line and the numbers of its inputs. None stands for the next leaf.
Entry = tuple[Any, ...] | None


class Trace:
    """It keeps its leaves, the tensors that came from outside, and none of its results."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.leaves: list[Any] = []
        # By an eager tensor's serial, or by a variable's own tensor.
        self.numbers: dict[Hashable, int] = {}

    def number(self, tensor: Any) -> int:
        key = tensor.serial if tensor.is_value else tensor
        number = self.numbers.get(key)
        if number is None:
            number = self.numbers[key] = len(self.numbers)
            self.entries.append(None)
            self.leaves.append(tensor)
        return number

    def add(
        self, recipe: Recipe, line: Line, inputs: Iterable[Any], outputs: Iterable[Any]
    ) -> None:
        self.entries.append((recipe, line, *map(self.number, inputs)))
        numbers = self.numbers
        for tensor in outputs:
            numbers[tensor.serial] = len(numbers)


class Replayed(NamedTuple):
    # By number.
    tensors: list[Tensor]
    # By the place of the entry.
    operations: dict[int, Operation]


def replay(graph: Graph, entries: Sequence[Entry], leaves: Iterable[Tensor]) -> Replayed:
    tensors, operations, remaining = list[Tensor](), dict[int, Operation](), iter(leaves)
    for place, entry in enumerate(entries):
        if entry is None:
            tensors.append(next(remaining))
        else:
            recipe, line, *numbers = entry
            op = operations[place] = recipe.build(graph, [tensors[at] for at in numbers], line)
            tensors += op.outputs
    return Replayed(tensors, operations)
