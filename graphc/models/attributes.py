"""An operation's attributes as AttrValues, and back."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from graphc.formats import protos
from graphc.graph import dtypes
from graphc.graph.registry import OpDef
from graphc.graph.shapes import Dimension, TensorShape
from graphc.models import tensors
from graphc.models.nodes import Node
from graphc.weights.shelf import shelve

# Attributes that only tune how TensorFlow runs an op, so that a lowering need not declare them.
HARMLESS = frozenset(
    {
        "_gradient_op_type",
        "a_is_sparse",
        "allowed_devices",
        "b_is_sparse",
        "clear_after_read",
        "container",
        "debug_name",
        "deterministic",
        "force_synchronous",
        "grad_a",
        "grad_b",
        "grad_x",
        "grad_y",
        "identical_element_shapes",
        "is_files",
        "metadata",
        "parallel_iterations",
        "replicate_on_split",
        "shared_name",
        "tensor_array_name",
        "use_cudnn_on_gpu",
        "use_locking",
        "validate_indices",
    }
)

# TensorFlow's defaults. A file may spell one of these out although the lowering does not know it.
DEFAULTS: dict[str, list[Any]] = {
    "Truncate": [False],
    "bad_indices_policy": [""],
    "batch_dims": [0],
    "data_format": ["NHWC", "NDHWC"],
    "dilations": [[1] * 4, [1] * 5],
    "explicit_paddings": [[]],
    "exponential_avg_factor": [1.0],
    "half_pixel_centers": [False],
    "incompatible_shape_error": [True],
}

# TensorFlow 1.15 does not know these on every op that has them now, so defaults are not written.
_RECENT: dict[str, Any] = {
    "Tcomplex": dtypes.complex64,
    "Tk": dtypes.int32,
    "Treal": dtypes.float32,
    "Tsegmentids": dtypes.int32,
    "bad_indices_policy": "",
    "blank_index": -1,
    "explicit_paddings": [],
    "exponential_avg_factor": 1.0,
    "index_type": dtypes.int32,
    "multiply_linear_by_lr": False,
    "offset": 0,
    "sparse_gradient": False,
}

_REQUIRED = frozenset({("SparseAdd", "Treal")})
# TensorFlow's handles have no dtype, so its ops that take nothing else lack this attribute.
_OWN = frozenset({("VarIsInitializedOp", "dtype"), ("VariableShape", "dtype")})

_DECODERS: dict[str, Any] = {
    "s": lambda text: text.decode(errors="surrogateescape"),
    "i": int,
    "f": float,
    "b": bool,
    "type": tensors.dtype_from_enum,
    "shape": TensorShape,
    "tensor": lambda tensor: shelve(tensors.to_array(tensor)),
}
_ENCODERS: dict[str, Any] = {
    **_DECODERS,
    "s": lambda text: text.encode(errors="surrogateescape") if isinstance(text, str) else text,
    "type": lambda dtype: dtypes.as_dtype(dtype).as_datatype_enum,
    "shape": tensors.shape_proto,
    "tensor": tensors.from_array,
}
_FIELDS: dict[Any, str] = {
    str | bytes: "s",
    bool | np.bool_: "b",
    float | np.floating: "f",
    dtypes.DType | np.dtype: "type",
    TensorShape: "shape",
    np.ndarray: "tensor",
    int | np.integer | Dimension: "i",
}
_PLAIN_ANNOTATIONS: dict[str, Any] = {
    "bool": bool,
    "int": int,
    "float": float,
    "str": str,
    "ir.Array": np.ndarray,
    "ir.DType": dtypes.DType,
    "TensorShape": TensorShape,
    "Sequence[int]": list,
    "list[ir.DType]": list,
}


def decode(value: Any) -> Any:
    field = value.WhichOneof("value")
    if field == "list":
        return [_decode(x.name, item) for x, items in value.list.ListFields() for item in items]
    return _decode(field, getattr(value, field) if field else None)


def _decode(field: str, item: Any) -> Any:
    if field not in _DECODERS:
        raise NotImplementedError(f"an attribute of the kind '{field}'")
    return _DECODERS[field](item)


def _field(item: Any) -> str:
    return next((field for kind, field in _FIELDS.items() if isinstance(item, kind)), "")


def encode(value: Any, annotation: str = "") -> Any:
    """`annotation`, the lowering's, settles what the value leaves open: is `1` a float?"""
    is_list = isinstance(value, list | tuple)
    if annotation.startswith("TensorShape"):
        value, is_list = TensorShape(value), False
    items = value if is_list else [value]
    field = _field(items[0]) if items else "i"
    if field in ("i", "b", "f"):
        field = "f" if "float" in annotation else "b" if annotation == "bool" else field
    encoded = [_ENCODERS[field](item) for item in items]
    return protos.AttrValue(**({"list": {field: encoded}} if is_list else {field: encoded[0]}))


@functools.cache
def declared(definition: OpDef) -> dict[str, str]:
    """The attributes that an op understands, each with its annotation."""
    parameters = inspect.signature(definition.lower).parameters
    found = {key: str(parameters[key].annotation) for key in definition.attribute_names}
    for argument in (*definition.inputs, *definition.outputs):
        if argument.fixed is None:
            found[argument.type] = "list[ir.DType]" if argument.is_mixed else "ir.DType"
        if argument.length:
            found[argument.length] = "int"
    return found


def _suits(value: Any, annotation: str) -> bool:
    kinds = _PLAIN_ANNOTATIONS.get(annotation.removesuffix(" | None"))
    return kinds is None or isinstance(value, kinds)


def read(node: Node, definition: OpDef) -> dict[str, Any]:
    """A node's attributes. Those that `definition` does not declare must make no difference."""
    known = declared(definition)
    fixed = [x.fixed for x in (*definition.inputs, *definition.outputs)]
    values = {
        key: decode(proto)
        for key, proto in node.attributes.items()
        if (not key.startswith("_") or key == "_gradient_op_type")
        and not (node.blocks and proto.HasField("func"))
    }
    for key, value in values.items():
        if key in known and not _suits(value, known[key]):
            raise ValueError(f"the attribute '{key}' cannot be {value!r}")
        if key not in known and key not in HARMLESS:
            # TensorFlow has a type attribute where the lowering takes just one dtype.
            usual = fixed if isinstance(value, dtypes.DType) else DEFAULTS.get(key, [])
            if isinstance(value, np.ndarray) or value not in usual:
                raise NotImplementedError(f"{key}={value!r}")
    return values


def is_left_out(op: str, key: str, value: Any) -> bool:
    is_default = key in _RECENT and value == _RECENT[key] and (op, key) not in _REQUIRED
    is_unchecked = (op, key) == ("AssignVariableOp", "validate_shape") and not value
    return is_default or is_unchecked or (op, key) in _OWN


def write(node: Any, values: Mapping[str, Any], definition: OpDef) -> None:
    """Python objects stay behind. As for TensorFlow's py_func, a token marks their absence."""
    annotations = declared(definition)
    for key, value in values.items():
        annotation = annotations.get(key, "")
        value = list(value) if isinstance(value, tuple) else value
        items = value if isinstance(value, list) else [value]
        if value is None or is_left_out(definition.name, key, value):
            continue
        if all(map(_field, items)) or annotation.startswith("TensorShape"):
            node.attr[key].CopyFrom(encode(value, annotation))
        else:
            node.attr["token"].s = b"python"
