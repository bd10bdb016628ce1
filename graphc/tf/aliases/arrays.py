"""Top-level names for arrays, sparse tensors, strings and tables."""

ALIASES = {
    "concat_v2": "arrays.concat",
    "pack": "arrays.stack",
    "select": "arrays.where",
    "unpack": "arrays.unstack",
}
