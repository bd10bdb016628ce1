"""Reverse-mode differentiation. Gradients are ordinary nodes, so they differentiate again.

Complex values follow the convention of plain derivatives, without conjugation.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from graphc import ir
from graphc.ir import sizes
from graphc.ir.core import Node, Primitive, Region, Value, append, cursor
from graphc.ir.reductions import dot_labels
from graphc.ir.sizes import Size
from graphc.ir.types import INEXACT

Rule = Callable[[list[Value], list[Value], list[Value]], Sequence[Value | None]]
# When the gradients of shared weights are joined: see `_join_sums`.
_MIN_STEPS, _USUAL_BATCH, _SMALL_SUM = 3, 64, 1 << 17


def _custom_vjp(node: Node, grads: Sequence[Value | None]) -> list[Value | None]:
    count = len(node.results)
    if node["rule"] is None:
        return [None] * len(node.operands)
    dense = [ir.zeros_like(x) if g is None else g for x, g in zip(node.results, grads, strict=True)]
    return [*[None] * count, *node["rule"](dense, node.results, node.operands[count:])]


# Returns its first operands unchanged, but sends their gradients by `rule` to the others.
# It exists only while a function is being built; `erase_custom_derivatives` ends that.
CUSTOM_DERIVATIVE = Primitive("custom_derivative", vjp=_custom_vjp)


def with_derivative(
    outputs: Sequence[Value], inputs: Sequence[Value], rule: Rule | None
) -> list[Value]:
    """`outputs`, differentiated by `rule(grads, outputs, inputs)`, which answers for each input.

    A rule may use no values but those it is handed: a loop's gradient runs it on copies.
    """
    node = append(
        Node(CUSTOM_DERIVATIVE, [*outputs, *inputs], {"rule": rule}, [x.type for x in outputs])
    )
    for result, output in zip(node.results, outputs, strict=True):
        result.known = output.known
    return node.results


def stop_gradient(x: Value) -> Value:
    return with_derivative([x], [], None)[0] if x.dtype in INEXACT else x


def stand_in(value: Value, original: Value) -> Value:
    """`value`, whose gradient goes to `original` as if that had been used instead."""
    return with_derivative(
        [value],
        [original],
        lambda grads, _, inputs: [ir.expect_shape(grads[0], inputs[0].shape, "a fed tensor")],
    )[0]


def erase_custom_derivatives(region: Region, plain: dict[Value, Value] | None = None) -> None:
    plain = {} if plain is None else plain
    kept = []
    for node in region.nodes:
        node.operands = [plain.get(x, x) for x in node.operands]
        if node.primitive is CUSTOM_DERIVATIVE:
            plain.update(zip(node.results, node.operands, strict=False))
            continue
        for inner in node.regions:
            erase_custom_derivatives(inner, plain)
        kept.append(node)
    region.nodes = kept
    region.results = [plain.get(x, x) for x in region.results]


def differentiable_inputs(node: Node) -> list[Value]:
    skipped = len(node.results) if node.primitive is CUSTOM_DERIVATIVE else 0
    return [x for x in node.inputs[skipped:] if x.dtype in INEXACT] if node.primitive.vjp else []


def _nodes_between(
    outputs: Iterable[Value], inputs: Iterable[Value], stop: set[Value]
) -> tuple[list[Node], set[Value]]:
    """The nodes on paths from `inputs` to `outputs`, producers first, and the values they reach."""
    order: list[Node] = []
    active = set(inputs)
    seen: set[Node] = set()

    def unvisited(values: Iterable[Value]) -> list[tuple[Node, bool]]:
        return [(x.node, False) for x in values if x.node and x not in stop]

    pending = unvisited(outputs)
    while pending:
        node, inputs_done = pending.pop()
        if inputs_done:
            if not active.isdisjoint(differentiable_inputs(node)):
                active.update(x for x in node.results if x.dtype in INEXACT and x not in stop)
                order.append(node)
        elif node not in seen:
            seen.add(node)
            pending += [(node, True), *unvisited(reversed(differentiable_inputs(node)))]
    return order, active


def gradients(
    outputs: Sequence[Value],
    grads: Sequence[Value],
    inputs: Sequence[Value],
    stop: Iterable[Value] = (),
) -> list[Value | None]:
    """The gradient for each input, or None. No gradient flows past a value in `stop`."""
    stopped = set(stop)
    order, active = _nodes_between(outputs, inputs, stopped)
    parts: dict[Value, list[Value]] = defaultdict(list)
    for output, grad in zip(outputs, grads, strict=True):
        parts[output].append(grad)

    def gradient_of(x: Value) -> Value | None:
        if len(parts.get(x, ())) > 1:
            parts[x] = [_add_up(parts[x])]
        return parts[x][0] if x in parts else None

    outer_origin = cursor.origin
    for node in reversed(order):
        cursor.origin = node.origin._replace(is_gradient=True) if node.origin else outer_origin
        incoming = [None if x in stopped else gradient_of(x) for x in node.results]
        if any(grad is not None for grad in incoming):
            for x, part in _pull_back(node, incoming):
                if part is not None and x in active:
                    # Elementwise primitives take scalars without broadcasting them.
                    parts[x].append(part if x.rank else ir.reduce_sum(part))
    cursor.origin = outer_origin
    return [gradient_of(x) for x in inputs]


def _pull_back(node: Node, grads: Sequence[Value | None]) -> Iterable[tuple[Value, Value | None]]:
    vjp = node.primitive.vjp
    assert vjp is not None
    if node.is_plain:
        parts = vjp(grads[0], node.result, *node.operands, **node.attributes)
    else:
        parts = vjp(node, grads)
    return zip(node.inputs, parts, strict=True)


def _add_up(parts: list[Value]) -> Value:
    """Sum gradients without making a dense tensor of each one that is mostly zeros."""
    scattered = [x for x in parts if _scatters_into_zeros(x)]
    dense = _join_sums(_join_slices([x for x in parts if not _scatters_into_zeros(x)]))
    result = functools.reduce(ir.add, dense) if dense else scattered.pop()
    for part in scattered:
        assert part.node is not None
        _, updates, *indices = part.node.operands
        result = ir.scatter(result, indices, updates, "add")
    return result


def _scatters_into_zeros(x: Value) -> bool:
    node = x.made_by(ir.SCATTER)
    return node is not None and node["combine"] == "add" and ir.splat_of(node.operands[0]) == 0


def _join_slices(parts: list[Value]) -> list[Value]:
    """The gradients of a tensor's slices along an axis, concatenated where they tile it."""
    pieces: dict[int, dict[Size, tuple[Value, Value]]] = defaultdict(dict)
    for part in parts:
        node = ir.pieces.zero_padding(part)
        if node is not None and not any(node["interior"]):
            piece = node.operands[0]
            axes = [a for a in range(part.rank) if piece.shape[a] != part.shape[a]]
            if len(axes) == 1:
                pieces[axes[0]].setdefault(node["low"][axes[0]], (part, piece))
    for axis, starts in pieces.items():
        run: dict[Value, Value] = {}
        end: Size = 0
        while end in starts:
            part, piece = starts.pop(end)
            run[part] = piece
            end += piece.shape[axis]
        if len(run) > 1 and end == parts[0].shape[axis]:
            joined = ir.concat(list(run.values()), axis)
            parts = [joined, *(part for part in parts if run.pop(part, None) is None)]
    return parts


def _summed_axes(node: Node) -> list[int]:
    """For a product or a sum that is large beside its operands, an axis of each that it sums over."""
    if node.primitive is ir.REDUCE and node["combine"] == "add":
        return [0] if node["axes"][0] == 0 and node.result.rank else []
    if node.primitive is not ir.DOT or any(x.made_by(ir.WINDOW) for x in node.operands):
        return []
    left, right, result = dot_labels(node["spec"])
    label = next((label for label in left if label not in result), None)
    usual = dict.fromkeys(node.symbols(), _USUAL_BATCH)
    copied = sizes.substitute(sizes.total(x.size for x in node.operands), usual)
    is_worth_it = label is not None and sizes.at_most(copied, 4 * node.result.size)
    return [left.index(label), right.index(label)] if label and is_worth_it else []


def _join_sums(parts: list[Value]) -> list[Value]:
    """The steps of an unrolled loop share weights: one long product beats adding up short ones."""
    alike: dict[Any, list[tuple[Value, Node]]] = defaultdict(list)
    for part in parts:
        node = part.node
        while node is not None and node.primitive is ir.RESHAPE:
            node = node.operands[0].node
        if node is not None and _summed_axes(node):
            key = node.primitive, *node.attributes.values(), *(x.type for x in node.operands)
            alike[key].append((part, node))
    has_products = any(key[0] is ir.DOT for key in alike)
    for members in alike.values():
        first = members[0][1]
        # A bias's gradient is only worth a copy if it is small, as it is in a recurrent net.
        is_small = has_products or sizes.at_most(first.operands[0].size, _SMALL_SUM)
        if len(members) >= _MIN_STEPS and is_small:
            columns = zip(*(node.operands for _, node in members), strict=True)
            operands = map(ir.concat, columns, _summed_axes(first))
            joined = first.primitive.emit(*operands, **first.attributes)
            replaced = {part for part, _ in members}
            parts = [ir.reshape(joined, parts[0].shape), *(x for x in parts if x not in replaced)]
    return parts
