"""`tf.contrib.lookup`: `tf.lookup`, where a vocabulary is called `mapping`."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.tf import lookup
from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        "lookup": """FastHashSpec HasherSpec IdTableWithHashBuckets
            KeyValueTensorInitializer MutableHashTable StrongHashSpec TextFileIndex
            TextFileInitializer index_table_from_file index_to_string_table_from_file"""
    },
)


def index_table_from_tensor(
    mapping: Any,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: Any = lookup.FastHashSpec,
    dtype: Any = dtypes.string,
    name: str | None = None,
) -> Any:
    return lookup.index_table_from_tensor(
        mapping, num_oov_buckets, default_value, hasher_spec, dtype, name
    )


def index_to_string_table_from_tensor(
    mapping: Any, default_value: Any = "UNK", name: str | None = None
) -> Any:
    return lookup.index_to_string_table_from_tensor(mapping, default_value, name)


class HashTable(lookup.StaticHashTable):
    def __init__(
        self,
        initializer: Any,
        default_value: Any,
        shared_name: str | None = None,
        name: str | None = None,
    ) -> None:
        self._shared_name = shared_name or ""
        super().__init__(initializer, default_value, name)
