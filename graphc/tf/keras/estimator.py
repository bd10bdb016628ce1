"""`tf.keras.estimator`: a compiled Keras model, built anew in each graph of an Estimator."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from graphc.graph import structure
from graphc.graph.collections import GraphKeys
from graphc.graph.graph import Graph, control_dependencies
from graphc.graph.session import Session
from graphc.tf import basic, math, train
from graphc.tf.collections import add_to_collections
from graphc.tf.estimator.estimator import Estimator
from graphc.tf.estimator.specs import EstimatorSpec, ModeKeys, WarmStartSettings
from graphc.tf.keras import backend as K
from graphc.tf.keras import metrics, models, optimizers
from graphc.tf.keras.engine.input_layer import Input
from graphc.tf.keras.serialization import custom_object_scope


def _in_order(given: Any, names: Sequence[str], what: str) -> list[Any]:
    if not isinstance(given, Mapping):
        return structure.flatten(given)
    if missing := [name for name in names if name not in given]:
        raise KeyError(f"The Keras model needs the {what} {missing}, but there are {list(given)}")
    return [given[name] for name in names]


def _conformed(x: Any, like: Any) -> Any:
    """As Keras takes arrays: in the model's type, and a vector as a column."""
    is_column = x.shape.rank == 1 and like.shape.rank == 2
    return math.cast(x[:, None] if is_column else x, like.dtype)


def _clone(model: Any, features: Any) -> Any:
    """Without features, a model that knows its inputs gets placeholders."""
    if model._is_graph_network and features is not None:
        given = zip(_in_order(features, model.input_names, "features"), model.inputs, strict=True)
        return models.clone_model(model, [_conformed(x, like) for x, like in given])
    is_layout = model._is_graph_network or isinstance(model, models.Sequential)
    clone = models.clone_model(model) if is_layout else model.from_config(model.get_config())
    if features is not None:
        clone.input_names = [f"input_{at + 1}" for at in range(len(structure.flatten(features)))]
        clone._adopt(features if structure.is_nested(features) else Input(tensor=features))
    elif not model._is_graph_network:
        is_named = not re.fullmatch(r"input_\d+", model.input_names[0])
        named = dict(zip(model.input_names, model.inputs, strict=True))
        clone._set_inputs(named if is_named else model.inputs)
    return clone


def _renewed(thing: Any) -> Any:
    """Objects with variables belong to one graph."""
    has_state = isinstance(thing, metrics.Metric | optimizers.Optimizer)
    return thing.from_config(thing.get_config()) if has_state else thing


def _spec(model: Any, features: Any, labels: Any, mode: str) -> EstimatorSpec:
    K.set_learning_phase(int(mode == ModeKeys.TRAIN))
    clone = _clone(model, features)
    predictions = dict(zip(clone.output_names, clone.outputs, strict=True))
    if mode == ModeKeys.PREDICT:
        return EstimatorSpec(mode, predictions)
    pairs = zip(_in_order(labels, clone.output_names, "labels"), clone.outputs, strict=True)
    settings = structure.map_structure(_renewed, model._settings())
    del settings["replicas"]  # The Estimator's own strategy is the one in force.
    settings["target_tensors"] = [_conformed(x, like) for x, like in pairs]
    clone.compile(_renewed(model.optimizer), **settings)
    objective, step = clone._objective(), train.get_global_step()
    if mode == ModeKeys.EVAL:
        first = len(objective.names) - len(objective.metrics)
        updates = objective.function(objective.usual_ranks, False).fetches[1 + first : -1]
        found = zip(objective.names[first:], objective.metrics, updates, strict=True)
        for variable in (x for metric in objective.metrics for x in metric.weights):
            add_to_collections(GraphKeys.LOCAL_VARIABLES, variable)
        by_name = {name: (metric.result(), update) for name, metric, update in found}
        return EstimatorSpec(mode, predictions, clone.total_loss, eval_metric_ops=by_name)
    if counts_steps := isinstance(clone.optimizer, optimizers.Optimizer):
        clone.optimizer.iterations = step
    train_op = objective.function(objective.usual_ranks, True).fetches[-1]
    if not (counts_steps and clone.trainable_weights):
        with control_dependencies([train_op]):
            train_op = basic.group(step.assign_add(1))
    return EstimatorSpec(mode, predictions, clone.total_loss, train_op)


def _save_weights(model: Any, folder: str) -> WarmStartSettings:
    values = model.get_weights()
    with Graph().as_default(), Session() as session:
        clone, step = _clone(model, None), train.create_global_step()
        clone.set_weights(values)
        session.run(step.initializer)
        os.makedirs(folder, exist_ok=True)
        saver = train.Saver([*clone.weights, step])
        path = saver.save(session, os.path.join(folder, "keras_model.ckpt"), write_meta_graph=False)
        return WarmStartSettings(path, [re.escape(x.name) for x in clone.weights])


def model_to_estimator(
    keras_model: Any = None,
    keras_model_path: Any = None,
    custom_objects: Any = None,
    model_dir: Any = None,
    config: Any = None,
    checkpoint_format: str = "saver",
) -> Estimator:
    """Training starts from the model's present weights."""
    if (keras_model is None) == (keras_model_path is None):
        raise ValueError("Give exactly one of keras_model and keras_model_path.")
    if checkpoint_format != "saver":
        raise NotImplementedError(f"graphc's Estimators write no {checkpoint_format!r} checkpoints")
    model = keras_model or models.load_model(keras_model_path, custom_objects)
    if model.optimizer is None:
        raise ValueError("Compile the Keras model before model_to_estimator.")
    known = {type(x).__name__: type(x) for x in model._family()} | (custom_objects or {})

    def model_fn(features: Any, labels: Any, mode: str) -> EstimatorSpec:
        with custom_object_scope(known):
            return _spec(model, features, labels, mode)

    estimator = Estimator(model_fn, model_dir, config)
    if model.inputs is not None and model.weights:
        with custom_object_scope(known):
            start = _save_weights(model, os.path.join(estimator.model_dir, "keras"))
        estimator._warm_start_settings = start
    return estimator
