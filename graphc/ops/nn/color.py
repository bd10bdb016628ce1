"""Hue, saturation and contrast. Hues here run from 0 to 6, one unit between primary and secondary."""

from __future__ import annotations

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Value, sizes
from graphc.ops.arrays.shapes import expect_min_rank
from graphc.ops.math.numerics import in_float32
from graphc.ops.precision import widen


def _channels(images: Value) -> list[Value]:
    shape = (*expect_min_rank(images, 1, "images").shape[:-1], 3)
    return ir.split(ir.expect_shape(images, shape, "images"), images.rank - 1, [1] * 3)


def _ratio(a: Value, b: Value) -> Value:
    """`a / b` where `b` is positive, and zero elsewhere."""
    return ir.select(b > 0, a / ir.select(b > 0, b, 1), 0)


def _unit_clip(x: Value) -> Value:
    return ir.minimum(ir.maximum(x, 0), 1)


def _decompose(images: Value) -> tuple[Value, Value, Value]:
    """Hue, chroma (the greatest channel less the least) and value (the greatest)."""
    r, g, b = _channels(images)
    value = ir.maximum(ir.maximum(r, g), b)
    chroma = value - ir.minimum(ir.minimum(r, g), b)
    lead = ir.select(
        ir.equal(r, value),
        g - b,
        ir.select(ir.equal(g, value), b - r + 2 * chroma, r - g + 4 * chroma),
    )
    hue = _ratio(lead, chroma)
    return ir.select(hue < 0, hue + 6, hue), chroma, value


def _compose(hue: Value, chroma: Value, value: Value) -> Value:
    shares = [ir.abs(hue - 3) - 1, 2 - ir.abs(hue - 2), 2 - ir.abs(hue - 4)]
    return ir.concat([value - chroma * (1 - _unit_clip(share)) for share in shares], -1)


@op("RGBToHSV", "T -> T", T=ir.FLOATS)
@in_float32
def RGBToHSV(images: Value) -> Value:
    hue, chroma, value = _decompose(images)
    return ir.concat([hue / 6, _ratio(chroma, value), value], -1)


@op("HSVToRGB", "T -> T", T=ir.FLOATS)
@in_float32
def HSVToRGB(images: Value) -> Value:
    hue, saturation, value = _channels(images)
    return _compose(hue * 6, saturation * value, value)


def _images_and_amount(images: Value, amount: Value) -> tuple[Value, Value]:
    x = widen(expect_min_rank(images, 3, "images"))
    return x, ir.convert(ir.expect_rank(amount, 0, "the amount"), x.dtype)


@op("AdjustHue", "T, float32 -> T", T=ir.FLOATS, ranks={"delta": 0})
def AdjustHue(images: Value, delta: Value) -> Value:
    x, delta = _images_and_amount(images, delta)
    hue, chroma, value = _decompose(x)
    turned = hue + delta * 6
    return ir.convert(_compose(turned - ir.floor(turned / 6) * 6, chroma, value), images.dtype)


@op("AdjustSaturation", "T, float32 -> T", T=ir.FLOATS, ranks={"scale": 0})
def AdjustSaturation(images: Value, scale: Value) -> Value:
    x, scale = _images_and_amount(images, scale)
    hue, chroma, value = _decompose(x)
    saturation = _unit_clip(_ratio(chroma, value) * scale)
    return ir.convert(_compose(hue, saturation * value, value), images.dtype)


@op("AdjustContrastv2", "T, float32 -> T", T=ir.FLOATS, ranks={"contrast_factor": 0})
def AdjustContrastv2(images: Value, contrast_factor: Value) -> Value:
    x, factor = _images_and_amount(images, contrast_factor)
    mean = ir.reduce_sum(x, [-3, -2], keepdims=True) / sizes.product(x.shape[-3:-1])
    return ir.convert((x - mean) * factor + mean, images.dtype)
