"""`tf.summary`: values for TensorBoard, and the files that it reads."""

from graphc.tf.namespaces import lazy
from graphc.tf.summary.values import *

__getattr__ = lazy(
    __name__,
    {
        "summary.writer": """Event FileWriter FileWriterCache HistogramProto SessionLog Summary
            SummaryDescription SummaryMetadata TaggedRunMetadata""",
    },
)
