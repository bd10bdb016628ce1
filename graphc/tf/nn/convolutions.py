"""Convolutions in one, two and three dimensions, and their transposes."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.ops.nn.convolution_ops import Conv2D, Conv3D, DepthwiseConv2dNative
from graphc.tf import arrays
from graphc.tf.nn.arguments import (
    as_planar,
    either,
    layout_name,
    padding_attributes,
    per_axis,
    planar_layout,
    row_axis,
)

__all__ = [
    "atrous_conv2d",
    "atrous_conv2d_transpose",
    "conv1d",
    "conv1d_transpose",
    "conv2d",
    "conv2d_backprop_filter",
    "conv2d_backprop_input",
    "conv2d_transpose",
    "conv3d",
    "conv3d_backprop_filter",
    "conv3d_backprop_filter_v2",
    "conv3d_transpose",
    "conv_transpose",
    "convolution",
    "depthwise_conv2d",
    "depthwise_conv2d_backprop_filter",
    "depthwise_conv2d_backprop_input",
    "depthwise_conv2d_native",
    "depthwise_conv2d_native_backprop_filter",
    "depthwise_conv2d_native_backprop_input",
    "separable_conv2d",
]


def _attributes(
    count: int, strides: Any, padding: Any, data_format: str | None, dilations: Any
) -> dict[str, Any]:
    return {
        "strides": per_axis(strides, count, data_format, "strides"),
        "dilations": per_axis(dilations, count, data_format, "dilations"),
        "data_format": layout_name(count, data_format),
        **padding_attributes(padding),
    }


def _planar_attributes(
    strides: Any, padding: Any, data_format: str | None, dilations: Any
) -> dict[str, Any]:
    strides = as_planar(per_axis(strides, 1, data_format, "stride"), data_format)
    dilations = as_planar(per_axis(dilations, 1, data_format, "dilations"), data_format)
    return _attributes(2, strides, padding, planar_layout(data_format), dilations)


def conv1d(
    value: Any = None,
    filters: Any = None,
    stride: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool | None = None,
    data_format: str | None = None,
    name: str | None = None,
    input: Any = None,
    dilations: Any = None,
) -> Tensor:
    value, row = either(input=input, value=value), row_axis(data_format)
    attributes = _planar_attributes(stride, padding, data_format, dilations)
    with name_scope(name, "conv1d", [value, filters]) as scope:
        value, filters = arrays.expand_dims(value, row), arrays.expand_dims(filters, 0)
        return arrays.squeeze(Conv2D.forward(value, filters, name=scope, **attributes), [row])


def conv2d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    attributes = _attributes(2, strides, padding, data_format, dilations)
    return Conv2D.forward(input, either(filters=filters, filter=filter), name=name, **attributes)


def conv3d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str = "NDHWC",
    dilations: Any = None,
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    attributes = _attributes(3, strides, padding, data_format, dilations)
    return Conv3D.forward(input, either(filters=filters, filter=filter), name=name, **attributes)


def convolution(
    input: Any,
    filter: Any = None,
    padding: Any = "VALID",
    strides: Any = None,
    dilation_rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    filter, dilations = (
        either(filters=filters, filter=filter),
        either(dilations=dilations, dilation_rate=dilation_rate),
    )
    with name_scope(name, "convolution", [input, filter]) as scope:
        input = convert_to_tensor(input, name="input")
        filter = convert_to_tensor(filter, name="filter", preferred_dtype=input.dtype)
        rank = input.shape.ndims or filter.shape.ndims
        if rank is None:
            raise ValueError("rank of input or filter must be known")
        layout = layout_name(rank - 2, data_format)
        convolve: Any = (conv1d, conv2d, conv3d)[rank - 3]
        return convolve(
            input, filter, strides, padding, data_format=layout, dilations=dilations, name=scope
        )


def atrous_conv2d(
    value: Any, filters: Any, rate: int, padding: Any, name: str | None = None
) -> Tensor:
    return convolution(value, filters, padding, dilations=rate, name=name)


def conv2d_backprop_input(
    input_sizes: Any,
    filter: Any = None,
    out_backprop: Any = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    attributes = _attributes(2, strides, padding, data_format, dilations)
    filter = either(filters=filters, filter=filter)
    return Conv2D.input_gradient(input_sizes, filter, out_backprop, name=name, **attributes)


def conv2d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    attributes = _attributes(2, strides, padding, data_format, dilations)
    return Conv2D.filter_gradient(input, filter_sizes, out_backprop, name=name, **attributes)


def conv3d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NDHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    attributes = _attributes(3, strides, padding, data_format, dilations)
    return Conv3D.filter_gradient(input, filter_sizes, out_backprop, name=name, **attributes)


def conv1d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    row, attributes = (
        row_axis(data_format),
        _planar_attributes(strides, padding, data_format, dilations),
    )
    with name_scope(name, "conv1d_transpose", [input, filters, output_shape]) as scope:
        shape = convert_to_tensor(output_shape, dtypes.int32, "output_shape")
        shape = arrays.concat([shape[:row], [1], shape[row:]], 0)
        input, filters = arrays.expand_dims(input, row), arrays.expand_dims(filters, 0)
        result = Conv2D.input_gradient(shape, filters, input, name=scope, **attributes)
        return arrays.squeeze(result, [row])


def conv2d_transpose(
    value: Any = None,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: str = "NHWC",
    name: str | None = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    attributes = _attributes(2, strides, padding, data_format, dilations)
    operands = (
        output_shape,
        either(filters=filters, filter=filter),
        either(input=input, value=value),
    )
    return Conv2D.input_gradient(*operands, name=name or "conv2d_transpose", **attributes)


def conv3d_transpose(
    value: Any = None,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: str = "NDHWC",
    name: str | None = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    attributes = _attributes(3, strides, padding, data_format, dilations)
    operands = (
        output_shape,
        either(filters=filters, filter=filter),
        either(input=input, value=value),
    )
    return Conv3D.input_gradient(*operands, name=name or "conv3d_transpose", **attributes)


def conv_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "conv_transpose", [input, filters, output_shape]) as scope:
        shape = convert_to_tensor(output_shape, dtypes.int32, "output_shape")
        rank = shape.shape.with_rank(1).num_elements()
        if rank is None:
            raise ValueError("the length of output_shape must be known")
        layout = layout_name(rank - 2, data_format)
        transpose: Any = (conv1d_transpose, conv2d_transpose, conv3d_transpose)[rank - 3]
        return transpose(
            input, filters, shape, strides, padding, layout, dilations=dilations, name=scope
        )


def atrous_conv2d_transpose(
    value: Any, filters: Any, output_shape: Any, rate: int, padding: Any, name: str | None = None
) -> Tensor:
    name = name or "atrous_conv2d_transpose"
    return conv2d_transpose(value, filters, output_shape, 1, padding, name=name, dilations=rate)


def depthwise_conv2d_native(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    attributes = _attributes(2, strides, padding, data_format, dilations)
    return DepthwiseConv2dNative.forward(input, filter, name=name, **attributes)


def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    rate, name = either(dilations=dilations, rate=rate), name or "depthwise"
    return depthwise_conv2d_native(input, filter, strides, padding, data_format, rate, name)


def separable_conv2d(
    input: Any,
    depthwise_filter: Any,
    pointwise_filter: Any,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    with name_scope(name, "separable_conv2d", [input, depthwise_filter, pointwise_filter]) as scope:
        spread = depthwise_conv2d(
            input, depthwise_filter, strides, padding, rate, None, data_format, dilations
        )
        pointwise = convert_to_tensor(
            pointwise_filter, name="pointwise_filter", preferred_dtype=spread.dtype
        )
        pointwise.shape.assert_is_compatible_with([1, 1, None, None])
        return conv2d(spread, pointwise, 1, "VALID", data_format=data_format or "NHWC", name=scope)


def depthwise_conv2d_backprop_input(
    input_sizes: Any,
    filter: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    attributes = _attributes(2, strides, padding, data_format, dilations)
    return DepthwiseConv2dNative.input_gradient(
        input_sizes, filter, out_backprop, name=name, **attributes
    )


def depthwise_conv2d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    attributes = _attributes(2, strides, padding, data_format, dilations)
    return DepthwiseConv2dNative.filter_gradient(
        input, filter_sizes, out_backprop, name=name, **attributes
    )


conv3d_backprop_filter_v2 = conv3d_backprop_filter
depthwise_conv2d_native_backprop_input = depthwise_conv2d_backprop_input
depthwise_conv2d_native_backprop_filter = depthwise_conv2d_backprop_filter
