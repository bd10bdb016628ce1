"""`tf.strings`. These ops run in Python, called from the compiled step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.sparse import SparseTensor
from graphc.graph.tensor import Tensor
from graphc.ops.control.debugging import StringFormat
from graphc.ops.host import encodings, hashes, patterns, strings, unicode
from graphc.tf import arrays, math
from graphc.tf.arrays.arguments import renamed
from graphc.tf.ragged import RaggedTensor, map_flat_values, text
from graphc.tf.ragged.text import ngrams as ngrams


def join(inputs: Any, separator: str = "", name: str | None = None) -> Tensor:
    return strings.StringJoin(inputs, separator=separator, name=name)


def reduce_join(
    inputs: Any,
    axis: Any = None,
    keep_dims: bool | None = None,
    separator: str = "",
    name: str | None = None,
    reduction_indices: Any = None,
    keepdims: bool | None = None,
) -> Tensor:
    axis = renamed("axis", axis, "reduction_indices", reduction_indices)
    keeps = renamed("keepdims", keepdims, "keep_dims", keep_dims)
    axes = arrays.range(arrays.rank(inputs))[::-1] if axis is None else axis
    return strings.ReduceJoin(inputs, axes, keep_dims=keeps, separator=separator, name=name)


def _pieces(split: Callable[[Any], Any], texts: Any, result_type: str) -> Any:
    """`split` gives the parts of a sparse matrix, for a vector of strings."""
    if result_type == "RaggedTensor":
        return text.with_new_axis(
            lambda x: RaggedTensor.from_sparse(SparseTensor(*split(x))), texts
        )
    if result_type != "SparseTensor":
        raise ValueError("result_type must be 'RaggedTensor' or 'SparseTensor'.")
    texts = convert_to_tensor(texts, dtypes.string)
    return SparseTensor(*split(arrays.expand_dims(texts, 0) if texts.shape.rank == 0 else texts))


def split(
    input: Any = None,
    sep: Any = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Any = None,
    name: str | None = None,
) -> Any:
    """Splits as Python's `bytes.split` does."""
    texts = renamed("input", input, "source", source)
    with name_scope(name, "StringSplit", [texts]):
        sep = "" if sep is None else sep
        return _pieces(
            lambda x: strings.StringSplitV2(x, sep, maxsplit=maxsplit), texts, result_type
        )


def string_split(
    source: Any,
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> Any:
    """Splits at each of the bytes in `sep`."""
    sep = renamed("sep", sep, "delimiter", delimiter)
    sep = " " if sep is None else sep
    return _pieces(
        lambda x: strings.StringSplit(x, sep, skip_empty=skip_empty, name=name), source, result_type
    )


def bytes_split(input: Any, name: str | None = None) -> Any:
    return string_split(input, "", False, result_type="RaggedTensor", name=name)


def length(input: Any, name: str | None = None, unit: str = "BYTE") -> Tensor:
    return strings.StringLength(input, unit=unit, name=name)


def substr(input: Any, pos: Any, len: Any, name: str | None = None, unit: str = "BYTE") -> Tensor:
    return strings.Substr(input, pos, len, unit=unit, name=name)


def strip(input: Any, name: str | None = None) -> Tensor:
    return strings.StringStrip(input, name=name)


def lower(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    return strings.StringLower(input, encoding=encoding, name=name)


def upper(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    return strings.StringUpper(input, encoding=encoding, name=name)


def regex_replace(
    input: Any, pattern: Any, rewrite: Any, replace_global: bool = True, name: str | None = None
) -> Tensor:
    return patterns.RegexReplace(input, pattern, rewrite, replace_global=replace_global, name=name)


def regex_full_match(input: Any, pattern: Any, name: str | None = None) -> Tensor:
    return patterns.RegexFullMatch(input, pattern, name=name)


def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Tensor:
    return encodings.AsString(
        input,
        precision=precision,
        scientific=scientific,
        shortest=shortest,
        width=width,
        fill=fill,
        name=name,
    )


def to_number(
    string_tensor: Any = None,
    out_type: Any = dtypes.float32,
    name: str | None = None,
    input: Any = None,
) -> Tensor:
    texts = renamed("input", input, "string_tensor", string_tensor)
    return encodings.StringToNumber(texts, out_type=out_type, name=name)


def format(
    template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: str | None = None
) -> Tensor:
    tensors = inputs if isinstance(inputs, list | tuple) else [inputs]
    if template.count(placeholder) != len(tensors):
        raise ValueError(
            f"{template.count(placeholder)} placeholder(s) in template does not match "
            f"{len(tensors)} tensor(s) provided as input"
        )
    return StringFormat(
        tensors, template=template, placeholder=placeholder, summarize=summarize, name=name
    )


def decode_raw(
    input_bytes: Any = None,
    out_type: Any = None,
    little_endian: bool = True,
    name: str | None = None,
    bytes: Any = None,
) -> Tensor:
    texts = renamed("input_bytes", input_bytes, "bytes", bytes)
    return encodings.DecodeRaw(texts, out_type=out_type, little_endian=little_endian, name=name)


def encode_base64(input: Any, pad: bool = False, name: str | None = None) -> Tensor:
    return encodings.EncodeBase64(input, pad=pad, name=name)


def decode_base64(input: Any, name: str | None = None) -> Tensor:
    return encodings.DecodeBase64(input, name=name)


def to_hash_bucket(
    string_tensor: Any = None, num_buckets: int = 0, name: str | None = None, input: Any = None
) -> Tensor:
    texts = renamed("input", input, "string_tensor", string_tensor)
    return hashes.StringToHashBucket(texts, num_buckets=num_buckets, name=name)


def to_hash_bucket_fast(input: Any, num_buckets: int, name: str | None = None) -> Tensor:
    return hashes.StringToHashBucketFast(input, num_buckets=num_buckets, name=name)


def to_hash_bucket_strong(
    input: Any, num_buckets: int, key: Any, name: str | None = None
) -> Tensor:
    return hashes.StringToHashBucketStrong(input, num_buckets=num_buckets, key=list(key), name=name)


def unicode_transcode(
    input: Any,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = unicode.REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Tensor:
    return unicode.UnicodeTranscode(
        input,
        input_encoding=input_encoding,
        output_encoding=output_encoding,
        errors=errors,
        replacement_char=replacement_char,
        replace_control_characters=replace_control_characters,
        name=name,
    )


def unicode_decode(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = unicode.REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Any:
    def decode(texts: Tensor) -> RaggedTensor:
        splits, points = unicode.UnicodeDecode(
            texts,
            input_encoding=input_encoding,
            errors=errors,
            replacement_char=replacement_char,
            replace_control_characters=replace_control_characters,
            name=name,
        )
        return RaggedTensor(points, splits)

    return text.with_new_axis(decode, input)


def unicode_encode(
    input: Any,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = unicode.REPLACEMENT,
    name: str | None = None,
) -> Any:
    """A string for each row of the last axis."""

    def encode(rows: RaggedTensor) -> Tensor:
        return unicode.UnicodeEncode(
            rows.values,
            rows.row_splits,
            output_encoding=output_encoding,
            errors=errors,
            replacement_char=replacement_char,
        )

    with name_scope(name, "UnicodeEncode", [input]):
        if isinstance(input, RaggedTensor):
            return text.of_last_axis(encode, input)
        input = convert_to_tensor(input, dtypes.int32)
        if not input.shape.rank:
            raise ValueError(f"{input.name} must have a known rank of at least 1")
        shape = arrays.shape(input)
        splits = arrays.range(math.reduce_prod(shape[:-1]) + 1) * shape[-1]
        return arrays.reshape(encode(RaggedTensor(arrays.reshape(input, [-1]), splits)), shape[:-1])


def unicode_split(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = unicode.REPLACEMENT,
    name: str | None = None,
) -> Any:
    with name_scope(name, "UnicodeSplit", [input]):
        points = unicode_decode(input, input_encoding, errors, replacement_char)
        return map_flat_values(
            lambda x: unicode_encode(x[:, None], input_encoding, errors, replacement_char), points
        )
