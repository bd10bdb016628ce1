"""`tf.RaggedTensor`, and what fetching one gives."""

from __future__ import annotations

import functools
import itertools
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor, register_tensor_conversion_function
from graphc.graph.graph import name_scope
from graphc.graph.registry import OpDef, Overloading
from graphc.graph.shapes import TensorShape
from graphc.graph.sparse import SparseTensor
from graphc.graph.tensor import Tensor
from graphc.ops.host.ragged import RaggedTensorToSparse
from graphc.tf import arrays, math
from graphc.tf.ragged import rows


class _Nested:
    """`values` is cut into rows at `row_splits`, and may be ragged itself."""

    values: Any
    row_splits: Any
    dtype = property(lambda self: self.values.dtype)
    ragged_rank = property(lambda self: len(self.nested_row_splits))

    @property
    def flat_values(self) -> Any:
        return getattr(self.values, "flat_values", self.values)

    @property
    def nested_row_splits(self) -> tuple[Any, ...]:
        return self.row_splits, *getattr(self.values, "nested_row_splits", ())

    def to_list(self) -> list[Any]:
        items = np.asarray(self.flat_values).tolist()
        for splits in reversed(self.nested_row_splits):
            items = [items[start:end] for start, end in itertools.pairwise(np.asarray(splits))]
        return items


class RaggedTensorValue(_Nested):
    def __init__(self, values: Any, row_splits: Any) -> None:
        self.values, self.row_splits = values, row_splits

    @property
    def shape(self) -> tuple[int | None, ...]:
        return len(self.row_splits) - 1, None, *self.values.shape[1:]

    def __repr__(self) -> str:
        return f"<tf.RaggedTensorValue {self.to_list()}>"


def as_rows(value: Any) -> Any:
    """A tensor, ragged if `value` is."""
    if isinstance(value, RaggedTensorValue):
        return RaggedTensor(value.flat_values, *value.nested_row_splits)
    return value if isinstance(value, RaggedTensor) else convert_to_tensor(value)


def _late(path: str) -> Callable[..., Any]:
    """A method that is written in a module which imports this one."""
    return lambda *args: pkgutil.resolve_name(f"graphc.tf.ragged.{path}")(*args)


def _both_ways(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    return lambda x, y: function(x, y), lambda y, x: function(x, y)


class RaggedTensor(_Nested, Overloading):
    __array_priority__ = 100

    def __init__(self, values: Any, row_splits: Any, *inner_splits: Any) -> None:
        """Unchecked. Programs use the `from_` methods."""
        self.values = RaggedTensor(values, *inner_splits) if inner_splits else as_rows(values)
        self.row_splits = rows.as_partition(row_splits, "row_splits")
        if isinstance(self.values, RaggedTensor):
            self.values = self.values.with_row_splits_dtype(self.row_splits.dtype)
        self.values.shape.with_rank_at_least(1)

    @classmethod
    def from_row_splits(
        cls, values: Any, row_splits: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        with name_scope(name, "RaggedFromRowSplits", [row_splits]):
            values, splits = as_rows(values), rows.as_partition(row_splits, "row_splits")
            if validate:
                splits = rows.require(
                    splits,
                    "The rows of a RaggedTensor must be in order, and hold all of its values",
                    math.equal(splits[0], 0) & math.equal(splits[-1], rows.count(values, splits)),
                    rows.lengths_of(splits) >= 0,
                )
            return cls(values, splits)

    @classmethod
    def from_row_lengths(
        cls, values: Any, row_lengths: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        splits = rows.splits_of(rows.as_partition(row_lengths, "row_lengths"))
        return cls.from_row_splits(values, splits, name, validate)

    @classmethod
    def from_row_starts(
        cls, values: Any, row_starts: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        values, starts = as_rows(values), rows.as_partition(row_starts, "row_starts")
        splits = arrays.concat([starts, [rows.count(values, starts)]], 0)
        return cls.from_row_splits(values, splits, name, validate)

    @classmethod
    def from_row_limits(
        cls, values: Any, row_limits: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        splits = arrays.pad(rows.as_partition(row_limits, "row_limits"), [[1, 0]])
        return cls.from_row_splits(values, splits, name, validate)

    @classmethod
    def from_value_rowids(
        cls,
        values: Any,
        value_rowids: Any,
        nrows: Any = None,
        name: str | None = None,
        validate: bool = True,
    ) -> RaggedTensor:
        ids = rows.as_partition(value_rowids, "value_rowids")
        if validate:
            ids = rows.require(ids, "value_rowids must be sorted", ids[1:] >= ids[:-1])
        splits = rows.segment_ids_to_row_splits(ids, nrows)
        return cls.from_row_splits(values, splits, name, validate)

    @classmethod
    def from_nested_row_splits(
        cls,
        flat_values: Any,
        nested_row_splits: Any,
        name: str | None = None,
        validate: bool = True,
    ) -> Any:
        wrap = functools.partial(cls.from_row_splits, name=name, validate=validate)
        return functools.reduce(wrap, reversed(nested_row_splits), flat_values)

    @classmethod
    def from_nested_row_lengths(
        cls,
        flat_values: Any,
        nested_row_lengths: Any,
        name: str | None = None,
        validate: bool = True,
    ) -> Any:
        wrap = functools.partial(cls.from_row_lengths, name=name, validate=validate)
        return functools.reduce(wrap, reversed(nested_row_lengths), flat_values)

    @classmethod
    def from_tensor(
        cls,
        tensor: Any,
        lengths: Any = None,
        padding: Any = None,
        ragged_rank: int = 1,
        name: str | None = None,
        row_splits_dtype: Any = dtypes.int64,
    ) -> RaggedTensor:
        """`lengths` and `padding` shorten the rows of the last ragged axis."""
        if lengths is not None and padding is not None:
            raise ValueError("from_tensor takes lengths or padding, but not both")
        with name_scope(name, "RaggedFromTensor", [tensor]):
            x = convert_to_tensor(tensor)
            x.shape.with_rank_at_least(max(ragged_rank, 1) + 1)
            shape = arrays.shape(x, out_type=row_splits_dtype)
            flat = arrays.reshape(x, arrays.concat([[shape[0] * shape[1]], shape[2:]], 0))
            flat.set_shape(TensorShape([None]).concatenate(x.shape[2:]))
            splits = rows.numbers(shape[0] + 1) * shape[1]
            if ragged_rank > 1:
                inner = cls.from_tensor(flat, lengths, padding, ragged_rank - 1, None, splits.dtype)
                return cls(inner, splits)
            if padding is not None:
                is_data = math.reduce_any(math.not_equal(x, padding), list(range(2, len(x.shape))))
                ends = math.cast(is_data, splits.dtype) * (rows.numbers(shape[1]) + 1)
                lengths = math.reduce_max(ends, 1)
            if lengths is None:
                return cls(flat, splits)
            lengths = math.cast(rows.as_partition(lengths, "lengths"), splits.dtype)
            kept, splits = rows.runs(splits[:-1], math.clip_by_value(lengths, 0, shape[1]))
            return cls(arrays.gather(flat, kept), splits)

    @classmethod
    def from_sparse(
        cls, st_input: Any, name: str | None = None, row_splits_dtype: Any = dtypes.int64
    ) -> RaggedTensor:
        with name_scope(name, "RaggedFromSparse", [st_input]):
            x = SparseTensor.from_value(st_input)
            x.shape.assert_has_rank(2)
            splits = cls.from_value_rowids(x.values, x.indices[:, 0], x.dense_shape[0]).row_splits
            is_packed = math.equal(rows.places_of(splits)[1], x.indices[:, 1])
            splits = rows.require(splits, "SparseTensor is not right-ragged", is_packed)
            return cls(x.values, math.cast(splits, row_splits_dtype))

    @property
    def shape(self) -> TensorShape:
        return TensorShape([self.row_splits.shape[0] - 1, None]).concatenate(self.values.shape[1:])

    def nrows(self, out_type: Any = None, name: str | None = None) -> Tensor:
        return math.cast(rows.count(self, self.row_splits), out_type or self.row_splits.dtype, name)

    def row_starts(self, name: str | None = None) -> Tensor:
        return self.row_splits[:-1]

    def row_limits(self, name: str | None = None) -> Tensor:
        return self.row_splits[1:]

    def row_lengths(self, axis: int = 1, name: str | None = None) -> Any:
        axis = range(len(self.shape))[axis]
        if axis < 2:
            return rows.lengths_of(self.row_splits) if axis else self.nrows()
        if isinstance(self.values, RaggedTensor):
            return self.with_values(self.values.row_lengths(axis - 1))
        shape = arrays.shape(self.values, out_type=self.row_splits.dtype)
        return self.with_values(arrays.fill(shape[: axis - 1], shape[axis - 1]))

    def nested_row_lengths(self, name: str | None = None) -> tuple[Tensor, ...]:
        return tuple(map(rows.lengths_of, self.nested_row_splits))

    def value_rowids(self, name: str | None = None) -> Tensor:
        return rows.row_splits_to_segment_ids(self.row_splits, name)

    def nested_value_rowids(self, name: str | None = None) -> tuple[Tensor, ...]:
        return tuple(map(rows.row_splits_to_segment_ids, self.nested_row_splits))

    def bounding_shape(
        self, axis: Any = None, name: str | None = None, out_type: Any = None
    ) -> Any:
        longest = [math.maximum(math.reduce_max(x), 0) for x in self.nested_row_lengths()]
        inner = arrays.shape(self.flat_values, out_type=self.row_splits.dtype)[1:]
        shape = math.cast(
            arrays.concat([[self.nrows(), *longest], inner], 0), out_type or inner.dtype
        )
        return shape if axis is None else arrays.gather(shape, axis, name=name)

    def with_values(self, new_values: Any) -> RaggedTensor:
        return RaggedTensor(new_values, self.row_splits)

    def with_flat_values(self, new_values: Any) -> RaggedTensor:
        return RaggedTensor(new_values, *self.nested_row_splits)

    def with_row_splits_dtype(self, dtype: Any) -> RaggedTensor:
        if dtype == self.row_splits.dtype:
            return self
        return RaggedTensor(self.values, math.cast(self.row_splits, dtype))

    def to_tensor(self, default_value: Any = None, name: str | None = None) -> Tensor:
        with name_scope(name, "RaggedToTensor", self.components()):
            values = self.values.to_tensor(default_value) if self.ragged_rank > 1 else self.values
            if default_value is None:
                default_value = arrays.zeros([], self.dtype)
            shape = arrays.concat([[1], arrays.shape(values)[1:]], 0)
            blank = arrays.broadcast_to(convert_to_tensor(default_value, self.dtype), shape)
            places = self.row_starts()[:, None] + rows.numbers(self.bounding_shape(1))
            places = arrays.where_v2(places < self.row_limits()[:, None], places + 1, 0)
            dense = arrays.gather(arrays.concat([blank, values], 0), places)
            dense.set_shape(self.shape)
            return dense

    def to_sparse(self, name: str | None = None) -> SparseTensor:
        parts = RaggedTensorToSparse(self.nested_row_splits, self.flat_values, name=name)
        return SparseTensor(*parts)

    def components(self) -> Sequence[Tensor]:
        return self.flat_values, *self.nested_row_splits

    def from_values(self, values: Sequence[Any]) -> RaggedTensorValue:
        return functools.reduce(RaggedTensorValue, reversed(values[1:]), values[0])

    def to_values(self, fed: Any) -> Sequence[Any]:
        if not isinstance(fed, RaggedTensorValue) or fed.ragged_rank != self.ragged_rank:
            raise TypeError(
                f"{self} takes a tf.ragged.constant_value of ragged rank {self.ragged_rank}"
            )
        return fed.flat_values, *fed.nested_row_splits

    def apply_op(self, op: OpDef, inputs: Sequence[Any], name: str | None, attributes: Any) -> Any:
        return _late("overloads:apply")(op, inputs, name, attributes)

    def __bool__(self) -> bool:
        raise TypeError("A RaggedTensor has no truth value.")

    def __iter__(self) -> Any:
        return map(self.__getitem__, range(int(self.row_splits.shape[0]) - 1))

    def __repr__(self) -> str:
        if self.flat_values.is_value:
            return f"<tf.RaggedTensor {self.to_list()}>"
        return f"tf.RaggedTensor(values={self.values}, row_splits={self.row_splits})"

    __getitem__ = _late("slicing:sliced")
    __add__, __radd__ = _both_ways(math.add)
    __sub__, __rsub__ = _both_ways(math.subtract)
    __mul__, __rmul__ = _both_ways(math.multiply)
    __truediv__, __rtruediv__ = _both_ways(math.truediv)
    __floordiv__, __rfloordiv__ = _both_ways(math.floordiv)
    __mod__, __rmod__ = _both_ways(math.floormod)
    __pow__, __rpow__ = _both_ways(math.pow)
    __and__, __rand__ = _both_ways(math.logical_and)
    __or__, __ror__ = _both_ways(math.logical_or)
    __lt__, __gt__ = _both_ways(math.less)
    __le__, __ge__ = _both_ways(math.less_equal)
    __neg__, __abs__, __invert__ = math.negative, math.abs, math.logical_not


def _refuse(value: RaggedTensor, **_: Any) -> Tensor:
    raise TypeError("A RaggedTensor is not a Tensor. Use to_tensor() or tf.ragged.map_flat_values.")


register_tensor_conversion_function(RaggedTensor, _refuse)
