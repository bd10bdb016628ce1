"""Dilating any operation on windows, by running it on interleaved parts of its input."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphc.graph.conversion import constant_value, convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math
from graphc.tf.nn.arguments import is_channels_first


def with_space_to_batch(
    input: Any,
    dilation_rate: Any,
    padding: str,
    op: Callable[[Tensor, int, str], Tensor],
    filter_shape: Any = None,
    spatial_dims: Sequence[int] | None = None,
    data_format: str | None = None,
) -> Tensor:
    """`op` gets an input, the number of spatial axes and a padding."""
    input, rates = convert_to_tensor(input), math.to_int32(dilation_rate)
    count, first = int(rates.shape.with_rank(1)[0]), 1 + is_channels_first(data_format)
    axes = list(range(first, first + count) if spatial_dims is None else spatial_dims)
    if axes != sorted(set(axes)) or len(axes) != count or axes[0] < 1:
        raise ValueError(f"spatial_dims must be {count} rising positive axes, not {axes}")
    if (known := constant_value(rates)) is not None:
        if (known < 1).any():
            raise ValueError(f"dilation_rate must be positive, but is {known}")
        if (known == 1).all():
            return op(input, count, padding)
    if padding not in ("SAME", "VALID"):
        raise ValueError(f"padding must be SAME or VALID, not {padding!r}")
    if padding == "SAME" and filter_shape is None:
        raise ValueError("SAME padding needs filter_shape")
    reach = (math.to_int32(filter_shape)[:count] - 1) * rates if padding == "SAME" else rates * 0
    # Axes that lie between the spatial ones take a rate of one and no margin.
    among = [axes.index(x) if x in axes else count for x in range(1, axes[-1] + 1)]
    rates, reach = (
        arrays.gather(arrays.concat([x, [other]], 0), among)
        for x, other in [(rates, 1), (reach, 0)]
    )
    margins = arrays.stack([reach // 2, reach - reach // 2], 1)
    sizes = arrays.shape(input)[1 : axes[-1] + 1]
    paddings, crops = arrays.required_space_to_batch_paddings(sizes, rates, margins)
    result = op(arrays.space_to_batch_nd(input, rates, paddings), count, "VALID")
    return arrays.batch_to_space_nd(result, rates, crops)
