"""Top-level names for arrays, sparse tensors, strings and tables."""

ALIASES = {
    "concat_v2": "arrays.concat",
    "list_diff": "arrays.setdiff1d",
    "listdiff": "arrays.setdiff1d",
    "manip": "arrays",
    "pack": "arrays.stack",
    "reverse_v2": "arrays.reverse",
    "select": "arrays.where",
    "tensor_scatter_add": "arrays.tensor_scatter_nd_add",
    "tensor_scatter_sub": "arrays.tensor_scatter_nd_sub",
    "tensor_scatter_update": "arrays.tensor_scatter_nd_update",
    "unpack": "arrays.unstack",
}
