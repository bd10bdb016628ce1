"""`tf.TensorShape` and `tf.Dimension`: what is known of a shape while the graph is built."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, overload

from graphc.graph.messages import CONVERTERS
from graphc.graph.operators import Operators


def has_index(value: Any) -> bool:
    """A tensor has the method too, but is to be computed with as a tensor."""
    return hasattr(value, "__index__") and not isinstance(value, Operators)


def _arithmetic(
    function: Callable[[int, int], int], reflected: bool = False
) -> Callable[[Dimension, Any], Dimension]:
    def method(self: Dimension, other: Any) -> Any:
        if isinstance(other, float) and other.is_integer():
            other = int(other)
        if other is not None and not has_index(other):
            return NotImplemented
        a, b = self.value, dimension_value(other)
        if a is None or b is None:
            return Dimension(None)
        return Dimension(function(b, a) if reflected else function(a, b))

    return method


def _comparison(function: Callable[[Any, Any], bool]) -> Callable[[Dimension, Any], Any]:
    def method(self: Dimension, other: Any) -> Any:
        other = dimension_value(other)
        if not isinstance(other, float | None) and not has_index(other):
            return NotImplemented
        return None if self.value is None or other is None else function(self.value, other)

    return method


def dimension_value(dimension: Any) -> Any:
    return dimension.value if isinstance(dimension, Dimension) else dimension


class Dimension:
    """One size, or None. Arithmetic and comparisons with an unknown size are unknown."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        value = dimension_value(value)
        self.value: int | None = None if value is None else int(value)
        if self.value is not None and not isinstance(value, str) and self.value != value:
            raise ValueError(f"Ambiguous dimension: {value}")
        if self.value is not None and self.value < 0:
            raise ValueError(f"Dimension {self.value} must be >= 0")

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __floordiv__, __rfloordiv__ = (
        _arithmetic(operator.floordiv),
        _arithmetic(operator.floordiv, True),
    )
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, True)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)

    def __hash__(self) -> int:
        return hash(self.value)

    def __index__(self) -> int:
        if self.value is None:
            raise TypeError("This size is not known until the graph runs; use tf.shape.")
        return self.value

    def __bool__(self) -> bool:
        return bool(self.value)

    def __repr__(self) -> str:
        return f"Dimension({self.value})"

    def __str__(self) -> str:
        return "?" if self.value is None else str(self.value)

    def is_compatible_with(self, other: Any) -> bool:
        return (self != other) is not True

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"Dimensions {self} and {other} are not compatible")

    def merge_with(self, other: Any) -> Dimension:
        self.assert_is_compatible_with(other)
        return Dimension(other if self.value is None else self)


class TensorShape:
    """`sizes` is None for an unknown rank, and holds None for each unknown size."""

    __slots__ = ("sizes",)

    def __init__(self, dims: Any) -> None:
        self.sizes: tuple[int | None, ...] | None
        if dims is None or isinstance(dims, TensorShape):
            self.sizes = None if dims is None else dims.sizes
        elif hasattr(dims, "unknown_rank"):  # a TensorShapeProto
            known = tuple(None if dim.size < 0 else dim.size for dim in dims.dim)
            self.sizes = None if dims.unknown_rank else known
        else:
            items = dims if hasattr(dims, "__iter__") else [dims]
            self.sizes = tuple(
                n if type(n) is int and n >= 0 else Dimension(n).value for n in items
            )

    def _known(self, action: str) -> tuple[int | None, ...]:
        if self.sizes is None:
            raise ValueError(f"Cannot {action} a shape with unknown rank.")
        return self.sizes

    @property
    def rank(self) -> int | None:
        return None if self.sizes is None else len(self.sizes)

    ndims = rank

    @property
    def dims(self) -> list[Dimension] | None:
        return None if self.sizes is None else list(self)

    _dims = dims  # Keras 2.2 reads this.

    def as_list(self) -> list[Any]:
        return list(self._known("list"))

    def as_proto(self) -> Any:
        return CONVERTERS["shape_proto"](self)

    def is_fully_defined(self) -> bool:
        return self.sizes is not None and None not in self.sizes

    def num_elements(self) -> int | None:
        return math.prod(self.as_list()) if self.is_fully_defined() else None

    def __len__(self) -> int:
        return len(self._known("take the length of"))

    def __iter__(self) -> Iterator[Dimension]:
        return map(Dimension, self._known("iterate over"))

    def __bool__(self) -> bool:
        return self.sizes is not None

    @overload
    def __getitem__(self, key: int) -> Dimension: ...
    @overload
    def __getitem__(self, key: slice) -> TensorShape: ...
    def __getitem__(self, key: int | slice) -> Dimension | TensorShape:
        if not isinstance(key, slice):
            return Dimension(None if self.sizes is None else self.sizes[key])
        if self.sizes is not None:
            return TensorShape(self.sizes[key])
        start = key.start or 0
        counted = key.stop is not None and min(start, key.stop) >= 0
        return unknown_shape(len(range(key.stop)[key]) if counted else None)

    def __eq__(self, other: object) -> bool:
        try:
            return self.sizes == TensorShape(other).sizes
        except (TypeError, ValueError):
            return False

    def __hash__(self) -> int:
        return hash(self.sizes)

    def concatenate(self, other: Any) -> TensorShape:
        more = TensorShape(other).sizes
        return TensorShape(None if self.sizes is None or more is None else self.sizes + more)

    __add__ = concatenate

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def is_compatible_with(self, other: Any) -> bool:
        a, b = self.sizes, TensorShape(other).sizes
        if a is None or b is None:
            return True
        return len(a) == len(b) and all(x == y or None in (x, y) for x, y in zip(a, b, strict=True))

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"Shapes {self} and {TensorShape(other)} are incompatible")

    def merge_with(self, other: Any) -> TensorShape:
        self.assert_is_compatible_with(other)
        a, b = self.sizes, TensorShape(other).sizes
        if a is None or b is None:
            return TensorShape(b if a is None else a)
        return TensorShape([y if x is None else x for x, y in zip(a, b, strict=True)])

    def most_specific_compatible_shape(self, other: Any) -> TensorShape:
        a, b = self.sizes, TensorShape(other).sizes
        if a is None or b is None or len(a) != len(b):
            return TensorShape(None)
        return TensorShape([x if x == y else None for x, y in zip(a, b, strict=True)])

    def assert_has_rank(self, rank: int) -> None:
        if self.rank not in (None, rank):
            raise ValueError(f"Shape {self} must have rank {rank}")

    def assert_same_rank(self, other: Any) -> None:
        if (rank := TensorShape(other).rank) is not None:
            self.assert_has_rank(rank)

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ValueError(f"Shape {self} is not fully defined")

    def with_rank(self, rank: int) -> TensorShape:
        self.assert_has_rank(rank)
        return self.merge_with(unknown_shape(rank))

    def with_rank_at_least(self, rank: int) -> TensorShape:
        if self.rank is not None and self.rank < rank:
            raise ValueError(f"Shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        if self.rank is not None and self.rank > rank:
            raise ValueError(f"Shape {self} must have rank at most {rank}")
        return self

    def __repr__(self) -> str:
        return f"TensorShape({self.dims})"

    def __str__(self) -> str:
        if self.sizes is None:
            return "<unknown>"
        return f"({', '.join(map(str, self))}{',' * (len(self) == 1)})"


def unknown_shape(rank: int | None = None) -> TensorShape:
    return TensorShape(None if rank is None else [None] * rank)
