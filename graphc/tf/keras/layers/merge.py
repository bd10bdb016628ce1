"""Layers that make one tensor of several."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from graphc.graph import dtypes
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, nn
from graphc.tf.keras.backend import arithmetic, tensors
from graphc.tf.keras.engine.options import REQUIRED, StandardLayer


class _Merge(StandardLayer):
    supports_masking = True
    _takes_two = False

    def call(self, inputs: Any) -> Tensor:
        is_list = isinstance(inputs, list | tuple)
        if not is_list or len(inputs) < 2 or (self._takes_two and len(inputs) > 2):
            count = "exactly" if self._takes_two else "at least"
            raise ValueError(f"Layer {self.name} takes a list of {count} 2 inputs, not {inputs}")
        return self._merge(list(inputs))

    def _merge(self, inputs: list[Any]) -> Tensor:
        """An input of lower rank gains axes after the batch."""
        most = max(x.shape.rank or 0 for x in inputs)
        for at, x in enumerate(inputs):
            if x.shape.rank and x.shape.rank < most:
                inputs[at] = x[(slice(None), *[None] * (most - x.shape.rank))]
        return self._merge_function(inputs)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        masks = [x for x in mask or () if x is not None]
        return functools.reduce(math.logical_and, masks) if masks else None


def _folding(op: Callable[[Any, Any], Tensor]) -> Callable[[Any, list[Any]], Tensor]:
    return lambda self, inputs: functools.reduce(op, inputs)


class Add(_Merge):
    _merge_function = _folding(math.add)


class Subtract(_Merge):
    _merge_function = _folding(math.subtract)
    _takes_two = True


class Multiply(_Merge):
    _merge_function = _folding(math.multiply)


class Maximum(_Merge):
    _merge_function = _folding(math.maximum)


class Minimum(_Merge):
    _merge_function = _folding(math.minimum)


class Average(_Merge):
    def _merge_function(self, inputs: list[Any]) -> Tensor:
        return functools.reduce(math.add, inputs) / len(inputs)


class Concatenate(_Merge):
    _options = {"axis": -1}

    def _merge(self, inputs: list[Any]) -> Tensor:
        return tensors.concatenate(inputs, self.axis)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        if all(x is None for x in mask or ()):
            return None
        spread = []
        for x, own in zip(inputs, mask, strict=True):
            full = arrays.ones_like(x, dtypes.bool)
            spread.append(
                full
                if own is None
                else full & (own[..., None] if own.shape.rank < x.shape.rank else own)
            )
        return math.reduce_all(arrays.concat(spread, self.axis), -1)


class Dot(_Merge):
    _options = {"axes": REQUIRED, "normalize": False}
    _takes_two = True

    def _merge(self, inputs: list[Any]) -> Tensor:
        axes = [self.axes] * 2 if isinstance(self.axes, int) else self.axes
        x, y = map(nn.l2_normalize, inputs, axes) if self.normalize else inputs
        return arithmetic.batch_dot(x, y, axes)

    def compute_mask(self, inputs: Any, mask: Any = None) -> None:
        return None


def _as_function(layer: type[_Merge]) -> Callable[..., Tensor]:
    return lambda inputs, *args, **kwargs: layer(*args, **kwargs)(inputs)


add, subtract, multiply, average = map(_as_function, [Add, Subtract, Multiply, Average])
maximum, minimum, concatenate, dot = map(_as_function, [Maximum, Minimum, Concatenate, Dot])
