"""ONNX models as part of a graph. `graphc.onnx.backend` has the standard backend interface."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import get_default_graph
from graphc.models.onnx import importer
from graphc.models.onnx.parsing import read_proto


def import_model(
    model: Any, input_map: Mapping[str, Any] | None = None, name: str = ""
) -> importer.Imported:
    """Add a ModelProto, or the model at a path, to the default graph.

    `input_map` gives tensors or variables to use for the model's inputs or weights.
    """
    source = None
    if isinstance(model, str | os.PathLike):
        model, source = read_proto(Path(model)), Path(model)
    graph = get_default_graph()
    with graph.all_or_nothing(), graph.name_scope(name or f"{graph.get_name_scope()}/".lstrip("/")):
        tensors = {key: convert_to_tensor(x) for key, x in (input_map or {}).items()}
        return importer.import_model(model, source, tensors)
