"""Which of the evaluated checkpoints are exported, and how many exports are kept."""

from __future__ import annotations

import abc
import functools
import glob
import os
import shutil
from collections.abc import Callable, Mapping
from typing import Any

from graphc.tf.estimator.loops import read_results

Results = Mapping[str, Any]


class Exporter(abc.ABC):
    @property
    @abc.abstractmethod
    def name(self) -> str: ...

    @abc.abstractmethod
    def export(
        self,
        estimator: Any,
        export_path: str,
        checkpoint_path: str,
        eval_result: Results,
        is_the_final_export: bool,
    ) -> Any: ...


class LatestExporter(Exporter):
    def __init__(
        self,
        name: str,
        serving_input_receiver_fn: Any,
        assets_extra: Any = None,
        as_text: bool = False,
        exports_to_keep: int | None = 5,
    ) -> None:
        if exports_to_keep is not None and exports_to_keep <= 0:
            raise ValueError(f"exports_to_keep must be positive, not {exports_to_keep}")
        self._name, self._exports_to_keep = name, exports_to_keep
        self._arguments = serving_input_receiver_fn, assets_extra, as_text

    @property
    def name(self) -> str:
        return self._name

    def _is_due(self, estimator: Any, results: Results, is_final: bool) -> bool:
        return True

    def export(
        self,
        estimator: Any,
        export_path: str,
        checkpoint_path: str,
        eval_result: Results,
        is_the_final_export: bool,
    ) -> Any:
        if not self._is_due(estimator, eval_result, is_the_final_export):
            return None
        path = estimator.export_saved_model(export_path, *self._arguments, checkpoint_path)
        # Only folders that are named after a time are exports.
        exports = sorted(x for x in os.listdir(export_path) if len(x) == 10 and x.isdecimal())
        for name in exports[: -self._exports_to_keep] if self._exports_to_keep else ():
            shutil.rmtree(os.path.join(export_path, name))
        return path


class FinalExporter(LatestExporter):
    def __init__(
        self,
        name: str,
        serving_input_receiver_fn: Any,
        assets_extra: Any = None,
        as_text: bool = False,
    ) -> None:
        super().__init__(name, serving_input_receiver_fn, assets_extra, as_text, None)

    def _is_due(self, estimator: Any, results: Results, is_final: bool) -> bool:
        return is_final


def _loss_smaller(best_eval_result: Results, current_eval_result: Results) -> Any:
    return current_eval_result["loss"] < best_eval_result["loss"]


class BestExporter(LatestExporter):
    def __init__(
        self,
        name: str = "best_exporter",
        serving_input_receiver_fn: Any = None,
        event_file_pattern: str | None = "eval/*.tfevents.*",
        compare_fn: Callable[..., Any] = _loss_smaller,
        assets_extra: Any = None,
        as_text: bool = False,
        exports_to_keep: int | None = 5,
    ) -> None:
        super().__init__(name, serving_input_receiver_fn, assets_extra, as_text, exports_to_keep)
        self._pattern, self._compare_fn = event_file_pattern, compare_fn
        self._best: dict[str, Results] = {}  # By model directory.

    def _better(self, best: Results, other: Results) -> Results:
        is_better = self._compare_fn(best_eval_result=best, current_eval_result=other)
        return other if is_better else best

    def _is_due(self, estimator: Any, results: Results, is_final: bool) -> bool:
        folder = estimator.model_dir
        if folder in self._best:
            earlier = [self._best[folder]]
        else:
            files = self._pattern and glob.glob(os.path.join(glob.escape(folder), self._pattern))
            recorded = read_results(files or ())
            earlier = [x for step, x in recorded.items() if step != results.get("global_step")]
        self._best[folder] = functools.reduce(self._better, [*earlier, results])
        return self._best[folder] is results
