"""What a queue runner's thread does over and over, done for all the elements that there is room for."""

from __future__ import annotations

import threading
from collections.abc import Callable

from graphc.graph.errors import OpError
from graphc.graph.plan import Plan
from graphc.graph.store import Store
from graphc.graph.subgraph import Subgraph
from graphc.graph.tensor import Operation
from graphc.ops.data.blocks import Block, evenly
from graphc.ops.data.functions import Function
from graphc.ops.input.hosting import Site, resource_before_step
from graphc.ops.input.queues import Queue

_ENQUEUES = ("QueueEnqueue", "QueueEnqueueV2")
_SOURCES = ("QueueDequeue", "QueueDequeueV2", "ReaderRead", "ReaderReadV2")
# With longer blocks, several sources of one queue would not mix.
_LONGEST_BLOCK = 256


class Filler:
    """It reads no further ahead than its threads could have, with an element each in their hands."""

    def __init__(
        self, site: Site, queue: Queue, take: Callable[[int], Block], function: Function
    ) -> None:
        self._take, self._function, self._queue = take, function, queue
        self._put = site.reporting(queue.put)
        self._reading, self._delivering = threading.Lock(), threading.Lock()

    def __call__(self, threads: int, rivals: int) -> None:
        """`threads` run this, and `rivals` fillers share the queue, this one among them."""
        if self._function.is_slow:
            self._fill(self._queue.room() // (rivals * threads) + 1, threads)
            return
        with self._reading:  # More threads would only make the blocks shorter.
            self._fill(self._queue.room() // rivals + threads, threads)

    def _fill(self, count: int, threads: int) -> None:
        block = self._take(min(count, self._function.block_length, _LONGEST_BLOCK))
        begun, failure = self._function.begin(block), None
        with self._delivering:
            for item in evenly(begun):
                if not isinstance(item, OpError):
                    self._put(item)
                elif threads == 1:
                    raise item
                else:  # The other threads would have gone on.
                    failure = failure or item
        if failure:
            raise failure


def _between(source: Operation, plan: Plan) -> Subgraph:
    """What makes the enqueued element of the one that `source` gives."""
    (enqueue,) = plan.targets
    function = Subgraph(plan.graph)
    function.parameters, function.results = source.outputs, enqueue.inputs[1:]
    outer = {x for op in plan.operations for x in op.outputs if op.op_def.is_global or x.is_live}
    ends = {source, enqueue, *(x.op for x in outer)}
    function.operations = [op for op in plan.operations if op not in ends]
    used = [x for op in function.operations for x in op.inputs] + function.results
    function.captures = list(dict.fromkeys(x for x in used if x in outer))
    function.writes = list(dict.fromkeys(x for op in function.operations for x in op.writes))
    return function


def filler_for(plan: Plan, store: Store) -> Filler | None:
    """If the plan enqueues a function of one record or dequeued element, and changes no variable."""
    (enqueue,) = plan.targets
    sources = [op for op in plan.operations if op.type in _SOURCES]
    if enqueue.type not in _ENQUEUES or len(sources) != 1:
        return None
    (source,) = sources
    if (
        any(
            op.control_inputs
            for op in plan.operations
            if op in (source, enqueue) or op.op_def.is_global
        )
        or any(x.op_def.state is None for op in plan.operations for x in op.writes)
        or any(op.type == "Placeholder" for op in plan.operations)
        or any(x.dtype.numpy != x.dtype.held_as for x in source.outputs)
    ):
        return None
    found = [resource_before_step(x, plan, store) for x in (enqueue.inputs[0], *source.inputs)]
    if any(x is None for x in found):
        return None
    queue, giver, *names = found
    site = Site(enqueue, store)
    function = Function(site, _between(source, plan), [], is_wanted=True)
    take = Site(source, store).reporting(lambda count: giver.take_block(*names, count))
    return Filler(site, queue, take, function)
