"""Ops that move blocks of a spatial grid into the batch or the channels, and back."""

from __future__ import annotations

from collections.abc import Sequence

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.ir import Size, Value, sizes
from graphc.ops.arrays.padding import margins
from graphc.ops.arrays.shapes import exact_div, expect_min_rank


def _block(block_shape: Value) -> list[Size]:
    return list(ir.to_shape(ir.expect_rank(block_shape, 1, "block_shape")))


def _square(block_size: int) -> list[Size]:
    if block_size < 2:
        raise ValueError(f"Block size should be > 1, but was: {block_size}")
    return [block_size, block_size]


def _split_blocks(x: Value, block: Sequence[Size]) -> Value:
    """[batch, height, width, ...] as [batch, rows, block[0], columns, block[1], ...]."""
    spatial = zip(x.shape[1:], block, strict=False)
    pairs = [(exact_div(size, n, "a spatial size"), n) for size, n in spatial]
    return ir.reshape(
        x, (x.shape[0], *(n for pair in pairs for n in pair), *x.shape[1 + len(block) :])
    )


def _join_blocks(x: Value, count: int) -> Value:
    """The inverse of `_split_blocks`, for `count` spatial axes."""
    spatial = [x.shape[axis] * x.shape[axis + 1] for axis in range(1, 2 * count, 2)]
    return ir.reshape(x, (x.shape[0], *spatial, *x.shape[1 + 2 * count :]))


def _blocks_first(count: int, rank: int) -> list[int]:
    """The order that takes split blocks to [block..., batch, grid..., rest...]."""
    return [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, rank)]


def _spatial_margins(x: Value, amounts: Value, count: int, what: str) -> list[list[Size]]:
    rest = [0] * (expect_min_rank(x, count + 1, "input").rank - count - 1)
    return [[0, *side, *rest] for side in margins(amounts, count, what)]


def _space_to_batch(x: Value, block: list[Size], paddings: Value) -> Value:
    low, high = _spatial_margins(x, paddings, len(block), "paddings")
    split = _split_blocks(ir.pad(x, low, high), block)
    moved = ir.transpose(split, _blocks_first(len(block), split.rank))
    return ir.reshape(moved, (sizes.product(block) * x.shape[0], *moved.shape[len(block) + 1 :]))


def _batch_to_space(x: Value, block: list[Size], crops: Value) -> Value:
    low, high = _spatial_margins(x, crops, len(block), "crops")
    batch = exact_div(x.shape[0], sizes.product(block), "the batch size")
    moved = ir.reshape(x, (*block, batch, *x.shape[1:]))
    split = ir.transpose(moved, ir.inverse_permutation(_blocks_first(len(block), moved.rank)))
    whole = _join_blocks(split, len(block))
    kept = [
        ir.non_negative(size - before - after, "a cropped size")
        for size, before, after in zip(whole.shape, low, high, strict=True)
    ]
    return ir.slice(whole, low, kept)


@op("SpaceToBatchND", "T, Tblock_shape, Tpaddings -> T", Tblock_shape=INDICES, Tpaddings=INDICES)
def SpaceToBatchND(input: Value, block_shape: Value, paddings: Value) -> Value:
    return _space_to_batch(input, _block(block_shape), paddings)


@op("BatchToSpaceND", "T, Tblock_shape, Tcrops -> T", Tblock_shape=INDICES, Tcrops=INDICES)
def BatchToSpaceND(input: Value, block_shape: Value, crops: Value) -> Value:
    return _batch_to_space(input, _block(block_shape), crops)


@op("SpaceToBatch", "T, Tpaddings -> T", Tpaddings=INDICES, ranks={"input": 4})
def SpaceToBatch(input: Value, paddings: Value, *, block_size: int) -> Value:
    return _space_to_batch(ir.expect_rank(input, 4, "input"), _square(block_size), paddings)


@op("BatchToSpace", "T, Tidx -> T", Tidx=INDICES, ranks={"input": 4})
def BatchToSpace(input: Value, crops: Value, *, block_size: int) -> Value:
    return _batch_to_space(ir.expect_rank(input, 4, "input"), _square(block_size), crops)


def _channel_axis(data_format: str) -> int:
    if data_format not in ("NHWC", "NCHW"):
        raise NotImplementedError(f"the data format {data_format}")
    return data_format.index("C")


_SWAP_BLOCK_ROWS = (0, 1, 3, 2, 4, 5)


@op("SpaceToDepth", "T -> T", ranks={"input": 4})
def SpaceToDepth(input: Value, *, block_size: int, data_format: str = "NHWC") -> Value:
    channels = _channel_axis(data_format)
    images = ir.move_axis(ir.expect_rank(input, 4, "input"), channels, 3)
    blocks = ir.transpose(_split_blocks(images, _square(block_size)), _SWAP_BLOCK_ROWS)
    deep = ir.reshape(blocks, (*blocks.shape[:3], sizes.product(blocks.shape[3:])))
    return ir.move_axis(deep, 3, channels)


@op("DepthToSpace", "T -> T", ranks={"input": 4})
def DepthToSpace(input: Value, *, block_size: int, data_format: str = "NHWC") -> Value:
    channels, block = _channel_axis(data_format), _square(block_size)
    deep = ir.move_axis(ir.expect_rank(input, 4, "input"), channels, 3)
    depth = exact_div(deep.shape[3], block_size**2, "the depth")
    blocks = ir.reshape(deep, (*deep.shape[:3], *block, depth))
    return ir.move_axis(_join_blocks(ir.transpose(blocks, _SWAP_BLOCK_ROWS), 2), 3, channels)
