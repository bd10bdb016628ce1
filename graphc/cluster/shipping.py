"""Sends the operations of a graph to a server as it comes to need them.

They keep their names and positions, so a server plans and lowers them as any session would. Each
operation and subgraph is pickled by itself and refers to others by number, so nothing recurses.
"""

from __future__ import annotations

import dataclasses
import importlib
import io
import pickle
import pkgutil
from collections.abc import Iterable
from typing import Any

import cloudpickle

from graphc import ops
from graphc.graph import dtypes
from graphc.graph.graph import Graph
from graphc.graph.registry import OPS, OpDef
from graphc.graph.subgraph import Subgraph
from graphc.graph.tensor import Operation, Tensor

_Node = Operation | Subgraph | Tensor
# What may be large or may not pickle. It goes only to a server that runs the op.
_HEAVY = ("Const", "PyFunc")


def _is_built_in(definition: OpDef) -> bool:
    return OPS[definition.name].lower.__module__.startswith(ops.__name__)


def _built_in(name: str) -> OpDef:
    if name not in OPS:  # Some areas load on first use.
        for module in pkgutil.walk_packages(ops.__path__, f"{ops.__name__}."):
            importlib.import_module(module.name)
    return OPS[name]


def _derived(kind: type[OpDef], name: str) -> OpDef:
    definition = object.__new__(kind)
    vars(definition).update(vars(_built_in(name)))
    return definition


class Exporter:
    """Remembers what one server has been sent."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._numbers: dict[_Node, int] = {}
        # For each node that has been sent, whether it was sent whole.
        self._sent: dict[_Node, bool] = {}

    def export(self, message: Any, running: Iterable[Operation]) -> bytes:
        """`message`, with all that it refers to. The operations in `running` go whole."""
        pending: list[tuple[_Node, bool]] = [(op, True) for op in running]
        sent, is_whole = dict(self._sent), False

        def refer(value: Any) -> Any:
            if isinstance(value, _Node):
                needs_all = is_whole and _comes_with_its_user(value)
                pending.append((value, needs_all))
                return type(value), self._numbers.setdefault(value, len(self._numbers))
            if isinstance(value, dtypes.DType):
                return dtypes.DType, value.name
            return (Graph, None) if value is self._graph else None

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            persistent_id = staticmethod(refer)

            def reducer_override(self, value: Any) -> Any:
                if isinstance(value, OpDef) and _is_built_in(value):
                    if value is OPS[value.name]:
                        return _built_in, (value.name,)
                    plain = vars(OPS[value.name])
                    own = {key: x for key, x in vars(value).items() if x is not plain.get(key)}
                    return _derived, (type(value), value.name), own
                return super().reducer_override(value)

        pickler = Pickler(stream := io.BytesIO())
        pickler.dump(message)
        while pending:
            node, is_whole = pending.pop()
            if node not in sent or is_whole > sent[node]:
                sent[node] = is_whole
                pickler.dump((node, _state(node, is_whole)))
        is_whole = False
        pickler.dump((None, [x for x in list(self._graph.watched) if x in sent]))
        self._sent = sent
        return stream.getvalue()


def _comes_with_its_user(node: _Node) -> bool:
    op = node.op if isinstance(node, Tensor) else node
    return isinstance(op, Subgraph) or op.type == "Const" or op.subgraph is not None


def _state(node: _Node, is_whole: bool) -> dict[str, Any]:
    state = dict(vars(node))
    if isinstance(node, Tensor):
        # Programs hang things of their own on tensors.
        state = {key: state[key] for key in vars(Tensor(node.op, 0, node.dtype))}
        state.update(consumer_list=[], known=node.known if is_whole else None)
    elif isinstance(node, Operation) and node.type in _HEAVY and not is_whole:
        state["attributes"] = {}
    return state


@dataclasses.dataclass
class Importer:
    """A server's copy of one session's graph."""

    graph: Graph = dataclasses.field(default_factory=Graph)
    _nodes: dict[int, Any] = dataclasses.field(default_factory=dict)

    def _find(self, reference: tuple[Any, Any]) -> Any:
        kind, key = reference
        if issubclass(kind, _Node):
            return self._nodes.setdefault(key, object.__new__(kind))
        return self.graph if kind is Graph else dtypes.BY_KEY[key]

    def load(self, data: bytes) -> Any:
        class Unpickler(pickle.Unpickler):
            persistent_load = staticmethod(self._find)

        unpickler = Unpickler(io.BytesIO(data))
        message = unpickler.load()
        while True:
            node, state = unpickler.load()
            if node is None:
                self.graph.watched.update(state)
                return message
            vars(node).update(state)
            if isinstance(node, Operation):
                self.graph.adopt(node)
