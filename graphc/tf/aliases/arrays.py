"""Top-level names for arrays, sparse tensors, strings and tables."""

_SPARSE = [
    "add",
    "concat",
    "fill_empty_rows",
    "maximum",
    "merge",
    "minimum",
    "placeholder",
    "reduce_max",
    "reduce_max_sparse",
    "reduce_sum",
    "reduce_sum_sparse",
    "reorder",
    "reset_shape",
    "reshape",
    "retain",
    "slice",
    "softmax",
    "split",
    "to_indicator",
    "transpose",
]
_STRINGS = [
    "join",
    "strip",
    "to_hash_bucket",
    "to_hash_bucket_fast",
    "to_hash_bucket_strong",
    "to_number",
]

ALIASES = {
    **{f"sparse_{name}": f"sparse.{name}" for name in _SPARSE},
    **{f"string_{name}": f"strings.{name}" for name in _STRINGS},
    **{
        name: f"sparse.{name}"
        for name in [
            "SparseTensor",
            "SparseTensorValue",
            "convert_to_tensor_or_sparse_tensor",
            "edit_distance",
            "sparse_to_dense",
        ]
    },
    **{
        name: f"strings.{name}"
        for name in [
            "as_string",
            "decode_base64",
            "decode_raw",
            "encode_base64",
            "reduce_join",
            "regex_replace",
            "string_split",
            "substr",
        ]
    },
    "initialize_all_tables": "lookup.tables_initializer",
    "tables_initializer": "lookup.tables_initializer",
    "sparse_tensor_dense_matmul": "sparse.sparse_dense_matmul",
    "sparse_tensor_to_dense": "sparse.to_dense",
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
