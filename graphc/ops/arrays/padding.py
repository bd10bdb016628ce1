"""Ops that pad, reverse and rotate."""

from __future__ import annotations

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.ir import Size, Value, sizes
from graphc.ops.arrays.creation import scalar
from graphc.ops.arrays.shapes import per_axis, ranked_by
from graphc.ops.basic import first_input_shape


def margins(paddings: Value, rank: int, what: str = "paddings") -> tuple[list[Size], list[Size]]:
    """The amounts before each axis, and the amounts after."""
    amounts = [ir.non_negative(n, what) for n in per_axis(paddings, rank, what, 2)]
    return amounts[::2], amounts[1::2]


@op("Pad", "T, Tpaddings -> T", Tpaddings=INDICES, fallback_shapes=ranked_by(1))
def Pad(input: Value, paddings: Value) -> Value:
    return ir.pad(input, *margins(paddings, input.rank))


@op("PadV2", "T, Tpaddings, T -> T", Tpaddings=INDICES, fallback_shapes=ranked_by(1))
def PadV2(input: Value, paddings: Value, constant_values: Value) -> Value:
    return ir.pad(input, *margins(paddings, input.rank), scalar(constant_values, "constant_values"))


def mirror_pad(x: Value, low: list[Size], high: list[Size], mode: str) -> Value:
    if mode not in ("REFLECT", "SYMMETRIC"):
        raise ValueError(f"Unknown padding mode: {mode}")
    skipped = int(mode == "REFLECT")
    for axis, (before, after, size) in enumerate(zip(low, high, x.shape, strict=True)):
        if before != 0 or after != 0:
            widest, room = sizes.maximum(before, after), sizes.maximum(size - skipped, 0)
            message = f"{mode} paddings of {{}} and {{}} are too wide for an axis of size {{}}"
            ir.require_at_most(widest, room, message, before, after, size)
            head = ir.slice_axis(x, axis, before - 1 + skipped, before, -1)
            tail = ir.slice_axis(x, axis, size - 1 - skipped, after, -1)
            x = ir.concat([head] * (before != 0) + [x] + [tail] * (after != 0), axis)
    return x


@op("MirrorPad", "T, Tpaddings -> T", Tpaddings=INDICES, fallback_shapes=ranked_by(1))
def MirrorPad(input: Value, paddings: Value, *, mode: str) -> Value:
    return mirror_pad(input, *margins(paddings, input.rank), mode)


@op("ReverseV2", "T, Tidx -> T", Tidx=INDICES, fallback_shapes=first_input_shape)
def ReverseV2(tensor: Value, axis: Value) -> Value:
    given = ir.to_constant(ir.expect_rank(axis, 1, "axis"))
    axes = [ir.normalize_axis(a, tensor.rank) for a in given]
    if len(set(axes)) != len(axes):
        raise ir.ShapeError(f"an axis is specified more than once in {given.tolist()}")
    return ir.reverse(tensor, axes)


@op("Reverse", "T, bool -> T", fallback_shapes=first_input_shape)
def Reverse(tensor: Value, dims: Value) -> Value:
    flags = ir.to_constant(ir.expect_shape(dims, [tensor.rank], "dims"))
    return ir.reverse(tensor, [axis for axis, flag in enumerate(flags) if flag])


@op("ReverseSequence", "T, Tlen -> T", Tlen=INDICES, ranks={"seq_lengths": 1})
def ReverseSequence(input: Value, seq_lengths: Value, *, seq_dim: int, batch_dim: int = 0) -> Value:
    time, batch = (ir.normalize_axis(axis, input.rank) for axis in (seq_dim, batch_dim))
    if time == batch:
        raise ir.ShapeError(f"batch_dim == seq_dim == {time}")
    input = ir.expect_size(input, batch, seq_lengths.size, "the input")
    lengths = ir.convert(ir.expect_shape(seq_lengths, [input.shape[batch]], "seq_lengths"), ir.I64)
    ir.check_indices(lengths, input.shape[time] + 1, "the sequence length")

    def flip(x: Value, lengths: Value) -> Value:
        leading = x.shape[: max(time, batch) + 1]
        places = [ir.iota(leading, axis) for axis in range(len(leading))]
        ends = ir.expand_dims(lengths, *(axis for axis in range(len(leading)) if axis != batch))
        places[time] = ir.select(places[time] < ends, ends - 1 - places[time], places[time])
        return ir.gather(x, places)

    # It is its own inverse, so the gradient is a gather too and not a scatter.
    return ir.with_derivative(
        [flip(input, lengths)],
        [input, lengths],
        lambda grads, _, inputs: [flip(grads[0], inputs[1]), None],
    )[0]


@op(
    "Roll",
    "T, Tshift, Taxis -> T",
    Tshift=INDICES,
    Taxis=INDICES,
    fallback_shapes=first_input_shape,
)
def Roll(input: Value, shift: Value, axis: Value) -> Value:
    if axis.rank > 1:
        raise ir.ShapeError("axis must be a scalar or a vector")
    shifts = ir.to_integers(ir.expect_shape(shift, ir.static_shape(axis), "shift"))
    for amount, given in zip(shifts, ir.to_constant(axis).flat, strict=True):
        along = ir.normalize_axis(given, input.rank)
        size = input.shape[along]
        moved = sizes.floor_mod(amount, size)
        input = ir.concat(ir.split(input, along, [size - moved, moved])[::-1], along)
    return input
