"""Resampling images. Each method is separable: it resamples one axis, then the other."""

from __future__ import annotations

import functools
from collections.abc import Callable

from graphc import ir
from graphc.graph.registry import OpDef, op
from graphc.ir import Size, Value, sizes
from graphc.ops.arrays.gradients import pull_back
from graphc.ops.math.numerics import polynomial
from graphc.ops.precision import widen

# TensorFlow looks cubic weights up in a table, which rounds positions to this many steps a pixel.
_CUBIC_STEPS = 1024


class _Grid:
    """Where the pixels of a resized axis lie on the original one."""

    def __init__(
        self,
        x: Value,
        dtype: ir.DType,
        axis: int,
        count: Size,
        align_corners: bool,
        half_pixel: bool,
    ) -> None:
        """Pixels become `dtype` as they are read, since most of a large photo's are not."""
        self.dtype = dtype
        if align_corners and half_pixel:
            raise ir.ShapeError("If half_pixel_centers is True, align_corners must be False.")
        self.x, self.axis, self.size, self.count = x, axis, x.shape[axis], count
        self.align_corners, self.half_pixel = align_corners, half_pixel
        ir.require_at_most(1, self.size, "input image must be of non-zero size")
        ir.require_at_most(1, count, "output dimensions must be positive")
        trim = sizes.clamp(count - 1, 0, 1) if align_corners else 0
        self.scale = ir.from_size(self.size - trim, ir.F32) / (count - trim)
        self.steps = ir.iota([count], 0, ir.F32)

    @property
    def positions(self) -> Value:
        return (self.steps + 0.5) * self.scale - 0.5 if self.half_pixel else self.steps * self.scale

    def read(self, pixels: Value) -> Value:
        """The image at whole positions, which stop at its edges."""
        index = ir.minimum(ir.maximum(ir.convert(pixels, ir.I32), 0), self.size - 1)
        return ir.convert(ir.take(self.x, index, self.axis), self.dtype)

    def spread(self, weights: Value) -> Value:
        """Numbers for each position, in a shape that broadcasts against what `read` gives."""
        trailing = (1,) * (self.x.rank - 1 - self.axis)
        return ir.reshape(ir.convert(weights, self.dtype), weights.shape + trailing)


def _nearest(grid: _Grid) -> Value:
    if grid.half_pixel:
        return grid.read(ir.floor((grid.steps + 0.5) * grid.scale))
    return grid.read(
        _round_up_halves(grid.positions) if grid.align_corners else ir.floor(grid.positions)
    )


def _round_up_halves(x: Value) -> Value:
    whole = ir.floor(x)
    return ir.select(x - whole >= 0.5, whole + 1, whole)


def _mix(a: Value, b: Value, share: Value) -> Value:
    return a + (b - a) * share


def _linear(grid: _Grid) -> Value:
    at = grid.positions
    below = ir.floor(at)
    return _mix(grid.read(below), grid.read(ir.ceil(at)), grid.spread(at - below))


def _cubic(grid: _Grid) -> Value:
    """With half-pixel centres the kernel is Keys's, and taps outside the image do not count."""
    at, a = grid.positions, -0.5 if grid.half_pixel else -0.75
    below = ir.floor(at)
    fraction = ir.round((at - below) * _CUBIC_STEPS) / _CUBIC_STEPS
    near, far = (a + 2, -(a + 3), 0, 1), (a, -5 * a, 8 * a, -4 * a)
    pixels = [below + offset for offset in (-1, 0, 1, 2)]
    distances = [fraction + 1, fraction, 1 - fraction, 2 - fraction]
    weights = list(map(polynomial, distances, (far, near, near, far)))
    if grid.half_pixel:
        weights = [
            ir.select((p >= 0) & (p < grid.size), w, 0)
            for p, w in zip(pixels, weights, strict=True)
        ]
        total = functools.reduce(ir.add, weights)
        weights = [weight / total for weight in weights]
    return functools.reduce(ir.add, map(ir.mul, map(grid.read, pixels), map(grid.spread, weights)))


def _area(grid: _Grid) -> Value:
    taps = sizes.ceil_div(grid.size, sizes.maximum(grid.count - grid.align_corners, 1)) + 1
    start, end = (ir.expand_dims((grid.steps + side) * grid.scale, 1) for side in (0, 1))
    pixels = ir.floor(start) + ir.iota([taps], 0, ir.F32)
    overlap = ir.minimum(pixels + 1, end) - ir.maximum(pixels, start)
    weights = grid.spread(overlap / grid.scale)
    return ir.reduce_sum(ir.select(weights > 0, grid.read(pixels) * weights, 0), [grid.axis + 1])


Method = Callable[[_Grid], Value]


def _resize(method: Method, x: Value, dtype: ir.DType, size: ir.Shape, *options: bool) -> Value:
    # Whole rows fill vectors and single pixels may not, so columns go where rows are fewest.
    grows = sizes.at_most(ir.expect_rank(x, 4, "images").shape[1], size[0])
    for axis in (2, 1) if grows else (1, 2):
        x = method(_Grid(x, dtype, axis, size[axis - 1], *options))
    return x


def _pair(size: Value) -> ir.Shape:
    return ir.to_shape(ir.expect_shape(size, [2], "size"))


def _resizing(name: str, method: Method, result: str = "float32") -> OpDef:
    @op(name, f"T, int32 -> {result}", T=ir.REALS, ranks={"images": 4, "size": 1})
    def lower(
        images: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
    ) -> Value:
        dtype = images.dtype if result == "T" else ir.F32
        return _resize(method, images, dtype, _pair(size), align_corners, half_pixel_centers)

    return lower


def _resize_gradient(method: Method, grads: Value, shape: ir.Shape, *options: bool) -> Value:
    size = ir.expect_rank(grads, 4, "grads").shape[1:3]
    return pull_back(
        lambda x: _resize(method, x, x.dtype, size, *options), ir.zeros(shape, grads.dtype), grads
    )


def _gradient_op(name: str, method: Method) -> OpDef:
    @op(name, "float32, T -> T", T=ir.FLOATS, ranks={"grads": 4, "original_image": 4})
    def lower(
        grads: Value,
        original_image: Value,
        *,
        align_corners: bool = False,
        half_pixel_centers: bool = False,
    ) -> Value:
        found = _resize_gradient(
            method, grads, original_image.shape, align_corners, half_pixel_centers
        )
        return ir.convert(found, original_image.dtype)

    return lower


ResizeBilinear = _resizing("ResizeBilinear", _linear)
ResizeBicubic = _resizing("ResizeBicubic", _cubic)
ResizeNearestNeighbor = _resizing("ResizeNearestNeighbor", _nearest, "T")
ResizeBilinearGrad = _gradient_op("ResizeBilinearGrad", _linear)
ResizeBicubicGrad = _gradient_op("ResizeBicubicGrad", _cubic)


@op("ResizeArea", "T, int32 -> float32", T=ir.REALS, ranks={"images": 4, "size": 1})
def ResizeArea(images: Value, size: Value, *, align_corners: bool = False) -> Value:
    return _resize(_area, images, ir.F32, _pair(size), align_corners, False)


@op("ResizeNearestNeighborGrad", "T, int32 -> T", T=ir.FLOATS, ranks={"grads": 4, "size": 1})
def ResizeNearestNeighborGrad(
    grads: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    batch, _, _, depth = ir.expect_rank(grads, 4, "grads").shape
    shape = (batch, *_pair(size), depth)
    found = _resize_gradient(_nearest, widen(grads), shape, align_corners, half_pixel_centers)
    return ir.convert(found, grads.dtype)


def _across_box(start: Value, end: Value, size: Size, count: Size) -> Value:
    """For each box, `count` positions from one edge to the other, or the middle if just one."""
    ir.require_at_most(1, size, "image dimensions must be positive")
    ir.require_at_most(1, count, "crop dimensions must be positive")
    step = (end - start) * (size - 1) / sizes.maximum(count - 1, 1)
    spaced = start * (size - 1) + ir.iota([count], 0, ir.F32) * step
    return ir.select(ir.from_size(count) > 1, spaced, (start + end) * 0.5 * (size - 1))


@op(
    "CropAndResize",
    "T, float32, int32, int32 -> float32",
    T=ir.REALS,
    ranks={"image": 4, "boxes": 2, "box_ind": 1, "crop_size": 1},
)
def CropAndResize(
    image: Value,
    boxes: Value,
    box_ind: Value,
    crop_size: Value,
    *,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Value:
    batch, height, width, _ = ir.expect_rank(image, 4, "image").shape
    boxes = ir.expect_shape(boxes, [ir.expect_rank(boxes, 2, "boxes").shape[0], 4], "boxes")
    box_ind = ir.expect_shape(box_ind, boxes.shape[:1], "box_ind")
    ir.check_indices(box_ind, batch, "box index")
    top, left, bottom, right = ir.split(boxes, 1, [1] * 4)
    rows, columns = _pair(crop_size)
    y = ir.expand_dims(_across_box(top, bottom, height, rows), 2)
    x = ir.expand_dims(_across_box(left, right, width, columns), 1)

    def read(*pixel: Value) -> Value:
        index = [ir.expand_dims(box_ind, 1, 2), *(ir.convert(p, ir.I32) for p in pixel)]
        return ir.gather(ir.convert(image, ir.F32), index)

    def between(at: Value, sample: Callable[[Value], Value]) -> Value:
        below = ir.floor(at)
        return _mix(sample(below), sample(ir.ceil(at)), ir.expand_dims(at - below, 3))

    if method == "bilinear":
        crops = between(y, lambda row: between(x, lambda column: read(row, column)))
    elif method == "nearest":
        crops = read(_round_up_halves(y), _round_up_halves(x))
    else:
        raise ir.ShapeError(f"method must be 'bilinear' or 'nearest', not {method!r}")
    is_inside = (y >= 0) & (y <= height - 1) & (x >= 0) & (x <= width - 1)
    return ir.select(ir.expand_dims(is_inside, 3), crops, extrapolation_value)
