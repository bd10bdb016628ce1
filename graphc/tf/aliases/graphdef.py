"""Graphs as protocol buffers, and the options of a session."""

_PROTOS = [
    "AttrValue",
    "ConfigProto",
    "GPUOptions",
    "GraphDef",
    "GraphOptions",
    "NameAttrList",
    "NodeDef",
    "OptimizerOptions",
    "RunMetadata",
    "RunOptions",
]
_FUNCTIONS = ["import_graph_def", "make_ndarray", "make_tensor_proto", "read_graph_def"]

ALIASES = {
    **{name: f"graph_io.protos.{name}" for name in _PROTOS},
    **{name: f"graph_io.{name}" for name in _FUNCTIONS},
}
