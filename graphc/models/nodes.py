"""A GraphDef's nodes in a form that is easy to rewrite, on their way to becoming operations."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from graphc.formats import protos

# A node that adds no operation: its outputs are its inputs.
ALIAS = "<alias>"


class Output(NamedTuple):
    node: str
    port: int = 0

    @classmethod
    def parse(cls, name: str) -> Output:
        node, colon, port = name.rpartition(":")
        return cls(node, int(port)) if colon and port.isdecimal() else cls(name)

    def __str__(self) -> str:
        return f"{self.node}:{self.port}"


@dataclass(eq=False)
class Node:
    name: str
    op: str
    inputs: list[Output]
    controls: list[str] = field(default_factory=list)
    # AttrValues by name.
    attributes: Mapping[str, Any] = field(default_factory=dict)
    device: str = ""
    # The branches of an If, or the condition and the body of a While. Inputs after the predicate
    # or the loop variables only say what the blocks use.
    blocks: list[Block] = field(default_factory=list)

    @classmethod
    def from_proto(cls, proto: Any) -> Node:
        inputs = [Output.parse(x) for x in proto.input if not x.startswith("^")]
        controls = [x[1:] for x in proto.input if x.startswith("^")]
        return cls(proto.name, proto.op, inputs, controls, proto.attr, proto.device)

    @classmethod
    def constant(cls, name: str, number: int) -> Node:
        value = protos.AttrValue(tensor={"dtype": "DT_INT32", "int_val": [number]})
        return cls(
            name, "Const", [], [], {"value": value, "dtype": protos.AttrValue(type="DT_INT32")}
        )

    @classmethod
    def identity(cls, name: str, inputs: list[Output], controls: list[str]) -> Node:
        return cls(name, ["NoOp", "Identity", "IdentityN"][min(len(inputs), 2)], inputs, controls)

    def sources(self) -> list[str]:
        """The nodes that must come before this one."""
        inner = [name for block in self.blocks for name in block.captures]
        return [*(x.node for x in self.inputs), *self.controls, *inner]


@dataclass(eq=False)
class Block:
    """What becomes a `Subgraph`. Its nodes are in order, and use outer nodes directly."""

    parameters: list[str]
    nodes: list[Node]
    # None stands for any tensor of the type that the other branch gives.
    results: list[Output | None]
    targets: list[str] = field(default_factory=list)
    # Those of the parameters, where no input of the node has them.
    types: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        inside = {*self.parameters, *(node.name for node in self.nodes)}
        used = [name for node in self.nodes for name in node.sources()]
        used += [x.node for x in self.results if x] + self.targets
        self.captures = [name for name in dict.fromkeys(used) if name not in inside]


def by_name(nodes: Iterable[Node]) -> dict[str, Node]:
    table: dict[str, Node] = {}
    for node in nodes:
        if table.setdefault(node.name, node) is not node:
            raise ValueError(f"Node '{node.name}' is not unique")
    return table


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    """`nodes` and those of their blocks."""
    for node in nodes:
        yield node
        for block in node.blocks:
            yield from walk(block.nodes)


def in_order(
    roots: Iterable[str], table: Mapping[str, Node], keep: Callable[[str], bool] | None = None
) -> list[Node]:
    """`roots` and what they need, each after its sources and otherwise in the order given."""
    keep = keep or table.__contains__
    finished: dict[str, bool] = {}
    ordered: list[Node] = []
    stack: list[tuple[str, Iterator[str]]] = [("", iter(roots))]
    while stack:
        name = next(stack[-1][1], None)
        if name is None:
            name = stack.pop()[0]
            finished[name] = True
            ordered += [table[name]] if stack else []
        elif name not in finished and keep(name):
            finished[name] = False
            stack.append((name, iter(table[name].sources())))
        elif finished.get(name) is False:
            raise ValueError(f"The graph has a cycle through '{name}' that is not a loop")
    return ordered
