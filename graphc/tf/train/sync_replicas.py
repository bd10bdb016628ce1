"""`tf.train.SyncReplicasOptimizer`: each update is the mean of several workers' gradients."""

from __future__ import annotations

import collections
from collections.abc import Iterable
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import colocate_with, control_dependencies, init_scope, name_scope
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variable import Variable
from graphc.ops.state import rounds
from graphc.tf import arrays, basic, math
from graphc.tf.train.hooks.protocol import SessionRunHook
from graphc.tf.train.optimizer import Optimizer
from graphc.tf.train.queue_runner import QueueRunner
from graphc.tf.variables import state

_Pair = tuple[Any, Variable]


def _components(grad: Any, var: Variable) -> list[tuple[Tensor, TensorShape]]:
    """Tensors that the workers' can be joined to along axis 0, each with the shape of a row."""
    if not isinstance(grad, IndexedSlices):
        return [(arrays.expand_dims(convert_to_tensor(grad), 0), var.shape)]
    return [(grad.values, var.shape[1:]), (math.cast(grad.indices, dtypes.int64), TensorShape([]))]


class SyncReplicasOptimizer(Optimizer):
    def __init__(
        self,
        opt: Optimizer,
        replicas_to_aggregate: int,
        total_num_replicas: int | None = None,
        variable_averages: Any = None,
        variables_to_average: Any = None,
        use_locking: bool = False,
        name: str = "sync_replicas",
    ) -> None:
        super().__init__(use_locking, name)
        self._opt, self._needed = opt, replicas_to_aggregate
        self._replicas = replicas_to_aggregate if total_num_replicas is None else total_num_replicas
        if min(self._needed, self._replicas) < 1:
            raise ValueError("replicas_to_aggregate and total_num_replicas must be at least 1")
        self._averages, self._averaged = variable_averages, variables_to_average
        self._runner: QueueRunner | None = None

    def compute_gradients(self, *args: Any, **kwargs: Any) -> list[_Pair]:
        return self._opt.compute_gradients(*args, **kwargs)

    def apply_gradients(
        self,
        grads_and_vars: Iterable[_Pair],
        global_step: Variable | None = None,
        name: str | None = None,
    ) -> Operation:
        """The op hands in this worker's gradients, and waits for the chief to apply them."""
        pairs = [(grad, x) for grad, x in grads_and_vars if grad is not None]
        if not pairs:
            raise ValueError("Must supply at least one variable")
        if global_step is None:
            raise ValueError("Global step is required to check staleness")
        by_device: dict[str, list[_Pair]] = collections.defaultdict(list)
        for pair in pairs:
            by_device[pair[1].device].append(pair)
        with name_scope(name, self._name, [global_step]) as scope:
            with init_scope():
                self._keeper = self._rounds_beside(global_step, f"{scope}round")
                current = rounds.SyncLead(self._keeper)
            joined = rounds.SyncJoin(self._keeper)
            handles, handed_in, means = [], [], {}
            for group in by_device.values():
                handles.append(handle := self._rounds_beside(group[0][1], f"{scope}gradients"))
                parts = [x for pair in group for x in _components(*pair)]
                handed_in.append(rounds.SyncHandIn(handle, joined, [x for x, _ in parts]))
                with init_scope(), colocate_with(group[0][1]):
                    means.update(self._collect(handle, current, group, parts))
            with control_dependencies(handed_in):
                step: Operation = rounds.SyncWait(self._keeper, joined)
        with init_scope():
            self._build_chief([(means[x], x) for _, x in pairs], global_step, handles)
        return step

    def _rounds_beside(self, var: Variable, name: str) -> Tensor:
        with init_scope(), colocate_with(var):
            return rounds.SyncRounds(
                needed=self._needed, replicas=self._replicas, shared_name=f"{name}/{var.op.name}"
            )

    def _collect(
        self, handle: Tensor, round: Tensor, pairs: list[_Pair], parts: list[Any]
    ) -> dict[Variable, Any]:
        types = [x.dtype for x, _ in parts]
        shapes = [TensorShape([None]).concatenate(row) for _, row in parts]
        joined = iter(rounds.SyncCollect(handle, round, T=types, shapes=shapes))
        return {
            var: IndexedSlices(next(joined) / self._needed, next(joined), arrays.shape(var))
            if isinstance(grad, IndexedSlices)
            else math.reduce_mean(next(joined), 0)
            for grad, var in pairs
        }

    def _build_chief(
        self, pairs: list[_Pair], global_step: Variable, handles: list[Tensor]
    ) -> None:
        update = self._opt.apply_gradients(pairs, global_step)
        if self._averages is not None:
            with control_dependencies([update]), name_scope(""):
                update = self._averages.apply(self._averaged)
        with control_dependencies([update]):
            advance = rounds.SyncSignal(self._keeper, event="advance")
        stop = basic.group([rounds.SyncSignal(x, event="stop") for x in (self._keeper, *handles)])
        self._runner = QueueRunner(self._keeper.op, [advance], stop, stop)
        self.chief_init_op = rounds.SyncLead(self._keeper).op
        self.local_step_init_op = basic.no_op()
        self.ready_for_local_init_op = state.report_uninitialized_variables(
            state.global_variables()
        )

    def get_chief_queue_runner(self) -> QueueRunner:
        if self._runner is None:
            raise ValueError("Should be called after apply_gradients().")
        return self._runner

    def get_init_tokens_op(self, num_tokens: int = -1) -> Operation:
        """Each token lets one worker in each round go on before the round is over."""
        self.get_chief_queue_runner()
        if num_tokens != -1 and num_tokens < self._needed - self._replicas:
            raise ValueError(
                f"Too few tokens to finish the first step: {num_tokens} (given) vs "
                f"{self._needed - self._replicas} (needed)"
            )
        return rounds.SyncSignal(self._keeper, event="start", tokens=max(num_tokens, 0))

    def get_slot(self, var: Variable, name: str) -> Any:
        return self._opt.get_slot(var, name)

    def get_slot_names(self) -> list[str]:
        return self._opt.get_slot_names()

    def variables(self) -> list[Variable]:
        return self._opt.variables()

    def make_session_run_hook(self, is_chief: bool, num_tokens: int = -1) -> SessionRunHook:
        return _ChiefHook(self, num_tokens) if is_chief else SessionRunHook()


class _ChiefHook(SessionRunHook):
    def __init__(self, optimizer: SyncReplicasOptimizer, num_tokens: int) -> None:
        self._optimizer, self._num_tokens = optimizer, num_tokens

    def begin(self) -> None:
        self._start = self._optimizer.get_init_tokens_op(self._num_tokens)
        self._finish = rounds.SyncSignal(self._optimizer._keeper, event="finish")

    def after_create_session(self, session: Any, coord: Any) -> None:
        session.run([self._optimizer.chief_init_op, self._start])
        runner = self._optimizer.get_chief_queue_runner()
        runner.create_threads(session, coord, daemon=True, start=True)

    def end(self, session: Any) -> None:
        session.run(self._finish)
