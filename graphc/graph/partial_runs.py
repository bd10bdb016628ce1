"""`Session.partial_run`: one run of a graph, fed and fetched a part at a time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from graphc import ir
from graphc.graph import errors, structure
from graphc.graph.fetches import Fetches
from graphc.graph.plan import Plan
from graphc.graph.tensor import Tensor

if TYPE_CHECKING:
    from graphc.graph.session import Session


def _invalid(message: str) -> Exception:
    return errors.InvalidArgumentError(None, None, message)


class PartialRun:
    """Each part is a stage split off the rest, so no op runs twice and a random one draws once."""

    def __init__(self, session: Session, fetches: Any, feeds: Any) -> None:
        self._session, graph = session, session.graph
        wanted = Fetches(graph, fetches)
        self._unfetched: set[Any] = {*wanted.tensors, *wanted.targets}
        self._unfed = {
            graph.as_graph_element(x, allow_operation=False)
            for x in structure.flatten([] if feeds is None else feeds)
        }
        self._rest = Plan(graph, list(wanted.tensors), list(wanted.targets), self._unfed)
        self._values: dict[Tensor, ir.Array] = {}

    def _take(self, feeds: Mapping[Tensor, ir.Array]) -> None:
        for x in feeds.keys() - self._unfed:
            raise _invalid(f"{x.name} has been fed already, or was not named in partial_run_setup.")
        self._unfed -= feeds.keys()
        self._values.update({x: np.array(value) for x, value in feeds.items()})

    def run(self, fetches: Any, feed_dict: Any) -> Any:
        session, rest = self._session, self._rest
        wanted = Fetches(session.graph, fetches)
        tensors, targets = list(wanted.tensors), list(wanted.targets)
        asked: set[Any] = {*tensors, *targets}
        for x in asked - self._unfetched:
            raise _invalid(
                f"{x.name} has been fetched already, or was not named in partial_run_setup."
            )
        self._take(session.as_feeds(feed_dict or {}))
        needed = Plan(rest.graph, tensors, targets, rest.fed, rest.done).operations
        for x in self._unfed.intersection([*tensors, *(x for op in needed for x in op.inputs)]):
            raise _invalid(f"These fetches need {x.name}, which has not been fed yet.")
        first, self._rest = rest.split([op for op in needed if op.type != "Const"], tensors)
        outputs = list(dict.fromkeys([*first.fetches, *tensors]))
        step = session.step_after(rest.done, outputs, first.targets, list(self._values))
        results = dict(zip(outputs, step.run(self._values), strict=True))
        self._values.update({x: np.array(results[x], x.dtype.held_as) for x in first.fetches})
        self._unfetched -= asked
        return wanted.pack([results[x] for x in tensors])
