"""What a layer requires of its inputs."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.shapes import TensorShape, dimension_value


@dataclasses.dataclass
class InputSpec:
    """`axes` maps an axis to its size. None, anywhere, allows anything."""

    dtype: Any = None
    shape: Any = None
    ndim: int | None = None
    max_ndim: int | None = None
    min_ndim: int | None = None
    axes: Any = None

    def __post_init__(self) -> None:
        self.axes = {int(axis): size for axis, size in (self.axes or {}).items()}
        if self.shape is not None:
            self.ndim = len(self.shape)

    def unmet(self, x: Any) -> Iterator[str]:
        rank = x.shape.rank
        if self.dtype is not None and x.dtype.base_dtype != dtypes.as_dtype(self.dtype):
            yield f"dtype={self.dtype}"
        if rank is None:
            if (self.ndim, self.min_ndim, self.max_ndim) != (None, None, None):
                yield "a known rank"
            return
        if self.ndim not in (None, rank):
            yield f"ndim={self.ndim}"
        if self.min_ndim is not None and rank < self.min_ndim:
            yield f"min_ndim={self.min_ndim}"
        if self.max_ndim is not None and rank > self.max_ndim:
            yield f"max_ndim={self.max_ndim}"
        for axis, size in self.axes.items():
            if not x.shape[axis].is_compatible_with(size):
                yield f"axis {axis} to have size {dimension_value(size)}"
        if not x.shape.is_compatible_with(self.shape):
            yield f"shape={TensorShape(self.shape)}"


def check_inputs(input_spec: Any, inputs: Any, layer_name: str) -> None:
    if not input_spec:
        return
    specs, tensors = structure.flatten(input_spec), structure.flatten(inputs)
    if len(specs) != len(tensors):
        raise ValueError(
            f"Layer {layer_name} expects {len(specs)} inputs, but received {len(tensors)}: {inputs}"
        )
    for index, (spec, x) in enumerate(zip(specs, tensors, strict=True)):
        if spec is not None and (wanted := next(spec.unmet(x), None)):
            raise ValueError(
                f"Input {index} of layer {layer_name} is incompatible with the layer: "
                f"expected {wanted}, but found {x}"
            )
