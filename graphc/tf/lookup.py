"""`tf.lookup`, with the table functions that TensorFlow 1 keeps in `tf.contrib.lookup`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from graphc.graph import dtypes
from graphc.graph.collections import GraphKeys
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.dtypes import DType
from graphc.graph.graph import get_default_graph, init_scope, name_scope
from graphc.graph.sparse import SparseTensor, convert_to_tensor_or_sparse_tensor
from graphc.graph.tensor import Operation, Tensor
from graphc.ops.host import tables
from graphc.tf import arrays, basic, math, strings
from graphc.tf.arrays.arguments import cast, renamed


def tables_initializer(name: str = "init_all_tables") -> Operation:
    return basic.group(get_default_graph().get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


class TextFileIndex:
    WHOLE_LINE = tables.WHOLE_LINE
    LINE_NUMBER = tables.LINE_NUMBER


class HasherSpec(NamedTuple):
    hasher: str
    key: Any = None


FastHashSpec = HasherSpec("fasthash")


def StrongHashSpec(key: Any) -> HasherSpec:
    return HasherSpec("stronghash", key)


class KeyValueTensorInitializer:
    def __init__(
        self,
        keys: Any,
        values: Any,
        key_dtype: Any = None,
        value_dtype: Any = None,
        name: str | None = None,
    ) -> None:
        with init_scope():
            self._keys = convert_to_tensor(keys, key_dtype, "keys")
            self._values = convert_to_tensor(values, value_dtype, "values")
        self._keys.shape.assert_is_compatible_with(self._values.shape)
        self.key_dtype, self.value_dtype = (
            self._keys.dtype.base_dtype,
            self._values.dtype.base_dtype,
        )
        self._name = name or "key_value_init"

    def initialize(self, table: StaticHashTable) -> Operation:
        return tables.LookupTableImportV2(
            table.resource_handle, self._keys, self._values, name=self._name
        )


class TextFileInitializer:
    """An index is a column of each line, or one of `TextFileIndex`."""

    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
    ) -> None:
        self.key_dtype, self.value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)
        for index, dtype in [(key_index, self.key_dtype), (value_index, self.value_dtype)]:
            if index < TextFileIndex.WHOLE_LINE:
                raise ValueError(f"Invalid index {index}.")
            if index == TextFileIndex.LINE_NUMBER and dtype is not dtypes.int64:
                raise ValueError(f"Signature mismatch. Line numbers are int64, not {dtype.name}.")
        if not isinstance(filename, Tensor) and not filename:
            raise ValueError("Filename required for a table.")
        if vocab_size is not None and vocab_size <= 0:
            raise ValueError(f"Invalid vocab_size {vocab_size}.")
        self._filename = filename
        self._options: dict[str, Any] = {
            "key_index": key_index,
            "value_index": value_index,
            "vocab_size": vocab_size,
            "delimiter": delimiter,
            "name": name or "text_file_init",
        }

    def initialize(self, table: StaticHashTable) -> Operation:
        path = convert_to_tensor(self._filename, dtypes.string, "asset_filepath")
        if path is not self._filename:
            path.graph.add_to_collection(GraphKeys.ASSET_FILEPATHS, path)
        return tables.InitializeTableFromTextFileV2(table.resource_handle, path, **self._options)


def _map_keys(keys: Any, dtype: DType, find: Callable[[Tensor], Tensor]) -> Any:
    """`find` on dense keys, or on the values of sparse ones."""
    is_typed = hasattr(keys, "dtype") or hasattr(keys, "dense_shape")
    keys = convert_to_tensor_or_sparse_tensor(keys, None if is_typed else dtype, "keys")
    if keys.dtype.base_dtype is not dtype:
        raise TypeError(f"Signature mismatch. Keys must be dtype {dtype}, got {keys.dtype}.")
    return keys.with_values(find(keys.values)) if isinstance(keys, SparseTensor) else find(keys)


class _Table:
    def __init__(self, handle: Tensor, default_value: Tensor) -> None:
        self.resource_handle = handle
        self.default_value = default_value
        self.name = handle.op.name.rpartition("/")[2]
        self.key_dtype: DType = handle.op.get_attr("key_dtype")
        self.value_dtype: DType = handle.op.get_attr("value_dtype")

    def size(self, name: str | None = None) -> Tensor:
        return tables.LookupTableSizeV2(self.resource_handle, name=name or f"{self.name}_Size")

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        def find(keys: Tensor) -> Tensor:
            return tables.LookupTableFindV2(self.resource_handle, keys, self.default_value)

        with name_scope(name, f"{self.name}_Lookup", [self.resource_handle]):
            return _map_keys(keys, self.key_dtype, find)

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        keys, values = tables.LookupTableExportV2(
            self.resource_handle,
            Tkeys=self.key_dtype,
            Tvalues=self.value_dtype,
            name=name or f"{self.name}_Export",
        )
        return keys, values


class StaticHashTable(_Table):
    _shared_name = ""

    def __init__(self, initializer: Any, default_value: Any, name: str | None = None) -> None:
        with init_scope(), name_scope(name, "hash_table") as scope:
            default = convert_to_tensor(default_value, initializer.value_dtype, "default_value")
            default.shape.assert_has_rank(0)
            handle = tables.HashTableV2(
                key_dtype=initializer.key_dtype,
                value_dtype=initializer.value_dtype,
                shared_name=self._shared_name,
                name=scope,
            )
            super().__init__(handle, default)
            self.initializer = self.init = initializer.initialize(self)
        handle.graph.add_to_collection(GraphKeys.TABLE_INITIALIZERS, self.initializer)


HashTable = StaticHashTable


class MutableHashTable(_Table):
    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        name: str | None = "MutableHashTable",
        checkpoint: bool = True,
    ) -> None:
        types = {
            "key_dtype": dtypes.as_dtype(key_dtype),
            "value_dtype": dtypes.as_dtype(value_dtype),
        }
        with init_scope(), name_scope(name, "MutableHashTable") as scope:
            default = convert_to_tensor(default_value, value_dtype, "default_value")
            if default.shape.rank == 0:
                handle = tables.MutableHashTableV2(**types, name=scope)
            else:
                handle = tables.MutableHashTableOfTensorsV2(
                    **types, value_shape=default.shape, name=scope
                )
        super().__init__(handle, default)
        if checkpoint:
            handle.graph.add_to_collection(GraphKeys.SAVEABLE_OBJECTS, self)

    def insert(self, keys: Any, values: Any, name: str | None = None) -> Operation:
        with name_scope(name, f"{self.name}_lookup_table_insert", [self.resource_handle]):
            keys = convert_to_tensor(keys, self.key_dtype, "keys")
            values = convert_to_tensor(values, self.value_dtype, "values")
            return tables.LookupTableInsertV2(self.resource_handle, keys, values)

    def remove(self, keys: Any, name: str | None = None) -> Operation:
        with name_scope(name, f"{self.name}_lookup_table_remove", [self.resource_handle]):
            keys = convert_to_tensor(keys, self.key_dtype, "keys")
            return tables.LookupTableRemoveV2(self.resource_handle, keys)


class IdTableWithHashBuckets:
    """Keys that `table` lacks are hashed into further buckets, numbered after its own ids."""

    value_dtype = dtypes.int64

    def __init__(
        self,
        table: StaticHashTable | None,
        num_oov_buckets: int,
        hasher_spec: HasherSpec = FastHashSpec,
        name: str | None = None,
        key_dtype: Any = None,
    ) -> None:
        if num_oov_buckets < (table is None):
            raise ValueError(f"Invalid num_oov_buckets {num_oov_buckets}.")
        if table is not None and table.value_dtype is not dtypes.int64:
            raise TypeError(f"Invalid value dtype, expected int64 but got {table.value_dtype}.")
        own = dtypes.string if table is None else table.key_dtype
        self.key_dtype = dtypes.as_dtype(own if key_dtype is None else key_dtype)
        self.name = name or "string_to_id_table"
        self.initializer = self.init = basic.no_op() if table is None else table.initializer
        self._table, self._buckets, self._hasher = table, num_oov_buckets, hasher_spec

    def size(self, name: str | None = None) -> Tensor:
        with name_scope(name, f"{self.name}_Size"):
            own = arrays.zeros([], dtypes.int64) if self._table is None else self._table.size()
            return own + self._buckets

    def _hash(self, keys: Tensor) -> Tensor:
        texts = keys if keys.dtype.base_dtype is dtypes.string else strings.as_string(keys)
        if self._hasher.hasher == "stronghash":
            return strings.to_hash_bucket_strong(texts, self._buckets, self._hasher.key)
        hashes = {"fasthash": strings.to_hash_bucket_fast, "legacy": strings.to_hash_bucket}
        return hashes[self._hasher.hasher](texts, self._buckets)  # type: ignore[operator]

    def _find(self, keys: Tensor) -> Tensor:
        if self._table is None:
            return self._hash(keys)
        ids = self._table.lookup(cast(keys, self._table.key_dtype))
        if not self._buckets:
            return ids
        is_missing = math.equal(ids, self._table.default_value)
        return arrays.where(is_missing, self._hash(keys) + self._table.size(), ids)

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        with name_scope(name, f"{self.name}_Lookup", [keys]):
            return _map_keys(keys, self.key_dtype, self._find)


class StaticVocabularyTable(IdTableWithHashBuckets):
    def __init__(
        self,
        initializer: Any,
        num_oov_buckets: int,
        lookup_key_dtype: Any = None,
        name: str | None = None,
    ) -> None:
        if num_oov_buckets <= 0:
            raise ValueError("oov_buckets must be > 0.")
        table = None if initializer is None else StaticHashTable(initializer, -1, name)
        super().__init__(table, num_oov_buckets, name=name, key_dtype=lookup_key_dtype)


def _stored(key_dtype: Any) -> DType:
    """Tables hold integer keys as int64."""
    return dtypes.int64 if dtypes.as_dtype(key_dtype).is_integer else dtypes.string


def _positions(vocabulary: Tensor) -> Tensor:
    return arrays.range(arrays.size(vocabulary, out_type=dtypes.int64))


def index_table_from_tensor(
    vocabulary_list: Any = None,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    dtype: Any = dtypes.string,
    name: str | None = None,
    mapping: Any = None,
) -> IdTableWithHashBuckets:
    with init_scope(), name_scope(name, "string_to_index"):
        keys = convert_to_tensor(renamed("vocabulary_list", vocabulary_list, "mapping", mapping))
        if _stored(keys.dtype) is not _stored(dtype):
            raise ValueError(f"Expected {dtypes.as_dtype(dtype).name}, got {keys.dtype.name}.")
        initializer = KeyValueTensorInitializer(cast(keys, _stored(dtype)), _positions(keys))
        table = StaticHashTable(initializer, default_value)
        return IdTableWithHashBuckets(table, num_oov_buckets, hasher_spec, key_dtype=dtype)


def index_table_from_file(
    vocabulary_file: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    key_dtype: Any = dtypes.string,
    name: str | None = None,
    key_column_index: int = TextFileIndex.WHOLE_LINE,
    value_column_index: int = TextFileIndex.LINE_NUMBER,
    delimiter: str = "\t",
) -> IdTableWithHashBuckets:
    columns = _stored(key_dtype), key_column_index, dtypes.int64, value_column_index
    with name_scope(name, "string_to_index"):
        table = StaticHashTable(
            TextFileInitializer(vocabulary_file, *columns, vocab_size, delimiter), default_value
        )
        return IdTableWithHashBuckets(table, num_oov_buckets, hasher_spec, key_dtype=key_dtype)


def index_to_string_table_from_tensor(
    vocabulary_list: Any = None,
    default_value: str = "UNK",
    name: str | None = None,
    mapping: Any = None,
) -> StaticHashTable:
    with init_scope(), name_scope(name, "index_to_string"):
        texts = convert_to_tensor(
            renamed("vocabulary_list", vocabulary_list, "mapping", mapping), dtypes.string
        )
        return StaticHashTable(KeyValueTensorInitializer(_positions(texts), texts), default_value)


def index_to_string_table_from_file(
    vocabulary_file: Any,
    vocab_size: int | None = None,
    default_value: str = "UNK",
    name: str | None = None,
    key_column_index: int = TextFileIndex.LINE_NUMBER,
    value_column_index: int = TextFileIndex.WHOLE_LINE,
    delimiter: str = "\t",
) -> StaticHashTable:
    columns = dtypes.int64, key_column_index, dtypes.string, value_column_index
    with name_scope(name, "index_to_string"):
        return StaticHashTable(
            TextFileInitializer(vocabulary_file, *columns, vocab_size, delimiter), default_value
        )
