"""What the open `with` blocks say of the ops that are built inside them."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from graphc.graph.tensor import Operation, Tensor

if TYPE_CHECKING:
    from graphc.graph.program_order import ProgramOrder
    from graphc.graph.subgraph import Subgraph


class Scopes(threading.local):
    """The `with` blocks that one thread is building in."""

    name = container = ""
    # From the outermost in: names of devices, and functions from an op to one.
    devices: tuple[str | Callable[[Operation], str | None], ...] = ()
    control_inputs: tuple[Operation, ...] = ()
    subgraph: Subgraph | None = None
    # How many replicas of a strategy will run what is being built.
    replicas: int = 1
    # From a new variable's initial value to the one that all the workers of a strategy agree on.
    agreed_value: Callable[[Tensor], Tensor] | None = None
    # For op types, the name of the gradient function that ops made here use instead of their own.
    gradient_overrides: Mapping[str, str] = MappingProxyType({})
    # Those of the open `variable_creator_scope`s, from the outermost in.
    creators: tuple[Callable[..., Any], ...] = ()
    # While a `graphc.function` is traced, what keeps its stateful ops in order.
    order: ProgramOrder | None = None
    # Whether ops are built, and not run, though eager execution is on.
    is_symbolic = False
    # The traces of the gradient tapes that are recording what is executed eagerly.
    tapes: tuple[Any, ...] = ()

    @contextlib.contextmanager
    def using(self, **changes: Any) -> Iterator[None]:
        saved = {key: getattr(self, key) for key in changes}
        vars(self).update(changes)
        try:
            yield
        finally:
            vars(self).update(saved)


def merge_devices(outer: str, inner: str) -> str:
    """The full spelling of `inner`, with the parts that it leaves open taken from `outer`."""
    parts = dict.fromkeys(["/job:", "/replica:", "/task:", "/device:"], "")
    for part in filter(None, f"{outer}/{inner}".split("/")):
        key, _, value = part.partition(":")
        if key.upper() in ("CPU", "GPU"):
            key, value = "device", f"{key.upper()}:{value or '*'}"
        if f"/{key}:" not in parts:
            raise ValueError(f"Unknown attribute: '{key}' in '{inner}'")
        parts[f"/{key}:"] = value
    return "".join(key + value for key, value in parts.items() if value)
