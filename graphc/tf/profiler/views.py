"""A graph's counts as a tree of name scopes, or as a list of op types."""

from __future__ import annotations

import collections
import dataclasses
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from graphc.formats import files, schemas
from graphc.graph.collections import GraphKeys
from graphc.graph.graph import Graph, get_default_graph
from graphc.tf import logging
from graphc.tf.profiler import flops
from graphc.tf.profiler.options import DEFAULTS, TRAINABLE, ProfileOptionBuilder, unmeasured

_MESSAGES = schemas.define(
    "profiler",
    {
        "GraphNodeProto": """string name = 1; int64 parameters = 4; int64 total_parameters = 8;
            repeated GraphNodeProto children = 12; int64 float_ops = 13; int64 total_float_ops = 14""",
        "MultiGraphNodeProto": """string name = 1; int64 parameters = 4; int64 float_ops = 5;
            int64 total_parameters = 8; int64 total_float_ops = 9;
            repeated GraphNodeProto graph_nodes = 10; repeated MultiGraphNodeProto children = 11""",
    },
)
GraphNodeProto, MultiGraphNodeProto = _MESSAGES["GraphNodeProto"], _MESSAGES["MultiGraphNodeProto"]

_ROOT = "_TFProfRoot"
# Each count's name in the options, and in the messages.
_FIELDS = {"params": "parameters", "float_ops": "float_ops"}
Options = dict[str, Any]
Counts = collections.Counter[str]


@dataclasses.dataclass
class _Node:
    name: str
    own: Counts = dataclasses.field(default_factory=Counts)
    total: Counts = dataclasses.field(default_factory=Counts)
    children: list[_Node] = dataclasses.field(default_factory=list)
    type: str = ""  # A scope that is no op has none.
    shape: Sequence[int] = ()

    def as_message(self, kind: Any = GraphNodeProto, **more: Any) -> Any:
        own = {field: self.own[key] for key, field in _FIELDS.items()}
        totals = {f"total_{field}": self.total[key] for key, field in _FIELDS.items()}
        return kind(name=self.name, **own, **totals, **more)


def _matches(options: Options, kind: str, text: str) -> bool:
    return any(re.fullmatch(pattern, text) for pattern in options[f"{kind}_regexes"])


def _counted_ops(graph: Graph, options: Options) -> tuple[list[_Node], int]:
    """The ops of the accounted types, and how many of them have sizes that are not known."""
    trainable = {x.op for x in graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)}
    nodes, unknown = [], 0
    for op in graph.get_operations():
        types = [op.type, TRAINABLE] if op in trainable else [op.type]
        if not any(_matches(options, "account_type", x) for x in types):
            continue
        nodes.append(node := _Node(op.name, type=op.type))
        if "shape" in op.attributes and op.outputs and op.outputs[0].shape.is_fully_defined():
            node.shape = op.outputs[0].shape.as_list() or [1]
            node.own["params"] = math.prod(node.shape)
        try:
            node.own["float_ops"] = flops.count(op)
        except flops.UnknownSize:
            unknown += 1
    return nodes, unknown


def _is_shown(node: _Node, counts: Counts, options: Options) -> bool:
    return (
        all(counts[key] >= options[f"min_{key}"] for key in _FIELDS)
        and _matches(options, "show_name", node.name)
        and not _matches(options, "hide_name", node.name)
    )


def _ordered(nodes: Sequence[_Node], options: Options) -> list[_Node]:
    return sorted(nodes, key=lambda x: (-x.total[options["order_by"]], x.name))


def _tree(ops: Sequence[_Node]) -> _Node:
    nodes = {"": _Node(_ROOT)} | {x.name: x for x in ops}
    for op in ops:
        name = op.name
        while name:
            nodes.setdefault(name, _Node(name)).total.update(op.own)
            name = name.rpartition("/")[0]
        nodes[""].total.update(op.own)
    for name, node in nodes.items():
        if name:
            nodes[name.rpartition("/")[0]].children.append(node)
    return nodes[""]


def _starts(node: _Node, options: Options) -> list[_Node]:
    return [
        start
        for x in node.children
        for start in ([x] if _matches(options, "start_name", x.name) else _starts(x, options))
    ]


def _visible(node: _Node, options: Options, depth: int) -> list[_Node]:
    """The node with its visible children, or those in its place if it is hidden."""
    is_last = depth + 1 >= options["max_depth"] or _matches(options, "trim_name", node.name)
    inner = [] if is_last else node.children
    children = [x for child in inner for x in _visible(child, options, depth + 1)]
    if depth and not _is_shown(node, node.own, options):
        return children
    node.children = _ordered(children, options)
    if options["account_displayed_op_only"]:
        node.total = sum((x.total for x in children), node.own)
    return [node]


def _number(count: int) -> str:
    units = [(10**9, "b"), (10**6, "m"), (10**3, "k")]
    return next((f"{count / size:.2f}{unit}" for size, unit in units if count >= size), str(count))


def _outline(node: _Node, selected: Sequence[str], depth: int = 0) -> Iterator[str]:
    facts = ["x".join(map(str, node.shape))] if node.shape and "params" in selected else []
    for key in selected:
        own = _number(node.own[key]) if node.type else "--"
        facts.append(f"{own}/{_number(node.total[key])} {key.replace('float_ops', 'flops')}")
    yield f"{'  ' * depth}{node.name} ({', '.join(facts)})"
    for child in node.children:
        yield from _outline(child, selected, depth + 1)


def _by_scope(ops: Sequence[_Node], options: Options, selected: Sequence[str]) -> tuple[Any, Any]:
    def message(node: _Node) -> Any:
        return node.as_message(children=map(message, node.children))

    root = _tree(ops)
    root.children = _starts(root, options)
    _visible(root, options, 0)
    return message(root), _outline(root, selected)


def _accumulate(groups: Sequence[_Node]) -> Counts:
    running = Counts()
    for group in reversed(groups):
        group.total = running = running + group.own
    return running


def _by_type(ops: Sequence[_Node], options: Options, selected: Sequence[str]) -> tuple[Any, Any]:
    """In the message each type is the child of the one before, and its total runs to the last."""
    groups: dict[str, _Node] = {}
    for op in ops:
        op.total = op.own
        group = groups.setdefault(op.type, _Node(op.type))
        group.children.append(op)
        group.own = group.total = group.own + op.own
    for group in groups.values():
        group.total["occurrence"] = len(group.children)
    ordered = _ordered(list(groups.values()), options)
    first = next(
        (i for i, x in enumerate(ordered) if _matches(options, "start_name", x.name)), None
    )
    running = _accumulate(ordered)
    shown = [
        x
        for x in ([] if first is None else ordered[first:])
        if _is_shown(x, x.total, options) and len(x.children) >= options["min_occurrence"]
    ][: options["max_depth"]]
    if options["account_displayed_op_only"]:
        running = _accumulate(shown)
    chain: list[Any] = []
    for group in [*reversed(shown), _Node(_ROOT, total=running)]:
        members = [x.as_message() for x in group.children]
        chain = [group.as_message(MultiGraphNodeProto, children=chain, graph_nodes=members)]

    def share(group: _Node, key: str) -> str:
        return f"{_number(group.own[key])} {key} ({group.own[key] / max(running[key], 1):.2%})"

    return chain[0], [f"{x.name:<24} {', '.join(share(x, key) for key in selected)}" for x in shown]


_VIEWS = {"scope": _by_scope, "op": _by_type}


def _complete(options: Options | None) -> Options:
    options = DEFAULTS | (options or ProfileOptionBuilder.trainable_variables_parameter())
    limits = [key for key, x in options.items() if re.match("min_.*(bytes|micros)", key) and x]
    asked = {*options["select"], options["order_by"], *limits}
    if unknown := sorted(asked - {*_FIELDS, "name", "occurrence"}):
        raise unmeasured(", ".join(unknown))
    if not re.fullmatch("none|stdout|file:outfile=.+", options["output"]):
        raise unmeasured(f"output={options['output']!r}")
    return options


def profile(
    graph: Graph | None = None,
    run_meta: Any = None,
    op_log: Any = None,
    cmd: str = "scope",
    options: Options | None = None,
) -> Any:
    """Prints a report and gives it as a message. By default it counts the trainable parameters."""
    if op_log is not None or cmd not in _VIEWS:
        raise unmeasured(f"cmd={cmd!r}" if op_log is None else "op_log")
    options = _complete(options)
    selected = [key for key in _FIELDS if key in options["select"]]
    ops, unknown = _counted_ops(graph or get_default_graph(), options)
    if unknown and "float_ops" in selected:
        if run_meta is not None and run_meta.step_stats.dev_stats:
            raise NotImplementedError(
                f"run_meta does not record the sizes that {unknown} ops leave open. "
                "Give the placeholders whole shapes."
            )
        logging.warning("%d ops are not counted, because their shapes are incomplete.", unknown)
    message, lines = _VIEWS[cmd](ops, options, selected)
    heading = " | ".join(["node name", *(f"# {_FIELDS[key]}" for key in selected)])
    report = "\n".join(["Profile:", heading, *lines])
    if options["output"] == "stdout":
        print(report)
    elif options["output"] != "none":
        with files.replacing(options["output"].partition("=")[2]) as file:
            file.write(f"{report}\n".encode())
    return message
