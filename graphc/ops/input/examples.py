"""The ops that parse Examples and SequenceExamples."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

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


@host_op(
    "ParseExample",
    "string, string, Nsparse*string, Ndense*string, *Tdense"
    " -> Nsparse*int64, *sparse_types, Nsparse*int64, *Tdense",
    lambda op: _shapes(op.attributes["Nsparse"], op.attributes["dense_shapes"], _batch(op)),
    effect=False,
    unread=[keyword("dense_shapes", "Any")],
)
def ParseExample(
    site: Site, serialized: Any, names: Any, sparse_keys: Any, dense_keys: Any, dense_defaults: Any
) -> list[Any]:
    features = _features(site.op, _items(sparse_keys), _items(dense_keys))
    sparse, dense = features.parse(_examples(serialized, 1), dense_defaults)
    return _by_part(sparse) + dense  # type: ignore[no-any-return]


@op(
    "ParseSingleExample",
    "string, *Tdense -> num_sparse*int64, *sparse_types, num_sparse*int64, *Tdense",
    shapes=lambda op: _shapes(op.attributes["num_sparse"], op.attributes["dense_shapes"], []),
    differentiable=False,
)
def ParseSingleExample(
    serialized: Value,
    dense_defaults: list[Value],
    *,
    context: Context,
    sparse_keys: Any,
    dense_keys: Any,
    dense_shapes: Any,
) -> list[Value]:
    """Where all shapes are fixed it takes a whole block of a dataset's elements too."""
    features, outputs = _features(context.op, sparse_keys, dense_keys), context.op.outputs
    if serialized.rank and context.op.inputs[0].shape.rank != 0:
        raise ir.ShapeError(f"serialized must be a scalar, but has rank {serialized.rank}")

    def parse(texts: ir.Array, *defaults: ir.Array) -> list[Any]:
        sparse, dense = features.parse(_examples(texts), defaults)
        return _of_one(sparse) + [x.reshape(texts.shape + x.shape[1:]) for x in dense]

    results = [(x.dtype.numpy, [*serialized.shape, *x.shape.as_list()]) for x in outputs]
    return call("parse_single_example", parse, [serialized, *dense_defaults], results)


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
