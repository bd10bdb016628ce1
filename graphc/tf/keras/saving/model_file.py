"""A Keras h5 file as a model file, for `graphc.compile` and the commands."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path

from graphc.graph.graph import Graph
from graphc.graph.subgraph import ancestors, walk
from graphc.models.model import Model
from graphc.models.sessions import ModelSession
from graphc.models.survey import Port, Survey
from graphc.tf.keras import backend as K
from graphc.tf.keras.saving import hdf5
from graphc.tf.keras.saving.models import load_model


def read(path: Path) -> Model:
    """For inference."""
    session = ModelSession(Graph())
    with session.graph.as_default(), session.as_default():
        K.set_learning_phase(0)
        try:
            model = load_model(path, compile=False)
        except (AttributeError, IndexError, KeyError, TypeError, json.JSONDecodeError) as error:
            raise ValueError(
                f"{path} is not a Keras model that graphc can read: {error}"
            ) from error
        if model.inputs is None:
            raise ValueError(f"{path} does not give the shape of the model's input")
        K.get_session()
    session.freeze()
    names = zip(model.input_names + model.output_names, model.inputs + model.outputs, strict=True)
    return Model(session, model.outputs, model.inputs, dict(names))


def survey(path: Path) -> Survey:
    model = read(path)
    with hdf5.reading(path) as file:
        version = f"Keras {hdf5.text(file.attrs.get('keras_version', 'of unknown version'))}"
    operations = walk(ancestors([x.op for x in model.outputs], lambda op: True))
    inputs, outputs = (
        [Port(model.name_of(x), x.dtype.name, x.shape.sizes) for x in tensors]
        for tensors in (model.inputs, model.outputs)
    )
    return Survey(version, Counter(op.type for op in operations), inputs, outputs)
