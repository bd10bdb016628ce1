"""A model's weights, in an h5 file or a checkpoint."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from graphc.tf.keras import __version__
from graphc.tf.keras import backend as K
from graphc.tf.keras.backend.settings import one_of
from graphc.tf.keras.saving import hdf5
from graphc.tf.train import checkpoint_state
from graphc.tf.train.object_checkpoints import Checkpoint, LoadStatus

_SUFFIXES = (".h5", ".hdf5", ".keras")
_OWN = "top_level_model_weights"


def _in_file_order(layer: Any) -> list[Any]:
    return layer.trainable_weights + layer.non_trainable_weights


def _own(model: Any) -> list[Any]:
    return model._own_weights(True) + model._own_weights(False)


def write(group: Any, model: Any) -> None:
    hdf5.set_names(group, "layer_names", [x.name for x in model.layers])
    hdf5.set_text(group, "backend", "tensorflow")
    hdf5.set_text(group, "keras_version", __version__)
    values = dict(zip(model.weights, model.get_weights(), strict=True))
    parts = {x.name: _in_file_order(x) for x in model.layers}
    for name, weights in (parts | ({_OWN: _own(model)} if _own(model) else {})).items():
        hdf5.set_arrays(group.require_group(name), weights, [values[x] for x in weights])


def _paired(name: str, weights: Sequence[Any], stored: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    own, given = [x.shape.sizes for x in weights], [x.shape for x in stored]
    if own != given:
        raise ValueError(f"Layer {name} has weights of shapes {own}, but the file has {given}.")
    return zip(weights, (x[()] for x in stored), strict=True)


def read(group: Any, model: Any, by_name: bool = False) -> None:
    if "layer_names" not in group.attrs and "model_weights" in group:
        group = hdf5.member(group, "model_weights")
    if hdf5.text(group.attrs.get("backend", "")) == "theano":
        raise NotImplementedError(
            f"{group.file.filename} has Theano's weights, which graphc does not convert"
        )
    stored = {x: hdf5.arrays(hdf5.member(group, x)) for x in hdf5.names(group, "layer_names")}
    if by_name:
        pairs = [(x, stored[x.name]) for x in model.layers if x.name in stored]
    else:
        layers, groups = [x for x in model.layers if x.weights], list(filter(None, stored.values()))
        if len(layers) != len(groups):
            raise ValueError(
                f"The file has weights for {len(groups)} layers, but the model has {len(layers)}."
            )
        pairs = list(zip(layers, groups, strict=True))
    values = [x for layer, own in pairs for x in _paired(layer.name, _in_file_order(layer), own)]
    if _OWN in group:
        values += _paired(model.name, _own(model), hdf5.arrays(hdf5.member(group, _OWN)))
    K.batch_set_value(values)


def _checkpoint_of(model: Any) -> Checkpoint:
    """One with the model as its root. It is kept, so that saving again adds no ops."""
    return vars(model._compiled).setdefault("checkpoint", Checkpoint.rooted_at(model))


def save_weights(model: Any, filepath: Any, overwrite: bool, save_format: str | None) -> None:
    path = os.fspath(filepath)
    if not model.built:
        raise ValueError(f"Model {model.name} has no weights yet. Call `build` or `fit` first.")
    chosen = one_of("save_format", save_format, None, "h5", "hdf5", "keras", "tf", "tensorflow")
    if chosen in ("h5", "hdf5", "keras") or (chosen is None and path.endswith(_SUFFIXES)):
        if hdf5.may_write(path, overwrite):
            with hdf5.writing(path) as file:
                write(file, model)
    elif hdf5.may_write(f"{path}.index", overwrite):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        session = K.get_session(model.weights)
        with session.graph.as_default():
            _checkpoint_of(model).write(path, session)
        folder = os.path.dirname(path)
        checkpoint_state.update_checkpoint_state(folder, path, save_relative_paths=True)


def load_weights(model: Any, filepath: Any, by_name: bool) -> LoadStatus | None:
    path = os.fspath(filepath)
    if Path(f"{path}.index").is_file():
        if by_name:
            raise NotImplementedError("Weights can be loaded by name only from an h5 file.")
        status = LoadStatus(_checkpoint_of(model), path)

        def restore() -> None:
            if model.optimizer and model.inputs:
                model._make_train_function()
            status.run_restore_ops(K.get_session(model.weights))

        model._compiled.restore = restore
        if model.built:
            model._finish_loading()
        return status
    if not model.built:
        raise ValueError(f"Model {model.name} has no weights to load yet. Call `build` first.")
    with hdf5.reading(path) as file:
        read(file, model, by_name)
    return None
