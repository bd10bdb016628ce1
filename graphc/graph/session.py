"""`tf.Session`: each signature of `run` is compiled once, to one native function."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse
from typing import Any, Self

from graphc import ir
from graphc.graph import errors, waiting
from graphc.graph.feeds import as_feed
from graphc.graph.fetches import Composite, Fetches, signature_of
from graphc.graph.graph import Graph, defaults, get_default_graph
from graphc.graph.partial_runs import PartialRun
from graphc.graph.placement import DeviceAttributes, Placer
from graphc.graph.plan import Plan
from graphc.graph.step import Call, Settings, Step
from graphc.graph.store import Store
from graphc.graph.subgraph import walk
from graphc.graph.tensor import Operation, Tensor

_NO_FEEDS: dict[Any, Any] = {}
# How many native entries a route tries before it asks its step: those for a few batch sizes.
_ENTRIES = 4


# By the scheme of a target, what runs a session's steps there. `graphc.cluster` fills it in.
TARGETS: dict[str, Callable[[str, Session, Any], Any]] = {}


def _master_for(session: Session, config: Any) -> Any:
    scheme, separator, _ = session.sess_str.partition("://")
    if not separator or scheme not in TARGETS:
        message = f'A session\'s target is "" or "grpc://host:port", not {session.sess_str!r}'
        raise errors.NotFoundError(None, None, message)
    return TARGETS[scheme](session.sess_str, session, config)


def _as_mapping(feed_dict: Any) -> Any:
    if hasattr(feed_dict, "items") or (isinstance(feed_dict, list | tuple) and not feed_dict):
        return feed_dict or _NO_FEEDS
    raise TypeError(f"feed_dict must map tensors to values, but is a {type(feed_dict).__name__}")


class Route:
    """One structure of fetches, with the native entries that have served it, the latest first."""

    def __init__(self, fetches: Fetches) -> None:
        self.fetches = fetches
        self.pack = fetches.pack
        self.entries: tuple[Call, ...] = ()

    def remember(self, entry: Call | None) -> None:
        if entry is not None and entry not in self.entries:
            self.entries = (entry, *self.entries[: _ENTRIES - 1])


class Session:
    def __init__(self, target: str = "", graph: Graph | None = None, config: Any = None) -> None:
        if not isinstance(target, str | bytes | None):
            raise TypeError(f"target must be a string, not {target!r}: name graph= and config=")
        if not isinstance(graph, Graph | None):
            raise TypeError(f"graph must be a tf.Graph, but got {type(graph)}")
        self.graph = graph or get_default_graph()
        # Zero means as many as the process may use.
        self.threads = int(getattr(config, "intra_op_parallelism_threads", 0))
        # Whether to compile for any size that a fed tensor allows from the first run on.
        self.symbolic_sizes = False
        # That of products with constant weights: see `passes/quantize.py`.
        self.precision = "float32"
        self.store = Store(self._forget, threads=self.threads)
        self.timeout = int(getattr(config, "operation_timeout_in_ms", 0))
        self.placer = Placer.of(config)
        # The ops of loaded models that touch files, and that the user has not allowed to.
        self.untrusted: set[Operation] = set()
        self._closed = False
        self._twins: dict[tuple[str | None, str], Session] = {}
        self._routes: dict[Any, Route] = {}
        self._steps: dict[Any, Step] = {}
        self._contexts = contextlib.ExitStack()
        self.sess_str = target.decode() if isinstance(target, bytes) else target or ""
        self._master = _master_for(self, config) if self.sess_str else None

    @staticmethod
    def reset(target: str, containers: Sequence[str] | None = None, config: Any = None) -> None:
        """Close the sessions of a target's cluster, and drop what `containers` hold there."""
        if master := Session(target, Graph(), config)._master:
            master.reset(containers or [""])

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        if type(feed_dict) is not dict:
            feed_dict = _NO_FEEDS if feed_dict is None else _as_mapping(feed_dict)
        if run_metadata is not None or options is not None or self.timeout:
            return self._run_with_options(fetches, feed_dict, options, run_metadata)
        kind = type(fetches)
        try:
            # For a lone fetch or a flat sequence of them, this is what `signature_of` gives.
            route = self._routes[(kind, *fetches) if kind is list or kind is tuple else fetches]
        except (KeyError, TypeError):
            route = self._route_for(fetches)
        for entry in route.entries:
            values = entry(feed_dict)
            if values is not NotImplemented:
                return route.pack(values)
        return route.pack(self._convert_and_run(route, feed_dict))

    def _run_with_options(self, fetches: Any, feed_dict: Any, options: Any, metadata: Any) -> Any:
        route = self._route_for(fetches)
        if metadata is not None:
            metadata.Clear()
        with waiting.time_limit(getattr(options, "timeout_in_ms", 0) or self.timeout):
            if metadata is not None and options is not None and options.trace_level:
                return route.pack(self._run_recording(route, feed_dict, metadata))
            return route.pack(self._convert_and_run(route, feed_dict))

    def _run_recording(self, route: Route, feed_dict: Any, run_metadata: Any) -> Any:
        from graphc.graph.step_stats import write_step_stats
        from graphc.probes.profiles import Profile

        feeds = self.as_feeds(feed_dict)
        step = self.step_for(list(route.fetches.tensors), list(route.fetches.targets), list(feeds))
        profile = Profile(threads=self.threads)
        values = step.run(feeds, profile)
        write_step_stats(profile, run_metadata.step_stats)
        return values

    def _route_for(self, fetches: Any) -> Route:
        if self._closed:
            raise RuntimeError("Attempted to use a closed Session.")
        if not self.graph.version:
            raise RuntimeError(
                "The Session graph is empty.  Add operations to the graph before calling run()."
            )
        signature = signature_of(fetches)
        if signature not in self._routes:
            self._routes.setdefault(signature, Route(Fetches(self.graph, fetches)))
        return self._routes[signature]

    def positional_route(self, fetches: Any, fed: Sequence[Tensor]) -> Route:
        """One for entries that take the arrays for `fed` as a tuple. It is emptied like any other."""
        key = Route, signature_of(fetches), *fed
        return self._routes.setdefault(key, Route(Fetches(self.graph, fetches)))

    def _convert_and_run(self, route: Route, feed_dict: Mapping[Any, Any]) -> Any:
        feeds = self.as_feeds(feed_dict)
        for entry in route.entries:
            values = entry(feeds)
            if values is not NotImplemented:
                return values
        step = self.step_for(list(route.fetches.tensors), list(route.fetches.targets), list(feeds))
        if step.pulls:
            inner = Route(route.fetches)
            route.remember(entry := functools.partial(self._pull_and_run, inner, step))
            return entry(feeds)
        values = step.run(feeds)
        route.remember(step.recent.shortcut if step.recent else None)
        return values

    def _pull_and_run(self, route: Route, step: Step, feed_dict: Any) -> Any:
        if feed_dict.keys() != step.plan.fed:
            return NotImplemented
        feeds = dict(feed_dict)
        for outputs, pull in step.pulls:
            feeds.update(zip(outputs, pull(feed_dict), strict=False))
        for entry in route.entries:
            values = entry(feeds)
            if values is not NotImplemented:
                return values
        return self._convert_and_run(route, feeds)

    def current_value(self, variable: Operation) -> Any:
        """What fetching the variable gives, with nothing to compile."""
        array = self.store.get(variable)
        return self.run(variable.outputs[0]) if array is None else array.copy()[()]

    def twin(self, device: str | None = None, precision: str | None = None) -> Session:
        """A session with this one's variables, on "cpu", "cuda" or "cuda:N", or at another precision."""
        key = device or self.placer.device, precision or self.precision
        if key == (self.placer.device, self.precision):
            return self
        if key not in self._twins:
            twin = copy.copy(self)
            twin.placer, twin.precision = dataclasses.replace(self.placer, device=key[0]), key[1]
            twin._routes, twin._steps, twin._twins = {}, {}, {}
            self.store.on_move.append(twin._forget)
            self._twins[key] = twin
        return self._twins[key]

    @property
    def graph_def(self) -> Any:
        return self.graph.as_graph_def()

    def needs_consent(self, op: Operation) -> bool:
        return op in self.untrusted

    def check_consent(self, operations: Iterable[Operation]) -> None:
        for op in filter(self.needs_consent, walk(operations)):
            message = (
                f"the model's {op.type} op {op.name} reads or writes files. "
                "If you trust the model, pass --allow-files, or allow_files=True"
            )
            raise errors.PermissionDeniedError(None, op, message)

    def step_for(
        self, fetches: Sequence[Tensor], targets: Sequence[Operation], fed: Sequence[Tensor]
    ) -> Step:
        return self.step_after(frozenset(), fetches, targets, fed)

    def step_after(
        self,
        done: frozenset[Operation],
        fetches: Sequence[Tensor],
        targets: Sequence[Operation],
        fed: Sequence[Tensor],
    ) -> Step:
        """`done` are the operations that earlier parts of the same run have carried out."""
        key = (*fetches, *targets, frozenset(fed), done)
        if key not in self._steps:
            plan = Plan(self.graph, fetches, targets, fed, done)
            self.check_consent(plan.operations)
            for tensor in filterfalse(self.graph.is_feedable, fed):
                raise ValueError(f"Tensor {tensor.name} may not be fed.")
            elements: list[Tensor | Operation] = [*fetches, *targets]
            for element in filterfalse(self.graph.is_fetchable, elements):
                raise ValueError(f"{element.name} has been marked as not fetchable.")
            settings = Settings(self.threads, self.symbolic_sizes, self.placer, self.precision)
            step = self._master.step(plan) if self._master else Step(plan, self.store, settings)
            self._steps.setdefault(key, step)
        return self._steps[key]

    def as_feeds(self, feed_dict: Mapping[Any, Any]) -> dict[Tensor, ir.Array]:
        feeds: dict[Tensor, ir.Array] = {}
        for key, value in feed_dict.items():
            self._add_feed(feeds, key, value)
        return feeds

    def _add_feed(self, feeds: dict[Tensor, ir.Array], key: Any, value: Any) -> None:
        if isinstance(key, Tensor) and key.op.graph is self.graph:
            feeds[key] = as_feed(key, value)
        elif not isinstance(key, str) and isinstance(key, tuple | Composite):
            parts, items = (
                (key, value) if isinstance(key, tuple) else (key.components(), key.to_values(value))
            )
            for part, item in zip(parts, items, strict=True):
                if part is not None:
                    self._add_feed(feeds, part, item)
        else:
            try:
                tensor = self.graph.as_graph_element(key, allow_operation=False)
            except (KeyError, TypeError, ValueError) as error:
                raise TypeError(f"Cannot interpret feed_dict key as Tensor: {error}") from None
            feeds[tensor] = as_feed(tensor, value)

    def _empty_routes(self) -> None:
        for route in list(self._routes.values()):
            route.entries = ()

    def _forget(self, variable: Operation) -> None:
        self._empty_routes()
        for step in list(self._steps.values()):
            step.forget(variable)

    def list_devices(self) -> list[DeviceAttributes]:
        if self._master:
            return [DeviceAttributes(f"{x}/device:CPU:0", "CPU") for x in self._master.members()]
        return self.placer.devices("/job:localhost/replica:0/task:0")

    def partial_run_setup(self, fetches: Any, feeds: Any = None) -> PartialRun:
        return PartialRun(self, fetches, feeds)

    def partial_run(self, handle: PartialRun, fetches: Any, feed_dict: Any = None) -> Any:
        if self._closed:
            raise RuntimeError("Attempted to use a closed Session.")
        return handle.run(fetches, feed_dict)

    def make_callable(
        self, fetches: Any, feed_list: Sequence[Any] | None = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        Fetches(self.graph, fetches)  # Bad fetches fail here, not at the first call.
        keys = [self.graph.as_graph_element(x, allow_operation=False) for x in feed_list or ()]

        def call(*values: Any, options: Any = None, run_metadata: Any = None) -> Any:
            if len(values) != len(keys):
                raise TypeError(f"Expected {len(keys)} values to feed, but got {len(values)}.")
            return self.run(fetches, dict(zip(keys, values, strict=False)), options, run_metadata)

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
        for twin in self._twins.values():
            Session.close(twin)
        self._closed = True
        self._empty_routes()
        self._routes.clear()
        for step in list(self._steps.values()):
            step.close()
        self._steps.clear()
        self.store.clear()
        if self._master:
            self._master.close()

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
