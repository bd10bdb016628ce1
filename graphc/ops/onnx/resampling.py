"""Reading a tensor between its elements: Resize, GridSample and RoiAlign."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence

from graphc import ir
from graphc.ir import Size, Value, sizes
from graphc.ops.arrays.shapes import expect_min_rank
from graphc.ops.onnx import rule
from graphc.ops.onnx.elementwise import one_of
from graphc.ops.onnx.sizes import along, distinct_axes
from graphc.ops.precision import widen

_ROUNDINGS: dict[str, Callable[[Value], Value]] = {
    "round_prefer_floor": lambda x: ir.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: ir.floor(x + 0.5),
    "floor": ir.floor,
    "ceil": ir.ceil,
}
_RADII = {"linear": 1, "cubic": 2}


def _weight(distance: Value, mode: str, a: float = -0.75) -> Value:
    d = ir.abs(distance)
    if mode == "linear":
        return ir.maximum(1 - d, 0)
    near, far = (d * (a + 2) - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a
    return ir.select(d <= 1, near, ir.select(d < 2, far, 0))


def _clamped(position: Value, size: Size) -> Value:
    return ir.convert(ir.minimum(ir.maximum(position, 0), size - 1), ir.I64)


def _is_inside(position: Value, size: Size) -> Value:
    return (position >= 0) & (position <= size - 1)


def _real(size: Size) -> Value:
    return ir.from_size(size, ir.F64)


def _sources(transform: str, size: Size, new: Size, scale: Value, span: Sequence[Value]) -> Value:
    """Where along the old axis each element of the new one lies."""
    at, exact = ir.iota([new], dtype=ir.F64), scale * size
    half_pixel = (at + 0.5) / scale - 0.5
    match transform:
        case "half_pixel":
            return half_pixel
        case "half_pixel_symmetric":
            return half_pixel + _real(size) / 2 * (1 - _real(new) / exact)
        case "pytorch_half_pixel":
            return ir.select(_real(new) > 1, half_pixel, 0)
        case "align_corners":
            return ir.select(_real(new) > 1, at * (size - 1) / (new - 1), 0)
        case "asymmetric":
            return at / scale
        case "tf_half_pixel_for_nn":
            return (at + 0.5) / scale
        case "tf_crop_and_resize" if span:
            start, end = (x * (size - 1) for x in span)
            return ir.select(
                _real(new) > 1, start + at * (end - start) / (exact - 1), (start + end) / 2
            )
    raise NotImplementedError(f"the coordinate transformation {transform!r} is not supported")


def _given(x: Value | None) -> Value | None:
    return None if x is None or x.size == 0 else x


def _targets(
    old: Sequence[Size], scales: Value | None, wanted: Value | None, policy: str
) -> list[tuple[Size, Value]]:
    """Each axis's new size, and its scale."""

    def scaled(size: Size, scale: Value, bias: float) -> Size:
        if ir.known.is_exact(scale) and (factor := float(ir.to_constant(scale))).is_integer():
            return ir.non_negative(size * int(factor), "a new size")
        product = ir.convert(scale * size + bias, ir.F64 if bias else ir.F32)
        return ir.to_size(ir.convert(ir.floor(product), ir.I64), "a new size")

    if wanted is None:
        if scales is None:
            raise ir.ShapeError("it needs either scales or sizes")
        scales = ir.convert(ir.expect_shape(scales, [len(old)], "scales"), ir.F64)
        factors = [ir.index_axis(scales, 0, at) for at in range(len(old))]
        return [(scaled(size, scale, 0), scale) for size, scale in zip(old, factors, strict=True)]
    new = ir.to_shape(ir.expect_shape(wanted, [len(old)], "sizes"))
    factors = [_real(1) if a == b else _real(b) / _real(a) for a, b in zip(old, new, strict=True)]
    if one_of(policy, "policy", "stretch", "not_larger", "not_smaller") == "stretch":
        return list(zip(new, factors, strict=True))
    scale = functools.reduce(ir.minimum if policy == "not_larger" else ir.maximum, factors)
    return [(scaled(size, scale, 0.5), scale) for size in old]


@rule("Resize")
def resize(
    x: Value,
    roi: Value | None = None,
    scales: Value | None = None,
    wanted: Value | None = None,
    *,
    antialias: int = 0,
    axes: Sequence[int] | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
    opset: int,
) -> Value:
    """One axis at a time, each new element is a weighted sum of a few old ones."""
    transform, dtype = coordinate_transformation_mode, x.dtype
    if opset < 11:  # Its second input was the scales, and it had none of these choices.
        roi, scales, transform = None, roi, "asymmetric"
    chosen = distinct_axes(axes or range(x.rank), x.rank)
    old = [x.shape[axis] for axis in chosen]
    targets = _targets(old, _given(scales), _given(wanted), keep_aspect_ratio_policy)
    is_cropping = transform == "tf_crop_and_resize" and roi is not None
    if one_of(mode, "mode", "nearest", *_RADII) != "nearest":
        x = widen(x) if dtype in ir.FLOATS else ir.convert(x, ir.F32)
    is_inside = ir.constant(True)
    for at, (axis, size, (new, scale)) in enumerate(zip(chosen, old, targets, strict=True)):
        if new == size and ir.known.truth(ir.equal(scale, 1)) and not is_cropping:
            continue
        span = []
        if is_cropping and roi is not None:
            ends = ir.convert(ir.expect_shape(roi, [2 * len(chosen)], "roi"), ir.F64)
            span = [ir.index_axis(ends, 0, end) for end in (at, at + len(chosen))]
        source = _sources(transform, size, new, scale, span)
        is_inside &= along(_is_inside(source, size), axis, x.rank)
        if mode == "nearest":
            rounded = _ROUNDINGS[one_of(nearest_mode, "nearest_mode", *_ROUNDINGS)](source)
            if opset < 11:
                rounded = ir.select(scale < 1, ir.ceil(source), ir.floor(source))
            x = ir.take(x, _clamped(rounded, size), axis)
        else:
            shrink = ir.minimum(scale, 1) if antialias else _real(1)
            x = _interpolate(x, axis, source, shrink, mode, cubic_coeff_a, exclude_outside)
    x = x if x.dtype == dtype or dtype in ir.FLOATS else _nearest_integer(x, dtype)
    if is_cropping:
        return ir.select(is_inside, x, ir.convert(ir.constant(extrapolation_value), x.dtype))
    return x


def _nearest_integer(x: Value, dtype: ir.DType) -> Value:
    low, high = ir.types.limits(dtype)
    return ir.minimum(ir.maximum(ir.round(x), low), high)


def _interpolate(
    x: Value, axis: int, source: Value, shrink: Value, mode: str, a: float, exclude_outside: int
) -> Value:
    """The filter is stretched by `1 / shrink`, so that no old element is missed."""
    size = x.shape[axis]
    reach = ir.to_size(ir.convert(ir.ceil(_RADII[mode] / shrink), ir.I64), "the filter's reach")
    source = ir.expand_dims(source, 1)
    taps = ir.floor(source) + ir.iota([2 * reach], dtype=ir.F64) + (1 - reach)
    weights = _weight((taps - source) * shrink, mode, a)
    weights = ir.select(_is_inside(taps, size), weights, 0) if exclude_outside else weights
    weights = ir.convert(weights / ir.reduce_sum(weights, [1], True), x.dtype)
    weights = ir.expand_dims(weights, *range(2, x.rank - axis + 1))
    return ir.reduce_sum(ir.take(x, _clamped(taps, size), axis) * weights, [axis + 1])


@rule("Upsample")
def upsample(x: Value, scales: Value, *, mode: str = "nearest") -> Value:
    return resize(x, scales, mode=mode.removeprefix("bi"), opset=10)


# For one axis: the positions to read, and the weight of each.
Taps = list[tuple[Value, Value]]


def _corners(images: Value, which: Value, taps: Sequence[Taps]) -> list[Value]:
    """A term for each choice of a tap on every axis. Channels end up last."""
    terms, images = [], ir.move_axis(images, 1, -1)
    for corner in itertools.product(*taps):
        positions, weights = zip(*corner, strict=True)
        weight = ir.expand_dims(functools.reduce(ir.mul, weights), -1)
        terms.append(ir.gather(images, [which, *positions]) * ir.convert(weight, images.dtype))
    return terms


@rule("AffineGrid")
def affine_grid(theta: Value, size: Value, *, align_corners: int = 0) -> Value:
    """The standard's own function for it fails on a batch of one."""
    batch, _, *image = ir.to_shape(size)
    if (rank := len(image)) not in (2, 3):
        raise ir.ShapeError(f"size must have 4 or 5 elements, but has {rank + 2}")
    theta = widen(ir.expect_shape(theta, (batch, rank, rank + 1), "theta"))
    shape = (batch, *image, rank)

    def column(at: int) -> Value:
        return ir.reshape(ir.slice_axis(theta, 2, at, 1), (batch, *[1] * rank, rank))

    grid = column(rank)
    for axis, n in enumerate(image, 1):
        places, length = ir.iota(shape, axis, theta.dtype), ir.from_size(n, theta.dtype)
        steps = places / ir.maximum(length - 1, 1) if align_corners else (places + 0.5) / length
        grid = grid + column(rank - axis) * (2 * steps - 1)
    return grid


@rule("GridSample")
def grid_sample(
    x: Value,
    grid: Value,
    *,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> Value:
    mode = one_of(mode.removeprefix("bi"), "mode", "nearest", *_RADII)
    one_of(padding_mode, "padding_mode", "zeros", "border", "reflection")
    batch, _, *image = expect_min_rank(x, 3, "the input").shape
    if len(image) > 3:
        raise NotImplementedError(f"sampling over {len(image)} axes is not supported")
    shape = (batch, *ir.expect_rank(grid, x.rank, "the grid").shape[1:-1], len(image))
    grid = widen(ir.expect_shape(grid, shape, "the grid"))
    margin = 0.0 if align_corners else 0.5

    def taps_along(size: Size, coordinate: Value) -> Taps:
        length = ir.from_size(size, grid.dtype) + (2 * margin - 1)

        def brought_in(position: Value) -> Value:
            if padding_mode == "reflection":
                folded = (position + margin) % ir.maximum(length * 2, 1)
                position = ir.minimum(folded, length * 2 - folded) - margin
            return ir.minimum(ir.maximum(position, 0), size - 1)

        source = (coordinate + 1) / 2 * length - margin
        source = source if padding_mode == "zeros" or mode == "cubic" else brought_in(source)
        if mode == "nearest":
            pairs = [(ir.round(source), ir.constant(1, grid.dtype))]
        else:
            places = [ir.floor(source) + n for n in range(1 - _RADII[mode], 1 + _RADII[mode])]
            pairs = [(place, _weight(place - source, mode)) for place in places]
        if padding_mode == "zeros":
            pairs = [(p, ir.select(_is_inside(p, size), w, 0)) for p, w in pairs]
        return [(ir.convert(brought_in(p), ir.I64), w) for p, w in pairs]

    taps = [
        taps_along(size, ir.index_axis(grid, -1, len(image) - 1 - at))
        for at, size in enumerate(image)
    ]
    images = widen(x) if x.dtype in ir.FLOATS or mode == "nearest" else ir.convert(x, ir.F64)
    return ir.move_axis(
        functools.reduce(ir.add, _corners(images, ir.iota(shape[:-1], 0), taps)), -1, 1
    )


@rule("RoiAlign")
def align_regions(
    x: Value,
    rois: Value,
    which: Value,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
    opset: int,
) -> Value:
    """Samples have the axes [region, row, sample in it, column, sample in it]."""
    one_of(coordinate_transformation_mode, "transformation", "half_pixel", "output_half_pixel")
    is_shifted = opset >= 16 and coordinate_transformation_mode == "half_pixel"
    x, count = (
        widen(ir.expect_rank(x, 4, "the input")),
        ir.expect_rank(which, 1, "batch_indices").size,
    )
    ir.check_indices(which, x.shape[0], "the batch index")
    rois = widen(ir.expect_shape(rois, [count, 4], "rois")) * spatial_scale - 0.5 * is_shifted
    taps, is_sample = [], ir.constant(True)
    for axis, corner, bins in [(1, 1, output_height), (3, 0, output_width)]:
        start, end = (
            ir.expand_dims(ir.index_axis(rois, 1, c), 1, 2, 3, 4) for c in (corner, corner + 2)
        )
        step = (end - start if is_shifted else ir.maximum(end - start, 1)) / bins
        samples = ir.constant(sampling_ratio, rois.dtype) if sampling_ratio > 0 else ir.ceil(step)
        most = sizes.maximum(
            ir.to_integer(ir.convert(ir.maximum(ir.reduce_max(samples), 1), ir.I64)), 1
        )
        bin, sample = (
            ir.iota(ir.replaced([1] * 5, a, n), a, rois.dtype)
            for a, n in [(axis, bins), (axis + 1, most)]
        )
        source, size = (
            start + (bin + (sample + 0.5) / ir.maximum(samples, 1)) * step,
            x.shape[3 - corner],
        )
        is_near, is_sample = (source >= -1) & (source <= size), is_sample & (sample < samples)
        source = ir.minimum(ir.maximum(source, 0), size - 1)
        places = [ir.floor(source), ir.floor(source) + 1]
        taps.append(
            [
                (_clamped(p, size), ir.select(is_near, _weight(p - source, "linear"), 0))
                for p in places
            ]
        )
    terms, is_sample = (
        _corners(x, ir.expand_dims(which, 1, 2, 3, 4), taps),
        ir.expand_dims(is_sample, -1),
    )
    if one_of(mode, "mode", "avg", "max") == "max":
        best = ir.select(
            is_sample, functools.reduce(ir.maximum, terms), ir.types.limits(x.dtype)[0]
        )
        pooled = ir.select(ir.reduce_max(is_sample, [2, 4]), ir.reduce_max(best, [2, 4]), 0)
    else:
        total = ir.reduce_sum(ir.select(is_sample, functools.reduce(ir.add, terms), 0), [2, 4])
        pooled = total / ir.maximum(ir.reduce_sum(ir.convert(is_sample, x.dtype), [2, 4]), 1)
    return ir.move_axis(pooled, -1, 1)
