"""Dense layers, embeddings, and masks."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.tensor import Tensor
from graphc.tf import math, nn
from graphc.tf.keras import regularizers
from graphc.tf.keras.backend import floatx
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


class Activation(StandardLayer):
    _options = {"activation": REQUIRED}
    supports_masking = True

    def call(self, inputs: Any) -> Tensor:
        return self.activation(inputs)


class ActivityRegularization(StandardLayer):
    _options = {"l1": 0.0, "l2": 0.0}
    supports_masking = True

    def _check_options(self) -> None:
        self.activity_regularizer = regularizers.L1L2(self.l1, self.l2)


class Masking(StandardLayer):
    """Masks the steps whose features all equal `mask_value`."""

    _options = {"mask_value": 0.0}
    supports_masking = True

    def compute_mask(self, inputs: Any, mask: Any = None) -> Tensor:
        return math.reduce_any(math.not_equal(inputs, self.mask_value), -1)

    def call(self, inputs: Any) -> Tensor:
        return inputs * math.cast(self.compute_mask(inputs)[..., None], inputs.dtype)


class Embedding(StandardLayer):
    _options = {
        "input_dim": REQUIRED,
        "output_dim": REQUIRED,
        **weight_options(embeddings="uniform"),
        "mask_zero": False,
        "input_length": None,
    }

    def _check_options(self) -> None:
        self._dtype = self.dtype or floatx()
        self.supports_masking = self.mask_zero
        if not hasattr(self, "_batch_input_shape"):
            self._batch_input_shape = (None, *structure.as_list(self.input_length))

    def build(self, input_shape: Any) -> None:
        self.embeddings = self._weight("embeddings", [self.input_dim, self.output_dim])
        self.built = True

    def compute_mask(self, inputs: Any, mask: Any = None) -> Tensor | None:
        return math.not_equal(inputs, 0) if self.mask_zero else None

    def call(self, inputs: Any) -> Tensor:
        is_index = inputs.dtype.base_dtype in (dtypes.int32, dtypes.int64)
        return nn.embedding_lookup(
            self.embeddings, inputs if is_index else math.cast(inputs, dtypes.int32)
        )
