"""Calling a function once for each of a process's replicas.

Each call has a thread, so that it can stop at a `merge_call` until the others get there. Only one
thread builds at a time, and always in the same order.
"""

from __future__ import annotations

import contextlib
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from graphc.graph import structure
from graphc.graph.graph import get_default_graph
from graphc.tf import basic, replicas
from graphc.tf.distribute.values import regroup, select
from graphc.tf.variables.scopes import repeating_scopes

if TYPE_CHECKING:
    from graphc.tf.distribute.strategies import Strategy


class _Merge(NamedTuple):
    function: Callable[..., Any]
    arguments: Any
    # The control dependencies that it was called under.
    controls: tuple[Any, ...]


class _Current(threading.local):
    context: ReplicaContext | None = None


_current = _Current()


@contextlib.contextmanager
def _inside(context: ReplicaContext | None) -> Iterator[None]:
    outer, _current.context = _current.context, context
    try:
        yield
    finally:
        _current.context = outer


class ReplicaContext:
    """That of a replica which is alone in its process."""

    def __init__(self, strategy: Strategy, index: int = 0) -> None:
        self.strategy, self.index = strategy, index
        self.num_replicas_in_sync = strategy.num_replicas_in_sync
        self.devices = strategy.worker_devices[index : index + 1]

    @property
    def replica_id_in_sync_group(self) -> Any:
        return basic.constant(self.strategy.first_replica + self.index)

    def merge_call(self, merge_fn: Callable[..., Any], args: Any = (), kwargs: Any = None) -> Any:
        with _inside(None), self.strategy.scope():
            return merge_fn(self.strategy, *args, **(kwargs or {}))

    def all_reduce(self, reduce_op: Any, value: Any) -> Any:
        def merge(strategy: Strategy, value: Any) -> Any:
            reduced = strategy.reduce_all(reduce_op, structure.flatten(value))
            return structure.pack_sequence_as(value, reduced)

        return self.merge_call(merge, (value,))


def _refuse_variable(initial_value: Any) -> NoReturn:
    raise ValueError(
        "Each replica would make a variable of its own here. Make it, or its layer, in the "
        "strategy's scope and outside the replicas' function, or use tf.get_variable"
    )


class _Replica(ReplicaContext):
    """One of several in a process."""

    def __init__(self, strategy: Strategy, index: int, call: Callable[[], Any]) -> None:
        super().__init__(strategy, index)
        self._graph, self._call = get_default_graph(), call
        self._scopes = dict(vars(self._graph.scopes))
        self._variable_scopes = repeating_scopes(reuse=bool(index))
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._stops: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._run, daemon=True).start()

    def _reply(self) -> Any:
        if isinstance(reply := self._replies.get(), SystemExit):
            raise reply
        return reply

    def _run(self) -> None:
        graph, scopes = self._graph, self._scopes
        try:
            self._reply()
            with graph.as_default(), self.strategy.scope(), graph.scopes.using(**scopes):
                if self.index:
                    graph.scopes.agreed_value = _refuse_variable
                    graph.scopes.name = graph.unique_name(f"replica_{self.index}")
                with _inside(self), self._variable_scopes, graph.device(self.devices[0]):
                    result = self._call()
        except BaseException as error:
            result = error
        self._stops.put(result)

    def resume(self, reply: Any) -> Any:
        """Gives the next `_Merge`, or the function's result."""
        self._replies.put(reply)
        if isinstance(stop := self._stops.get(), BaseException):
            raise stop
        return stop

    def abandon(self) -> None:
        self._replies.put(SystemExit())

    def merge_call(self, merge_fn: Callable[..., Any], args: Any = (), kwargs: Any = None) -> Any:
        controls = self._graph.scopes.control_inputs
        self._stops.put(_Merge(merge_fn, (tuple(args), kwargs or {}), controls))
        return self._reply()


def call_for_each_replica(
    strategy: Strategy, function: Callable[..., Any], args: Sequence[Any], kwargs: Any
) -> Any:
    def call_of(index: int) -> Callable[[], Any]:
        return lambda: function(*select(tuple(args), index), **select(kwargs or {}, index))

    graph, count = get_default_graph(), len(strategy.worker_devices)
    with strategy.scope(), contextlib.ExitStack() as stack:
        if count == 1:
            with _inside(ReplicaContext(strategy)), graph.device(strategy.worker_devices[0]):
                return call_of(0)()
        each = [_Replica(strategy, index, call_of(index)) for index in range(count)]
        for replica in each:
            stack.callback(replica.abandon)
        merged = None
        while True:
            stops = [x.resume(select(merged, x.index)) for x in each]
            if not (merges := [x for x in stops if isinstance(x, _Merge)]):
                return regroup(stops)
            if len(merges) < count:
                raise RuntimeError("Some replicas made a different number of merge_call() calls.")
            arguments, keywords = regroup([x.arguments for x in merges])
            with graph.control_dependencies([op for x in merges for op in x.controls]):
                merged = merges[0].function(strategy, *arguments, **keywords)


def get_replica_context() -> ReplicaContext | None:
    """None in a strategy's scope, outside its replicas."""
    from graphc.tf.distribute.strategies import get_strategy

    is_default = type(replicas.current()) is replicas.Replicas
    return _current.context or (ReplicaContext(get_strategy()) if is_default else None)
