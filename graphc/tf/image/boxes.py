"""Choosing among boxes that overlap."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from graphc.graph.tensor import Tensor
from graphc.ops.nn import suppression

__all__ = [
    "combined_non_max_suppression",
    "non_max_suppression",
    "non_max_suppression_overlaps",
    "non_max_suppression_padded",
    "non_max_suppression_with_scores",
]


def _thresholds(*values: Any) -> list[Any]:
    """A Python integer is a threshold like any other."""
    return [float(x) if isinstance(x, int) else x for x in values]


def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    thresholds = _thresholds(iou_threshold, score_threshold)
    return suppression.NonMaxSuppressionV3(boxes, scores, max_output_size, *thresholds, name=name)


def non_max_suppression_padded(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    thresholds = _thresholds(iou_threshold, score_threshold)
    indices, count = suppression.NonMaxSuppressionV4(
        boxes,
        scores,
        max_output_size,
        *thresholds,
        pad_to_max_output_size=pad_to_max_output_size,
        name=name,
    )
    return indices, count


def non_max_suppression_with_scores(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    soft_nms_sigma: Any = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    indices, scores, _ = suppression.NonMaxSuppressionV5(
        boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma, name=name
    )
    return indices, scores


def non_max_suppression_overlaps(
    overlaps: Any,
    scores: Any,
    max_output_size: Any,
    overlap_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    return suppression.NonMaxSuppressionWithOverlaps(
        overlaps, scores, max_output_size, overlap_threshold, score_threshold, name=name
    )


class Detections(NamedTuple):
    nmsed_boxes: Tensor
    nmsed_scores: Tensor
    nmsed_classes: Tensor
    valid_detections: Tensor


def combined_non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size_per_class: Any,
    max_total_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> Detections:
    limits = max_output_size_per_class, max_total_size, *_thresholds(iou_threshold, score_threshold)
    options = {"pad_per_class": pad_per_class, "clip_boxes": clip_boxes}
    return Detections(
        *suppression.CombinedNonMaxSuppression(boxes, scores, *limits, **options, name=name)
    )
