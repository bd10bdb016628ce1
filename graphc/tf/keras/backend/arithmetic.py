"""Keras's reductions, products and losses."""

from __future__ import annotations

import string
from collections.abc import Callable
from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.subgraph import behind_identities
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, debugging, math, nn, sparse
from graphc.tf.keras.backend.settings import epsilon, floatx
from graphc.tf.keras.backend.tensors import is_sparse, seed_or_drawn
from graphc.tf.variables import derivatives


def _reduction(reduce: Callable[..., Tensor], of: Callable[[Tensor], Any] | None = None) -> Any:
    def function(x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
        x = convert_to_tensor(x)
        return reduce(x if of is None else of(x), axis, keepdims)

    return function


def _numeric(x: Tensor) -> Tensor:
    return math.cast(x, floatx()) if x.dtype.base_dtype == dtypes.bool else x


def _truth(x: Tensor) -> Tensor:
    return math.cast(x, dtypes.bool)


sum, prod = _reduction(math.reduce_sum), _reduction(math.reduce_prod)
max, min = _reduction(math.reduce_max), _reduction(math.reduce_min)
all, any = _reduction(math.reduce_all, _truth), _reduction(math.reduce_any, _truth)
mean, logsumexp = _reduction(math.reduce_mean, _numeric), _reduction(math.reduce_logsumexp)
var, std = _reduction(math.reduce_variance, _numeric), _reduction(math.reduce_std, _numeric)


def argmax(x: Any, axis: int = -1) -> Tensor:
    return math.argmax(x, axis)


def argmin(x: Any, axis: int = -1) -> Tensor:
    return math.argmin(x, axis)


def pow(x: Any, a: Any) -> Tensor:
    return math.pow(x, a)


def sqrt(x: Any) -> Tensor:
    return math.sqrt(math.maximum(x, 0.0))


def clip(x: Any, min_value: Any, max_value: Any) -> Tensor:
    x = x if max_value is None else math.minimum(x, max_value)
    return x if min_value is None else math.maximum(x, min_value)


def dot(x: Any, y: Any) -> Tensor:
    """As `numpy.dot`: the last axis of `x` meets the one before the last of `y`."""
    if is_sparse(x):
        return sparse.sparse_dense_matmul(x, y)
    x = convert_to_tensor(x)
    y = convert_to_tensor(y, preferred_dtype=x.dtype.base_dtype)
    if (x.shape.rank or 2) == (y.shape.rank or 2) == 2:
        return math.matmul(x, y)
    return math.tensordot(x, y, [[len(x.shape) - 1], [len(y.shape[:-2])]])


def batch_dot(x: Any, y: Any, axes: Any = None) -> Tensor:
    """For each example, the product over `axes`. The other axes of `x` come first, then those of `y`."""
    x, y = convert_to_tensor(x), convert_to_tensor(y)
    ranks = len(x.shape), len(y.shape)
    if axes is None:
        axes = -1, (-1 if ranks[1] == 2 else -2)
    axes = (axes, axes) if isinstance(axes, int) else axes
    own = string.ascii_lowercase[: ranks[0] - 1], string.ascii_uppercase[: ranks[1] - 1]
    left, right = (["z", *letters] for letters in own)
    if "z" in (left[axes[0]], right[axes[1]]):
        raise ValueError(f"batch_dot cannot sum over the batch: axes {axes} of {x} and {y}")
    left[axes[0]] = right[axes[1]] = "Z"
    kept = "".join(left + right[1:]).replace("Z", "")
    product = math.einsum(f"{''.join(left)},{''.join(right)}->{kept}", x, y)
    return product[:, None] if kept == "z" else product


def gradients(loss: Any, variables: Any) -> list[Any]:
    return derivatives.gradients(loss, variables)


def stop_gradient(variables: Any) -> Any:
    return structure.map_structure(basic.stop_gradient, variables)


def print_tensor(x: Any, message: str = "") -> Tensor:
    return debugging.Print(x, [x], message)


def dropout(x: Any, level: Any, noise_shape: Any = None, seed: int | None = None) -> Tensor:
    return nn.dropout(x, rate=level, noise_shape=noise_shape, seed=seed_or_drawn(seed))


def batch_normalization(
    x: Any, mean: Any, var: Any, beta: Any, gamma: Any, axis: int = -1, epsilon: float = 1e-3
) -> Tensor:
    """For images, the statistics may be vectors along `axis`. Otherwise they broadcast."""
    if x.shape.rank == 4 and axis in (1, -3):
        mean, var, beta, gamma = (
            v if v is None else arrays.reshape(v, [-1, 1, 1]) for v in (mean, var, beta, gamma)
        )
    return nn.batch_normalization(x, mean, var, beta, gamma, epsilon)


def normalize_batch_in_training(
    x: Any, gamma: Any, beta: Any, reduction_axes: Any, epsilon: float = 1e-3
) -> tuple[Tensor, Tensor, Tensor]:
    axes = list(reduction_axes)
    mean, variance = nn.moments(x, axes, keepdims=True)
    beta, gamma = (v if v is None else arrays.reshape(v, arrays.shape(mean)) for v in (beta, gamma))
    y = nn.batch_normalization(x, mean, variance, beta, gamma, epsilon)
    if x.shape.rank == 4 and axes in ([0, 1, 2], [0, 2, 3]):  # Keras has the fused op's variance.
        count = math.cast(arrays.size(x) // arrays.size(mean), variance.dtype)
        variance *= count / math.maximum(count - 1, 1)
    return y, arrays.squeeze(mean, axes), arrays.squeeze(variance, axes)


def _logits_behind(output: Tensor, activation: str) -> Tensor | None:
    """The input of the `activation` op that gave `output`. A loss is more exact from there."""
    source = behind_identities(output).op
    return source.inputs[0] if source.type == activation else None


def _clipped(probabilities: Tensor) -> Tensor:
    return math.clip_by_value(probabilities, epsilon(), 1 - epsilon())


def binary_crossentropy(target: Any, output: Any, from_logits: bool = False) -> Tensor:
    output = convert_to_tensor(output)
    logits = output if from_logits else _logits_behind(output, "Sigmoid")
    if logits is not None:
        return nn.sigmoid_cross_entropy_with_logits(labels=target, logits=logits)
    p = _clipped(output)
    return -(math.log(p + epsilon()) * target + math.log(1 - p + epsilon()) * (1 - target))


def categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Tensor:
    output = convert_to_tensor(output)
    logits = output if from_logits else _logits_behind(output, "Softmax")
    if logits is not None:
        return nn.softmax_cross_entropy_with_logits_v2(target, logits, axis)
    return -sum(math.log(_clipped(output / sum(output, axis, True))) * target, axis)


def sparse_categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Tensor:
    output = convert_to_tensor(output)
    logits = output if from_logits else _logits_behind(output, "Softmax")
    logits = math.log(_clipped(output)) if logits is None else logits
    if axis != -1:
        order = list(range(len(logits.shape)))
        order.append(order.pop(axis))
        logits = arrays.transpose(logits, order)
    labels = arrays.reshape(math.cast(target, dtypes.int64), arrays.shape(logits)[:-1])
    return nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)


def _time_major_logs(probabilities: Any) -> Tensor:
    return math.log(arrays.transpose(probabilities, [1, 0, 2]) + epsilon())


def _lengths(lengths: Any) -> Tensor:
    return math.cast(arrays.reshape(lengths, [-1]), dtypes.int32)


def ctc_label_dense_to_sparse(labels: Any, label_lengths: Any) -> Any:
    indices = arrays.where(arrays.sequence_mask(label_lengths, arrays.shape(labels)[1]))
    shape = arrays.shape(labels, out_type=dtypes.int64)
    return sparse.SparseTensor(indices, arrays.gather_nd(labels, indices), shape)


def ctc_batch_cost(y_true: Any, y_pred: Any, input_length: Any, label_length: Any) -> Tensor:
    labels = ctc_label_dense_to_sparse(math.cast(y_true, dtypes.int32), _lengths(label_length))
    return nn.ctc_loss(labels, _time_major_logs(y_pred), _lengths(input_length))[:, None]


def ctc_decode(
    y_pred: Any, input_length: Any, greedy: bool = True, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[Tensor], Tensor]:
    inputs = _time_major_logs(y_pred), _lengths(input_length)
    paths, scores = (
        nn.ctc_greedy_decoder(*inputs)
        if greedy
        else nn.ctc_beam_search_decoder(*inputs, beam_width, top_paths)
    )
    return [sparse.to_dense(path, -1) for path in paths], scores
