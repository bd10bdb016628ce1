"""`tf.TensorArray`."""

from __future__ import annotations

import copy
from typing import Any, Self, cast

from graphc.graph import dtypes
from graphc.graph.conversion import constant_value, convert_to_tensor
from graphc.graph.graph import Graph, get_default_graph, name_scope
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Operation, Tensor
from graphc.ops.control import tensor_arrays as ops
from graphc.tf import arrays, math
from graphc.tf.basic import identity


class TensorArray:
    """A list of tensors, each written once. A write gives a new TensorArray to go on with."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """A copy is made with no arguments, and stays of its kind."""
        if cls is TensorArray and (args or kwargs) and get_default_graph().is_eager:
            from graphc.tf.control.eager_array import EagerTensorArray

            return cast("Self", super().__new__(EagerTensorArray))
        return super().__new__(cls)

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Tensor | None = None,
        flow: Tensor | None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if (handle is None) == (size is None) or (handle is None) != (flow is None):
            raise ValueError("A TensorArray needs either a size, or else a handle and a flow.")
        if (
            handle is not None
            and (dynamic_size, clear_after_read, tensor_array_name) != (None,) * 3
        ):
            raise ValueError("A TensorArray that is given a handle takes its settings from that.")
        self.dtype = dtypes.as_dtype(dtype).base_dtype
        self.dynamic_size = bool(dynamic_size)
        self._infer_shape = infer_shape
        # One list for all versions of the array, so that a write in a loop informs reads after it.
        self._shared_shape = [TensorShape(element_shape)]
        self._size = None if size is None or dynamic_size else constant_value(size)
        if handle is None or flow is None:
            handle, flow = self._create(
                size,
                dtype=self.dtype,
                element_shape=self.element_shape,
                dynamic_size=self.dynamic_size,
                clear_after_read=clear_after_read,
                identical_element_shapes=infer_shape,
                tensor_array_name=tensor_array_name,
                name=name or "TensorArray",
            )
        self.handle, self.flow = handle, flow

    def _create(self, size: Any, **options: Any) -> Any:
        """Its handle and its first flow."""
        return ops.TensorArrayV3(size, **options)

    @property
    def graph(self) -> Graph:
        return self.flow.graph

    @property
    def element_shape(self) -> TensorShape:
        return self._shared_shape[0]

    def with_flow(self, flow: Tensor) -> TensorArray:
        version = copy.copy(self)
        version.flow = flow
        return version

    def _learn_shape(self, shape: TensorShape) -> None:
        if not self.element_shape.is_compatible_with(shape):
            raise ValueError(
                f"Inconsistent shapes: saw {shape} but expected {self.element_shape}. "
                "With infer_shape=False, a TensorArray's elements may differ in shape."
            )
        if self._infer_shape:
            self._shared_shape[0] = self.element_shape.merge_with(shape)

    def _as_value(self, value: Any) -> Tensor:
        return convert_to_tensor(value, self.dtype, "value")

    def identity(self) -> TensorArray:
        return self.with_flow(identity(self.flow))

    def size(self, name: str | None = None) -> Tensor:
        return ops.TensorArraySizeV3(self.handle, self.flow, name=name)

    def close(self, name: str | None = None) -> Operation:
        return ops.TensorArrayCloseV3(self.handle, name=name)

    def grad(self, source: str, flow: Any = None, name: str | None = None) -> TensorArray:
        raise NotImplementedError(
            "TensorArray.grad: use tf.gradients, which needs no gradient array"
        )

    def read(self, index: Any, name: str | None = None) -> Tensor:
        value = ops.TensorArrayReadV3(self.handle, index, self.flow, dtype=self.dtype, name=name)
        value.set_shape(self.element_shape)
        return value

    def write(self, index: Any, value: Any, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArrayWrite", [self.handle]):
            value = self._as_value(value)
            self._learn_shape(value.shape)
            return self.with_flow(ops.TensorArrayWriteV3(self.handle, index, value, self.flow))

    def gather(self, indices: Any, name: str | None = None) -> Tensor:
        return ops.TensorArrayGatherV3(
            self.handle,
            indices,
            self.flow,
            dtype=self.dtype,
            element_shape=self.element_shape,
            name=name,
        )

    def scatter(self, indices: Any, value: Any, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArrayScatter", [self.handle]):
            value = self._as_value(value)
            self._learn_shape(value.shape.with_rank_at_least(1)[1:])
            return self.with_flow(ops.TensorArrayScatterV3(self.handle, indices, value, self.flow))

    def stack(self, name: str | None = None) -> Tensor:
        with name_scope(name, "TensorArrayStack", [self.handle]):
            value = self.gather(arrays.range(0, self.size()))
        value.set_shape(TensorShape([self._size]).concatenate(self.element_shape))
        return value

    def unstack(self, value: Any, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArrayUnstack", [self.handle]):
            value = self._as_value(value)
            return self.scatter(arrays.range(0, arrays.shape(value)[0]), value)

    def concat(self, name: str | None = None) -> Tensor:
        rest = self.element_shape[1:]
        return ops.TensorArrayConcatV3(
            self.handle, self.flow, dtype=self.dtype, element_shape_except0=rest, name=name
        )[0]

    def split(self, value: Any, lengths: Any, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArraySplit", [self.handle]):
            value, lengths = self._as_value(value), math.cast(lengths, dtypes.int64)
            known = constant_value(lengths)
            length = known.flat[0] if known is not None and len(set(known.flat)) == 1 else None
            if length is not None:
                self._learn_shape(TensorShape([length]).concatenate(value.shape[1:]))
            return self.with_flow(ops.TensorArraySplitV3(self.handle, value, lengths, self.flow))
