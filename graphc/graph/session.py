"""`tf.Session`: each signature of `run` is compiled once, to one native function."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import filterfalse
from typing import Any, Self

from graphc import ir
from graphc.graph import errors
from graphc.graph.feeds import as_feed
from graphc.graph.fetches import Composite, Fetches, Packer, signature_of
from graphc.graph.graph import Graph, defaults, get_default_graph
from graphc.graph.plan import Plan
from graphc.graph.step import Call, Step
from graphc.graph.store import Store
from graphc.graph.tensor import Operation, Tensor

_NO_FEEDS: dict[Any, Any] = {}


class Session:
    def __init__(self, target: str = "", graph: Graph | None = None, config: Any = None) -> None:
        if target:
            raise errors.UnimplementedError(
                None, None, f"graphc has no remote sessions, so cannot reach {target!r}"
            )
        if not isinstance(graph, Graph | None):
            raise TypeError(f"graph must be a tf.Graph, but got {type(graph)}")
        self.graph = graph or get_default_graph()
        # Zero means as many as the process may use.
        self.threads = int(getattr(config, "intra_op_parallelism_threads", 0))
        # Whether to compile for any size that a fed tensor allows from the first run on.
        self.symbolic_sizes = False
        self.store = Store(self._forget)
        self._closed = False
        self._fetches: dict[Any, Fetches] = {}
        self._steps: dict[Any, Step] = {}
        # For a fetch or a flat list of them, the native entry that served it last.
        self._shortcuts: dict[Any, tuple[Call, Packer]] = {}
        self._contexts = contextlib.ExitStack()

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        try:
            call, pack = self._shortcuts[(list, *fetches) if type(fetches) is list else fetches]
        except (KeyError, TypeError):
            pass
        else:
            values = call(_NO_FEEDS if feed_dict is None else feed_dict)
            if values is not NotImplemented:
                return pack(values)
        return self._run(fetches, feed_dict or _NO_FEEDS)

    def _run(self, fetches: Any, feed_dict: Mapping[Any, Any]) -> Any:
        if self._closed:
            raise RuntimeError("Attempted to use a closed Session.")
        if not self.graph.version:
            raise RuntimeError(
                "The Session graph is empty.  Add operations to the graph before calling run()."
            )
        signature = signature_of(fetches)
        flat = self._fetches.get(signature) or self._fetches.setdefault(
            signature, Fetches(self.graph, fetches)
        )
        feeds = dict(
            pair for key, value in feed_dict.items() for pair in self._feeds_for(key, value)
        )
        step = self.step_for(list(flat.tensors), list(flat.targets), list(feeds))
        values = step.run(feeds)
        # A plain tuple equals a named one, so neither can be a key here.
        is_flat = not isinstance(signature, tuple) or (
            type(fetches) is list and not any(isinstance(x, tuple) for x in signature)
        )
        if is_flat and (variant := step.recent) is not None and variant.shortcut:
            self._shortcuts[signature] = variant.shortcut, flat.pack
        return flat.pack(values)

    @property
    def graph_def(self) -> Any:
        return self.graph.as_graph_def()

    def step_for(
        self, fetches: Sequence[Tensor], targets: Sequence[Operation], fed: Sequence[Tensor]
    ) -> Step:
        key = (*fetches, *targets, frozenset(fed))
        if key not in self._steps:
            plan = Plan(self.graph, fetches, targets, fed)
            for tensor in filterfalse(self.graph.is_feedable, fed):
                raise ValueError(f"Tensor {tensor.name} may not be fed.")
            elements: list[Tensor | Operation] = [*fetches, *targets]
            for element in filterfalse(self.graph.is_fetchable, elements):
                raise ValueError(f"{element.name} has been marked as not fetchable.")
            self._steps.setdefault(key, Step(plan, self.store, self.threads, self.symbolic_sizes))
        return self._steps[key]

    def _feeds_for(self, key: Any, value: Any) -> Iterator[tuple[Tensor, ir.Array]]:
        if isinstance(key, Tensor) and key.graph is self.graph:
            yield key, as_feed(key, value)
        elif isinstance(key, tuple | Composite):
            pairs = (
                zip(key, value, strict=True)
                if isinstance(key, tuple)
                else zip(key.components(), key.to_values(value), strict=True)
            )
            for part, item in pairs:
                yield from () if part is None else self._feeds_for(part, item)
        else:
            try:
                tensor = self.graph.as_graph_element(key, allow_operation=False)
            except (KeyError, TypeError, ValueError) as error:
                raise TypeError(f"Cannot interpret feed_dict key as Tensor: {error}") from None
            yield tensor, as_feed(tensor, value)

    def _forget(self, variable: Operation) -> None:
        self._shortcuts.clear()
        for step in list(self._steps.values()):
            step.forget(variable)

    def make_callable(
        self, fetches: Any, feed_list: Sequence[Any] | None = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        Fetches(self.graph, fetches)  # Bad fetches fail here, not at the first call.
        keys = [self.graph.as_graph_element(x, allow_operation=False) for x in feed_list or ()]

        def call(*values: Any, options: Any = None, run_metadata: Any = None) -> Any:
            if len(values) != len(keys):
                raise TypeError(f"Expected {len(keys)} values to feed, but got {len(values)}.")
            return self.run(fetches, dict(zip(keys, values, strict=False)))

        return call

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Self]:
        stack = defaults.sessions
        stack.append(self)
        try:
            yield self
        finally:
            _remove_last(stack, self)

    def close(self) -> None:
        self._closed = True
        self._shortcuts.clear()
        self._steps.clear()
        self._fetches.clear()
        self.store.clear()

    def __enter__(self) -> Self:
        self._contexts.enter_context(self.graph.as_default())
        return self._contexts.enter_context(self.as_default())

    def __exit__(self, *exception: object) -> None:
        self._contexts.close()
        self.close()


def _remove_last(stack: list[Any], item: Any) -> None:
    """Interactive sessions close in any order, so `item` need not be on top."""
    del stack[max(position for position, other in enumerate(stack) if other is item)]


class InteractiveSession(Session):
    """A session that is the default from its creation until it is closed."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: Any = None) -> None:
        super().__init__(target, graph, config)
        self._stacks: list[tuple[list[Any], Any]] = [(defaults.sessions, self)]
        self._stacks += [(defaults.graphs, graph)] if graph else []
        for stack, item in self._stacks:
            stack.append(item)

    def close(self) -> None:
        super().close()
        while self._stacks:
            _remove_last(*self._stacks.pop())
