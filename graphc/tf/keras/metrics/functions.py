"""Metrics as functions, with a value for each example."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, nn
from graphc.tf.keras import backend as K
from graphc.tf.keras.losses import paired
from graphc.tf.weighting import match_ranks


def accuracy(y_true: Any, y_pred: Any) -> Tensor:
    return math.cast(math.equal(*paired(y_true, y_pred)), K.floatx())


def binary_accuracy(y_true: Any, y_pred: Any, threshold: float = 0.5) -> Tensor:
    y_pred = convert_to_tensor(y_pred)
    return K.mean(accuracy(y_true, math.cast(y_pred > threshold, y_pred.dtype)), -1)


def categorical_accuracy(y_true: Any, y_pred: Any) -> Tensor:
    return accuracy(math.argmax(y_true, -1), math.argmax(y_pred, -1))


def sparse_categorical_accuracy(y_true: Any, y_pred: Any) -> Tensor:
    best = math.argmax(y_pred, -1)
    return accuracy(match_ranks(convert_to_tensor(y_true), best), best)


def sparse_top_k_categorical_accuracy(y_true: Any, y_pred: Any, k: int = 5) -> Tensor:
    scores = arrays.reshape(y_pred, [-1, arrays.shape(y_pred)[-1]])
    labels = math.cast(arrays.reshape(y_true, [-1]), dtypes.int32)
    hits = arrays.reshape(nn.in_top_k(scores, labels, k), arrays.shape(y_pred)[:-1])
    return math.cast(hits, K.floatx())


def top_k_categorical_accuracy(y_true: Any, y_pred: Any, k: int = 5) -> Tensor:
    return sparse_top_k_categorical_accuracy(math.argmax(y_true, -1), y_pred, k)
