"""What a callback is told, and when."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

Hooks = list[Callable[..., Any]]


def _nothing(self: Callback, *args: Any, **kwargs: Any) -> None:
    """The hook of a callback that has no use for it."""


class Callback:
    model: Any = None
    params: Any = None
    validation_data: Any = None

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    def set_model(self, model: Any) -> None:
        self.model = model

    on_epoch_begin = on_epoch_end = on_batch_begin = on_batch_end = _nothing
    on_train_begin = on_train_end = _nothing
    on_test_begin = on_test_end = on_test_batch_begin = on_test_batch_end = _nothing
    on_predict_begin = on_predict_end = on_predict_batch_begin = on_predict_batch_end = _nothing

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.on_batch_begin(batch, logs)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.on_batch_end(batch, logs)


def _is_own(callback: Callback, name: str) -> bool:
    return getattr(getattr(callback, name), "__func__", None) is not getattr(Callback, name)


class CallbackList:
    def __init__(self, callbacks: Iterable[Callback], model: Any, params: dict[str, Any]) -> None:
        self.callbacks = list(callbacks)
        for callback in self.callbacks:
            callback.set_model(model)
            callback.set_params(params)

    def call(self, hook: str, *args: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, hook)(*args)

    def batch_hooks(self, mode: str) -> list[Hooks]:
        """Those for the beginning and the end that do something, so that others cost nothing."""
        return [
            [
                getattr(x, f"on_{mode}_batch_{side}")
                for x in self.callbacks
                if _is_own(x, f"on_{mode}_batch_{side}")
                or (mode == "train" and _is_own(x, f"on_batch_{side}"))
            ]
            for side in ("begin", "end")
        ]


class History(Callback):
    def __init__(self) -> None:
        self.epoch: list[int] = []
        self.history: dict[str, list[Any]] = {}

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.epoch.append(epoch)
        for name, value in (logs or {}).items():
            self.history.setdefault(name, []).append(value)


class LambdaCallback(Callback):
    def __init__(
        self,
        on_epoch_begin: Any = None,
        on_epoch_end: Any = None,
        on_batch_begin: Any = None,
        on_batch_end: Any = None,
        on_train_begin: Any = None,
        on_train_end: Any = None,
        **kwargs: Any,
    ) -> None:
        given = {name: x for name, x in locals().items() if name.startswith("on_") and x}
        vars(self).update(given, **kwargs)
