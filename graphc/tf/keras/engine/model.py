"""`tf.keras.Model`: a network that can be trained, tested, run and saved."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from graphc.tf import basic, replicas
from graphc.tf.keras import optimizers
from graphc.tf.keras.callbacks.base import CallbackList, History
from graphc.tf.keras.engine.network import Network
from graphc.tf.keras.engine.tracking import UnlessSet
from graphc.tf.keras.engine.wiring import alone
from graphc.tf.keras.training import loops
from graphc.tf.keras.training.batches import Arrays, Reader, Source, source_of
from graphc.tf.keras.training.objective import Function, Objective, Ranks, building, fed_inputs
from graphc.tf.keras.training.workers import Workers


def _refuse(**arguments: Any) -> None:
    for name, value in arguments.items():
        if value:
            raise NotImplementedError(f"graphc's Keras does not take {name}={value!r}")


class _NotCompiledError(RuntimeError, AttributeError):
    """Programs ask `hasattr(model, "loss")` to learn whether a model is compiled."""


class Model(Network):
    """Batches are made in the calling thread, whatever `workers` and its kin say."""

    optimizer: Any = None
    history: History | None = None
    stop_training = run_eagerly = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # In a holder, so that the layers and variables in here are not taken for the model's.
        self._compiled = SimpleNamespace(settings=None, objective=None, predict=None, restore=None)
        super().__init__(*args, **kwargs)

    def compile(
        self,
        optimizer: Any = "rmsprop",
        loss: Any = None,
        metrics: Any = None,
        loss_weights: Any = None,
        sample_weight_mode: Any = None,
        weighted_metrics: Any = None,
        target_tensors: Any = None,
        distribute: Any = None,
        *,
        run_eagerly: bool | None = None,
        experimental_run_tf_function: bool = True,
    ) -> None:
        _refuse(run_eagerly=run_eagerly)
        self.optimizer = optimizers.get(optimizer)
        self._compiled.objective = None
        self._compiled.settings = {
            "loss": loss,
            "metrics": metrics,
            "weighted_metrics": weighted_metrics,
            "sample_weight_mode": sample_weight_mode,
            "loss_weights": loss_weights,
            "target_tensors": target_tensors,
            "replicas": distribute or replicas.current(),
        }
        if self.inputs is not None:
            self._objective()

    def _settings(self) -> dict[str, Any]:
        if self._compiled.settings is None:
            raise _NotCompiledError("You must compile a model before training or testing it.")
        return self._compiled.settings

    def _objective(self) -> Objective:
        if self._compiled.objective is None:
            with building(self.outputs[0]):
                self._compiled.objective = Objective(self, self._settings())
        return self._compiled.objective

    def _function(self, mode: str, ranks: Ranks) -> Function:
        if mode != "predict":
            return self._objective().function(ranks, mode == "train")
        known = self._compiled.predict
        if known is None or known.fetches[:-1] != self.outputs:
            with building(self.outputs[0]):
                fetches = [*self.outputs, basic.group(self.state_updates)]
            inputs = [x for _, x in fed_inputs(self)]
            self._compiled.predict = Function(inputs, fetches, len(self.outputs))
        return self._compiled.predict

    def _make_train_function(self) -> None:
        """This makes the optimiser's weights."""
        self._function("train", self._objective().usual_ranks)

    def _make_predict_function(self) -> None:
        self._function("predict", ())

    loss = UnlessSet(lambda self: self._settings()["loss"])
    _replicas = property(lambda self: self._settings()["replicas"])
    loss_weights = UnlessSet(lambda self: self._settings()["loss_weights"])
    total_loss = UnlessSet(lambda self: self._objective().total_loss)
    targets = _targets = UnlessSet(lambda self: self._objective().targets)

    @property
    def metrics_names(self) -> list[str]:
        return list(self._compiled.objective.names) if self._compiled.objective else ["loss"]

    @property
    def metrics(self) -> list[Any]:
        return self._compiled.objective.metrics if self._compiled.objective else super().metrics

    def reset_metrics(self) -> None:
        if self._compiled.objective:
            self._compiled.objective.reset()

    def _callbacks(self, given: Any, source: Source, **params: Any) -> CallbackList:
        names = self.metrics_names
        names += [f"val_{x}" for x in names if params.get("do_validation")]
        sizes = {"steps": source.steps, "samples": source.samples}
        params = {"batch_size": getattr(source, "size", None), **sizes, "metrics": names, **params}
        return CallbackList(given or [], self, params)

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int = 1,
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: Any = True,
        class_weight: Any = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_freq: Any = 1,
        max_queue_size: int = 10,
        workers: int = 1,
        use_multiprocessing: bool = False,
        *,
        nb_epoch: int | None = None,
    ) -> History:
        self._settings()
        team = Workers(max_queue_size, workers, use_multiprocessing)
        epochs, reader = nb_epoch or epochs, Reader(self, True, class_weight, team)
        source = source_of(reader, [x, y, sample_weight], batch_size, steps_per_epoch, shuffle)
        validation: Source | None = None
        if isinstance(validation_data, list | tuple):
            if not 2 <= len(validation_data) <= 3:
                raise ValueError("validation_data must be (x, y) or (x, y, sample_weight).")
            validation = source_of(
                Reader(self, True), validation_data, batch_size, validation_steps
            )
        elif validation_data is not None:
            validation = source_of(
                Reader(self, True, None, team), [validation_data], None, validation_steps
            )
        elif validation_split:
            if not (isinstance(source, Arrays) and 0 < validation_split < 1):
                raise ValueError("validation_split must be between 0 and 1, and needs arrays.")
            source, validation = source.split(validation_split, steps_per_epoch, validation_steps)
        self.history = History()
        params = {"epochs": epochs, "verbose": verbose, "do_validation": validation is not None}
        hooks = self._callbacks([*(callbacks or ()), self.history], source, **params)
        if verbose:
            print(f"Train on {source}" + f", validate on {validation}" * bool(validation))
        span = range(initial_epoch, epochs)
        loops.fit(self, source, validation, validation_freq, span, hooks, verbose)
        return self.history

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int = 1,
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        max_queue_size: int = 10,
        workers: int = 1,
        use_multiprocessing: bool = False,
    ) -> Any:
        self._settings()
        team = Workers(max_queue_size, workers, use_multiprocessing)
        source = source_of(Reader(self, True, None, team), [x, y, sample_weight], batch_size, steps)
        hooks = self._callbacks(callbacks, source, verbose=verbose)
        return alone(list(loops.one_pass(self, "test", source, hooks, verbose).values()))

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int = 0,
        steps: int | None = None,
        callbacks: Any = None,
        max_queue_size: int = 10,
        workers: int = 1,
        use_multiprocessing: bool = False,
    ) -> Any:
        team = Workers(max_queue_size, workers, use_multiprocessing)
        source = source_of(Reader(self, False, None, team), [x], batch_size, steps)
        hooks = self._callbacks(callbacks, source, verbose=verbose)
        return alone(loops.predict(self, source, hooks, verbose))

    def _on_batch(self, mode: str, data: Sequence[Any], class_weight: Any = None) -> list[Any]:
        source = source_of(Reader(self, mode != "predict", class_weight), data, None, 1)
        runner = loops.Runner(self, mode)
        batch = source.whole if isinstance(source, Arrays) else next(iter(source.epoch()))[0]
        return runner.run(next(runner.feeds(batch)))

    def _measured(
        self, mode: str, data: Sequence[Any], reset: bool, class_weight: Any = None
    ) -> Any:
        self._settings()
        if reset or not (self._compiled.objective and self._objective().is_carrying):
            self.reset_metrics()
        loss, _, *values = self._on_batch(mode, data, class_weight)
        self._objective().is_carrying = not reset
        return alone([loss, *values])

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
        reset_metrics: bool = True,
    ) -> Any:
        return self._measured("train", [x, y, sample_weight], reset_metrics, class_weight)

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, reset_metrics: bool = True
    ) -> Any:
        return self._measured("test", [x, y, sample_weight], reset_metrics)

    def predict_on_batch(self, x: Any) -> Any:
        return alone(self._on_batch("predict", [x]))

    def fit_generator(
        self,
        generator: Any,
        steps_per_epoch: int | None = None,
        epochs: int = 1,
        verbose: int = 1,
        callbacks: Any = None,
        validation_data: Any = None,
        validation_steps: int | None = None,
        **options: Any,
    ) -> History:
        options |= {"steps_per_epoch": steps_per_epoch, "validation_steps": validation_steps}
        return self.fit(
            generator, None, None, epochs, verbose, callbacks, 0, validation_data, **options
        )

    def evaluate_generator(
        self, generator: Any, steps: int | None = None, callbacks: Any = None, **options: Any
    ) -> Any:
        return self.evaluate(
            generator, steps=steps, callbacks=callbacks, **{"verbose": 0, **options}
        )

    def predict_generator(
        self, generator: Any, steps: int | None = None, callbacks: Any = None, **options: Any
    ) -> Any:
        return self.predict(generator, steps=steps, callbacks=callbacks, **options)

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        outputs = super().__call__(inputs, *args, **kwargs)
        self._finish_loading()
        return outputs

    def _set_inputs(self, like: Any) -> None:
        # A checkpoint waits until the model has outputs, without which the optimiser has no slots.
        restore, self._compiled.restore = self._compiled.restore, None
        super()._set_inputs(like)
        self._compiled.restore = restore
        self._finish_loading()

    def _finish_loading(self) -> None:
        """A checkpoint that was loaded before the model had weights is restored now."""
        if restore := self._compiled.restore:
            self._compiled.restore = None
            restore()

    def save(
        self,
        filepath: Any,
        overwrite: bool = True,
        include_optimizer: bool = True,
        save_format: str | None = None,
    ) -> None:
        from graphc.tf.keras.saving.models import save_model

        save_model(self, filepath, overwrite, include_optimizer, save_format)

    def save_weights(self, filepath: Any, overwrite: bool = True, save_format: Any = None) -> None:
        from graphc.tf.keras.saving.weights import save_weights

        save_weights(self, filepath, overwrite, save_format)

    def load_weights(self, filepath: Any, by_name: bool = False) -> Any:
        from graphc.tf.keras.saving.weights import load_weights

        return load_weights(self, filepath, by_name)
