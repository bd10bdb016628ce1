"""Padding, reversing, rotating, and moving spatial blocks."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.ops.arrays import blocks, padding
from graphc.tf.arrays.arguments import is_integer, renamed
from graphc.tf.arrays.creation import zeros
from graphc.tf.arrays.joining import stack

__all__ = [
    "batch_to_space",
    "batch_to_space_nd",
    "depth_to_space",
    "pad",
    "required_space_to_batch_paddings",
    "reverse",
    "reverse_sequence",
    "roll",
    "space_to_batch",
    "space_to_batch_nd",
    "space_to_depth",
]


def pad(
    tensor: Any,
    paddings: Any,
    mode: str = "CONSTANT",
    name: str | None = None,
    constant_values: Any = 0,
) -> Tensor:
    if mode.upper() != "CONSTANT":
        return padding.MirrorPad(tensor, paddings, mode=mode.upper(), name=name)
    if isinstance(constant_values, int) and constant_values == 0:
        return padding.Pad(tensor, paddings, name=name)
    return padding.PadV2(tensor, paddings, constant_values, name=name)


def reverse(tensor: Any, axis: Any = None, name: str | None = None, dims: Any = None) -> Tensor:
    """Before 1.0, the second argument was `dims`: a boolean for each axis."""
    axis = renamed("axis", axis, "dims", dims)
    with name_scope(name, "ReverseV2", [tensor, axis]) as scope:
        axes = convert_to_tensor(
            axis, dtypes.int32 if isinstance(axis, Sized) and not len(axis) else None, "axis"
        )
        return (padding.Reverse if axes.dtype.is_bool else padding.ReverseV2)(
            tensor, axes, name=scope
        )


def reverse_sequence(
    input: Any,
    seq_lengths: Any,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    time = renamed("seq_axis", seq_axis, "seq_dim", seq_dim)
    if time is None:
        raise TypeError("reverse_sequence() missing 1 required argument: 'seq_axis'")
    batch = renamed("batch_axis", batch_axis, "batch_dim", batch_dim)
    return padding.ReverseSequence(input, seq_lengths, seq_dim=time, batch_dim=batch, name=name)


def roll(input: Any, shift: Any, axis: Any, name: str | None = None) -> Tensor:
    return padding.Roll(input, shift, axis, name=name)


def space_to_batch_nd(
    input: Any, block_shape: Any, paddings: Any, name: str | None = None
) -> Tensor:
    return blocks.SpaceToBatchND(input, block_shape, paddings, name=name)


def batch_to_space_nd(input: Any, block_shape: Any, crops: Any, name: str | None = None) -> Tensor:
    return blocks.BatchToSpaceND(input, block_shape, crops, name=name)


def _block_shape(block_size: Any, block_shape: Any) -> Any:
    block = renamed("block_shape", block_shape, "block_size", block_size)
    return [block, block] if is_integer(block) else block


def space_to_batch(
    input: Any,
    paddings: Any,
    block_size: Any = None,
    name: str | None = None,
    block_shape: Any = None,
) -> Tensor:
    return space_to_batch_nd(input, _block_shape(block_size, block_shape), paddings, name)


def batch_to_space(
    input: Any, crops: Any, block_size: Any = None, name: str | None = None, block_shape: Any = None
) -> Tensor:
    return batch_to_space_nd(input, _block_shape(block_size, block_shape), crops, name)


def required_space_to_batch_paddings(
    input_shape: Any, block_shape: Any, base_paddings: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The paddings that make each size a multiple of its block's, and the crops that undo them."""
    with name_scope(name, "required_space_to_batch_paddings", [input_shape, block_shape]):
        size, block = (convert_to_tensor(x, dtypes.int32) for x in (input_shape, block_shape))
        none = zeros(block.shape, dtypes.int32)
        base = stack([none, none], 1) if base_paddings is None else base_paddings
        base = convert_to_tensor(base, dtypes.int32)
        extra = -(size + base[:, 0] + base[:, 1]) % block
        return stack([base[:, 0], base[:, 1] + extra], 1, "paddings"), stack(
            [none, extra], 1, "crops"
        )


def space_to_depth(
    input: Any, block_size: int, name: str | None = None, data_format: str = "NHWC"
) -> Tensor:
    return blocks.SpaceToDepth(input, block_size=block_size, data_format=data_format, name=name)


def depth_to_space(
    input: Any, block_size: int, name: str | None = None, data_format: str = "NHWC"
) -> Tensor:
    return blocks.DepthToSpace(input, block_size=block_size, data_format=data_format, name=name)
