"""A TensorArray under eager execution: a Python list, which each write changes in place."""

from __future__ import annotations

from typing import Any, Self

from graphc.graph import errors
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor, user_line
from graphc.tf import arrays, basic
from graphc.tf.control.tensor_array import TensorArray


def _error(kind: type[errors.OpError], message: str) -> errors.OpError:
    file, line = user_line()
    return kind(None, None, f"{message} ({file}:{line})")


class EagerTensorArray(TensorArray):
    def _create(self, size: Any, **options: Any) -> tuple[Any, Tensor]:
        self._items: list[Tensor | None] = [None] * int(size)
        return None, basic.constant(0.0)

    def with_flow(self, flow: Tensor) -> Self:
        return self

    def size(self, name: str | None = None) -> Tensor:
        return basic.constant(len(self._items))

    def close(self, name: str | None = None) -> Any:
        self._items.clear()

    def _place(self, index: Any, may_grow: bool) -> int:
        if (index := int(index)) < 0 or (index >= len(self._items) and not may_grow):
            message = f"The index {index} is outside a TensorArray of size {len(self._items)}"
            raise _error(errors.OutOfRangeError, message)
        self._items += [None] * (index + 1 - len(self._items))
        return int(index)

    def read(self, index: Any, name: str | None = None) -> Tensor:
        if (item := self._items[self._place(index, False)]) is not None:
            return item
        if not self.element_shape.is_fully_defined():
            message = (
                f"The element {int(index)} of a TensorArray is unwritten, and has no known shape"
            )
            raise _error(errors.InvalidArgumentError, message)
        return arrays.zeros(self.element_shape, self.dtype)

    def write(self, index: Any, value: Any, name: str | None = None) -> Self:
        value = self._as_value(value)
        self._learn_shape(value.shape)
        self._items[self._place(index, self.dynamic_size)] = value
        return self

    def gather(self, indices: Any, name: str | None = None) -> Tensor:
        if not len(indices):
            shape = TensorShape([0]).concatenate(self.element_shape.sizes or ())
            return arrays.zeros([size or 0 for size in shape.as_list()], self.dtype)
        return arrays.stack([self.read(index) for index in indices])

    def _write_all(self, indices: Any, values: Any) -> Self:
        for index, value in zip(indices, values, strict=True):
            self.write(index, value)
        return self

    def scatter(self, indices: Any, value: Any, name: str | None = None) -> Self:
        value = self._as_value(value)
        self._learn_shape(value.shape[1:])
        return self._write_all(indices, arrays.unstack(value) if len(indices) else ())

    def stack(self, name: str | None = None) -> Tensor:
        return self.gather(range(len(self._items)))

    def unstack(self, value: Any, name: str | None = None) -> Self:
        value = self._as_value(value)
        return self.scatter(range(value.shape.as_list()[0]), value)

    def concat(self, name: str | None = None) -> Tensor:
        return arrays.concat([self.read(index) for index in range(len(self._items))], 0)

    def split(self, value: Any, lengths: Any, name: str | None = None) -> Self:
        sizes = [int(length) for length in lengths]
        return self._write_all(range(len(sizes)), arrays.split(self._as_value(value), sizes))
