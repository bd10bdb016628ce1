"""The recurrent layers that make their own cell."""

from __future__ import annotations

from typing import Any, ClassVar

from graphc.tf.keras.engine.options import signature_of
from graphc.tf.keras.layers.recurrent import cells
from graphc.tf.keras.layers.recurrent.layer import FLAGS, RNN
from graphc.tf.keras.serialization import serialize_keras_object


class WithCell(RNN):
    """It takes its cell's options and then its own. The cell's are its attributes too."""

    _cell_type: ClassVar[type[cells.StandardCell]]
    # Options of the cell that this layer does not offer, and their values.
    _fixed: ClassVar[dict[str, Any]] = {}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        names, order = self._cell_options(), self._argument_order()
        given = {key: kwargs.pop(key) for key in order if key in kwargs}
        given = signature_of(dict.fromkeys(order)).bind(*args, **given).arguments
        own = {key: given.pop(key) for key in names if key in given}
        super().__init__(
            self._cell_type(**own, **self._fixed, dtype=kwargs.get("dtype")), **given, **kwargs
        )

    def _argument_order(self) -> list[str]:
        order = [*self._cell_options(), *FLAGS[:-1]]
        order.insert(order.index("kernel_constraint"), "activity_regularizer")
        return sorted(order, key=lambda name: name == "reset_after")

    def _cell_options(self) -> list[str]:
        return [name for name in self._cell_type._options if name not in self._fixed]

    def __getattr__(self, name: str) -> Any:
        if name not in self._cell_type._options:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.cell, name)

    def _cell_config(self) -> dict[str, Any]:
        config = self.cell.get_config()
        return {
            **{name: config[name] for name in self._cell_options()},
            "activity_regularizer": serialize_keras_object(self.activity_regularizer),
        }


class SimpleRNN(WithCell):
    _cell_type = cells.SimpleRNNCell


class GRU(WithCell):
    _cell_type = cells.GRUCell


class LSTM(WithCell):
    _cell_type = cells.LSTMCell


_CUDNN = {
    "activation": "tanh",
    "recurrent_activation": "sigmoid",
    "use_bias": True,
    "dropout": 0.0,
    "recurrent_dropout": 0.0,
    "implementation": 2,
}


class _CuDNNGRUCell(cells.GRUCell):
    def _make_bias(self) -> Any:
        return self._weight("bias", [6 * self.units])


class _CuDNNLSTMCell(cells.LSTMCell):
    _biases = 2


class CuDNNGRU(WithCell):
    _cell_type = _CuDNNGRUCell
    _fixed = {**_CUDNN, "reset_after": True}


class CuDNNLSTM(WithCell):
    _cell_type = _CuDNNLSTMCell
    _fixed = _CUDNN
