"""Normalising flows: a network shifts and scales each coordinate, given some of the others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, control, initializers, layers, math, nn
from graphc.tf.distributions.bijectors.base import Bijector
from graphc.tf.variables import make_template

# Gives a shift and the logarithm of a scale. Either may be None.
Network = Callable[..., tuple[Any, Any]]


def _moved(x: Tensor, shift: Any, log_scale: Any) -> Tensor:
    x = x if log_scale is None else x * math.exp(log_scale)
    return x if shift is None else x + shift


def _moved_back(y: Tensor, shift: Any, log_scale: Any) -> Tensor:
    y = y if shift is None else y - shift
    return y if log_scale is None else y * math.exp(-log_scale)


def _log_volume(x: Tensor, shift: Any, log_scale: Any) -> Tensor:
    return arrays.zeros([], x.dtype) if log_scale is None else math.reduce_sum(log_scale, -1)


def _length(x: Tensor) -> int:
    if (length := x.shape[-1].value) is None:
        raise ValueError(f"A flow needs the size of the last axis of {x}")
    return length


class RealNVP(Bijector):
    def __init__(
        self,
        num_masked: int,
        shift_and_log_scale_fn: Network,
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(None, is_constant_jacobian, validate_args, None, 1, 1, name or "real_nvp")
        self._kept, self._network = num_masked, shift_and_log_scale_fn

    def _coupled(self, use: Callable[..., Tensor], x: Tensor) -> Tensor:
        if not 0 < self._kept < _length(x):
            raise ValueError(f"num_masked must lie between 0 and {_length(x)}, not at {self._kept}")
        kept, rest = x[..., : self._kept], x[..., self._kept :]
        return use(rest, *self._network(kept, _length(rest)))

    def _forward(self, x: Tensor) -> Tensor:
        return arrays.concat([x[..., : self._kept], self._coupled(_moved, x)], -1)

    def _inverse(self, y: Tensor) -> Tensor:
        return arrays.concat([y[..., : self._kept], self._coupled(_moved_back, y)], -1)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self._coupled(_log_volume, x)


class MaskedAutoregressiveFlow(Bijector):
    def __init__(
        self,
        shift_and_log_scale_fn: Network,
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        unroll_loop: bool = False,
        name: str | None = None,
    ) -> None:
        """The loop is compiled, whatever `unroll_loop` says."""
        name = name or "masked_autoregressive_flow"
        super().__init__(None, is_constant_jacobian, validate_args, None, 1, 1, name)
        self._network = shift_and_log_scale_fn

    def _forward(self, x: Tensor) -> Tensor:
        """Each trip settles one more coordinate. The first makes the variables, outside the loop."""
        return control.while_loop(
            lambda trip, _: trip < arrays.shape(x)[-1],
            lambda trip, y: (trip + 1, _moved(x, *self._network(y))),
            (1, _moved(x, *self._network(arrays.zeros_like(x)))),
        )[1]

    def _inverse(self, y: Tensor) -> Tensor:
        return _moved_back(y, *self._network(y))

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return -_log_volume(y, *self._network(y))


def real_nvp_default_template(
    hidden_layers: Sequence[int],
    shift_only: bool = False,
    activation: Any = nn.relu,
    name: str | None = None,
    **kwargs: Any,
) -> Network:
    """As in TensorFlow, the variables' names do not depend on `name`."""

    def network(x: Tensor, units: int) -> tuple[Any, Any]:
        for width in hidden_layers:
            x = layers.dense(x, width, activation, **kwargs)
        x = layers.dense(x, units if shift_only else 2 * units, **kwargs)
        return (x, None) if shift_only else (x[..., :units], x[..., units:])

    return make_template("real_nvp_default_template", network)


def masked_dense(
    inputs: Tensor,
    units: int,
    num_blocks: Any = None,
    exclusive: bool = False,
    kernel_initializer: Any = None,
    reuse: Any = None,
    name: str | None = None,
    **kwargs: Any,
) -> Tensor:
    """A block of outputs sees the blocks of inputs before it and, unless `exclusive`, its own."""
    width = _length(inputs)
    block = np.arange(width)[:, None] // (width // num_blocks)
    first_reader = (block + exclusive) * (units // num_blocks)
    mask = ((block < num_blocks) & (np.arange(units) >= first_reader)).astype(inputs.dtype.numpy)
    start = kernel_initializer or initializers.glorot_normal()
    return layers.dense(
        inputs,
        units,
        kernel_initializer=lambda shape, dtype=None, partition_info=None: (
            start(shape, dtype) * mask
        ),
        kernel_constraint=lambda kernel: kernel * mask,
        name=name,
        reuse=reuse,
        **kwargs,
    )


def masked_autoregressive_default_template(
    hidden_layers: Sequence[int],
    shift_only: bool = False,
    activation: Any = nn.relu,
    log_scale_min_clip: float = -5.0,
    log_scale_max_clip: float = 3.0,
    log_scale_clip_gradient: bool = False,
    name: str | None = None,
    **kwargs: Any,
) -> Network:
    def network(x: Tensor) -> tuple[Any, Any]:
        length = _length(x)
        for depth, width in enumerate(hidden_layers):
            x = masked_dense(x, width, length, depth == 0, activation=activation, **kwargs)
        x = masked_dense(x, length if shift_only else 2 * length, length, **kwargs)
        if shift_only:
            return x, None
        shift, raw = x[..., ::2], x[..., 1::2]
        clipped = math.clip_by_value(raw, log_scale_min_clip, log_scale_max_clip)
        return shift, clipped if log_scale_clip_gradient else raw + basic.stop_gradient(
            clipped - raw
        )

    return make_template(name or "masked_autoregressive_default_template", network)
