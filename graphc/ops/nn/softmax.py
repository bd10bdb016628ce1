"""Softmax over the last axis, and the losses and scores of classifiers."""

from __future__ import annotations

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.ir import Value
from graphc.ops.math.numerics import is_finite
from graphc.ops.precision import widen


def _row_sum(x: Value) -> Value:
    return ir.reduce_sum(x, [-1], keepdims=True)


class Rows:
    """The parts of a softmax, for its several users to share."""

    def __init__(self, logits: Value) -> None:
        if not logits.rank:
            raise ir.ShapeError("logits must have rank 1 or more, but are a scalar")
        self.logits = widen(logits)
        self.shifted = self.logits - ir.reduce_max(self.logits, [-1], keepdims=True)
        self.powers = ir.exp(self.shifted)
        self.total = _row_sum(self.powers)

    def softmax(self) -> Value:
        return ir.with_derivative(
            [self.powers * (1 / self.total)],
            [self.logits],
            lambda g, out, _: [(g[0] - _row_sum(g[0] * out[0])) * out[0]],
        )[0]

    def log_softmax(self) -> Value:
        return ir.with_derivative(
            [self.shifted - ir.log(self.total)],
            [self.logits],
            lambda g, out, _: [g[0] - _row_sum(g[0]) * ir.exp(out[0])],
        )[0]


@op("Softmax", "T -> T", T=ir.FLOATS)
def Softmax(logits: Value) -> Value:
    return ir.convert(Rows(logits).softmax(), logits.dtype)


@op("LogSoftmax", "T -> T", T=ir.FLOATS)
def LogSoftmax(logits: Value) -> Value:
    return ir.convert(Rows(logits).log_softmax(), logits.dtype)


def with_gradients(loss: Value, inputs: list[Value], slopes: list[Value], axis: int = 0) -> Value:
    """A loss for each example, given its derivatives. Those hold the examples along `axis`."""

    def rule(grads: list[Value], _: list[Value], handed: list[Value]) -> list[Value | None]:
        slopes = handed[len(handed) // 2 :]
        scale = ir.reshape(grads[0], ir.replaced([1] * slopes[0].rank, axis, grads[0].size))
        return [*(scale * slope for slope in slopes), *[None] * len(slopes)]

    return ir.with_derivative([loss], [*inputs, *slopes], rule)[0]


@op(
    "SoftmaxCrossEntropyWithLogits", "T, T -> T, T", T=ir.FLOATS, ranks={"features": 2, "labels": 2}
)
def SoftmaxCrossEntropyWithLogits(features: Value, labels: Value) -> list[Value]:
    shape = ir.broadcast_shapes(features.shape, labels.shape)
    rows = Rows(ir.expect_rank(ir.views.stretch_to(features, shape), 2, "logits"))
    labels = widen(ir.views.stretch_to(labels, shape))
    surprise, backprop = -rows.log_softmax(), rows.softmax() - labels
    loss = ir.reduce_sum(labels * surprise, [1])
    loss = with_gradients(loss, [rows.logits, labels], [backprop, surprise])
    return [ir.convert(x, features.dtype) for x in (loss, backprop)]


def _label_for_each_row(scores: Value, labels: Value, what: str) -> tuple[Value, Value]:
    ir.expect_rank(scores, 2, what)
    ir.expect_rank(labels, 1, "labels")
    (rows,) = ir.checks.most_specific([scores.shape[:1], labels.shape])
    labels = ir.expect_shape(labels, [rows], "labels")
    return ir.expect_shape(scores, [rows, scores.shape[1]], what), labels


@op(
    "SparseSoftmaxCrossEntropyWithLogits",
    "T, Tlabels -> T, T",
    T=ir.FLOATS,
    Tlabels=INDICES,
    ranks={"features": 2, "labels": 1},
)
def SparseSoftmaxCrossEntropyWithLogits(features: Value, labels: Value) -> list[Value]:
    features, labels = _label_for_each_row(features, labels, "logits")
    ir.check_indices(labels, features.shape[1], "label")
    rows = Rows(features)
    # Once checked, labels fit in 32 bits, so the comparison takes as many lanes as the logits.
    wanted = ir.expand_dims(ir.convert(labels, ir.I32), 1)
    is_label = ir.equal(ir.iota(features.shape, 1, ir.I32), wanted)
    backprop = rows.softmax() - ir.convert(is_label, rows.logits.dtype)
    loss = ir.log(ir.flatten(rows.total)) - ir.reduce_sum(ir.select(is_label, rows.shifted, 0), [1])
    return [
        ir.convert(x, features.dtype)
        for x in (with_gradients(loss, [rows.logits], [backprop]), backprop)
    ]


def _in_top_k(predictions: Value, targets: Value, k: Value | int) -> Value:
    """Ties count as inside. A target out of range, or a row that is not finite, does not."""
    predictions, targets = _label_for_each_row(predictions, targets, "predictions")
    own = ir.take_along_last(predictions, ir.expand_dims(targets, 1))
    better = ir.reduce_sum(ir.convert(predictions > own, targets.dtype), [1])
    all_finite = ir.reduce_min(is_finite(predictions), [1])
    return (better < k) & all_finite & (targets >= 0) & (targets < predictions.shape[1])


_TOP_K_RANKS = {"predictions": 2, "targets": 1, "k": 0}


@op("InTopK", "float32, T -> bool", T=INDICES, ranks=_TOP_K_RANKS)
def InTopK(predictions: Value, targets: Value, *, k: int) -> Value:
    return _in_top_k(predictions, targets, k)


@op("InTopKV2", "float32, T, T -> bool", T=INDICES, ranks=_TOP_K_RANKS)
def InTopKV2(predictions: Value, targets: Value, k: Value) -> Value:
    return _in_top_k(predictions, targets, ir.expect_rank(k, 0, "k"))


@op("L2Loss", "T -> T", T=ir.FLOATS, shapes=lambda op: [()])
def L2Loss(t: Value) -> Value:
    x = widen(t)
    loss = ir.convert(ir.reduce_sum(x * x) * 0.5, t.dtype)
    return ir.with_derivative([loss], [t], lambda g, _, x: [g[0] * x[0]])[0]
