"""Lookup tables. Each session has its own, a Python dict that host calls read and write in order."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph import dtypes
from graphc.graph.conversion import constant_value
from graphc.graph.lowering import Context
from graphc.graph.registry import OpDef, op, unknown_shapes
from graphc.graph.shapes import TensorShape
from graphc.graph.store import Store
from graphc.graph.subgraph import behind_identities
from graphc.graph.tensor import Operation
from graphc.ir import Size, Value
from graphc.ops.arrays.creation import scalar
from graphc.ops.host.calls import HostError, as_bytes, as_text, call
from graphc.ops.host.encodings import parse_number

# In place of a column of a text file.
LINE_NUMBER = -1
WHOLE_LINE = -2


class Table:
    """A static table is filled once; a mutable one is ready from the start."""

    def __init__(self, owner: Operation) -> None:
        self.key_dtype = dtypes.as_dtype(owner.attributes["key_dtype"]).numpy
        self.value_dtype = dtypes.as_dtype(owner.attributes["value_dtype"]).numpy
        self.value_shape = _value_shape(owner)
        self.is_mutable = owner.type != "HashTableV2"
        # A checkpoint of a dense table has these keys in its unused buckets.
        self._vacant = [np.asarray(constant_value(x)).tolist() for x in owner.inputs]
        self._items: dict[Any, Any] | None = {} if self.is_mutable else None

    @property
    def items(self) -> dict[Any, Any]:
        if self._items is None:
            raise HostError("FAILED_PRECONDITION", "Table not initialized.")
        return self._items

    def size(self) -> int:
        return len(self._items or ())

    def fill(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        items: dict[Any, Any] = {}
        for key, value in pairs:
            if not self.is_mutable and key in items and items[key] != value:
                message = f"HashTable has different value for same key {key!r}: {items[key]!r} and {value!r}"
                raise HostError("FAILED_PRECONDITION", message)
            items[key] = value
        if not self.is_mutable and self._items not in (None, items):
            raise HostError(
                "FAILED_PRECONDITION", "Table was already initialized with different data."
            )
        self._items = items

    def restore(self, keys: ir.Array, values: ir.Array) -> None:
        self.fill(x for x in self.pairs(keys, values) if x[0] not in self._vacant)

    def pairs(self, keys: ir.Array, values: ir.Array) -> Iterable[tuple[Any, Any]]:
        rows = values.reshape(keys.size, *self.value_shape)
        return zip(keys.ravel().tolist(), rows.tolist(), strict=True)

    def as_values(self, items: Iterable[Any], shape: Sequence[int]) -> ir.Array:
        return np.array(list(items), self.value_dtype).reshape((*shape, *self.value_shape))

    def check_keys(self, keys: Value) -> Value:
        return _expect_dtype(keys, self.key_dtype, "keys")

    def check_values(self, values: Value, keys: Sequence[Size]) -> Value:
        _expect_dtype(values, self.value_dtype, "values")
        return ir.expect_shape(values, (*keys, *self.value_shape), "values")


def _expect_dtype(x: Value, dtype: ir.DType, what: str) -> Value:
    if x.dtype != dtype:
        wanted, given = (dtypes.as_dtype(d).name for d in (dtype, x.dtype))
        raise ir.ShapeError(f"the table's {what} are {wanted}, not {given}")
    return x


def _value_shape(owner: Operation) -> list[int]:
    return TensorShape(owner.attributes.get("value_shape", ())).as_list()


def _handle(
    *,
    key_dtype: ir.DType,
    value_dtype: ir.DType,
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
) -> Value:
    """Nothing reads the handle: the ops that take it follow it back to this op."""
    return ir.constant(0, ir.I64)


_table_op = functools.partial(op, signature="-> resource", shapes=lambda op: [()], is_global=True)
_SCALAR = TensorShape([])

HashTableV2 = _table_op("HashTableV2")(_handle)
MutableHashTableV2 = _table_op("MutableHashTableV2")(_handle)


@_table_op("MutableHashTableOfTensorsV2")
def MutableHashTableOfTensorsV2(
    *,
    key_dtype: ir.DType,
    value_dtype: ir.DType,
    value_shape: TensorShape = _SCALAR,
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
) -> Value:
    return _handle(key_dtype=key_dtype, value_dtype=value_dtype)


@_table_op("MutableDenseHashTableV2", signature="key_dtype, key_dtype -> resource")
def MutableDenseHashTableV2(
    empty_key: Value,
    deleted_key: Value,
    *,
    value_dtype: ir.DType,
    value_shape: TensorShape = _SCALAR,
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
    initial_num_buckets: int = 131072,
    max_load_factor: float = 0.8,
) -> Value:
    """For imported graphs. It is a dict like the others, so it has no buckets to tune."""
    if empty_key.rank or empty_key.known is None or deleted_key.known is None:
        raise NotImplementedError(
            "a dense table whose empty and deleted keys are not constant scalars"
        )
    return _handle(key_dtype=empty_key.dtype, value_dtype=value_dtype)


def _sharing_key(table: Operation) -> tuple[str, str, str]:
    return (
        table.type,
        table.attributes.get("container", ""),
        table.attributes.get("shared_name", ""),
    )


def _owner(user: Operation) -> Operation:
    """The op that stands for the table that `user` takes: the first with its shared name."""
    source = behind_identities(user.inputs[0]).op
    if "key_dtype" not in source.attributes:
        raise NotImplementedError(f"a table that comes from a {source.type} op")
    if not source.attributes["shared_name"]:
        return source
    return next(x for x in source.graph.get_operations() if _sharing_key(x) == _sharing_key(source))


def table_of(user: Operation, store: Store) -> Table:
    owner = _owner(user)
    return store.shared_object(owner, lambda: Table(owner))


def _table(context: Context, writes: bool = False) -> Table:
    table = table_of(context.op, context.store)
    if writes and not table.is_mutable:
        raise NotImplementedError(f"{context.op.type} on a table that is not mutable")
    return table


def _run(name: str, action: Callable[..., object], *operands: Value) -> None:
    def perform(*arrays: ir.Array) -> list[Any]:
        action(*arrays)
        return []

    call(name, perform, operands, [], effect=True)


@op(
    "LookupTableFindV2",
    "resource, Tin, Tout -> Tout",
    shapes=lambda op: [op.inputs[1].shape.concatenate(_value_shape(_owner(op)))],
    differentiable=False,
)
def LookupTableFindV2(
    table_handle: Value, keys: Value, default_value: Value, *, context: Context
) -> Value:
    table = _table(context)

    def find(keys: ir.Array, default: ir.Array) -> list[ir.Array]:
        found = map(table.items.get, keys.ravel().tolist(), itertools.repeat(default.tolist()))
        return [table.as_values(found, keys.shape)]

    operands = [table.check_keys(keys), table.check_values(default_value, ())]
    result = table.value_dtype, (*keys.shape, *table.value_shape)
    return call("table lookup", find, operands, [result], effect=True)[0]


@op("LookupTableSizeV2", "resource -> int64", shapes=lambda op: [()])
def LookupTableSizeV2(table_handle: Value, *, context: Context) -> Value:
    table = _table(context)
    if table.size() and not table.is_mutable:  # It has been filled, once and for all.
        return ir.constant(table.size(), ir.I64)
    return call("table size", lambda: [table.size()], [], [(ir.I64, ())], effect=True)[0]


@op(
    "LookupTableExportV2",
    "resource -> Tkeys, Tvalues",
    shapes=lambda op: [[None], [None, *_value_shape(_owner(op))]],
)
def LookupTableExportV2(table_handle: Value, *, context: Context) -> list[Value]:
    table = _table(context)

    def export() -> list[Any]:
        items = dict(table.items)
        return [list(items), table.as_values(items.values(), [len(items)])]

    values = table.value_dtype, [None, *table.value_shape]
    return call("table export", export, [], [(table.key_dtype, [None]), values], effect=True)


def _writing(name: str, signature: str, replaces: bool) -> OpDef:
    @op(name, f"resource, {signature} ->", shapes=unknown_shapes)
    def lower(table_handle: Value, keys: Value, values: Value, *, context: Context) -> None:
        table = _table(context, writes=not replaces)

        def write(keys: ir.Array, values: ir.Array) -> None:
            (table.fill if replaces else table.items.update)(table.pairs(keys, values))

        _run("table write", write, table.check_keys(keys), table.check_values(values, keys.shape))

    return lower


InitializeTableV2 = _writing("InitializeTableV2", "Tkey, Tval", replaces=True)
LookupTableImportV2 = _writing("LookupTableImportV2", "Tin, Tout", replaces=True)
LookupTableInsertV2 = _writing("LookupTableInsertV2", "Tin, Tout", replaces=False)


@op("LookupTableRemoveV2", "resource, Tin ->", shapes=unknown_shapes)
def LookupTableRemoveV2(table_handle: Value, keys: Value, *, context: Context) -> None:
    table = _table(context, writes=True)

    def remove(keys: ir.Array) -> None:
        for key in keys.ravel().tolist():
            table.items.pop(key, None)

    _run("table remove", remove, table.check_keys(keys))


def _read_lines(path: str, count: int) -> list[bytes]:
    """The first `count` lines, or all of them for -1."""
    try:
        lines = Path(path).read_bytes().replace(b"\r", b"").removesuffix(b"\n").split(b"\n")
    except OSError as error:
        raise HostError("NOT_FOUND", f"{path}; {error.strerror}") from None
    if len(lines) < count:
        raise ValueError(f"Invalid vocab_size in {path}: expected {count} but got {len(lines)}")
    lines = lines if count < 0 else lines[:count]
    if not all(lines):
        raise ValueError(f"Invalid content in {path}: line {lines.index(b'') + 1} is empty")
    return lines


@op(
    "InitializeTableFromTextFileV2",
    "resource, string ->",
    shapes=unknown_shapes,
    touches_files=True,
)
def InitializeTableFromTextFileV2(
    table_handle: Value,
    filename: Value,
    *,
    context: Context,
    key_index: int,
    value_index: int,
    vocab_size: int = -1,
    delimiter: str = "\t",
    offset: int = 0,
) -> None:
    table, between = _table(context), as_bytes(delimiter)

    def field(number: int, line: bytes, index: int, dtype: ir.DType) -> Any:
        if index == LINE_NUMBER:
            return number + offset
        columns = [line] if index == WHOLE_LINE else line.split(between)
        if index >= len(columns):
            raise ValueError(f"Invalid number of columns: line {number + 1} has no column {index}")
        text = columns[max(index, 0)]
        return text if dtype == ir.STRING else parse_number(text, dtype)

    def load(path: ir.Array) -> None:
        lines = enumerate(_read_lines(as_text(path.item()), vocab_size))
        table.fill(
            (field(*line, key_index, table.key_dtype), field(*line, value_index, table.value_dtype))
            for line in lines
        )

    _run("table load", load, scalar(filename, "filename"))
