"""The op types of plain and depthwise convolutions, and of their gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from graphc import ir
from graphc.graph.registry import INDICES, OpDef, op
from graphc.ir import Shape, Value
from graphc.ops.nn.convolution import Convolution
from graphc.ops.nn.windows import Sliding, is_channels_first


class Family(NamedTuple):
    forward: OpDef
    input_gradient: OpDef
    filter_gradient: OpDef


def _family(name: str, rank: int, suffix: str = "", depthwise: bool = False) -> Family:
    layout, ones = "NHWC" if rank == 4 else "NDHWC", (1,) * rank
    ranks = {"input": rank, "filter": rank, "out_backprop": rank}

    def parse(
        strides: Sequence[int],
        padding: str,
        explicit: Sequence[int],
        data_format: str,
        dilations: Sequence[int],
    ) -> Convolution:
        sliding = Sliding.parse(rank, strides, padding, explicit, dilations)
        return Convolution(sliding, is_channels_first(data_format, rank))

    def plain(convolution: Convolution, filter: Shape, image: Shape) -> Shape:
        """A filter's shape. A depthwise one is that of a convolution with a group for each channel."""
        if not depthwise or not len(filter) == len(image) == rank:
            return filter
        depth = image[1 if convolution.channels_first else -1]
        message = "the input has depth {}, but the filter is for depth {}"
        ir.require_equal(depth, filter[-2], message, depth, filter[-2])
        return (*filter[:-2], 1, filter[-2] * filter[-1])

    @op(name, "T, T -> T", T=ir.REALS, ranks=ranks)
    def forward(
        input: Value,
        filter: Value,
        *,
        strides: Sequence[int],
        padding: str,
        explicit_paddings: Sequence[int] = (),
        data_format: str = layout,
        dilations: Sequence[int] = ones,
    ) -> Value:
        convolution = parse(strides, padding, explicit_paddings, data_format, dilations)
        filter = ir.reshape(filter, plain(convolution, filter.shape, input.shape))
        return convolution.convolve(input, filter)

    # Only the 3-D op takes its sizes in either integer type.
    sizes_type = "Tshape" if rank == 5 else "int32"

    @op(
        f"{name}BackpropInput{suffix}",
        f"{sizes_type}, T, T -> T",
        T=ir.REALS,
        Tshape=INDICES,
        ranks=ranks,
    )
    def input_gradient(
        input_sizes: Value,
        filter: Value,
        out_backprop: Value,
        *,
        strides: Sequence[int],
        padding: str,
        explicit_paddings: Sequence[int] = (),
        data_format: str = layout,
        dilations: Sequence[int] = ones,
    ) -> Value:
        convolution = parse(strides, padding, explicit_paddings, data_format, dilations)
        shape = ir.to_shape(input_sizes)
        if (
            len(shape) == rank - 2 and filter.rank == out_backprop.rank == rank
        ):  # Spatial sizes alone.
            batch, depth = out_backprop.shape[0], filter.shape[-2]
            shape = (batch, depth, *shape) if convolution.channels_first else (batch, *shape, depth)
        filter = ir.reshape(filter, plain(convolution, filter.shape, shape))
        return convolution.input_gradient(shape, filter, out_backprop)

    @op(f"{name}BackpropFilter{suffix}", "T, int32, T -> T", T=ir.REALS, ranks=ranks)
    def filter_gradient(
        input: Value,
        filter_sizes: Value,
        out_backprop: Value,
        *,
        strides: Sequence[int],
        padding: str,
        explicit_paddings: Sequence[int] = (),
        data_format: str = layout,
        dilations: Sequence[int] = ones,
    ) -> Value:
        convolution = parse(strides, padding, explicit_paddings, data_format, dilations)
        shape = ir.to_shape(ir.expect_shape(filter_sizes, [rank], "filter_sizes"))
        found = convolution.filter_gradient(
            input, plain(convolution, shape, input.shape), out_backprop
        )
        return ir.reshape(found, shape)

    return Family(forward, input_gradient, filter_gradient)


Conv2D = _family("Conv2D", 4)
Conv3D = _family("Conv3D", 5, "V2")
DepthwiseConv2dNative = _family("DepthwiseConv2dNative", 4, depthwise=True)
