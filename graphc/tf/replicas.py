"""What optimisers, Keras and Estimators ask of a `tf.distribute` strategy, and the answers without one."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any


class Replicas:
    """One replica, alone. The strategies override this."""

    # Whether this process writes checkpoints and summaries.
    is_chief = True
    # How many processes train together.
    num_workers = 1
    # Whether the variables are on parameter servers, and so only a remote session can reach them.
    uses_servers = False

    @contextlib.contextmanager
    def scope(self) -> Iterator[Any]:
        _entered.stack.append(self)
        try:
            yield self
        finally:
            _entered.stack.pop()

    def averaging(self) -> contextlib.AbstractContextManager[Any]:
        """A scope for building this worker's step, whose loss is a mean over its own rows."""
        return self.scope()

    def note_loss(self, is_sum: bool) -> None:
        """While averaging, the last of `tf.losses` decides: the gradients of a sum are summed."""

    def combine(self, gradients: Sequence[Any]) -> list[Any]:
        """This worker's gradients, some of them None, joined with those of the others."""
        return list(gradients)

    def apply_once(self, update: Callable[[list[Any]], Any], gradients: Sequence[Any]) -> Any:
        """`update` of the combined gradients, built once for all the replicas of this process."""
        return update(self.combine(gradients))

    def mean(self, tensors: Sequence[Any]) -> list[Any]:
        """Each averaged over the workers, for losses and metrics."""
        return list(tensors)

    def weighted(self, loss: Any, rows: Any) -> Any:
        """A mean over this worker's rows, scaled by its share of them all."""
        return loss

    def agree(self, variables: Sequence[Any]) -> list[Any]:
        """Updates that give each worker's variables the values of the first's."""
        return []

    def hooks(self) -> list[Any]:
        """For a monitored session that trains. They go after the hooks that save."""
        return []

    def own_rows(self, batch: Any) -> Any:
        """This worker's part of an array or tensor that holds the batch of all the workers."""
        return batch


class _Entered(threading.local):
    def __init__(self) -> None:
        self.stack = [Replicas()]


_entered = _Entered()


def current() -> Replicas:
    return _entered.stack[-1]
