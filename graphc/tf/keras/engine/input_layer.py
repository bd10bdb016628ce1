"""Where a model's inputs come from."""

from __future__ import annotations

from typing import Any

from graphc.graph.shapes import TensorShape
from graphc.tf.keras.backend import settings, tensors
from graphc.tf.keras.engine.layer import Layer
from graphc.tf.keras.engine.nodes import Node


class InputLayer(Layer):
    def __init__(
        self,
        input_shape: Any = None,
        batch_size: int | None = None,
        dtype: Any = None,
        input_tensor: Any = None,
        sparse: bool = False,
        name: str | None = None,
        *,
        batch_input_shape: Any = None,
    ) -> None:
        if input_shape is not None:
            if batch_input_shape is not None:
                raise ValueError("Give an input either its shape or its batch shape, not both.")
            batch_input_shape = TensorShape([batch_size]).concatenate(input_shape)
        if dtype is None:
            dtype = settings.floatx() if input_tensor is None else input_tensor.dtype
        super().__init__(False, name or f"input_{settings.get_uid('input')}", dtype)
        if input_tensor is None:
            input_tensor = tensors.placeholder(
                TensorShape(batch_input_shape).sizes, None, self.dtype, sparse, self.name
            )
        self.built, self.sparse = True, tensors.is_sparse(input_tensor)
        self.is_placeholder = self.sparse or input_tensor.op.type == "Placeholder"
        self._batch_input_shape = input_tensor.shape.sizes
        Node(self, [input_tensor], [input_tensor], {})

    def get_config(self) -> dict[str, Any]:
        config = {"batch_input_shape": self._batch_input_shape, "dtype": self.dtype}
        return {**config, "sparse": self.sparse, "name": self.name}


def Input(
    shape: Any = None,
    batch_size: int | None = None,
    name: str | None = None,
    dtype: Any = None,
    sparse: bool = False,
    tensor: Any = None,
    *,
    batch_shape: Any = None,
) -> Any:
    if shape is None and batch_shape is None and tensor is None:
        raise ValueError("Input needs a `shape`, which leaves out the batch, or a `tensor`.")
    layer = InputLayer(
        shape, batch_size, dtype, tensor, sparse, name, batch_input_shape=batch_shape
    )
    return layer.output
