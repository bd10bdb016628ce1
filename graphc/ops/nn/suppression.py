"""Non-maximum suppression: take the best box, mark down those that overlap it, and repeat."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Size, Value, sizes
from graphc.ops.arrays.data_dependent import counted
from graphc.ops.arrays.sorting import top_k
from graphc.ops.math.reductions import position_of_extreme

# From a box's position, to its overlap with every box.
Overlaps = Callable[[Value], Value]

_SCALARS = [
    "max_output_size",
    "iou_threshold",
    "overlap_threshold",
    "score_threshold",
    "soft_nms_sigma",
]
_OPTIONS: dict[str, Any] = {
    "T": ir.FLOATS,
    "T_threshold": ir.FLOATS,
    "ranks": {"boxes": 2, "overlaps": 2, "scores": 1, **dict.fromkeys(_SCALARS, 0)},
    "differentiable": False,
}


def _scalar(x: Value, what: str) -> Value:
    return ir.convert(ir.expect_rank(x, 0, what), ir.F32)


def _intersection_over_union(boxes: Value, scores: Value) -> Overlaps:
    """A box is any two opposite corners."""
    boxes = ir.convert(ir.expect_shape(boxes, [scores.size, 4], "boxes"), ir.F32)
    y1, x1, y2, x2 = (ir.index_axis(boxes, 1, column) for column in range(4))
    spans = [(ir.minimum(a, b), ir.maximum(a, b)) for a, b in ((y1, y2), (x1, x2))]
    areas = ir.mul(*(high - low for low, high in spans))

    def overlaps(best: Value) -> Value:
        sides = [
            ir.minimum(high, ir.gather(high, [best])) - ir.maximum(low, ir.gather(low, [best]))
            for low, high in spans
        ]
        shared = ir.maximum(sides[0], 0) * ir.maximum(sides[1], 0)
        return ir.select(shared > 0, shared / (areas + ir.gather(areas, [best]) - shared), 0)

    return overlaps


def _select(
    scores: Value,
    limit: Value,
    floor: Value,
    mark_down: Callable[[Value, Value], Value],
    pad: bool = False,
) -> list[Value]:
    """The boxes taken, their scores and their number. A box that is out scores minus infinity."""
    most = ir.to_size(limit, "max_output_size")
    room = most if pad else sizes.minimum(most, scores.size)

    def above_floor(x: Value) -> Value:
        return ir.select(x > floor, x, -math.inf)

    def take_best(count: Value, left: Value, taken: Value, marks: Value) -> list[Value]:
        best = position_of_extreme(ir.pad_axis(left, 0, 0, 1, -math.inf), "maximum", 0, ir.I32)
        rest = ir.select(
            ir.equal(ir.iota(left.shape, 0, ir.I32), best), -math.inf, mark_down(left, best)
        )
        marks = ir.scatter(marks, [count], ir.gather(left, [best]))
        return [count + 1, above_floor(rest), ir.scatter(taken, [count], best), marks]

    left = above_floor(ir.convert(ir.expect_rank(scores, 1, "scores"), ir.F32))
    count, _, *results = ir.while_loop(
        lambda count, left, *_: (count < room) & (ir.reduce_max(left) > -math.inf),
        take_best,
        [ir.constant(0, ir.I32), left, ir.zeros([room], ir.I32), ir.zeros([room], ir.F32)],
    )
    length = room if pad else counted(count)
    taken, marks = (ir.slice_axis(x, 0, 0, length) for x in results)
    return [taken, ir.convert(marks, scores.dtype), count]


def _suppress(
    boxes: Value,
    scores: Value,
    limit: Value,
    iou_threshold: Value,
    score_threshold: Value | None = None,
    sigma: Value | None = None,
    pad: bool = False,
) -> list[Value]:
    overlaps, threshold = (
        _intersection_over_union(boxes, scores),
        _scalar(iou_threshold, "iou_threshold"),
    )
    ir.check((threshold >= 0) & (threshold <= 1), "iou_threshold must be in [0, 1]")
    if sigma is not None:
        sigma = _scalar(sigma, "soft_nms_sigma")
        ir.check(sigma >= 0, "soft_nms_sigma must not be negative")

    def mark_down(left: Value, best: Value) -> Value:
        overlap = overlaps(best)
        hard = ir.select(overlap > threshold, -math.inf, left)
        if sigma is None:
            return hard
        return ir.select(sigma > 0, left * ir.exp(-0.5 / sigma * overlap * overlap), hard)

    floor = (
        ir.constant(-math.inf, ir.F32)
        if score_threshold is None
        else _scalar(score_threshold, "score_threshold")
    )
    return _select(scores, limit, floor, mark_down, pad)


@op("NonMaxSuppression", "float32, float32, int32 -> int32", **_OPTIONS)
def NonMaxSuppression(
    boxes: Value, scores: Value, max_output_size: Value, *, iou_threshold: float = 0.5
) -> Value:
    return _suppress(boxes, scores, max_output_size, ir.constant(iou_threshold, ir.F32))[0]


@op("NonMaxSuppressionV2", "T, T, int32, T_threshold -> int32", **_OPTIONS)
def NonMaxSuppressionV2(
    boxes: Value, scores: Value, max_output_size: Value, iou_threshold: Value
) -> Value:
    return _suppress(boxes, scores, max_output_size, iou_threshold)[0]


@op("NonMaxSuppressionV3", "T, T, int32, T_threshold, T_threshold -> int32", **_OPTIONS)
def NonMaxSuppressionV3(
    boxes: Value,
    scores: Value,
    max_output_size: Value,
    iou_threshold: Value,
    score_threshold: Value,
) -> Value:
    return _suppress(boxes, scores, max_output_size, iou_threshold, score_threshold)[0]


@op("NonMaxSuppressionV4", "T, T, int32, T_threshold, T_threshold -> int32, int32", **_OPTIONS)
def NonMaxSuppressionV4(
    boxes: Value,
    scores: Value,
    max_output_size: Value,
    iou_threshold: Value,
    score_threshold: Value,
    *,
    pad_to_max_output_size: bool = False,
) -> list[Value]:
    taken, _, count = _suppress(
        boxes, scores, max_output_size, iou_threshold, score_threshold, pad=pad_to_max_output_size
    )
    return [taken, count]


@op("NonMaxSuppressionV5", "T, T, int32, T, T, T -> int32, T, int32", **_OPTIONS)
def NonMaxSuppressionV5(
    boxes: Value,
    scores: Value,
    max_output_size: Value,
    iou_threshold: Value,
    score_threshold: Value,
    soft_nms_sigma: Value,
    *,
    pad_to_max_output_size: bool = False,
) -> list[Value]:
    return _suppress(
        boxes,
        scores,
        max_output_size,
        iou_threshold,
        score_threshold,
        soft_nms_sigma,
        pad_to_max_output_size,
    )


@op(
    "NonMaxSuppressionWithOverlaps",
    "float32, float32, int32, float32, float32 -> int32",
    **_OPTIONS,
)
def NonMaxSuppressionWithOverlaps(
    overlaps: Value,
    scores: Value,
    max_output_size: Value,
    overlap_threshold: Value,
    score_threshold: Value,
) -> Value:
    columns = ir.transpose(ir.expect_shape(overlaps, [scores.size] * 2, "overlaps"), [1, 0])
    threshold = _scalar(overlap_threshold, "overlap_threshold")

    def mark_down(left: Value, best: Value) -> Value:
        return ir.select(ir.gather(columns, [best]) > threshold, -math.inf, left)

    return _select(scores, max_output_size, _scalar(score_threshold, "score_threshold"), mark_down)[
        0
    ]


def _best_of_each_class(
    boxes: Value, scores: Value, room: Size, overlap: Value, floor: Value
) -> list[Value]:
    """Boxes and scores with the axes image, class and rank. An empty place scores minus infinity."""
    images, _, classes = scores.shape
    boxes, scores = ir.move_axis(boxes, 2, 1), ir.move_axis(scores, 2, 1)
    limit, last = ir.convert(ir.from_size(room), ir.I32), ir.from_size(boxes.shape[1] - 1)

    def one_image(image: Value, *found: Value) -> list[Value]:
        def one_class(label: Value, all_boxes: Value, all_marks: Value) -> list[Value]:
            own, at = ir.gather(boxes, [image, ir.minimum(label, last)]), [image, label]
            taken, marks, count = _suppress(
                own, ir.gather(scores, at), limit, overlap, floor, pad=True
            )
            marks = ir.select(ir.iota(marks.shape, 0, ir.I32) < count, marks, -math.inf)
            rows = ir.reshape(ir.gather(own, [taken]), [room, 4])
            return [
                ir.scatter(all_boxes, at, rows),
                ir.scatter(all_marks, at, ir.reshape(marks, [room])),
            ]

        return ir.repeat(classes, one_class, found)

    shape = [images, classes, room]
    return ir.repeat(images, one_image, [ir.zeros([*shape, 4], ir.F32), ir.zeros(shape, ir.F32)])


@op(
    "CombinedNonMaxSuppression",
    "float32, float32, int32, int32, float32, float32 -> float32, float32, float32, int32",
    ranks={"boxes": 4, "scores": 3},
    differentiable=False,
)
def CombinedNonMaxSuppression(
    boxes: Value,
    scores: Value,
    max_output_size_per_class: Value,
    max_total_size: Value,
    iou_threshold: Value,
    score_threshold: Value,
    *,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
) -> list[Value]:
    """Each class has boxes of its own, or all share one set."""
    images, count, classes = ir.expect_rank(scores, 3, "scores").shape
    sets = ir.expect_rank(boxes, 4, "boxes").shape[2]
    boxes = ir.expect_shape(boxes, [images, count, sets, 4], "boxes")
    fits = ir.equal(ir.from_size(sets), 1) | ir.equal(ir.from_size(sets), ir.from_size(classes))
    ir.check(fits, "axis 2 of boxes must have one entry, or one for each class")
    per_class = ir.to_size(max_output_size_per_class, "max_output_size_per_class")
    total, room = ir.to_size(max_total_size, "max_total_size"), sizes.minimum(per_class, count)
    total = sizes.minimum(total, per_class * classes) if pad_per_class else total

    boxes, scores = _best_of_each_class(boxes, scores, room, iou_threshold, score_threshold)
    labels = ir.convert(ir.iota(scores.shape, 1), ir.F32)
    flat = [images, classes * room]
    scores, best = top_k(ir.pad_axis(ir.reshape(scores, flat), 1, 0, total, -math.inf), total)
    is_valid, at = scores > -math.inf, [ir.iota(best.shape, 0), best]
    boxes = ir.gather(ir.reshape(boxes, [*flat, 4]), at)
    boxes = ir.minimum(ir.maximum(boxes, 0), 1) if clip_boxes else boxes
    return [
        ir.select(ir.expand_dims(is_valid, 2), boxes, 0),
        ir.select(is_valid, scores, 0),
        ir.select(is_valid, ir.gather(ir.reshape(labels, flat), at), 0),
        ir.reduce_sum(ir.convert(is_valid, ir.I32), [1]),
    ]
