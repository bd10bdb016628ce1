"""If, Loop and Scan, as the graph's own branches and loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx

from graphc.graph import dtypes
from graphc.graph.conversion import constant_value
from graphc.graph.graph import get_default_graph
from graphc.graph.registry import OPS
from graphc.graph.shapes import unknown_shape
from graphc.graph.subgraph import Subgraph
from graphc.graph.tensor import Tensor
from graphc.models.onnx import sequences
from graphc.models.onnx.nodes import Item, Node, apply_rule, constant, converts, scalar
from graphc.models.onnx.sequences import ANY_SHAPE, Growing, Listed
from graphc.ops.control.build import add_parameter, build_if, build_while


def _carrier(item: Item) -> Tensor:
    """The one tensor that takes an item into or out of a subgraph."""
    if item is None:
        raise NotImplementedError("an optional that may or may not be empty is not supported")
    tensor: Tensor = item if isinstance(item, Tensor) else item.handle
    return tensor


def _carried(like: Item, tensor: Tensor) -> Item:
    return tensor if isinstance(like, Tensor) else Growing(like.dtype, tensor)


@converts("If")
def _if(node: Node) -> list[Item]:
    bodies = [node.attributes[name] for name in ("then_branch", "else_branch")]
    if (known := constant_value(node.inputs[0])) is not None:
        return node.scope.inline(bodies[0 if known.item() else 1], [])
    graph = get_default_graph()
    branches, sides = [Subgraph(graph), Subgraph(graph)], []
    for branch, body in zip(branches, bodies, strict=True):
        with branch.entered():
            sides.append(node.scope.inline(body, []))
    stays_listed = [
        isinstance(a, Listed) and isinstance(b, Listed) and len(a.tensors) == len(b.tensors)
        for a, b in zip(*sides, strict=True)
    ]
    for branch, side in zip(branches, sides, strict=True):
        with branch.entered():
            pairs = zip(side, stays_listed, strict=True)
            branch.close(
                [t for x, listed in pairs for t in (x.tensors if listed else [_carrier(x)])]
            )
    outputs = iter(build_if(graph.unique_name("If"), node.inputs[0], *branches).outputs)
    return [
        Listed(x.dtype, [next(outputs) for _ in x.tensors])
        if listed
        else _carried(x, next(outputs))
        for x, listed in zip(sides[0], stays_listed, strict=True)
    ]


# From a trip's number, whether to go on and the carried items, to the last two and the rows.
Trip = Callable[[Tensor, Tensor, list[Item]], tuple[Tensor, list[Item], list[Tensor]]]


def _repeat(
    limit: Tensor | None, start: Tensor, initial: list[Item], trip: Trip, may_stop: bool
) -> tuple[list[Item], list[Tensor]]:
    """The carried items at the end, and for each of a trip's rows, those of all trips stacked."""
    graph = get_default_graph()
    test, body = Subgraph(graph), Subgraph(graph)
    entering = [constant(0, np.int64), start, *map(_carrier, initial)]

    def parameter(subgraph: Subgraph, like: Tensor) -> Tensor:
        shape = unknown_shape(like.shape.rank)
        return add_parameter(subgraph, like.dtype, shape, graph.unique_name("carried"))

    count, going, *carriers = (parameter(body, x) for x in entering)
    with body.entered():
        again, following, rows = trip(count, going, list(map(_carried, initial, carriers)))
        if len(following) != len(initial):
            raise ValueError("the body has too few outputs")
        results = [count + 1, again if may_stop else going, *map(_carrier, following)]
    is_counted = limit is not None and (not may_stop or _stays_true(start, going, again))
    for row in rows:
        if is_counted:
            size = OPS["Cast"](OPS["Maximum"](limit, 0), DstT=np.int32)
            entering.append(OPS["TensorListReserve"](ANY_SHAPE, size, element_dtype=row.dtype))
        else:
            entering.append(sequences.empty_list(row.dtype))
        handle = parameter(body, entering[-1])
        with body.entered():
            results.append(
                OPS["TensorListSetItem"](handle, OPS["Cast"](count, DstT=np.int32), row)
                if is_counted
                else OPS["TensorListPushBack"](handle, row)
            )
    body.close(results)
    count, going, *_ = [parameter(test, x) for x in entering]
    with test.entered():
        test.close([going if limit is None else going & (count < limit)])
    final = build_while(graph.unique_name("Loop"), entering, test, body).outputs[2:]
    stacks = [
        OPS["TensorListStack"](handle, _stated_shape(row), element_dtype=row.dtype)
        for handle, row in zip(final[len(initial) :], rows, strict=True)
    ]
    return list(map(_carried, initial, final)), stacks


def _stays_true(start: Tensor, going: Tensor, again: Tensor) -> bool:
    while again.op.type in ("Identity", "Reshape"):
        again = again.op.inputs[0]
    return bool(constant_value(start)) and (again is going or bool(constant_value(again)))


def _stated_shape(x: Tensor) -> Tensor:
    sizes = x.shape.sizes
    return constant(
        ANY_SHAPE if sizes is None else [-1 if n is None else n for n in sizes], dtypes.int32.numpy
    )


def _as_declared(x: Tensor, declared: onnx.ValueInfoProto) -> Any:
    """Some exporters have the trip's number and the condition as vectors of one element."""
    return OPS["Reshape"](x, [1]) if declared.type.tensor_type.shape.dim else x


@converts("Loop")
def _loop(node: Node) -> list[Item]:
    (limit, start, *initial), body = node.padded_inputs(2), node.attributes["body"]
    if limit is None and start is None:
        raise ValueError("with neither a trip count nor a condition, it would never end")

    def trip(count: Tensor, going: Tensor, carried: list[Item]) -> Any:
        controls = map(_as_declared, (count, going), body.input)
        again, *results = node.scope.inline(body, [*controls, *carried])
        return scalar(again), results[: len(initial)], results[len(initial) :]

    limit = None if limit is None else scalar(limit)
    going = constant(True) if start is None else scalar(start)
    final, stacks = _repeat(limit, going, initial, trip, may_stop=start is not None)
    return final + stacks


def _scan_rows(
    node: Node, initial: list[Item], tables: Sequence[Tensor]
) -> tuple[list[Item], list[Tensor]]:
    def trip(count: Tensor, going: Tensor, state: list[Item]) -> Any:
        rows = [OPS["Gather"](table, count) for table in tables]
        results = node.scope.inline(node.attributes["body"], state + rows)
        return going, results[: len(state)], results[len(state) :]

    (length,) = apply_rule("SharedLength", tables, [dtypes.int64])
    return _repeat(length, constant(True), initial, trip, may_stop=False)


@converts("Scan")
def _scan(node: Node) -> list[Item]:
    if not 0 < (count := node.attributes["num_scan_inputs"]) <= len(node.inputs):
        raise ValueError(f"it cannot scan {count} of its {len(node.inputs)} inputs")
    if node.opset < 9:
        return _batched_scan(node)

    def listed(name: str, count: int) -> list[int]:
        return list(node.attributes.get(name) or [0] * count)

    initial, tables = node.inputs[:-count], node.inputs[-count:]
    axes, directions = (listed(f"scan_input_{x}", count) for x in ("axes", "directions"))
    tables = [
        _directed(apply_rule("MoveAxis", [x], source=axis, destination=0)[0], backward)
        for x, axis, backward in zip(tables, axes, directions, strict=True)
    ]
    final, stacks = _scan_rows(node, initial, tables)
    axes, directions = (listed(f"scan_output_{x}", len(stacks)) for x in ("axes", "directions"))
    return final + [
        apply_rule("MoveAxis", [_directed(x, backward)], source=0, destination=axis)[0]
        for x, axis, backward in zip(stacks, axes, directions, strict=True)
    ]


def _directed(rows: Tensor, backward: int) -> Any:
    return OPS["ReverseV2"](rows, [0]) if backward else rows


def _batched_scan(node: Node) -> list[Item]:
    """The first form of Scan had a batch axis on everything, and a scan for each of its rows."""
    (lengths, *inputs), count = node.inputs, node.attributes["num_scan_inputs"]
    if lengths is not None:
        raise NotImplementedError("sequence_lens is not supported")
    directions = node.attributes.get("directions") or [0] * count

    def trip(example: Tensor, going: Tensor, _: list[Item]) -> Any:
        own = [OPS["Gather"](x, example) for x in inputs]
        tables = [_directed(*pair) for pair in zip(own[-count:], directions, strict=True)]
        final, stacks = _scan_rows(node, own[:-count], tables)
        return going, [], final + stacks

    (batch,) = apply_rule("SharedLength", inputs, [dtypes.int64])
    return list(_repeat(batch, constant(True), [], trip, may_stop=False)[1])
