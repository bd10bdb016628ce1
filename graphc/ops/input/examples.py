"""The ops that parse Examples and SequenceExamples."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.lowering import Context
from graphc.graph.registry import op
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Operation
from graphc.ir import Value
from graphc.ops.host.calls import as_bytes, call
from graphc.ops.input.features import Features
from graphc.ops.input.hosting import Site, host_op, keyword


def _examples(serialized: ir.Array, rank: int | None = None) -> Any:
    from graphc.formats.examples import Examples

    if rank not in (None, serialized.ndim):
        raise ValueError(f"serialized must have rank {rank}, but has shape {serialized.shape}")
    return Examples(serialized.ravel().tolist())


def _by_part(sparse: Sequence[Sequence[Any]]) -> list[Any]:
    """All indices, then all values, then all shapes: the order of an op's results."""
    return [feature[part] for part in range(3) for feature in sparse]


def _of_one(sparse: Sequence[Sequence[Any]]) -> list[Any]:
    """`_by_part` for a batch of one, without that axis."""
    return _by_part([(indices[:, 1:], values, shape[1:]) for indices, values, shape in sparse])


def _shapes(count: int, dense: Sequence[Any], leading: Sequence[int | None]) -> list[Any]:
    """Those of `count` sparse features and some dense ones, with axes in front."""
    rank = len(leading) + 1
    sparse = _by_part([([None, rank], [None], [rank])] * count)
    return sparse + [TensorShape(leading).concatenate(shape) for shape in dense]


def _batch(op: Operation) -> list[int | None]:
    return op.inputs[0].shape.with_rank(1).as_list()


def _features(op: Operation, sparse_keys: Any, dense_keys: Any, half: str = "") -> Features:
    """`half` is how the names of the attributes begin."""
    given = op.attributes
    dense_types = given.get(f"T{half}dense", given.get(f"{half}dense_types", ()))
    sparse_types, shapes = given[f"{half}sparse_types"], given[f"{half}dense_shapes"]
    return _remembered(
        *map(tuple, (sparse_keys, sparse_types, dense_keys, dense_types, map(_key, shapes)))
    )


def _key(shape: Any) -> Any:
    return TensorShape(shape).sizes


_remembered = functools.lru_cache(256)(Features)


def _items(keys: Sequence[ir.Array]) -> list[bytes]:
    return [key.item() for key in keys]


def _parse(
    context: Context, serialized: Value, sparse_keys: Any, dense_keys: Any, defaults: list[Value]
) -> list[Value]:
    """In place of one Example, `serialized` may be those of a block of a dataset's elements."""
    features, op = _features(context.op, sparse_keys, dense_keys), context.op
    rank = serialized.rank if op.inputs[0].shape.rank is None else op.inputs[0].shape.rank
    if rank not in _RANKS[op.type]:
        raise ir.ShapeError(f"serialized cannot have rank {rank}")

    def parse(texts: ir.Array, *defaults: ir.Array) -> list[Any]:
        sparse, dense = features.parse(_examples(texts), defaults)
        parts = _by_part(sparse) if texts.ndim else _of_one(sparse)
        return parts + [x.reshape(texts.shape + x.shape[1:]) for x in dense]

    axes = serialized.rank + 1
    shapes: list[Any] = _by_part([([None, axes], [None], [axes])] * len(features.sparse))
    shapes += [[*serialized.shape, *(x.shape or ())] for x in features.dense]
    results = [(x.dtype.numpy, shape) for x, shape in zip(op.outputs, shapes, strict=True)]
    return call("parse_example", parse, [serialized, *defaults], results)


def _keys(keys: Sequence[Value]) -> list[bytes]:
    found = []
    for x in keys:
        if x.constant is None:
            raise ir.NotConstantError(x)
        found += np.ravel(x.constant).tolist()
    return found


def _example_shapes(op: Operation) -> list[Any]:
    count, leading = len(op.attributes["sparse_types"]), op.inputs[0].shape
    if len(ranks := _RANKS[op.type]) == 1:
        leading = leading.with_rank(ranks[0])
    if leading.rank is None:
        return [None] * len(op.outputs)
    return _shapes(count, op.attributes["dense_shapes"], leading.as_list())


_RANKS = {"ParseSingleExample": [0], "ParseExample": [1], "ParseExampleV2": [0, 1]}
_RESULTS = "{0}*int64, *sparse_types, {0}*int64, *Tdense"
_parsing_op = functools.partial(op, shapes=_example_shapes, differentiable=False)


@_parsing_op(
    "ParseExample",
    f"string, string, Nsparse*string, Ndense*string, *Tdense -> {_RESULTS.format('Nsparse')}",
    ranks={"serialized": 1},
)
def ParseExample(
    serialized: Value,
    names: Value,
    sparse_keys: list[Value],
    dense_keys: list[Value],
    dense_defaults: list[Value],
    *,
    context: Context,
    dense_shapes: Any,
) -> list[Value]:
    return _parse(context, serialized, _keys(sparse_keys), _keys(dense_keys), dense_defaults)


@_parsing_op(
    "ParseExampleV2",
    f"string, string, string, string, string, *Tdense -> {_RESULTS.format('num_sparse')}",
)
def ParseExampleV2(
    serialized: Value,
    names: Value,
    sparse_keys: Value,
    dense_keys: Value,
    ragged_keys: Value,
    dense_defaults: list[Value],
    *,
    context: Context,
    dense_shapes: Any,
    ragged_value_types: Any = (),
    ragged_split_types: Any = (),
) -> list[Value]:
    if ragged_value_types:
        raise NotImplementedError("ragged features")
    return _parse(context, serialized, _keys([sparse_keys]), _keys([dense_keys]), dense_defaults)


@_parsing_op("ParseSingleExample", f"string, *Tdense -> {_RESULTS.format('num_sparse')}")
def ParseSingleExample(
    serialized: Value,
    dense_defaults: list[Value],
    *,
    context: Context,
    sparse_keys: Any,
    dense_keys: Any,
    dense_shapes: Any,
) -> list[Value]:
    return _parse(context, serialized, sparse_keys, dense_keys, dense_defaults)


_HALVES = ("context_", "feature_list_")
_SEQUENCE_RESULTS = """Ncontext_sparse*int64, *context_sparse_types, Ncontext_sparse*int64,
    *Tcontext_dense, Nfeature_list_sparse*int64, *feature_list_sparse_types,
    Nfeature_list_sparse*int64, *feature_list_dense_types"""
_SEQUENCE_SHAPES = [keyword(f"{half}dense_shapes", "Any", ()) for half in _HALVES]


def _sequence_shapes(op: Operation, batch: list[int | None]) -> list[Any]:
    return [
        shape
        for half, leading in zip(_HALVES, [batch, [*batch, None]], strict=True)
        for shape in _shapes(
            op.attributes[f"N{half}sparse"], op.attributes[f"{half}dense_shapes"], leading
        )
    ]


@host_op(
    "ParseSingleSequenceExample",
    "string, string, Ncontext_sparse*string, Ncontext_dense*string, Nfeature_list_sparse*string,"
    f" Nfeature_list_dense*string, *Tcontext_dense, string -> {_SEQUENCE_RESULTS}",
    lambda op: _sequence_shapes(op, []),
    effect=False,
    unread=_SEQUENCE_SHAPES,
)
def ParseSingleSequenceExample(
    site: Site,
    serialized: Any,
    feature_list_dense_missing_assumed_empty: Any,
    context_sparse_keys: Any,
    context_dense_keys: Any,
    feature_list_sparse_keys: Any,
    feature_list_dense_keys: Any,
    context_dense_defaults: Any,
    debug_name: Any,
) -> list[Any]:
    examples, may_lack = _examples(serialized, 0), feature_list_dense_missing_assumed_empty.tolist()
    context = _features(
        site.op, _items(context_sparse_keys), _items(context_dense_keys), "context_"
    )
    list_keys = _items(feature_list_sparse_keys), _items(feature_list_dense_keys)
    lists = _features(site.op, *list_keys, "feature_list_")
    sparse, dense = context.parse(examples, context_dense_defaults)
    sparse_steps, dense_steps = lists.parse_steps(examples, may_lack)
    results = _of_one(sparse) + [x[0, ...] for x in dense]
    return results + _of_one(sparse_steps) + [x[0] for x, _ in dense_steps]


@host_op(
    "ParseSequenceExample",
    f"string, string, *Tcontext_dense -> {_SEQUENCE_RESULTS}, Nfeature_list_dense*int64",
    lambda op: (
        _sequence_shapes(op, _batch(op)) + [_batch(op)] * op.attributes["Nfeature_list_dense"]
    ),
    effect=False,
    unread=[*_SEQUENCE_SHAPES, keyword("Ncontext_dense", "int", 0)],
)
def ParseSequenceExample(
    site: Site,
    serialized: Any,
    debug_name: Any,
    context_dense_defaults: Any,
    *,
    feature_list_dense_missing_assumed_empty: Any,
    context_sparse_keys: Any,
    context_dense_keys: Any,
    feature_list_sparse_keys: Any,
    feature_list_dense_keys: Any,
) -> list[Any]:
    examples = _examples(serialized, 1)
    may_lack = list(map(as_bytes, feature_list_dense_missing_assumed_empty))
    context = _features(site.op, context_sparse_keys, context_dense_keys, "context_")
    lists = _features(site.op, feature_list_sparse_keys, feature_list_dense_keys, "feature_list_")
    sparse, dense = context.parse(examples, context_dense_defaults)
    sparse_steps, dense_steps = lists.parse_steps(examples, may_lack)
    results = _by_part(sparse) + dense + _by_part(sparse_steps)
    return results + [x for x, _ in dense_steps] + [lengths for _, lengths in dense_steps]  # type: ignore[no-any-return]
