"""Running a model's compiled step over batches and epochs."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Container, Iterator
from typing import Any

import numpy as np

from graphc.tf.keras import backend as K
from graphc.tf.keras.backend import phase
from graphc.tf.keras.callbacks.base import CallbackList
from graphc.tf.keras.training.batches import Batch, Source, as_feed
from graphc.tf.keras.training.objective import Function
from graphc.tf.keras.utils.progress import Progbar


class Runner:
    """Runs the step of one mode: "train", "test" or "predict"."""

    def __init__(self, model: Any, mode: str) -> None:
        if mode == "train" and model._replicas.uses_servers:
            raise NotImplementedError(
                "Keras cannot train under ParameterServerStrategy. Use model_to_estimator"
            )
        self.model, self.mode = model, mode
        self._function: Function | None = None
        # Whether other workers take some of each batch's rows.
        self._is_shared = mode == "train" and model._replicas.num_workers > 1

    def _prepare(self, batch: Batch) -> Function:
        function: Function = self.model._function(self.mode, batch.ranks)
        if function is not self._function:
            self._function, session = function, K.get_session(function.fetches)
            self._run = session.run
            self._fixed = phase.training_feeds(session.graph) if self.mode == "train" else {}
            if self._is_shared:
                self.model._objective().agree()
        return function

    def feeds(self, batch: Batch, size: int | None = None) -> Iterator[dict[Any, Any]]:
        """For each `size` rows, or once for all."""
        keys = self._prepare(batch).placeholders
        count = batch.arrays[0].shape[0] if batch.arrays else 1
        if size is None or count <= size:
            self.size = count
            own = (
                map(self.model._replicas.own_rows, batch.arrays)
                if self._is_shared
                else batch.arrays
            )
            yield dict(zip(keys, map(as_feed, own, keys), strict=True)) | self._fixed
        elif self._is_shared or any(map(K.is_sparse, keys)):
            for at in range(0, count, size):
                yield from self.feeds(Batch([x[at : at + size] for x in batch.arrays], batch.ranks))
        else:
            pairs = list(zip(keys, map(as_feed, batch.arrays, keys), strict=True))
            feeds = dict(self._fixed)
            for at in range(0, count, size):
                for key, array in pairs:
                    feeds[key] = rows = array[at : at + size]
                self.size = len(rows)
                yield feeds

    def run(self, feeds: dict[Any, Any]) -> list[Any]:
        assert self._function
        return self._run(self._function.fetches, feeds)[: self._function.results]

    def logs(self, results: list[Any], of_batch: bool = False) -> dict[str, Any]:
        """Metrics are for all batches so far. The loss is too, unless `of_batch`."""
        if self.mode == "predict":
            return {"outputs": results} if of_batch else {}
        logs = dict(zip(self.model.metrics_names, results[1:], strict=True))
        return logs | {"loss": results[0]} if of_batch else logs

    def epoch(
        self,
        source: Source,
        callbacks: CallbackList,
        bar: Progbar | None,
        keep: Callable[[list[Any]], None] | None = None,
    ) -> list[Any] | None:
        """The last step's results, or None if there was no batch."""
        begin, end = callbacks.batch_hooks(self.mode)
        step, results = 0, None
        for group in source.epoch():
            for feeds in self.feeds(*group):
                for hook in begin:
                    hook(step, {"batch": step, "size": self.size})
                results = self.run(feeds)
                if keep:
                    keep(results)
                if end:
                    logs = {"batch": step, "size": self.size, **self.logs(results, True)}
                    for hook in end:
                        hook(step, logs)
                step += 1
                if bar and time.monotonic() > bar.due:
                    bar.update(step, self.logs(results).items())
                if end and self.mode == "train" and self.model.stop_training:
                    self.steps = step
                    return results
        source.end_epoch()
        self.steps = step
        if source.steps and step < source.steps:
            warnings.warn(f"The data ran out after {step} of {source.steps} steps.", stacklevel=4)
        return results


def _bar(source: Source, verbose: int) -> Progbar | None:
    return Progbar(source.steps, verbose=verbose, stateful_metrics=True) if verbose else None


def one_pass(
    model: Any,
    mode: str,
    source: Source,
    callbacks: CallbackList,
    verbose: int = 0,
    keep: Callable[[list[Any]], None] | None = None,
) -> dict[str, Any]:
    """Of testing or prediction."""
    runner, bar = Runner(model, mode), _bar(source, verbose)
    if mode == "test":
        model.reset_metrics()
    callbacks.call(f"on_{mode}_begin", {})
    if (results := runner.epoch(source, callbacks, bar, keep)) is None:
        raise ValueError(f"There is no data to {mode} on.")
    logs = runner.logs(results)
    if bar:
        bar.finish(runner.steps, logs.items())
    callbacks.call(f"on_{mode}_end", {})
    return logs


def predict(model: Any, source: Source, callbacks: CallbackList, verbose: int) -> list[Any]:
    batches: list[list[Any]] = []
    one_pass(model, "predict", source, callbacks, verbose, batches.append)
    return [np.concatenate(list(map(np.atleast_1d, x))) for x in zip(*batches, strict=True)]


def fit(
    model: Any,
    source: Source,
    validation: Source | None,
    validation_freq: int | Container[int],
    epochs: range,
    callbacks: CallbackList,
    verbose: int,
) -> None:
    if isinstance(validation_freq, int):
        if validation_freq < 1:
            raise ValueError(f"validation_freq must be positive, but is {validation_freq}")
        validation_freq = range(0, epochs.stop + 1, validation_freq)
    runner, model.stop_training = Runner(model, "train"), False
    callbacks.call("on_train_begin", {})
    for epoch in epochs:
        if model.stop_training:
            break
        model.reset_metrics()
        callbacks.call("on_epoch_begin", epoch, {})
        if verbose and epochs.stop > 1:
            print(f"Epoch {epoch + 1}/{epochs.stop}")
        bar = _bar(source, verbose)
        if (results := runner.epoch(source, callbacks, bar)) is None:
            if epoch == epochs.start:
                raise ValueError("There is no data to train on.")
            warnings.warn(f"The data ran out, so training stops after epoch {epoch}.", stacklevel=3)
            break
        model._objective().agree()
        logs = runner.logs(results)
        if validation and epoch + 1 in validation_freq and not model.stop_training:
            validation.restart()
            found = one_pass(model, "test", validation, callbacks)
            logs |= {f"val_{name}": value for name, value in found.items()}
        if bar:
            bar.finish(runner.steps, logs.items())
        callbacks.call("on_epoch_end", epoch, logs)
    callbacks.call("on_train_end", {})
