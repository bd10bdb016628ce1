"""Variables that are stored in parts along one axis, and the rules that choose how many."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from math import ceil, prod
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import register_tensor_conversion_function
from graphc.graph.graph import name_scope
from graphc.graph.operators import Operators
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.graph.variable import SaveSliceInfo, Variable
from graphc.tf import arrays

__all__ = [
    "fixed_size_partitioner",
    "min_max_variable_partitioner",
    "variable_axis_size_partitioner",
]

Partitioner = Callable[..., list[int]]


def slices_of(name: str, shape: list[int], counts: Sequence[int]) -> list[SaveSliceInfo]:
    """`counts` has the number of parts along each axis. The first parts take the odd rows."""
    split = [axis for axis, count in enumerate(counts) if count != 1]
    if len(counts) != len(shape) or len(split) > 1 or min(counts) < 1:
        raise ValueError(f"The partitioner of {name} must split one axis of {shape}, not {counts}")
    axis = split[0] if split else 0
    least, odd = divmod(shape[axis], counts[axis])
    sizes = [least + (part < odd) for part in range(counts[axis])]

    def changed(others: list[int], value: int) -> list[int]:
        return [*others[:axis], value, *others[axis + 1 :]]

    return [
        SaveSliceInfo(name, shape, changed([0] * len(shape), start), changed(shape, size))
        for start, size in zip(itertools.accumulate(sizes, initial=0), sizes, strict=False)
    ]


def part_of(value: Any, part: Any) -> Tensor:
    return arrays.slice(value, part.var_offset, part.var_shape)


class PartitionedVariable(Operators):
    """As a tensor it is its parts joined. The collections hold the parts."""

    def __init__(self, name: str, shape: Any, parts: list[Variable], counts: Sequence[int]) -> None:
        self.name, self.shape = name, TensorShape(shape)
        self.dtype, self.graph = parts[0].dtype.base_dtype, parts[0].graph
        self._parts, self._counts = parts, list(counts)

    def __iter__(self) -> Iterator[Variable]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def get_shape(self) -> TensorShape:
        return self.shape

    def _get_variable_list(self) -> list[Variable]:
        return self._parts

    def _get_partitions(self) -> list[int]:
        return self._counts

    def as_tensor(self) -> Tensor:
        with name_scope(self.name, values=self._parts) as scope:
            return arrays.concat(self._parts, self._counts.index(max(self._counts)), name=scope)

    def _update(self, method: str, value: Any, *args: Any, **kwargs: Any) -> list[Any]:
        given = value if isinstance(value, list | PartitionedVariable) else None
        values = given or [part_of(value, x._save_slice_info) for x in self]
        return [getattr(x, method)(y, *args, **kwargs) for x, y in zip(self, values, strict=True)]

    def assign(self, value: Any, *args: Any, **kwargs: Any) -> list[Any]:
        """`value` is the whole, or a list with a value for each part."""
        return self._update("assign", value, *args, **kwargs)

    def assign_add(self, value: Any, *args: Any, **kwargs: Any) -> list[Any]:
        return self._update("assign_add", value, *args, **kwargs)

    def assign_sub(self, value: Any, *args: Any, **kwargs: Any) -> list[Any]:
        return self._update("assign_sub", value, *args, **kwargs)


register_tensor_conversion_function(PartitionedVariable, lambda whole, **_: whole.as_tensor())


def parts_of(variable: Any) -> list[Any]:
    return list(variable) if isinstance(variable, PartitionedVariable) else [variable]


def _along(axis: int, count: Callable[[int, int], int], string_bytes: int = 0) -> Partitioner:
    """`count` takes the size of the axis, and the bytes for each position along it."""

    def partitioner(shape: Any, dtype: Any = dtypes.float32) -> list[int]:
        sizes, dtype = TensorShape(shape).as_list(), dtypes.as_dtype(dtype).base_dtype
        element = string_bytes if dtype is dtypes.string else dtype.size
        counts = [1] * len(sizes)
        wanted = count(sizes[axis], prod(sizes) // max(sizes[axis], 1) * element)
        counts[axis] = max(1, min(wanted, sizes[axis]))
        return counts

    return partitioner


def fixed_size_partitioner(num_shards: int, axis: int = 0) -> Partitioner:
    return _along(axis, lambda size, row_bytes: num_shards)


def variable_axis_size_partitioner(
    max_shard_bytes: int,
    axis: int = 0,
    bytes_per_string_element: int = 16,
    max_shards: int | None = None,
) -> Partitioner:
    if max_shard_bytes < 1 or (max_shards is not None and max_shards < 1):
        raise ValueError("max_shard_bytes and max_shards must be positive.")

    def count(size: int, row_bytes: int) -> int:
        return min(ceil(size / max(1, max_shard_bytes // max(row_bytes, 1))), max_shards or size)

    return _along(axis, count, bytes_per_string_element)


def min_max_variable_partitioner(
    max_partitions: int = 1,
    axis: int = 0,
    min_slice_size: int = 256 << 10,
    bytes_per_string_element: int = 16,
) -> Partitioner:
    def count(size: int, row_bytes: int) -> int:
        return min(ceil(size * row_bytes / min_slice_size), max_partitions)

    return _along(axis, count, bytes_per_string_element)
