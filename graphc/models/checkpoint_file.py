"""A checkpoint with its meta graph as a model.

The graph's restore op says which value belongs to which variable. It is read, and never run.
"""

from __future__ import annotations

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from graphc.formats import checkpoints
from graphc.graph.conversion import constant_value
from graphc.graph.subgraph import ancestors
from graphc.graph.tensor import Operation, Tensor
from graphc.models import graph_def_file
from graphc.models.formats import confined, meta_graphs_at
from graphc.models.meta_graphs import read_meta_graph
from graphc.models.model import Model
from graphc.models.survey import Survey

_RESTORES = ("Restore", "RestoreSlice", "RestoreV2")


def _meta_path(path: Path) -> Path:
    first, *others = found = meta_graphs_at(path)
    if others:
        raise ValueError(
            f"{path} has several checkpoints: name one of {', '.join(x.stem for x in found)}"
        )
    return first


def survey(path: Path) -> Survey:
    return graph_def_file.survey_of(read_meta_graph(_meta_path(path)).graph_def)


def read(path: Path) -> Model:
    path = _meta_path(path)
    meta = read_meta_graph(path)
    op_list = {x.name: x for x in meta.meta_info_def.stripped_op_list.op}
    model = graph_def_file.model_of(meta.graph_def, op_list)
    restore(model, meta.saver_def, path)
    model.outputs = _predictions(model)
    return model


def restore(model: Model, saver_def: Any, beside: Path) -> None:
    """Give the variables their values, from the checkpoint whose prefix is the stem of `beside`."""
    if not saver_def.restore_op_name:
        return
    prefix = str(beside.with_suffix(""))
    for path in glob.glob(f"{glob.escape(prefix)}*"):
        confined(Path(path), beside)
    shards = f"{glob.escape(prefix)}-?????-of-?????"  # Only V1 checkpoints have these.
    reader = checkpoints.open_checkpoint(shards if glob.glob(shards) else prefix)
    root = model.element(saver_def.restore_op_name)
    for variable, key, spec in _restored(root if isinstance(root, Operation) else root.op):
        try:
            array = reader.read(key, checkpoints.parse_spec(spec)[1] if spec else None)
        except checkpoints.MissingKeyError as error:
            raise ValueError(str(error)) from None
        tensor = variable.outputs[0]
        if array.dtype != tensor.dtype.numpy or not tensor.shape.is_compatible_with(array.shape):
            raise ValueError(f"{key} in {prefix} does not have the type and shape of {tensor.name}")
        model.session.store.set(variable, array)


def _restored(root: Operation) -> Iterator[tuple[Operation, str, str]]:
    """Each variable that `root` assigns, with the key and the slice that it gets."""
    for op in ancestors([root], lambda _: True):
        if op.type not in ("Assign", "AssignVariableOp"):
            if op.type != "Identity" and any(x.op.type in _RESTORES for x in op.inputs):
                raise NotImplementedError(
                    f"restoring by the {op.type} op {op.name} is not supported"
                )
            continue
        value = op.inputs[1]
        while value.op.type == "Identity":
            value = value.op.inputs[0]
        texts = [constant_value(x) for x in value.op.inputs[1:]]
        if value.op.type not in _RESTORES or any(x is None for x in texts):
            raise NotImplementedError(f"{op.name} does not restore a variable as a Saver does")
        key, spec = [*(x.flat[value.value_index].decode() for x in texts), ""][:2]
        yield op.writes[0], key, spec


def _predictions(model: Model) -> list[Tensor]:
    """Those outputs that come from the inputs, and neither train, save nor summarise."""
    fed, tainted = set[Operation](), set[Operation]()
    for op in model.session.graph.get_operations():
        sources = [*(x.op for x in op.inputs), *op.control_inputs]
        if op.type == "Placeholder" or not fed.isdisjoint(sources):
            fed.add(op)
        is_other_work = (
            "Summary" in op.type or op.type == "Gradients" or op.name.startswith("gradients")
        )
        if is_other_work or op.writes or op.op_def.touches_files or not tainted.isdisjoint(sources):
            tainted.add(op)
    return [x for x in model.outputs if x.op in fed - tainted]
