"""The REST API's JSON: tensors in row and column form, and examples."""

from __future__ import annotations

import base64
import itertools
import json
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson

from graphc import ir
from graphc.formats.input_protos import Example
from graphc.graph.tensor import Tensor
from graphc.serving.functions import Outputs

_FEATURE_LISTS = {int: "int64_list", bool: "int64_list", float: "float_list"}


def parse(body: bytes) -> dict[str, Any]:
    """The API's JSON has NaN and Infinity, which orjson neither reads nor writes."""
    try:
        try:
            document = orjson.loads(body)
        except orjson.JSONDecodeError:
            document = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the body is not JSON: {error}") from None
    if type(document) is not dict:
        raise ValueError("the body must be a JSON object")
    return document


def dump(document: Any) -> bytes:
    text = orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
    if b"null" in text:
        return json.dumps(document, default=lambda x: x.tolist(), separators=(",", ":")).encode()
    return text


def signature_in(document: Mapping[str, Any]) -> str:
    if type(name := document.get("signature_name", "")) is not str:
        raise ValueError("signature_name must be a string")
    return name


def _is_named(value: Any) -> bool:
    """Whether it is an object of inputs by name, and not one binary string."""
    return type(value) is dict and not (len(value) == 1 and type(value.get("b64")) is str)


def _as_bytes(value: Any) -> bytes:
    if type(value) is str:
        return value.encode()
    if type(value) is not dict or _is_named(value):
        raise ValueError('a string or {"b64": ...} is needed')
    # Line breaks and missing padding are both usual.
    text = "".join(value["b64"].split())
    return base64.b64decode(text + "=" * (-len(text) % 4), altchars="-_", validate=True)


def _to_array(key: str, value: Any, dtype: ir.DType) -> ir.Array:
    """NumPy would take text and null for numbers, and cut fractions off. `struct` does neither."""
    shape, items = [], [value]
    try:
        while items and type(items[0]) is list:
            shape.append(len(items[0]))
            if len(items) == 1:
                items = items[0]
            elif len(set(map(list.__len__, items))) == 1:
                items = list(itertools.chain.from_iterable(items))
            else:
                raise ValueError("its lists differ in length")
        if dtype.kind in "fiu":
            return np.ndarray(shape, dtype, struct.pack(f"{len(items)}{dtype.char}", *items))
        if dtype == ir.STRING:
            return np.array(list(map(_as_bytes, items)), dtype).reshape(shape)
        if dtype == ir.BOOL:
            if not {bool}.issuperset(map(type, items)):
                raise ValueError("true or false is needed")
            return np.array(items, dtype).reshape(shape)
    except (ValueError, TypeError, OverflowError, struct.error) as error:
        name = "strings" if dtype == ir.STRING else dtype
        raise ValueError(f"{key} is not a tensor of {name}: {error}") from None
    if dtype in ir.COMPLEX:
        raise NotImplementedError(f"{key} is complex, which JSON cannot hold")
    return _to_array(key, value, ir.F32).astype(dtype)


def read_inputs(document: Mapping[str, Any], inputs: Mapping[str, Tensor]) -> dict[str, ir.Array]:
    """An array for each input that a request to predict has, in either form."""
    if ("instances" in document) == ("inputs" in document):
        raise ValueError('the request must have either "instances" or "inputs"')
    if "inputs" in document:
        value = document["inputs"]
        columns = value if _is_named(value) else None
    else:
        value = document["instances"]
        if type(value) is not list or not value:
            raise ValueError('"instances" must be a list that is not empty')
        columns = _columns_of(value) if _is_named(value[0]) else None
    if columns is None:
        if len(inputs) != 1:
            raise ValueError(f"the signature's inputs must be given by name: {sorted(inputs)}")
        ((key, x),) = inputs.items()
        return {key: _to_array(key, value, x.dtype.numpy)}
    # Other keys are ignored in column form, as in TensorFlow Serving.
    if "instances" in document and (unknown := columns.keys() - inputs.keys()):
        raise ValueError(f"the signature has no inputs {sorted(unknown)}, but {sorted(inputs)}")
    return {k: _to_array(k, columns[k], x.dtype.numpy) for k, x in inputs.items() if k in columns}


def _columns_of(rows: list[Any]) -> dict[str, list[Any]]:
    keys = rows[0].keys()
    if any(type(row) is not dict or row.keys() != keys for row in rows):
        raise ValueError(f"every instance must be an object with the keys {sorted(keys)}")
    return {key: [row[key] for row in rows] for key in keys}


def _as_json_string(value: bytes, is_binary: bool) -> str | dict[str, str]:
    try:
        if not is_binary:
            return value.decode()
    except UnicodeDecodeError:
        pass
    return {"b64": base64.b64encode(value).decode()}


def _writable(key: str, value: Any) -> Any:
    """A tensor as orjson takes it."""
    if isinstance(value, bytes) or value.dtype == ir.STRING:
        convert = np.frompyfunc(lambda x: _as_json_string(x, key.endswith("_bytes")), 1, 1)
        converted = convert(np.array(value, object))
        return converted.tolist() if np.ndim(value) else converted
    if value.dtype.kind == "c":
        raise NotImplementedError(f"{key} is complex, which JSON cannot hold")
    return value.astype(ir.F32) if value.dtype == ir.BF16 else value


def write_outputs(outputs: Outputs, as_rows: bool) -> bytes:
    """One output goes without its name."""
    if as_rows:
        counts = {getattr(x, "shape", ())[:1] for x in outputs.values()}
        if len(counts) != 1 or () in counts:
            shapes = {key: list(np.shape(x)) for key, x in outputs.items()}
            raise ValueError(f'outputs of the shapes {shapes} have no rows: ask with "inputs"')
    columns = list(map(_writable, outputs, outputs.values()))
    answer: Any
    if len(columns) == 1:
        answer = columns[0]
    elif as_rows:
        answer = [dict(zip(outputs, row, strict=True)) for row in zip(*columns, strict=True)]
    else:
        answer = dict(zip(outputs, columns, strict=True))
    return dump({"predictions" if as_rows else "outputs": answer})


def _serialize_example(features: Any) -> bytes:
    """How a number is written decides its type: 1 is an integer, and 1.0 a float."""
    if type(features) is not dict:
        raise ValueError("an example must be a JSON object")
    example = Example()
    for name, value in features.items():
        values = value if type(value) is list else [value]
        feature = example.features.feature[name]
        kinds = {_FEATURE_LISTS.get(type(x), "bytes_list") for x in values}
        try:
            if len(kinds) > 1:
                raise ValueError("its values differ in type")
            for kind in kinds:
                convert: Any = {"bytes_list": _as_bytes, "int64_list": int}.get(kind, float)
                getattr(feature, kind).value.extend(map(convert, values))
        except ValueError as error:
            raise ValueError(f"the feature {name} is not valid: {error}") from None
    return bytes(example.SerializeToString())


def read_examples(document: Mapping[str, Any]) -> tuple[bytes, list[bytes]]:
    """The context and the examples of a request to classify or regress, serialised."""
    if type(examples := document.get("examples")) is not list:
        raise ValueError('the request must have a list of "examples"')
    return _serialize_example(document.get("context", {})), list(map(_serialize_example, examples))
