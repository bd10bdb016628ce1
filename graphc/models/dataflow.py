"""TensorFlow 1's dataflow control flow, as If and While nodes with blocks.

A Switch sends its input down one of two edges, and a Merge passes on the one that arrives. Enter
and Exit cross the border of a loop's frame, and NextIteration leads back to the loop's Merge.
Following these gives each node a *place*: the branches and frames around it. Then, innermost
first, the nodes of each place move into the blocks of one node in the place around it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from graphc.graph.registry import OPS
from graphc.models.nodes import ALIAS, Block, Node, Output, by_name, in_order, walk

_BORDERS = frozenset({"Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond"})
_SHAPED_BY_INPUT = frozenset({"RandomStandardNormal", "RandomUniform", "TruncatedNormal"})


class Branch(NamedTuple):
    predicate: Output
    taken: int


# A frame goes by its name.
Place = tuple[Branch | str, ...]


def structure(nodes: Sequence[Node]) -> list[Node]:
    """The top-level nodes, in order. Those in a branch that reach no Merge are left out."""
    table = by_name(nodes)
    for node in nodes:
        if node.op.removeprefix("Ref") in _BORDERS:
            node.op = node.op.removeprefix("Ref")
    _rename_gradient_arrays(table)
    if not any(node.op in _BORDERS for node in nodes):
        return in_order(table, table)
    return _Structurer(table).run()


def _rename_gradient_arrays(table: dict[str, Node]) -> None:
    """TensorFlow uses the same ops on a TensorArray's gradient, where they mean something else."""
    handles = {name for name, node in table.items() if node.op == "TensorArrayGradV3"}
    for node in table.values() if handles else ():
        if node.op.startswith("TensorArray") and node.inputs and node.inputs[0].node in handles:
            node.op = f"Gradient{node.op}"
            node.attributes = {k: x for k, x in node.attributes.items() if k != "element_shape"}


def _malformed(node: Node, problem: str) -> ValueError:
    return ValueError(f"{node.op} '{node.name}' is not part of a cond or a while_loop: {problem}")


def _has_state(node: Node) -> bool:
    definitions = [OPS[x.op] for x in walk([node]) if x.op in OPS]
    return any(
        x.state or x.name == "StackPopV2" or any(a.access == "&" for a in x.inputs)
        for x in definitions
    )


class _Structurer:
    def __init__(self, table: dict[str, Node]) -> None:
        self.table = table
        # For a loop's Merge, the NextIteration that feeds it.
        self.following: dict[str, Output] = {}
        for node in table.values():
            self._cut_back_edge(node)
        self.nodes = in_order(table, table)
        self.positions = {node.name: at for at, node in enumerate(self.nodes)}
        self.sources = {node.name: node.sources() for node in self.nodes}
        used = sorted(x for node in self.nodes for x in node.inputs)
        self.used_ports = defaultdict(int, {x.node: x.port + 1 for x in used})
        self.places: dict[str, Place] = {}
        # Where the outputs of a Switch or an Enter go. The node itself stays outside.
        self.entered: dict[Output, Place] = {}
        # The Merges of branches, and the borders of frames, by the place that they close.
        self.borders: dict[Place, list[Node]] = defaultdict(list)
        # For a predicate, the identity of it that each of its Switches reads.
        self.predicates: dict[Output, dict[str, Output]] = defaultdict(dict)
        # The If, and its block, that runs a node with state.
        self.owners: dict[str, tuple[Node, Block]] = {}

    def _op(self, output: Output) -> str:
        return self.table[output.node].op if output.node in self.table else ""

    def _cut_back_edge(self, node: Node) -> None:
        if node.op in _BORDERS and len(node.inputs) != (2 if node.op in ("Switch", "Merge") else 1):
            raise _malformed(node, f"it has {len(node.inputs)} inputs")
        if node.op == "Merge":
            node.inputs.sort(key=lambda x: self._op(x) == "NextIteration")
            if self._op(node.inputs[1]) == "NextIteration":
                self.following[node.name] = node.inputs.pop()

    def run(self) -> list[Node]:
        for node in self.nodes:
            self.places[node.name] = self._locate(node)
        for place in sorted(self.borders, key=len, reverse=True):
            if isinstance(step := place[-1], Branch):
                for merges in self._conds(place[:-1], step.predicate, self.borders[place]):
                    self._make_if(place[:-1], step.predicate, merges)
            else:
                self._make_while(place, self.borders[place])
        return self._cone([node.name for node in self.nodes], ())

    def _place_of(self, output: Output) -> Place:
        return self.entered.get(output) or self.places.get(output.node, ())

    def _innermost(self, node: Node) -> Place:
        places = [*map(self._place_of, node.inputs)]
        places += [self._place_of(Output(name, -1)) for name in node.controls]
        innermost = max(places, key=len, default=())
        if any(place != innermost[: len(place)] for place in places):
            raise _malformed(node, "its inputs come from different branches or loops")
        return innermost

    def _origin(self, output: Output) -> Output:
        """Each Switch of one cond may see the predicate through other identities."""
        while (op := self._op(output)) in ("Identity", ALIAS) and self.table[output.node].inputs:
            inputs = self.table[output.node].inputs
            output = inputs[min(output.port, len(inputs) - 1) if op == ALIAS else 0]
        return output

    def _locate(self, node: Node) -> Place:
        """Find the node's place, and turn a border that computes nothing into an alias."""
        if node.op == "Merge" and node.name not in self.following:
            return self._locate_merge(node)
        if node.op == "ControlTrigger":  # A pop runs where its value is used.
            waited_for = [x for x in node.controls if self._op(Output(x)) != "StackPopV2"]
            node.controls = self.sources[node.name] = [*map(self._joined, waited_for)]
        place = self._innermost(node)
        if node.op == "Switch":
            data, predicate = node.inputs
            if self._op(predicate) != "LoopCond":
                origin = self._origin(predicate)
                self.predicates[origin][node.name] = predicate
                for port in (0, 1):
                    self.entered[Output(node.name, port)] = (*place, Branch(origin, port))
            node.op, node.inputs = ALIAS, [data, data]
        elif node.op == "Enter":
            if "frame_name" not in node.attributes:
                raise _malformed(node, "it has no frame_name")
            frame = node.attributes["frame_name"].s.decode(errors="replace")
            for port in (0, -1):  # A control edge enters too.
                self.entered[Output(node.name, port)] = (*place, frame)
            node.op = ALIAS
        elif node.op == "NextIteration":
            node.op = ALIAS
        elif node.op in _BORDERS:
            if not place or not isinstance(place[-1], str):
                raise _malformed(node, "it is not directly inside a loop")
            self.borders[place].append(node)
            return place[:-1] if node.op == "Exit" else place
        return place

    def _joined(self, name: str) -> str:
        """A node outside the branches around this one, which waits for it if they are taken."""
        while (place := self.places.get(name)) and isinstance(step := place[-1], Branch):
            other = (*place[:-1], Branch(step.predicate, 1 - step.taken))
            sides = [self._add(Node.constant(f"{name}/side", 0), x) for x in (place, other)]
            sides[0].controls = [name]
            merge = Node(f"{name}/Merge", "Merge", [Output(x.name) for x in sides])
            self._add(merge, self._locate_merge(merge))
            for node in (*sides, merge):
                self.sources[node.name] = node.sources()
                self.positions[node.name] = self.positions[name]
            name = merge.name
        return name

    def _locate_merge(self, merge: Node) -> Place:
        a, b = map(self._place_of, merge.inputs)
        step = a[-1] if a else ""
        if not isinstance(step, Branch) or b != (*a[:-1], Branch(step.predicate, 1 - step.taken)):
            raise _malformed(merge, "its inputs are not from the two sides of one predicate")
        self.borders[(*a[:-1], Branch(step.predicate, 0))].append(merge)
        return a[:-1]

    def _cone(self, roots: Iterable[str], place: Place, stop: Container[str] = ()) -> list[Node]:
        """The nodes of one place that `roots` need."""
        return in_order(roots, self.table, lambda x: self.places.get(x) == place and x not in stop)

    def _add(self, node: Node, place: Place) -> Node:
        while node.name in self.table:
            node.name += "_"
        self.table[node.name], self.places[node.name] = node, place
        return node

    def _conds(self, place: Place, predicate: Output, merges: list[Node]) -> list[list[Node]]:
        """Merges make one If when they share nodes, unless one needs the other, as a gradient does."""
        import networkx

        sides = [(*place, Branch(predicate, taken)) for taken in (0, 1)]
        links = networkx.Graph()
        links.add_nodes_from(merge.name for merge in merges)
        roots = [x.node for merge in merges for x in merge.inputs]
        for node in [*merges, *(node for side in sides for node in self._cone(roots, side))]:
            links.add_edges_from(
                (node.name, x) for x in node.sources() if self.places.get(x) in sides
            )
        components = enumerate(networkx.connected_components(links))
        component_of = {name: number for number, names in components for name in names}
        groups: list[list[Node]] = []
        latest: dict[int, list[Node]] = {}
        for merge in merges:
            group = latest.get(component_of[merge.name])
            if group is None or self._needs(merge, group):
                groups.append(group := [])
                latest[component_of[merge.name]] = group
            group.append(merge)
        return groups

    def _needs(self, merge: Node, group: list[Node]) -> bool:
        first, seen, pending = self.positions[group[0].name], set[str](), [merge.name]
        while pending:
            sources = [x for x in self.sources[pending.pop()] if x not in seen]
            pending += [x for x in sources if self.positions.get(x, -1) > first]
            seen.update(sources)
        return any(node.name in seen for node in group)

    def _make_if(self, place: Place, predicate: Output, merges: list[Node]) -> None:
        node = self._add(Node(f"{merges[0].name}/If", "If", []), place)
        indexed = [merge for merge in merges if self.used_ports[merge.name] > 1]
        for taken in (1, 0):
            side = (*place, Branch(predicate, taken))
            indices = {x: int(self._place_of(x.inputs[1]) == side) for x in merges}
            results = [x.inputs[indices[x]] for x in merges]
            for merge in indexed:
                index = self._add(Node.constant(f"{merge.name}/index", indices[merge]), side)
                results.append(Output(index.name))
            node.blocks.append(self._branch(node, side, results))
        # The latest of the predicate's identities carries the cond's control dependencies.
        captures = [name for block in node.blocks for name in block.captures]
        switches = self.predicates[predicate]
        seen = [predicate, *(switches[name] for name in captures if name in switches)]
        node.inputs = [max(seen, key=lambda x: self.positions.get(x.node, -1))]
        for port, merge in enumerate(merges):
            merge.op, merge.inputs, merge.attributes = "Identity", [Output(node.name, port)], {}
        for port, merge in enumerate(indexed, len(merges)):
            merge.op, merge.inputs = "IdentityN", [*merge.inputs, Output(node.name, port)]

    def _branch(self, owner: Node, side: Place, results: list[Output]) -> Block:
        """What an earlier If ran is computed again, unless it has state: then that If hands it on."""

        def keep(name: str) -> bool:
            if self.places.get(name) == side and name in self.owners:
                self._hand_on(self.table[name], *self.owners.pop(name))
            return self.places.get(name) == side

        nodes = in_order([x.node for x in results], self.table, keep)
        block = Block([], nodes, [*results])
        self.owners.update({node.name: (owner, block) for node in nodes if _has_state(node)})
        return block

    def _hand_on(self, node: Node, owner: Node, block: Block) -> None:
        ports = range(len(node.blocks[-1].results) if node.blocks else self.used_ports[node.name])
        outputs = [Output(owner.name, len(block.results) + port) for port in ports]
        for other in owner.blocks:
            other.results += [Output(node.name, x) if other is block else None for x in ports]
        if node.op in _SHAPED_BY_INPUT and outputs:  # Its sizes would be lost between the two Ifs.
            self.table[node.name] = Node(node.name, "Reshape", [outputs[0], node.inputs[0]])
        else:
            self.table[node.name] = Node(node.name, ALIAS, outputs, [owner.name])

    def _make_while(self, frame: Place, borders: list[Node]) -> None:
        merges, tests, exits = (
            [x for x in borders if x.op == op] for op in ("Merge", "LoopCond", "Exit")
        )
        if len(tests) != 1:
            raise _malformed(borders[0], f"its frame has {len(tests)} LoopCond nodes")
        tests[0].op = "Identity"
        names = [merge.name for merge in merges]
        node = Node(f"{tests[0].name}/While", "While", [merge.inputs[0] for merge in merges])
        self._add(node, frame[:-1])
        for results in ([Output(tests[0].name)], [self.following[name] for name in names]):
            nodes = self._cone([x.node for x in results], frame, set(names))
            node.blocks.append(Block(names, nodes, [*results]))
        for exit in exits:
            if (merge := self._origin(exit.inputs[0]).node) not in names:
                raise _malformed(exit, "its input is not a loop variable")
            exit.op, exit.inputs = "Identity", [Output(node.name, names.index(merge))]
            exit.attributes = {}
