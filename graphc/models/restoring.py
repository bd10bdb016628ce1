"""Giving a graph's variables and tables the values in a checkpoint.

The graph's restore op says which value belongs to which. It is read, and never run.
"""

from __future__ import annotations

import contextlib
import glob
from collections.abc import Iterator
from pathlib import Path

from graphc import ir
from graphc.formats import checkpoints
from graphc.graph import file_errors
from graphc.graph.conversion import constant_value
from graphc.graph.store import Store
from graphc.graph.subgraph import ancestors, behind_identities
from graphc.graph.tensor import Operation, Tensor
from graphc.models.formats import confined
from graphc.ops.host import tables

_RESTORES = ("Restore", "RestoreSlice", "RestoreV2")
_ASSIGNMENTS = ("Assign", "AssignVariableOp")


def _takers(root: Operation) -> Iterator[Operation]:
    """The ops that keep what is restored. The first input of each says where."""
    for op in ancestors([root], lambda _: True):
        if op.type in (*_ASSIGNMENTS, "LookupTableImportV2"):
            yield op
        elif op.type != "Identity" and any(
            behind_identities(x).op.type in _RESTORES for x in op.inputs
        ):
            what = op.attributes["what"] if op.type == "Unsupported" else op.type
            raise NotImplementedError(f"restoring by the {what} op {op.name} is not supported")


def _key_and_slice(taker: Operation, value: Tensor) -> list[str]:
    value = behind_identities(value)
    texts = [constant_value(x) for x in value.op.inputs[1:]]
    if value.op.type not in _RESTORES or any(
        x is None or x.size <= value.value_index for x in texts
    ):
        raise NotImplementedError(f"{taker.name} does not restore a variable as a Saver does")
    return [*(x.flat[value.value_index].decode() for x in texts), ""][:2]


def _read(reader: checkpoints.Reader, taker: Operation, value: Tensor) -> ir.Array:
    key, spec = _key_and_slice(taker, value)
    try:
        array = reader.read(key, checkpoints.parse_spec(spec)[1] if spec else None)
    except checkpoints.MissingKeyError as error:
        raise ValueError(str(error)) from None
    wanted = taker.writes[0].outputs[0] if taker.writes else value
    if array.dtype != wanted.dtype.numpy or not wanted.shape.is_compatible_with(array.shape):
        message = f"{key} in {reader.prefix} does not have the type and shape of {wanted.name}"
        raise ValueError(message)
    return array


def restore(store: Store, root: Operation, prefix: str, model: Path) -> dict[Operation, str]:
    """Do what the op `root` would. Gives each variable's key.

    The checkpoint must lie in the folder of the file `model`.
    """
    if not (takers := list(_takers(root))):
        return {}
    for path in glob.glob(f"{glob.escape(prefix)}*"):
        confined(Path(path), model)
    shards = f"{glob.escape(prefix)}-?????-of-?????"  # Only V1 checkpoints have these.
    source = shards if glob.glob(shards) else prefix
    with file_errors.reporting(), contextlib.closing(checkpoints.open_checkpoint(source)) as reader:
        for op in takers:
            arrays = [_read(reader, op, x) for x in op.inputs[1:]]
            if op.type in _ASSIGNMENTS:
                store.adopt(op.writes[0], *arrays)
            else:
                tables.table_of(op, store).restore(*arrays)
    return {x: _key_and_slice(op, op.inputs[1])[0] for op in takers for x in op.writes}
