"""Callbacks that act on how training goes."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from graphc.tf.keras import backend as K
from graphc.tf.keras.backend.settings import one_of
from graphc.tf.keras.callbacks.base import Callback


class _Monitor(Callback):
    """It follows the best value so far of one entry in the logs."""

    def __init__(self, monitor: str, mode: str, verbose: int, min_delta: float = 0) -> None:
        self.monitor, self.verbose, self.min_delta = monitor, verbose, abs(min_delta)
        rises = "acc" in monitor or monitor.startswith("fmeasure")
        is_max = rises if one_of("mode", mode, "auto", "min", "max") == "auto" else mode == "max"
        self._sign = 1 if is_max else -1
        self._reset()

    def _reset(self, best: float | None = None) -> None:
        self.best, self.wait = -self._sign * np.inf if best is None else best, 0

    def _has_improved(self, logs: Any) -> bool | None:
        """None if the logs lack the entry."""
        if (current := (logs or {}).get(self.monitor)) is None:
            message = (
                f"{type(self).__name__} monitors {self.monitor}, but there is only {list(logs)}"
            )
            warnings.warn(message, stacklevel=2)
            return None
        if not self._sign * (current - self.best) > self.min_delta:
            return False
        self._reset(current)
        return True

    def _say(self, epoch: int, news: str) -> None:
        if self.verbose:
            print(f"Epoch {epoch + 1:05d}: {news}")


class EarlyStopping(_Monitor):
    def __init__(
        self,
        monitor: str = "val_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
    ) -> None:
        super().__init__(monitor, mode, verbose, min_delta)
        self.patience, self.baseline = patience, baseline
        self.restore_best_weights = restore_best_weights
        self.on_train_begin()

    def on_train_begin(self, logs: Any = None) -> None:
        self._reset(self.baseline)
        self.stopped_epoch, self.best_weights = 0, None

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if (has_improved := self._has_improved(logs)) and self.restore_best_weights:
            self.best_weights = self.model.get_weights()
        if has_improved is False:
            self.wait += 1
            if self.wait >= self.patience:
                self.stopped_epoch, self.model.stop_training = epoch, True
                self._say(epoch, "early stopping")
                if self.best_weights is not None:
                    self.model.set_weights(self.best_weights)


class ReduceLROnPlateau(_Monitor):
    def __init__(
        self,
        monitor: str = "val_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 0,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
        *,
        epsilon: float | None = None,
    ) -> None:
        if factor >= 1:
            raise ValueError(f"ReduceLROnPlateau needs a factor below 1, not {factor}")
        super().__init__(monitor, mode, verbose, min_delta if epsilon is None else epsilon)
        self.factor, self.patience, self.cooldown, self.min_lr = factor, patience, cooldown, min_lr
        self.cooldown_counter = 0

    def on_train_begin(self, logs: Any = None) -> None:
        self._reset()
        self.cooldown_counter = 0

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["lr"] = rate = K.get_value(_rate_of(self.model))
        if (has_improved := self._has_improved(logs)) is None:
            return
        if self.cooldown_counter:
            self.cooldown_counter, self.wait = self.cooldown_counter - 1, 0
        if not (has_improved or self.cooldown_counter):
            self.wait += 1
            if self.wait >= self.patience and rate > np.float32(self.min_lr):
                rate = max(float(rate) * self.factor, self.min_lr)
                K.set_value(_rate_of(self.model), rate)
                self._say(epoch, f"reducing the learning rate to {rate}")
                self.cooldown_counter, self.wait = self.cooldown, 0


class ModelCheckpoint(_Monitor):
    """`save_freq` is "epoch", or a number of samples."""

    def __init__(
        self,
        filepath: Any,
        monitor: str = "val_loss",
        verbose: int = 0,
        save_best_only: bool = False,
        save_weights_only: bool = False,
        mode: str = "auto",
        save_freq: Any = "epoch",
        *,
        period: int = 1,
    ) -> None:
        super().__init__(monitor, mode, verbose)
        self.filepath, self.period = os.fspath(filepath), period
        self.save_best_only, self.save_weights_only = save_best_only, save_weights_only
        self.save_freq = save_freq
        self._epoch = self._epochs_unsaved = self._samples_unsaved = 0
        if isinstance(save_freq, int):
            vars(self)["on_batch_end"] = self._count_samples
        else:
            one_of("save_freq", save_freq, "epoch")

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch

    def _count_samples(self, batch: int, logs: Any) -> None:
        self._samples_unsaved += logs["size"]
        if self._samples_unsaved >= self.save_freq:
            self._samples_unsaved = 0
            self._save(self._epoch, logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._epochs_unsaved += 1
        if self.save_freq == "epoch" and self._epochs_unsaved >= self.period:
            self._epochs_unsaved = 0
            self._save(epoch, logs or {})

    def _save(self, epoch: int, logs: Any) -> None:
        if self.save_best_only and not self._has_improved(logs):
            self._say(epoch, f"{self.monitor} did not improve from {self.best:.5f}")
            return
        if not self.model._replicas.is_chief:
            return
        path = self.filepath.format(epoch=epoch + 1, **logs)
        self._say(epoch, f"saving the model to {path}")
        is_whole = self.model._is_graph_network and not self.save_weights_only
        (self.model.save if is_whole else self.model.save_weights)(path)


def _rate_of(model: Any) -> Any:
    if not hasattr(getattr(model.optimizer, "lr", None), "assign"):
        raise ValueError("This callback needs a Keras optimizer whose learning rate is a number.")
    return model.optimizer.lr


class LearningRateScheduler(Callback):
    """`schedule` takes the epoch, and the present rate if it has a second argument."""

    def __init__(self, schedule: Callable[..., float], verbose: int = 0) -> None:
        self.schedule, self.verbose = schedule, verbose

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        arguments = epoch, float(K.get_value(_rate_of(self.model)))
        rate = self.schedule(*arguments[: len(inspect.signature(self.schedule).parameters)])
        K.set_value(_rate_of(self.model), float(K.get_value(rate)))
        if self.verbose:
            print(f"Epoch {epoch + 1:05d}: setting the learning rate to {rate}")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["lr"] = K.get_value(_rate_of(self.model))


class TerminateOnNaN(Callback):
    def on_batch_end(self, batch: int, logs: Any = None) -> None:
        if not np.isfinite(logs["loss"]):
            print(f"Batch {batch}: the loss is {logs['loss']}, so training stops")
            self.model.stop_training = True
