"""`tf.contrib.deprecated`: the summary ops from before 1.0."""

from graphc.tf.summary.values import (
    audio_summary,
    histogram_summary,
    image_summary,
    merge_summary,
    scalar_summary,
)
from graphc.tf.summary.values import merge_all as merge_all_summaries

__all__ = [
    "audio_summary",
    "histogram_summary",
    "image_summary",
    "merge_all_summaries",
    "merge_summary",
    "scalar_summary",
]
