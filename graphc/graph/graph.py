"""The graph: a list of operations that only grows, with names and scopes. And the default one."""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from graphc.graph.collections import Collections
from graphc.graph.messages import CONVERTERS
from graphc.graph.scopes import Scopes, merge_devices
from graphc.graph.tensor import Operation, Tensor

if TYPE_CHECKING:
    from graphc.graph.registry import OpDef
    from graphc.graph.session import Session

# That of TensorFlow 1.15.
GRAPH_DEF_VERSION = 134

_VALID_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\-/>]*")
_VALID_INNER_NAME = re.compile(r"[A-Za-z0-9_.\-/>]*")


class Graph(Collections):
    # Whether an op that is called now gives values. See `graphc.eager`.
    is_eager = False

    def __init__(self) -> None:
        super().__init__()
        self.seed: int | None = None
        self.scopes = Scopes()
        # The tensors that some gradient is taken with respect to, or stops at.
        self.watched: set[Tensor] = set()
        # The static shapes and known elements that `inference` has found so far.
        self.inferred: dict[Any, list[tuple[Any, Any]]] = {}
        # Where functions and Keras run when the program has made no session. See `ambient`.
        self.own_session: Session | None = None
        self._operations: dict[str, Operation] = {}
        self._name_counts: dict[str, int] = {}
        self._unfeedable: set[Tensor] = set()
        self._unfetchable: set[Operation] = set()
        self._lock = threading.RLock()

    @property
    def version(self) -> int:
        return len(self._operations)

    @property
    def building_function(self) -> bool:
        return self.scopes.order is not None

    def default_op_seed(self) -> int:
        """An op's place in the graph stands in for a seed of its own."""
        return self.version

    def symbolically(self) -> contextlib.AbstractContextManager[None]:
        return self.scopes.using(is_symbolic=True)

    def call(
        self, op_def: OpDef, inputs: Sequence[Any], name: str | None, attributes: dict[str, Any]
    ) -> Any:
        """What calling an op does. Gives its outputs, or the op if it has none."""
        name = self.scope_name(name or op_def.name)
        tensors = op_def.convert_inputs(self, name, inputs, attributes)
        op = op_def.create(self, name, tensors, attributes)
        return list(op.outputs) or op

    def read(self, live: Tensor) -> Tensor:
        """What stands for a variable where it is used as a tensor."""
        return live

    def as_graph_def(self, from_version: int | None = None, add_shapes: bool = False) -> Any:
        return CONVERTERS["export_graph"](self, from_version, add_shapes)

    @property
    def graph_def_versions(self) -> Any:
        return self.as_graph_def(self.version).versions

    def prevent_feeding(self, tensor: Tensor) -> None:
        self._unfeedable.add(tensor)

    def is_feedable(self, tensor: Tensor) -> bool:
        return tensor not in self._unfeedable and tensor.op.subgraph is None

    def prevent_fetching(self, op: Operation) -> None:
        self._unfetchable.add(op)

    def is_fetchable(self, tensor_or_op: Tensor | Operation) -> bool:
        op = tensor_or_op.op if isinstance(tensor_or_op, Tensor) else tensor_or_op
        return op not in self._unfetchable and op.subgraph is None

    def add(self, op: Operation) -> None:
        self._check_not_finalized()
        with self._lock:
            if not _VALID_NAME.fullmatch(op.name):
                raise ValueError(f"'{op.name}' is not a valid node name")
            self._claim_name(op)
            self._apply_device_functions(op)
            op.container = self.scopes.container
            self._operations[op.name] = op
            op.position = self.version
            for tensor in op.inputs:
                tensor.consumer_list.append(op)
        if self.scopes.order is not None:
            self.scopes.order.place(op)

    def _apply_device_functions(self, op: Any) -> None:
        """Keras learns the current device by calling this with a stand-in for an op."""
        for device in reversed(self.scopes.devices):
            if isinstance(device, str):
                op._set_device_from_string(merge_devices(device, op.device or ""))
            else:
                op._set_device_from_string(merge_devices("", device(op) or ""))

    def _claim_name(self, op: Operation) -> None:
        if op.name in self._operations:
            raise ValueError(f"Duplicate node name in graph: '{op.name}'")
        self._name_counts.setdefault(op.name.lower(), 1)

    def adopt(self, op: Operation) -> None:
        """Take in a copy of another process's operation, which has its position already."""
        self._operations[op.name] = op

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Take back the operations added inside, if it ends in an exception."""
        with self._lock:
            version, name_counts = self.version, dict(self._name_counts)
            try:
                yield
            except BaseException:
                self._name_counts = name_counts
                while self.version > version:
                    for tensor in self._operations.popitem()[1].inputs:
                        tensor.consumer_list.pop()
                raise

    def __contains__(self, name: str) -> bool:
        return name in self._operations

    def create_op(
        self,
        op_type: str,
        inputs: Sequence[Tensor],
        dtypes: Any = None,
        input_types: Any = None,
        name: str | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> Operation:
        """`attrs` are AttrValues. The op's own definition decides the types."""
        name = self.scope_name(name or op_type)
        op: Operation = CONVERTERS["import_operation"](self, op_type, name, inputs, attrs or {})
        return op

    def get_operations(self) -> list[Operation]:
        return list(self._operations.values())

    def get_operation_by_name(self, name: str) -> Operation:
        if not isinstance(name, str):
            raise TypeError(f"Operation names are strings, not {type(name).__name__}.")
        if ":" in name:
            raise ValueError(f"Name {name!r} appears to refer to a Tensor, not an Operation.")
        if name not in self._operations:
            raise KeyError(f"The name {name!r} refers to an Operation not in the graph.")
        return self._operations[name]

    def get_tensor_by_name(self, name: str) -> Tensor:
        if not isinstance(name, str):
            raise TypeError(f"Tensor names are strings, not {type(name).__name__}.")
        op_name, _, index = name.rpartition(":")
        if not op_name or not index.isdecimal():
            raise ValueError(
                f'The name {name!r} is not a Tensor\'s: those have the form "<op_name>:<output_index>".'
            )
        op = self._operations.get(op_name)
        if op is None or int(index) >= len(op.outputs):
            raise KeyError(f"The name {name!r} refers to a Tensor which does not exist.")
        return op.outputs[int(index)]

    def as_graph_element(
        self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True
    ) -> Any:
        if isinstance(obj, str | bytes):
            name = obj if isinstance(obj, str) else obj.decode()
            as_tensor = allow_tensor and (":" in name or not allow_operation)
            return self.get_tensor_by_name(name) if as_tensor else self.get_operation_by_name(name)
        element = obj._as_graph_element() if hasattr(obj, "_as_graph_element") else obj
        kinds = [Tensor] * allow_tensor + [Operation] * allow_operation
        if not isinstance(element, tuple(kinds)):
            wanted = " or ".join(kind.__name__ for kind in kinds)
            raise TypeError(f"Can not convert a {type(obj).__name__} into a {wanted}.")
        if element.graph is not self:  # type: ignore[attr-defined]
            raise ValueError(f"{element!r} is not an element of this graph.")
        return element

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        name = f"{self.scopes.name}/{name}" if self.scopes.name else name
        key = name.lower()
        with self._lock:
            count = self._name_counts.get(key, 0)
            while count and f"{key}_{count}" in self._name_counts:
                count += 1
            unique = f"{name}_{count}" if count else name
            if mark_as_used:
                self._name_counts[key] = count + 1
                self._name_counts[unique.lower()] = 1
        return unique

    def get_name_scope(self) -> str:
        return self.scopes.name

    def scope_name(self, name: str | None) -> str:
        """A name that ends in "/" is taken as it is, and an empty one is the top level."""
        if name and not isinstance(name, str):
            raise TypeError(f"A name must be a string, not {name!r}. Is an argument out of place?")
        pattern = _VALID_INNER_NAME if self.scopes.name else _VALID_NAME
        if name and not pattern.fullmatch(name):
            raise ValueError(f"'{name}' is not a valid scope name")
        return "" if not name else name[:-1] if name.endswith("/") else self.unique_name(name)

    @contextlib.contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        scope = self.scope_name(name)
        with self.scopes.using(name=scope):
            yield f"{scope}/" if scope else ""

    def control_dependencies(
        self, control_inputs: Iterable[Any] | None
    ) -> contextlib.AbstractContextManager[None]:
        if control_inputs is None:  # As in TensorFlow, this also leaves any branch or loop.
            return self.scopes.using(control_inputs=(), subgraph=None)
        elements = [self.as_graph_element(getattr(x, "op", x)) for x in control_inputs]
        return self.scopes.using(control_inputs=(*self.scopes.control_inputs, *elements))

    def device(self, device_name_or_function: Any) -> contextlib.AbstractContextManager[None]:
        """Ops record the device that is asked for. It does not decide where they run."""
        device = device_name_or_function
        if isinstance(device, str):
            device = merge_devices("", device)
        elif device is not None and not callable(device):
            raise TypeError(f"A device is a name, a function of an op, or None, not {device!r}")
        return self.scopes.using(devices=() if device is None else (*self.scopes.devices, device))

    def colocate_with(
        self, op: Any, ignore_existing: bool = False
    ) -> contextlib.AbstractContextManager[None]:
        if op is None and not ignore_existing:
            raise ValueError(
                "Trying to reset colocation (op is None) but ignore_existing is not True"
            )
        return self.scopes.using(devices=() if op is None else (op.device,))

    @contextlib.contextmanager
    def container(self, container_name: str) -> Iterator[str]:
        """On a server, variables and shared queues of one name are apart if their containers are."""
        with self.scopes.using(container=container_name):
            yield container_name

    def gradient_override_map(
        self, op_type_map: Mapping[str, str]
    ) -> contextlib.AbstractContextManager[None]:
        if not isinstance(op_type_map, Mapping) or not all(
            isinstance(x, str) for pair in op_type_map.items() for x in pair
        ):
            raise TypeError("op_type_map must be a dictionary mapping strings to strings")
        overrides = {**self.scopes.gradient_overrides, **op_type_map}
        return self.scopes.using(gradient_overrides=overrides)

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Graph]:
        defaults.graphs.append(self)
        try:
            yield self
        finally:
            defaults.graphs.pop()


class _Defaults(threading.local):
    def __init__(self) -> None:
        self.graphs: list[Graph] = []
        self.sessions: list[Any] = []


defaults = _Defaults()
_global_graph = Graph()


def get_default_graph() -> Graph:
    return defaults.graphs[-1] if defaults.graphs else _global_graph


def set_global_graph(graph: Graph) -> None:
    global _global_graph
    _global_graph = graph


def reset_default_graph() -> None:
    if defaults.graphs:
        raise AssertionError("Do not use tf.reset_default_graph() to clear nested graphs.")
    if not _global_graph.is_eager:  # That one keeps no ops, so there is nothing to clear.
        set_global_graph(Graph())


def get_default_session() -> Any:
    return defaults.sessions[-1] if defaults.sessions else None


def graph_of(values: Iterable[Any]) -> Graph:
    """The graph of the first tensor among `values` or their lists, or else the default graph."""
    for value in values:
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(graph := getattr(item, "graph", None), Graph):
                return graph
    return get_default_graph()


@contextlib.contextmanager
def name_scope(
    name: str | None, default_name: str | None = None, values: Iterable[Any] | None = None
) -> Iterator[str]:
    """Enter a scope in the graph of `values`. An op named by what it yields takes the scope's name."""
    graph = graph_of(values or ())
    with graph.as_default(), graph.name_scope(default_name if name is None else name) as scope:
        yield scope


def control_dependencies(
    control_inputs: Iterable[Any] | None,
) -> contextlib.AbstractContextManager[None]:
    return get_default_graph().control_dependencies(control_inputs)


def colocate_with(
    op: Any, ignore_existing: bool = False
) -> contextlib.AbstractContextManager[None]:
    return graph_of([op]).colocate_with(op, ignore_existing)


def container(container_name: str) -> contextlib.AbstractContextManager[str]:
    return get_default_graph().container(container_name)


def init_scope() -> contextlib.AbstractContextManager[None]:
    """Build outside every function, branch, loop and control dependency."""
    outside = {"control_inputs": (), "subgraph": None, "order": None, "is_symbolic": False}
    return get_default_graph().scopes.using(**outside)
