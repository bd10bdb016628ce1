"""What an element of a dataset is made of. Each leaf travels as one tensor.

Elements nest in tuples and dicts. A list is a tensor's value, unlike in `tf.nest`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.shapes import TensorShape
from graphc.graph.sparse import SparseTensor, SparseTensorValue
from graphc.graph.tensor import Tensor
from graphc.ops.input import sparse


class TensorSpec:
    value_type: type = Tensor

    def __init__(self, shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> None:
        self.shape, self.dtype = TensorShape(shape), dtypes.as_dtype(dtype).base_dtype
        self.name = name

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> TensorSpec:
        return cls(tensor.shape, tensor.dtype, name)

    def with_shape(self, shape: Any) -> TensorSpec:
        return type(self)(shape, self.dtype)

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        other = spec_or_tensor
        return self.dtype == other.dtype and self.shape.is_compatible_with(other.shape)

    def __eq__(self, other: Any) -> bool:
        return type(self) is type(other) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"
        )

    @property
    def packed(self) -> TensorSpec:
        """That of the tensor that it travels as."""
        return self

    def pack(self, value: Any) -> Tensor:
        return value

    def unpack(self, tensor: Tensor) -> Any:
        return tensor

    def unpack_array(self, array: Any) -> Any:
        return array.copy() if array.ndim else array[()]


class SparseTensorSpec(TensorSpec):
    value_type = SparseTensor

    @property
    def packed(self) -> TensorSpec:
        return TensorSpec([3], dtypes.variant)

    def pack(self, value: Any) -> Tensor:
        return sparse.SerializeSparse(*value.components(), out_type=dtypes.variant)

    def unpack(self, tensor: Tensor) -> Any:
        indices, values, dense_shape = sparse.DeserializeSparse(tensor, dtype=self.dtype)
        indices.set_shape([None, self.shape.rank])
        dense_shape.set_shape([self.shape.rank])
        if self.shape.is_fully_defined():
            dense_shape = self.shape.as_list()
        return SparseTensor(indices, values, dense_shape)

    def unpack_array(self, array: Any) -> Any:
        return SparseTensorValue(*sparse.unpack(array))


def is_nested(value: Any) -> bool:
    return isinstance(value, tuple | Mapping) and not isinstance(value, SparseTensorValue)


def leaves(like: Any, nest: Any = ...) -> list[Any]:
    """The items of `nest` that stand where `like` has leaves; by default those leaves."""
    nest = like if nest is ... else nest
    if not is_nested(like):
        return [nest]
    is_alike = (
        isinstance(nest, Mapping) and set(nest) == set(like)
        if isinstance(like, Mapping)
        else isinstance(nest, tuple | list) and len(nest) == len(like)
    )
    if not is_alike:
        raise TypeError(f"Expected the structure of {like!r}, but got {nest!r}")
    pairs = zip(structure.children(like), structure.children(nest), strict=True)
    return [leaf for pair in pairs for leaf in leaves(*pair)]


def rebuild(like: Any, items: Iterable[Any]) -> Any:
    items = iter(items)
    if not is_nested(like):
        return next(items)
    return structure.rebuild(like, [rebuild(child, items) for child in structure.children(like)])


def map_leaves(function: Callable[..., Any], like: Any, *others: Any) -> Any:
    return rebuild(like, map(function, leaves(like), *(leaves(like, x) for x in others)))


def _normalize(value: Any) -> Any:
    if isinstance(value, SparseTensor | SparseTensorValue):
        return value if isinstance(value, SparseTensor) else SparseTensor(*value)
    return value if hasattr(value, "_type_spec") else convert_to_tensor(value, name="component")


def spec_of(value: Any) -> TensorSpec:
    if hasattr(value, "_type_spec"):
        return value._type_spec
    return (SparseTensorSpec if isinstance(value, SparseTensor) else TensorSpec).from_tensor(value)


def normalize(element: Any) -> Any:
    return map_leaves(_normalize, element)


def pack(element: Any) -> tuple[Any, list[Tensor]]:
    """The specs of `element`, and the tensors that it travels as."""
    element = normalize(element)
    specs = map_leaves(spec_of, element)
    return specs, [x.pack(y) for x, y in zip(leaves(specs), leaves(element), strict=True)]


def pack_rows(element: Any) -> tuple[Any, list[Tensor]]:
    """`pack` for the slices of `element` along axis 0, which the tensors have in front too."""
    element = normalize(element)
    whole = map_leaves(spec_of, element)
    count = TensorShape([None])
    for spec in leaves(whole):
        count = count.merge_with(spec.shape.with_rank_at_least(1)[:1])
    split = functools.partial(sparse.SerializeManySparse, out_type=dtypes.variant)
    rows = [x if isinstance(x, Tensor) else split(*x.components()) for x in leaves(element)]
    return map_leaves(lambda x: x.with_shape(x.shape[1:]), whole), rows


def unpack(specs: Any, tensors: Iterable[Tensor]) -> Any:
    return rebuild(specs, [x.unpack(y) for x, y in zip(leaves(specs), tensors, strict=True)])


def attributes(specs: Any) -> dict[str, Any]:
    packed = [x.packed for x in leaves(specs)]
    return {"output_types": [x.dtype for x in packed], "output_shapes": [x.shape for x in packed]}


def as_tuples(nest: Any) -> Any:
    """Programs often give types in lists."""
    return tuple(map(as_tuples, nest)) if isinstance(nest, list) else nest


def from_legacy(types: Any, shapes: Any = None, classes: Any = None) -> Any:
    types = as_tuples(types)
    shapes = map_leaves(lambda _: None, types) if shapes is None else shapes
    classes = map_leaves(lambda _: Tensor, types) if classes is None else classes

    def spec(dtype: Any, shape: Any, kind: type) -> TensorSpec:
        return (SparseTensorSpec if kind is SparseTensor else TensorSpec)(shape, dtype)

    return map_leaves(spec, types, shapes, classes)


def covering(first: Any, second: Any, what: str) -> Any:
    """Specs that the elements of both fit."""

    def cover(a: TensorSpec, b: TensorSpec) -> TensorSpec:
        if type(a) is not type(b) or a.dtype != b.dtype:
            raise TypeError(f"{what} have different types: {first} and {second}")
        return a.with_shape(a.shape.most_specific_compatible_shape(b.shape))

    return map_leaves(cover, first, second)


class HasElements:
    """The older spellings of `element_spec`."""

    element_spec: Any

    @property
    def output_types(self) -> Any:
        return map_leaves(lambda x: x.dtype, self.element_spec)

    @property
    def output_shapes(self) -> Any:
        return map_leaves(lambda x: x.shape, self.element_spec)

    @property
    def output_classes(self) -> Any:
        return map_leaves(lambda x: x.value_type, self.element_spec)
