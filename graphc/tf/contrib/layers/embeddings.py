"""Tables of embeddings that are model variables."""

from __future__ import annotations

from typing import Any

from graphc.graph.tensor import Tensor
from graphc.tf import math, nn, sparse
from graphc.tf.contrib.framework.variables import model_variable
from graphc.tf.contrib.layers.weightless import dense_to_sparse
from graphc.tf.variables import get_variable_scope, variable_scope


def embedding_lookup_unique(
    params: Any, ids: Any, partition_strategy: str = "mod", name: Any = None
) -> Tensor:
    """Looking an id up once saves only traffic between machines, so this is a plain lookup."""
    return nn.embedding_lookup(params, ids, partition_strategy, name)


def _table(shape: list[Any], initializer: Any, regularizer: Any, trainable: bool) -> Any:
    if None in shape and not get_variable_scope().reuse:
        raise ValueError("vocab_size and embed_dim are needed, unless the table is being reused.")
    return model_variable(
        "embeddings", shape, initializer=initializer, regularizer=regularizer, trainable=trainable
    )


def embed_sequence(
    ids: Any,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Tensor:
    with variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        return nn.embedding_lookup(
            _table([vocab_size, embed_dim], initializer, regularizer, trainable), ids
        )


def bow_encoder(
    ids: Any,
    vocab_size: int,
    embed_dim: int,
    sparse_lookup: bool = True,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Tensor:
    """The mean embedding of each row of ids. A sparse lookup takes id 0 for padding."""
    with variable_scope(scope, "bow_encoder", [ids], reuse=reuse):
        table = _table([vocab_size, embed_dim], initializer, regularizer, trainable)
        if not sparse_lookup:
            return math.reduce_mean(nn.embedding_lookup(table, ids), 1)
        ids = ids if isinstance(ids, sparse.SparseTensor) else dense_to_sparse(ids)
        return nn.safe_embedding_lookup_sparse(table, ids, default_id=0)
