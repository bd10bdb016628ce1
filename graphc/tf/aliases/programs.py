"""Top-level names that whole programs use."""

_VERSIONS = (
    "COMPILER_VERSION GIT_VERSION GRAPH_DEF_VERSION_MIN_CONSUMER GRAPH_DEF_VERSION_MIN_PRODUCER"
)

ALIASES = {
    **{name: f"version.{name}" for name in _VERSIONS.split()},
    "convert_to_tensor_or_indexed_slices": "private.framework.convert_to_tensor_or_indexed_slices",
    "dimension_at_index": "compat.dimension_at_index",
    "dimension_value": "compat.dimension_value",
    "get_logger": "logging.get_logger",
    "install": "importing.install",
}
