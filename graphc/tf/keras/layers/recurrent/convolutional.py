"""An LSTM over images, whose products are convolutions."""

from __future__ import annotations

from typing import Any

from graphc.graph.graph import Graph
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic
from graphc.tf.keras.backend import windows
from graphc.tf.keras.engine.layer import Layer
from graphc.tf.keras.engine.options import REQUIRED
from graphc.tf.keras.layers.recurrent.cells import LSTMCell
from graphc.tf.keras.layers.recurrent.standard import WithCell
from graphc.tf.keras.layers.recurrent.steps import blank_step
from graphc.tf.keras.layers.spatial import SpatialLayer
from graphc.tf.recurrent.sequences import transpose_batch_time


class ConvLSTM2DCell(LSTMCell, SpatialLayer):
    rank = 2
    _options = {
        "filters": REQUIRED,
        "kernel_size": REQUIRED,
        "strides": 1,
        "padding": "valid",
        "data_format": None,
        "dilation_rate": 1,
        **{
            key: x for key, x in LSTMCell._options.items() if key not in ("units", "implementation")
        },
    }

    def _check_options(self) -> None:
        self.units = self.filters
        SpatialLayer._check_options(self)
        super()._check_options()
        self._axis = 1 if self.data_format == "channels_first" else -1

    def build(self, input_shape: Any) -> None:
        self._build_kernels(self.kernel_size, self._fix_channels(input_shape))
        with Graph().as_default():
            shape = self.zeros_for(basic.placeholder(self.dtype or "float32", input_shape)).shape
        self.output_size, self.state_size = shape[1:], [shape[1:]] * 2

    def zeros_for(self, x: Tensor) -> Tensor:
        """A state for these inputs, whose sizes may be known only at run time."""
        kernel = arrays.zeros([*self.kernel.shape.as_list()[:-1], self.filters], x.dtype)
        return arrays.zeros_like(self._product(x, kernel, None, False))

    def _product(self, x: Tensor, kernel: Any, bias: Any, is_recurrent: bool) -> Tensor:
        strides, padding, rate = (
            (1, "same", 1) if is_recurrent else (self.strides, self.padding, self.dilation_rate)
        )
        y = windows.convolve(x, kernel, strides, padding, self.data_format, rate)
        return y if bias is None else windows.bias_add(y, bias, self.data_format)


class ConvLSTM2D(WithCell):
    _cell_type = ConvLSTM2DCell
    compute_output_shape = Layer.compute_output_shape

    def _argument_order(self) -> list[str]:
        order = [
            x
            for x in super()._argument_order()
            if "dropout" not in x and x not in ("return_state", "unroll")
        ]
        return [*order, "dropout", "recurrent_dropout"]

    def get_initial_state(self, inputs: Any) -> list[Any]:
        return [
            self.cell.zeros_for(
                blank_step(inputs if self.time_major else transpose_batch_time(inputs))
            )
        ] * 2
