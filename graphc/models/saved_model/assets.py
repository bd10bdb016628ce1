"""A SavedModel's assets: the only files that its ops may touch without the user's consent."""

from __future__ import annotations

import collections
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from graphc.formats.saved_models import ASSETS_DIRECTORY, ASSETS_KEY, AssetFileDef
from graphc.graph import dtypes
from graphc.graph.tensor import Operation, Tensor
from graphc.models import attributes
from graphc.models.formats import confined
from graphc.models.nodes import Output

# The ops that only read one file, each with the input that names it.
_READERS = {"InitializeTableFromTextFileV2": 1, "ReadFile": 0}
_COPIES = ("Identity", "IdentityN", "ReadVariableOp")


def assets_of(meta: Any) -> list[Any]:
    """The AssetFileDefs. TensorFlow 1 keeps them in a collection."""
    packed = meta.collection_def.get(ASSETS_KEY)
    older = [AssetFileDef.FromString(x.value) for x in packed.any_list.value] if packed else []
    return list(meta.asset_file_def) or older


def locate_assets(meta: Any, file: Path) -> set[bytes]:
    """Make each asset's node a constant that holds its path beside `file`. Gives those paths."""
    nodes, paths = {node.name: node for node in meta.graph_def.node}, set()
    for asset in assets_of(meta):
        path = os.fsencode(confined(file.parent / ASSETS_DIRECTORY / asset.filename, file))
        if (node := nodes.get(Output.parse(asset.tensor_info.name).node)) is None:
            raise ValueError(f"{file} has no tensor {asset.tensor_info.name!r} for an asset")
        node.op = "Const"
        node.ClearField("input")
        node.ClearField("attr")
        node.attr["dtype"].CopyFrom(attributes.encode(dtypes.string))
        node.attr["value"].CopyFrom(attributes.encode(np.array(path, object)))
        paths.add(path)
    return paths


def asset_readers(
    operations: Iterable[Operation], paths: Collection[bytes], fed: Collection[str]
) -> set[Operation]:
    """The ops that read one of `paths`, whatever the ops named in `fed` are given.

    TensorFlow 2 passes each path through a variable.
    """
    writers: dict[Operation, list[Operation]] = collections.defaultdict(list)
    readers = []
    for op in operations:
        readers += [op] if op.type in _READERS else []
        for variable in op.writes:
            writers[variable].append(op)

    def is_asset(tensor: Tensor, through_variable: bool = True) -> bool:
        while tensor.op.type in _COPIES and tensor.op.name not in fed:
            tensor = tensor.op.inputs[tensor.value_index]
        if tensor.op.name in fed:
            return False
        if tensor.op.type == "Const":
            value = tensor.op.attributes["value"]
            return value.size == 1 and value.item() in paths
        if not through_variable or tensor.variable is not tensor.op:
            return False
        return all(
            op.type in ("Assign", "AssignVariableOp") and is_asset(op.inputs[1], False)
            for op in writers[tensor.op]
        )

    return {op for op in readers if is_asset(op.inputs[_READERS[op.type]])}
