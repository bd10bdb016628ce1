"""RNN, GRU and LSTM: one product for the inputs of all steps, then a loop over the steps."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from graphc import ir
from graphc.graph.registry import OPS
from graphc.ir import Value
from graphc.ops.onnx import elementwise, rule
from graphc.ops.onnx.elementwise import one_of
from graphc.ops.precision import widen

Activation = Callable[[Value], Value]

# Each with the defaults of its parameters: alpha, then beta.
_ACTIVATIONS: dict[str, tuple[Callable[..., Value], tuple[float, ...]]] = {
    "affine": (lambda x, alpha, beta: x * alpha + beta, (1.0, 0.0)),
    "elu": (elementwise.elu, (1.0,)),
    "hardsigmoid": (elementwise.hard_sigmoid, (0.2, 0.5)),
    "leakyrelu": (elementwise.leaky_relu, (0.01,)),
    "relu": (OPS["Relu"].lower, ()),
    "scaledtanh": (lambda x, alpha, beta: ir.tanh(x * beta) * alpha, (1.0, 1.0)),
    "sigmoid": (ir.logistic, ()),
    "softplus": (OPS["Softplus"].lower, ()),
    "softsign": (OPS["Softsign"].lower, ()),
    "tanh": (ir.tanh, ()),
    "thresholdedrelu": (elementwise.thresholded_relu, (1.0,)),
}
_SHARED = (
    "activation_alpha",
    "activation_beta",
    "activations",
    "clip",
    "direction",
    "hidden_size",
    "layout",
)


def _activations(
    names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]
) -> Iterator[Activation]:
    """Only the functions that have a parameter take one from its list."""
    supplies = {"alpha": iter(alphas), "beta": iter(betas)}
    for name in names:
        function, defaults = _ACTIVATIONS[one_of(name.lower(), "activation", *_ACTIVATIONS)]
        given = {key: next(supplies[key], x) for key, x in zip(supplies, defaults, strict=False)}
        yield functools.partial(function, **given)


class _Direction:
    """What a cell needs of the weights and attributes of the direction that it runs in."""

    def __init__(
        self,
        index: int,
        weights: Value,
        bias: Value,
        functions: Sequence[Activation],
        clip: float | None,
    ) -> None:
        self.index, self.functions, self._clip = index, functions, clip
        self._weights, self._bias = weights, bias
        self.size = weights.shape[1]

    def recurrence(self, h: Value, first: int, count: int) -> Value:
        """The hidden state's share of some of the gates."""
        weights, bias = (
            ir.slice_axis(x, 0, first * self.size, count * self.size)
            for x in (self._weights, self._bias)
        )
        return ir.matmul(h, weights, False, True) + bias

    def gates(self, x: Value, count: int) -> list[Value]:
        return ir.split(x, x.rank - 1, [self.size] * count)

    def activate(self, which: int, x: Value) -> Value:
        clipped = x if self._clip is None else ir.minimum(ir.maximum(x, -self._clip), self._clip)
        return self.functions[which](clipped)


def _run(
    cell: Callable[..., list[Value]],
    gates: int,
    default_activations: Sequence[str],
    inputs: Sequence[Any],
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
) -> list[Value]:
    """All the hidden states, then the last of each state. `cell(direction, x, *states)` is a step."""
    x, w, r, b, lengths, *initial = (y and widen(y) for y in inputs)
    one_of(direction, "direction", "forward", "reverse", "bidirectional")
    backward = [False, True] if direction == "bidirectional" else [direction == "reverse"]

    def swapped(y: Value) -> Value:
        return ir.move_axis(y, 0, 1) if layout else y

    steps, batch, depth = (x := swapped(ir.expect_rank(x, 3, "X"))).shape
    ways, size = len(backward), hidden_size or ir.expect_rank(r, 3, "R").shape[2]
    w = ir.expect_shape(w, [ways, gates * size, depth], "W")
    r = ir.expect_shape(r, [ways, gates * size, size], "R")
    b = ir.expect_shape(
        b or ir.zeros([ways, 2 * gates * size], x.dtype), [ways, 2 * gates * size], "B"
    )
    zeros = ir.zeros([ways, batch, size], x.dtype)
    initial = [ir.expect_shape(swapped(y), zeros.shape, "a state") if y else zeros for y in initial]
    if lengths is not None:
        lengths = ir.convert(ir.expect_shape(lengths, [batch], "sequence_lens"), ir.I64)
        ir.check_indices(lengths, steps + 1, "the sequence length")
    names, each = activations or [*default_activations] * ways, len(default_activations)
    if len(names) < each * ways:
        raise ir.ShapeError(f"each direction needs {each} activations")
    functions = list(_activations(names, activation_alpha, activation_beta))
    results = []
    for way, is_backward in enumerate(backward):
        own_w, own_r, own_b, *states = (ir.index_axis(y, 0, way) for y in (w, r, b, *initial))
        input_bias, state_bias = ir.split(own_b, 0, [gates * size] * 2)
        own = _Direction(way, own_r, state_bias, functions[way * each :], clip)
        shares = ir.matmul(x, own_w, False, True) + input_bias
        results.append(
            _over_steps(functools.partial(cell, own), shares, states, lengths, is_backward)
        )
    every, *last = zip(*results, strict=True)
    outputs = ir.stack(every, 1)
    return [
        ir.move_axis(outputs, 2, 0) if layout else outputs,
        *(swapped(ir.stack(y, 0)) for y in last),
    ]


def _over_steps(
    cell: Callable[..., list[Value]],
    shares: Value,
    initial: list[Value],
    lengths: Value | None,
    is_backward: bool,
) -> list[Value]:
    """Past the end of its sequence a row keeps its states, and gives zeros."""
    steps = shares.shape[0]

    def step(trip: Value, outputs: Value, *states: Value) -> list[Value]:
        time = -trip + (steps - 1) if is_backward else trip
        new = cell(ir.gather(shares, [time]), *states)
        output = new[0]
        if lengths is not None:
            is_live = ir.expand_dims(time < lengths, 1)
            output = ir.select(is_live, output, 0)
            new = [ir.select(is_live, *pair) for pair in zip(new, states, strict=True)]
        # Each row is written once, and the gradient of adding it needs no copy of the rest.
        return [ir.scatter(outputs, [time], output, "add"), *new]

    outputs, *last = ir.repeat(
        steps, step, [ir.zeros([steps, *initial[0].shape], shares.dtype), *initial]
    )
    if lengths is not None:
        last = [ir.select(ir.expand_dims(lengths > 0, 1), y, 0) for y in last]
    return [outputs, *last]


def _padded(inputs: Sequence[Value | None], count: int) -> list[Value | None]:
    return [*inputs, *[None] * count][:count]


@rule("RNN", attributes=_SHARED)
def plain(*inputs: Value | None, **shared: Any) -> list[Value]:
    def cell(way: _Direction, x: Value, h: Value) -> list[Value]:
        return [way.activate(0, x + way.recurrence(h, 0, 1))]

    return _run(cell, 1, ["Tanh"], _padded(inputs, 6), **shared)


@rule("GRU", attributes=_SHARED)
def gated(*inputs: Value | None, linear_before_reset: int = 0, **shared: Any) -> list[Value]:
    def cell(way: _Direction, x: Value, h: Value) -> list[Value]:
        for_update, for_reset, for_candidate = way.gates(x, 3)
        count = 3 if linear_before_reset else 2
        own = way.gates(way.recurrence(h, 0, count), count)
        update, reset = way.activate(0, for_update + own[0]), way.activate(0, for_reset + own[1])
        past = reset * own[2] if linear_before_reset else way.recurrence(reset * h, 2, 1)
        return [(1 - update) * way.activate(1, for_candidate + past) + update * h]

    return _run(cell, 3, ["Sigmoid", "Tanh"], _padded(inputs, 6), **shared)


@rule("LSTM", attributes=_SHARED)
def long_short_term(*inputs: Value | None, input_forget: int = 0, **shared: Any) -> list[Value]:
    *others, peepholes = _padded(inputs, 8)

    def cell(way: _Direction, x: Value, h: Value, c: Value) -> list[Value]:
        sums = way.gates(x + way.recurrence(h, 0, 4), 4)

        def gate(which: int, seen: Value) -> Value:
            if peepholes is None:
                return way.activate(0, sums[which])
            given = ir.expect_shape(widen(peepholes), [peepholes.shape[0], 3 * way.size], "P")
            weights = way.gates(ir.take(given, ir.constant(way.index, ir.I64), 0), 3)[which]
            return way.activate(0, sums[which] + weights * seen)

        admit = gate(0, c)
        c = (1 - admit if input_forget else gate(2, c)) * c + admit * way.activate(1, sums[3])
        return [gate(1, c) * way.functions[2](c), c]

    return _run(cell, 4, ["Sigmoid", "Tanh", "Tanh"], others, **shared)
