"""From what `Session.run` is asked for to flat lists of tensors and ops, and back."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from graphc.graph import structure
from graphc.graph.graph import Graph
from graphc.graph.tensor import Operation, Tensor

# Builds a run's result from the fetched values.
Packer = Callable[[Sequence[Any]], Any]


@runtime_checkable
class Composite(Protocol):
    """A value made of several tensors, such as a SparseTensor."""

    def components(self) -> Sequence[Tensor | None]: ...

    def from_values(self, values: Sequence[Any]) -> Any:
        """What fetching it gives."""

    def to_values(self, fed: Any) -> Sequence[Any]:
        """What feeding it gives each component."""


def signature_of(fetches: Any) -> Any:
    """A key that is equal for fetches of the same elements in the same structure."""
    if isinstance(fetches, list | tuple):
        return (type(fetches), *map(signature_of, fetches))
    if isinstance(fetches, Mapping):
        return (type(fetches), tuple(fetches), *map(signature_of, fetches.values()))
    if getattr(fetches, "__hash__", None) is None:
        raise _invalid(fetches)
    return fetches


def _invalid(fetch: Any) -> TypeError:
    return TypeError(
        f"Fetch argument {fetch!r} has invalid type {type(fetch)}, must be a string or Tensor."
    )


class Fetches:
    def __init__(self, graph: Graph, fetches: Any) -> None:
        self._graph = graph
        self.tensors: dict[Tensor, int] = {}
        self.targets: dict[Operation, None] = {}
        self.pack = self._packer(fetches)
        if type(fetches) in (list, tuple) and list(fetches) == list(self.tensors):
            self.pack = type(fetches)

    def _packer(self, fetch: Any) -> Packer:
        if isinstance(fetch, Mapping):
            named, like = (
                {key: self._packer(item) for key, item in fetch.items()},
                structure.like_mapping(fetch, {}),
            )
            return lambda values: structure.like_mapping(
                like, {key: pack(values) for key, pack in named.items()}
            )
        if isinstance(fetch, list | tuple):
            packers = [self._packer(item) for item in fetch]
            if type(fetch) is list:
                return lambda values: [pack(values) for pack in packers]
            return lambda values: structure.rebuild(fetch, [pack(values) for pack in packers])
        if isinstance(fetch, Composite):
            parts = [_nothing if x is None else self._packer(x) for x in fetch.components()]
            return lambda values: fetch.from_values([pack(values) for pack in parts])
        try:
            element = self._graph.as_graph_element(fetch)
        except TypeError:
            raise _invalid(fetch) from None
        except (KeyError, ValueError) as error:
            raise ValueError(
                f"Fetch argument {fetch!r} cannot be interpreted as a Tensor. ({error})"
            ) from None
        if isinstance(element, Operation):
            self.targets[element] = None
            return _nothing
        return operator.itemgetter(self.tensors.setdefault(element, len(self.tensors)))


def _nothing(values: Sequence[Any]) -> None:
    return None
