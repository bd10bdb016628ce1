"""The ops that every training loop needs, made as usual unless the program gives its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from graphc.graph.collections import GraphKeys
from graphc.graph.graph import get_default_graph
from graphc.tf import basic, lookup, summary
from graphc.tf.train.saver import Saver
from graphc.tf.variables import state


def _local_init_op() -> Any:
    return basic.group(state.local_variables_initializer(), lookup.tables_initializer())


# For each part, the collection that holds it and how to make it.
_PARTS: dict[str, tuple[str, Callable[[], Any]]] = {
    "init_op": (GraphKeys.INIT_OP, state.global_variables_initializer),
    "ready_op": (GraphKeys.READY_OP, state.report_uninitialized_variables),
    "ready_for_local_init_op": (
        GraphKeys.READY_FOR_LOCAL_INIT_OP,
        lambda: state.report_uninitialized_variables(state.global_variables()),
    ),
    "local_init_op": (GraphKeys.LOCAL_INIT_OP, _local_init_op),
    "summary_op": (GraphKeys.SUMMARY_OP, summary.merge_all),
    "saver": (GraphKeys.SAVERS, lambda: Saver(sharded=True, allow_empty=True)),
}


def usual_part(name: str) -> Any:
    return Scaffold.get_or_default(name, *_PARTS[name])


class Scaffold:
    default_local_init_op = staticmethod(_local_init_op)

    def __init__(
        self,
        init_op: Any = None,
        init_feed_dict: Any = None,
        init_fn: Callable[[Scaffold, Any], Any] | None = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        local_init_op: Any = None,
        summary_op: Any = None,
        saver: Any = None,
        copy_from_scaffold: Scaffold | None = None,
    ) -> None:
        if not isinstance(copy_from_scaffold, Scaffold | None):
            raise TypeError("copy_from_scaffold is not a Scaffold instance.")
        self.init_op, self.init_feed_dict, self._user_init_fn = init_op, init_feed_dict, init_fn
        self.ready_op, self.ready_for_local_init_op = ready_op, ready_for_local_init_op
        self.local_init_op, self.summary_op, self.saver = local_init_op, summary_op, saver
        for name, value in list(vars(self).items()):
            if value is None and copy_from_scaffold is not None:
                setattr(self, name, getattr(copy_from_scaffold, name))

    @property
    def init_fn(self) -> Callable[[Any], Any] | None:
        function = self._user_init_fn
        return None if function is None else lambda session: function(self, session)

    def finalize(self) -> Self:
        for name in _PARTS:
            if getattr(self, name) is None:
                setattr(self, name, usual_part(name))
        self.saver.build()
        get_default_graph().finalize()
        return self

    @staticmethod
    def get_or_default(arg_name: str, collection_key: str, default_constructor: Any) -> Any:
        found = get_default_graph().get_collection(collection_key)
        if len(found) > 1:
            raise RuntimeError(
                f"More than one item in the collection {collection_key!r}. Pass one as {arg_name}."
            )
        made = found[0] if found else default_constructor()
        if made is not None and not found:
            get_default_graph().add_to_collection(collection_key, made)
        return made
