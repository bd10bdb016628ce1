"""Whole models in h5 files and as JSON. Reading one runs no code that it holds."""

from __future__ import annotations

import json
import warnings
from typing import Any

import numpy as np

from graphc.tf.keras import __version__, layers, optimizers
from graphc.tf.keras import backend as K
from graphc.tf.keras.engine.sequential import Sequential
from graphc.tf.keras.saving import hdf5, upgrades, weights
from graphc.tf.keras.serialization import custom_object_scope, to_json

_SETTINGS = ("loss", "metrics", "weighted_metrics", "sample_weight_mode", "loss_weights")


def model_from_config(config: Any, custom_objects: Any = None) -> Any:
    if not isinstance(config, dict) or "class_name" not in config:
        raise TypeError("Expected a dict with class_name and config. See also Model.from_config.")
    return layers.deserialize(config, custom_objects)


def model_from_json(json_string: str | bytes, custom_objects: Any = None) -> Any:
    with custom_object_scope(custom_objects or {}):
        return model_from_config(upgrades.parse(json_string))


def save_model(
    model: Any,
    filepath: Any,
    overwrite: bool = True,
    include_optimizer: bool = True,
    save_format: str | None = None,
) -> None:
    if save_format not in (None, "h5"):
        raise NotImplementedError(f"graphc saves a Keras model as h5, not as {save_format!r}")
    if isinstance(model, Sequential) and model.inputs is None and model.inbound_nodes:
        model._set_inputs(model.input)  # It has only been called, and the file needs its input.
    config = model.to_json()
    if not model.built:
        raise ValueError(f"Model {model.name} has no weights yet. Call `build` or `fit` first.")
    if not hdf5.may_write(filepath, overwrite):
        return
    with hdf5.writing(filepath) as file:
        texts = {"keras_version": __version__, "backend": "tensorflow", "model_config": config}
        for key, value in texts.items():
            hdf5.set_text(file, key, value)
        weights.write(file.create_group("model_weights"), model)
        if include_optimizer and model.optimizer:
            _write_training(file, model)


def _write_training(file: Any, model: Any) -> None:
    optimizer = model.optimizer
    if not isinstance(optimizer, optimizers.Optimizer):
        warnings.warn("A tf.train optimizer is not saved: compile the loaded model.", stacklevel=4)
        return
    config = {key: model._settings()[key] for key in _SETTINGS}
    config["optimizer_config"] = optimizers.serialize(optimizer)
    hdf5.set_text(file, "training_config", json.dumps(config, default=to_json))
    if optimizer.weights:
        group = file.create_group("optimizer_weights")
        hdf5.set_arrays(group, optimizer.weights, optimizer.get_weights())


def load_model(filepath: Any, custom_objects: Any = None, compile: bool = True) -> Any:
    with hdf5.reading(filepath) as file, custom_object_scope(custom_objects or {}):
        model = model_from_json(config_in(file))
        weights.read(hdf5.member(file, "model_weights"), model)
        if compile and "training_config" in file.attrs:
            _read_training(file, model)
    return model


def config_in(file: Any) -> str:
    if "model_config" not in file.attrs:
        raise ValueError(f"{file.filename} holds no model. Weights alone go to `load_weights`.")
    return hdf5.text(file.attrs["model_config"])


def _read_training(file: Any, model: Any) -> None:
    text = hdf5.text(file.attrs["training_config"])
    config = upgrades.parse(text)
    settings = {key: config.get(key) for key in _SETTINGS}
    model.compile(optimizers.deserialize(config["optimizer_config"]), **settings)
    if "optimizer_weights" in file:
        model._make_train_function()
        stored = hdf5.arrays(hdf5.member(file, "optimizer_weights"))
        is_late = json.loads(text)["optimizer_config"]["config"].get("is_legacy_optimizer") is False
        _restore(model.optimizer, stored, is_late)


def _restore(optimizer: Any, stored: list[Any], is_by_variable: bool) -> None:
    """Keras has kept the count of steps or not, and has ordered the slots in two ways."""
    own = optimizer.weights
    if stored and stored[0].shape != ():
        stored = [np.zeros(()), *stored]
    kinds = optimizer.get_slot_names()
    if is_by_variable and ("m" in kinds or "accum_grad" in kinds):  # Two slots alternate.
        count = len(optimizer._slots[kinds[0]])
        start = len(own) - count * len(kinds)
        pairs = stored[start : start + 2 * count]
        stored[start : start + 2 * count] = pairs[::2] + pairs[1::2]
    stored = stored[: len(own)]  # Slots that are not in use may follow.
    if [x.shape.sizes for x in own] == [x.shape for x in stored]:
        K.batch_set_value(zip(own, (x[()] for x in stored), strict=True))
    else:
        warnings.warn("The optimizer's saved state does not fit, so it starts anew.", stacklevel=4)
