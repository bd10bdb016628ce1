"""Maxima and means over sliding windows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.registry import OpDef
from graphc.graph.tensor import Tensor
from graphc.ops.nn import pooling
from graphc.tf import arrays, math
from graphc.tf.nn.arguments import (
    as_planar,
    either,
    is_channels_first,
    layout_name,
    padding_attributes,
    per_axis,
    planar_layout,
    row_axis,
)

__all__ = [
    "avg_pool",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "avg_pool_v2",
    "dilation2d",
    "erosion2d",
    "max_pool",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_pool_v2",
    "max_pool_with_argmax",
    "pool",
]

_OPS: dict[str, tuple[OpDef, OpDef]] = {
    "MAX": (pooling.MaxPool, pooling.MaxPool3D),
    "AVG": (pooling.AvgPool, pooling.AvgPool3D),
}


class MaxPoolWithArgmax(NamedTuple):
    output: Tensor
    argmax: Tensor


def _pool(
    kind: str,
    count: int,
    x: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None,
    name: str | None,
) -> Tensor:
    ksize = per_axis(ksize, count, data_format, "ksize")
    strides = per_axis(strides, count, data_format, "strides")
    if count == 1:
        row, layout = row_axis(data_format), planar_layout(data_format)
        ksize, strides = as_planar(ksize, data_format), as_planar(strides, data_format)
        with name_scope(name, f"{kind.title()}Pool1d", [x]) as scope:
            x = arrays.expand_dims(x, row)
            return arrays.squeeze(_pool(kind, 2, x, ksize, strides, padding, layout, scope), [row])
    if kind == "AVG" and isinstance(padding, list | tuple):
        raise ValueError("average pooling takes no explicit padding")
    layout = layout_name(count, data_format)
    return _OPS[kind][count - 2](
        x,
        ksize=ksize,
        strides=strides,
        data_format=layout,
        name=name,
        **padding_attributes(padding),
    )


def _spatial_rank(x: Tensor, data_format: str | None) -> int:
    if x.shape.ndims is None and data_format is None:
        raise ValueError("The input must have a rank or a data format must be given.")
    return (x.shape.ndims or len(data_format or "")) - 2


def _of_rank(kind: str, count: int | None, layout: str | None = None) -> Callable[..., Tensor]:
    def pool(
        input: Any,
        ksize: Any,
        strides: Any,
        padding: Any,
        data_format: str | None = layout,
        name: str | None = None,
    ) -> Tensor:
        rank = count or _spatial_rank(input := convert_to_tensor(input), data_format)
        return _pool(kind, rank, input, ksize, strides, padding, data_format, name)

    return pool


def _planar(kind: str) -> Callable[..., Tensor]:
    def pool(
        value: Any = None,
        ksize: Any = None,
        strides: Any = None,
        padding: Any = None,
        data_format: str = "NHWC",
        name: str | None = None,
        input: Any = None,
    ) -> Tensor:
        return _pool(
            kind, 2, either(input=input, value=value), ksize, strides, padding, data_format, name
        )

    return pool


max_pool = max_pool2d = _planar("MAX")
avg_pool = avg_pool2d = _planar("AVG")
max_pool1d, avg_pool1d = _of_rank("MAX", 1, "NWC"), _of_rank("AVG", 1, "NWC")
max_pool3d, avg_pool3d = _of_rank("MAX", 3, "NDHWC"), _of_rank("AVG", 3, "NDHWC")
max_pool_v2, avg_pool_v2 = _of_rank("MAX", None), _of_rank("AVG", None)


def _dilated_pool(
    kind: str, x: Tensor, widths: list[int], rates: list[int], data_format: str | None
) -> Tensor:
    """Pool each phase of the dilation as an image of its own."""
    block, shape = [1] * is_channels_first(data_format) + rates, arrays.shape(x)
    margins = [[0, -shape[axis] % rate] for axis, rate in enumerate(block, 1)]
    phases = arrays.space_to_batch_nd(x, block, margins)
    pooled = _pool(kind, len(widths), phases, widths, 1, "VALID", data_format, None)
    return arrays.batch_to_space_nd(pooled, block, margins)


def pool(
    input: Any,
    window_shape: Any,
    pooling_type: str,
    padding: str,
    dilation_rate: Any = None,
    strides: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    if pooling_type not in _OPS:
        raise ValueError(f"pooling_type must be 'MAX' or 'AVG', not {pooling_type!r}")
    widths = list(window_shape)
    rates = list(either([1] * len(widths), dilations=dilations, dilation_rate=dilation_rate))
    with name_scope(name, f"{pooling_type.lower()}_pool", [input]) as scope:
        x = convert_to_tensor(input, name="input")
        if rates == [1] * len(widths):
            return _pool(pooling_type, len(widths), x, widths, strides, padding, data_format, scope)
        if padding != "VALID":
            raise ValueError("pooling with SAME padding is not implemented for dilation_rate > 1")
        if strides is not None and set(strides) != {1}:
            raise ValueError("strides > 1 not supported in conjunction with dilation_rate > 1")
        return _dilated_pool(pooling_type, x, widths, rates, data_format)


def max_pool_with_argmax(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    Targmax: Any = None,
    name: str | None = None,
    output_dtype: Any = None,
    include_batch_in_index: bool = False,
) -> Any:
    if data_format != "NHWC":
        raise ValueError("Data formats other than 'NHWC' are not yet supported")
    outputs = pooling.MaxPoolWithArgmax(
        input,
        ksize=per_axis(ksize, 2, None, "ksize"),
        strides=per_axis(strides, 2, None, "strides"),
        padding=padding,
        Targmax=either(dtypes.int64, output_dtype=output_dtype, Targmax=Targmax),
        include_batch_in_index=include_batch_in_index,
        name=name,
    )
    return MaxPoolWithArgmax(*outputs)


def dilation2d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    rates: Any = None,
    padding: str | None = None,
    name: str | None = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    return pooling.Dilation2D(
        input,
        either(filters=filters, filter=filter),
        strides=per_axis(strides, 2, None, "strides"),
        rates=per_axis(either(dilations=dilations, rates=rates), 2, None, "rates"),
        padding=padding,
        name=name,
    )


def erosion2d(
    value: Any, kernel: Any, strides: Any, rates: Any, padding: str, name: str | None = None
) -> Tensor:
    with name_scope(name, "erosion2d", [value, kernel]) as scope:
        mirrored = arrays.reverse(kernel, [0, 1])
        return -dilation2d(math.negative(value), mirrored, strides, rates, padding, scope)
