"""Dense layers, and those that apply a function."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.tensor import Tensor
from graphc.tf import math, nn
from graphc.tf.keras.engine.input_spec import InputSpec
from graphc.tf.keras.engine.options import REQUIRED, StandardLayer, weight_options


class Dense(StandardLayer):
    _options = {
        "units": REQUIRED,
        "activation": None,
        "use_bias": True,
        **weight_options(kernel="glorot_uniform", bias="zeros"),
    }
    supports_masking = True
    input_spec = InputSpec(min_ndim=2)

    def _check_options(self) -> None:
        self.units: int = int(self.units)

    def build(self, input_shape: Any) -> None:
        dtype = dtypes.as_dtype(self.dtype or "float32")
        if not (dtype.is_floating or dtype.is_complex):
            raise TypeError(f"Dense layer {self.name} needs floating-point input, not {dtype.name}")
        width = self._known_size(input_shape, -1)
        self.input_spec = InputSpec(min_ndim=2, axes={-1: width})
        self.kernel = self._weight("kernel", [width, self.units])
        self.bias = self._weight("bias", [self.units]) if self.use_bias else None
        self.built = True

    def call(self, inputs: Any) -> Tensor:
        rank = len(inputs.shape)
        inputs = math.cast(inputs, self.kernel.dtype.base_dtype)
        if rank == 2:
            y = math.matmul(inputs, self.kernel)
        else:
            y = math.tensordot(inputs, self.kernel, [[rank - 1], [0]])
            y.set_shape(inputs.shape[:-1].concatenate(self.units))
        return self.activation(nn.bias_add(y, self.bias) if self.use_bias else y)
