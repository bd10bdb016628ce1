"""Non-maximum suppression, for each class of each image."""

from __future__ import annotations

from graphc import ir
from graphc.graph.registry import OPS
from graphc.ir import Value, sizes
from graphc.ops.onnx import rule
from graphc.ops.onnx.sizes import scalar


@rule("NonMaxSuppression")
def suppress(
    boxes: Value,
    scores: Value,
    limit: Value | None = None,
    iou_threshold: Value | None = None,
    score_threshold: Value | None = None,
    *,
    center_point_box: int = 0,
) -> Value:
    """A row for each box that is kept: its image, its class and its position."""
    batch, classes, count = ir.expect_rank(scores, 3, "scores").shape
    boxes = ir.expect_shape(boxes, [batch, count, 4], "boxes")
    if center_point_box:
        center, extent = ir.split(boxes, 2, [2, 2])
        boxes = ir.concat([center - extent / 2, center + extent / 2], 2)
    room = sizes.clamp(0 if limit is None else ir.to_integer(limit), 0, count)
    thresholds = [
        ir.constant(default, ir.F32) if x is None else scalar(x)
        for x, default in [(iou_threshold, 0), (score_threshold, float("-inf"))]
    ]

    def one_class(pair: Value, kept: Value) -> list[Value]:
        image, kind = pair // classes, pair % classes
        own = ir.gather(boxes, [image]), ir.gather(scores, [image, kind])
        taken, number = OPS["NonMaxSuppressionV4"].lower(
            *own, ir.from_size(room), *thresholds, pad_to_max_output_size=True
        )
        taken = ir.select(ir.iota(taken.shape, 0, ir.I32) < number, taken, -1)
        return [ir.scatter(kept, [image, kind], taken)]

    (kept,) = ir.repeat(batch * classes, one_class, [ir.zeros([batch, classes, room], ir.I32)])
    places = OPS["Where"].lower(kept >= 0)
    positions = ir.gather(kept, [ir.index_axis(places, 1, axis) for axis in range(3)])
    return ir.concat(
        [ir.slice_axis(places, 1, 0, 2), ir.expand_dims(ir.convert(positions, ir.I64), 1)], 1
    )
