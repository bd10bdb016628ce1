"""`tf.contrib.graph_editor`, less the editing: a graph here only grows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from graphc.graph.structure import as_list
from graphc.graph.tensor import Operation, Tensor


def get_backward_walk_ops(
    seed_ops: Any,
    inclusive: bool = True,
    within_ops: Iterable[Operation] | None = None,
    within_ops_fn: Callable[[Operation], bool] | None = None,
    stop_at_ts: Iterable[Tensor] = (),
    control_inputs: bool = False,
) -> list[Operation]:
    """The ops that `seed_ops` depend on. A tensor among the seeds stands for its op."""
    stops, allowed = set(stop_at_ts), None if within_ops is None else set(within_ops)

    def makers(items: Iterable[Any]) -> list[Operation]:
        ops = [getattr(x, "op", x) for x in items if x not in stops]
        return [op for op in ops if allowed is None or op in allowed]

    seeds = dict.fromkeys(makers(as_list(seed_ops)))
    found, pending = dict(seeds), list(seeds)
    while pending:
        op = pending.pop()
        for source in makers([*op.inputs, *(op.control_inputs if control_inputs else ())]):
            if source not in found and (within_ops_fn is None or within_ops_fn(source)):
                found[source] = None
                pending.append(source)
    return [op for op in found if inclusive or op not in seeds]
