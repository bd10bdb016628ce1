"""`tfe.Saver`: checkpoints by the variables' names, with no session."""

from __future__ import annotations

from typing import Any

from graphc.graph.graph import get_default_graph
from graphc.tf.train import saver


class Saver:
    def __init__(self, var_list: Any) -> None:
        if not get_default_graph().is_eager:
            raise RuntimeError("tfe.Saver is for eager execution. In a graph, use tf.train.Saver.")
        self._saver = saver.Saver(var_list)

    def save(self, file_prefix: Any, global_step: Any = None) -> Any:
        return self._saver.save(None, file_prefix, global_step, write_meta_graph=False)

    def restore(self, file_prefix: Any) -> None:
        self._saver.restore(None, file_prefix)
