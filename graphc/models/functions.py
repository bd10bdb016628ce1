"""A GraphDef's function library: calls are inlined, and If, While and Case get blocks."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from graphc.formats.protos import AttrValue
from graphc.graph.registry import OPS, Argument
from graphc.models.attributes import encode
from graphc.models.dataflow import structure
from graphc.models.nodes import ALIAS, Block, Node, Output
from graphc.models.output_names import output_names
from graphc.ops.data.definition import captures_input

# Functions that each call the next one twice can stand for any number of nodes.
MAX_NODES = 2_000_000


def functions_called_by(protos: Sequence[Any]) -> list[str]:
    """The functions that NodeDefs refer to, and their op types, which may be functions too."""
    values = [value for proto in protos for value in proto.attr.values()]
    named = [x.name for value in values for x in (value.func, *value.list.func) if x.name]
    return [proto.op for proto in protos] + named


def function_attributes(node: Node) -> list[str]:
    return sorted(key for key, value in node.attributes.items() if value.HasField("func"))


def _count(argument: Argument, attributes: Mapping[str, Any]) -> int:
    """How many tensors one of an op's inputs or results is."""
    key = argument.length or argument.type
    if argument.length is None or key not in attributes:
        return int(argument.length is None)
    return int(attributes[key].i) if argument.length else len(attributes[key].list.type)


def _as_argument(declared: Any) -> Argument:
    """One of an OpDef's, as far as its count goes."""
    length = "" if declared.type_list_attr else declared.number_attr or None
    return Argument(declared.name, declared.type_list_attr, length, "")


def split_inputs(node: Node, inputs: Sequence[Any]) -> dict[str, list[Any]]:
    """One item for each input of `node`, under the names of its op's inputs."""
    rest = iter(inputs)
    return {x.name: list(islice(rest, _count(x, node.attributes))) for x in OPS[node.op].inputs}


class Library:
    def __init__(self, library: Any, op_list: Mapping[str, Any] | None = None) -> None:
        """`op_list` has a meta graph's OpDefs, which name the results even of ops that graphc lacks."""
        self._op_list = op_list or {}
        self._functions = {x.signature.name: x for x in library.function}
        self._sizes: dict[str, int | None] = {}

    def expand(self, nodes: Iterable[Node]) -> list[Node]:
        """`nodes`, with no call left among them."""
        expanded = []
        for node in nodes:
            kind = node.op.removeprefix("Stateless").removeprefix("Stateful")
            if node.op in self._functions:
                expanded += self._call(node, node.op, node.attributes)
            elif kind == "PartitionedCall":
                expanded += self._call(node, *self._named(node, "f"))
            elif kind == "If":
                expanded += self._if(node)
            elif kind == "Case":
                expanded += self._case(node)
            elif kind == "While":
                expanded += self._while(node)
            elif node.op in OPS and any(x.HasField("func") for x in node.attributes.values()):
                expanded.append(self._dataset(node))
            else:
                expanded.append(node)
        return expanded

    def _named(self, node: Node, key: str) -> tuple[str, Mapping[str, Any]]:
        if key not in node.attributes:
            raise ValueError(f"{node.op} '{node.name}' lacks the attribute '{key}'")
        return node.attributes[key].func.name, node.attributes[key].func.attr

    def _size(self, name: str) -> int:
        """The number of nodes that a function expands to."""
        if name not in self._functions:
            raise ValueError(f"The function '{name}' is not in the graph's library")
        if name not in self._sizes:
            self._sizes[name] = None
            protos = self._functions[name].node_def
            inner = sum(self._size(x) for x in functions_called_by(protos) if x in self._functions)
            self._sizes[name] = len(protos) + inner
        size = self._sizes[name]
        if size is None or size > MAX_NODES:
            raise ValueError(f"The function '{name}' is recursive, or too large to inline")
        return size

    def _port(self, proto: Any, argument: str) -> int:
        """The first output of a node that belongs to this one of its op's results."""
        names, results = output_names(proto.op), OPS[proto.op].outputs if proto.op in OPS else []
        if proto.op in self._functions:
            names = [x.name for x in self._functions[proto.op].signature.output_arg]
        elif proto.op in self._op_list:
            declared = self._op_list[proto.op].output_arg
            names, results = [x.name for x in declared], list(map(_as_argument, declared))
        counts = [_count(x, proto.attr) for x in results] or [1] * len(names)
        if argument not in names and len(counts) > 1:
            raise ValueError(f"{proto.op} '{proto.name}' has no output '{argument}'")
        return sum(counts[: names.index(argument)]) if argument in names else 0

    def _inline(
        self, caller: Node, name: str, bound: Mapping[str, Any], arguments: Sequence[Output]
    ) -> tuple[list[Node], list[Output], list[str]]:
        """A copy of a function's nodes, its results, and the nodes that run for their effects."""
        self._size(name)
        # A function may be named after a "<lambda>", which no node can be.
        function, prefix = self._functions[name], re.sub("[<>]", "_", f"{caller.name}/{name}/")
        signature, protos = function.signature, {x.name: x for x in function.node_def}
        if len(arguments) != len(signature.input_arg):
            raise ValueError(
                f"{caller.op} '{caller.name}' gives '{name}' the wrong number of inputs"
            )

        def output(text: str) -> Output:
            node, argument, index = [*text.split(":"), "", ""][:3]
            first = self._port(protos[node], argument) if node in protos else 0
            return Output(prefix + node, first + int(index or 0))

        nodes = [
            Node(prefix + parameter.name, ALIAS, [argument])
            for parameter, argument in zip(signature.input_arg, arguments, strict=True)
        ]
        for proto in function.node_def:
            inputs = [output(x) for x in proto.input if not x.startswith("^")]
            controls = [prefix + x[1:] for x in proto.input if x.startswith("^")]
            attributes = {key: bound.get(x.placeholder, x) for key, x in proto.attr.items()}
            if "frame_name" in attributes:
                attributes["frame_name"] = encode(prefix.encode() + attributes["frame_name"].s)
            nodes.append(Node(prefix + proto.name, proto.op, inputs, controls, attributes))
        results = [output(function.ret.get(x.name, x.name)) for x in signature.output_arg]
        effects = [prefix + x for x in sorted(function.control_ret.values())]
        if signature.is_stateful and not effects:  # Older files leave them to be worked out.
            used = {x for node in nodes for x in node.sources()}.union(x.node for x in results)
            effects = [x.name for x in nodes if x.name not in used and x.op != ALIAS]
        return self.expand(nodes), results, effects

    def _call(self, node: Node, name: str, bound: Mapping[str, Any]) -> list[Node]:
        nodes, results, effects = self._inline(node, name, bound, node.inputs)
        for inner in nodes:
            if inner.op == ALIAS or not inner.inputs:
                inner.controls = inner.controls + node.controls
        return [*nodes, Node.identity(node.name, results, effects + node.controls)]

    def _block(
        self, node: Node, name: str, bound: Mapping[str, Any], arguments: Sequence[Output]
    ) -> Block:
        nodes, results, effects = self._inline(node, name, bound, arguments)
        return Block([], structure(nodes), [*results], effects)

    def _dataset(self, node: Node) -> Node:
        """A block for each function. Its last arguments are what it captures, among the inputs."""
        groups = split_inputs(node, node.inputs)
        for key in function_attributes(node):
            name, bound = self._named(node, key)
            self._size(name)
            captured = groups.get(captures_input(key, groups), [])
            arguments = self._functions[name].signature.input_arg
            types = [x.type for x in arguments[: len(arguments) - len(captured)]]
            parameters = [f"{node.name}/{key}/argument_{at}" for at in range(len(types))]
            caller = Node(f"{node.name}/{key}", node.op, [])
            block = self._block(caller, name, bound, [*map(Output, parameters), *captured])
            node.blocks.append(Block(parameters, block.nodes, block.results, block.targets, types))
        return node

    def _if(self, node: Node) -> list[Node]:
        if not node.inputs:
            raise ValueError(f"{node.op} '{node.name}' has no predicate")
        blocks = [
            self._block(node, *self._named(node, key), node.inputs[1:])
            for key in ("then_branch", "else_branch")
        ]
        return [
            Node(node.name, "If", node.inputs, node.controls, dict(node.attributes), blocks=blocks)
        ]

    def _case(self, node: Node) -> list[Node]:
        """A chain of Ifs. An index out of range takes the last branch."""
        branches = node.attributes["branches"].list.func if "branches" in node.attributes else []
        if not branches or not node.inputs:
            raise ValueError(f"{node.op} '{node.name}' has no branches, or no index")
        index, *arguments = node.inputs
        *blocks, rest = (self._block(node, x.name, x.attr, arguments) for x in branches)
        for number, block in reversed(list(enumerate(blocks))):
            name = f"{node.name}/branch_{number}"
            nodes = [
                Node.constant(f"{name}/index", number),
                Node(f"{name}/Equal", "Equal", [index, Output(f"{name}/index")]),
                Node(
                    name,
                    "If",
                    [Output(f"{name}/Equal"), *arguments],
                    [],
                    dict(node.attributes),
                    blocks=[block, rest],
                ),
            ]
            rest = Block([], nodes, [Output(name, x) for x in range(len(block.results))], [name])
        for inner in rest.nodes:
            inner.controls = inner.controls + node.controls
        return [*rest.nodes, Node.identity(node.name, [*filter(None, rest.results)], rest.targets)]

    def _while(self, node: Node) -> list[Node]:
        """What the body returns unchanged is no loop variable: it may be a variable, or a constant."""
        names = [f"{node.name}/argument_{at}" for at in range(len(node.inputs))]
        cond, body = (
            self._block(node, *self._named(node, key), [*map(Output, names)])
            for key in ("cond", "body")
        )
        if len(body.results) != len(names) or len(cond.results) != 1:
            raise ValueError(
                f"{node.op} '{node.name}' has functions with the wrong number of results"
            )
        copies = {
            Output(x.name): x.inputs[0]
            for x in body.nodes
            if x.op in (ALIAS, "Identity") and x.inputs and not x.controls
        }
        carried = []
        for at, result in enumerate(body.results):
            while result in copies:
                result = copies[result]
            carried += [] if result == Output(names[at]) else [at]
        invariants = {
            name: Node(name, ALIAS, [node.inputs[at]])
            for at, name in enumerate(names)
            if at not in carried
        }
        parameters = [names[at] for at in carried]
        loop = Node(
            f"{node.name}/loop", "While", [node.inputs[at] for at in carried], node.controls
        )
        if "T" in node.attributes and len(types := node.attributes["T"].list.type) == len(names):
            loop.attributes = {"Tout": AttrValue(list={"type": [types[at] for at in carried]})}
        loop.inputs += [Output(name) for name in invariants]
        loop.blocks = [
            Block(parameters, cond.nodes, cond.results, cond.targets),
            Block(parameters, body.nodes, [body.results[at] for at in carried], body.targets),
        ]
        outputs = [
            Output(loop.name, carried.index(at)) if at in carried else source
            for at, source in enumerate(node.inputs)
        ]
        return [*invariants.values(), loop, Node.identity(node.name, outputs, [loop.name])]
