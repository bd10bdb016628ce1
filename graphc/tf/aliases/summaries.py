"""Summaries, events and meta graphs."""

_OLD = [f"{kind}_summary" for kind in ("audio", "histogram", "image", "merge", "scalar")]
_PROTOS = ["Event", "HistogramProto", "SessionLog", "Summary", "SummaryMetadata"]

ALIASES = {
    "MetaGraphDef": "train.saver.MetaGraphDef",
    "merge_all_summaries": "summary.merge_all",
    **{name: f"summary.values.{name}" for name in _OLD},
    **{name: f"summary.writer.{name}" for name in _PROTOS},
}
