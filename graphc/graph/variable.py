"""`tf.Variable`: a tensor that keeps its value from one run of a session to the next."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from graphc.graph import ambient
from graphc.graph.collections import GraphKeys
from graphc.graph.conversion import convert_to_tensor, register_tensor_conversion_function
from graphc.graph.creators import MadeByCreators
from graphc.graph.dtypes import DType
from graphc.graph.graph import Graph, get_default_graph, graph_of, init_scope, name_scope
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.messages import CONVERTERS
from graphc.graph.operators import IMPLEMENTATIONS, Operators
from graphc.graph.registry import OpDef
from graphc.graph.shapes import TensorShape
from graphc.graph.subgraph import Subgraph
from graphc.graph.tensor import Operation, Tensor
from graphc.ops import basic
from graphc.ops.arrays import indexing
from graphc.ops.control.build import build_if
from graphc.ops.state import scatter, variables


class VariableSynchronization(enum.Enum):
    AUTO, NONE, ON_WRITE, ON_READ = range(4)


class VariableAggregation(enum.Enum):
    NONE, SUM, MEAN, ONLY_FIRST_REPLICA = range(4)


@dataclasses.dataclass
class SaveSliceInfo:
    """Where a variable lies in a larger one, which is what a checkpoint names."""

    full_name: str
    full_shape: list[int]
    var_offset: list[int]
    var_shape: list[int]

    @property
    def spec(self) -> str:
        extents = (f"{x},{y}" for x, y in zip(self.var_offset, self.var_shape, strict=True))
        return " ".join([*map(str, self.full_shape), ":".join(extents)])


def _scatter_method(definition: OpDef) -> Callable[..., Tensor]:
    def method(
        self: Variable, sparse_delta: Any, use_locking: bool = False, name: str | None = None
    ) -> Any:
        if not isinstance(sparse_delta, IndexedSlices):
            raise TypeError(f"sparse_delta is not IndexedSlices: {sparse_delta}")
        indices, values = sparse_delta.indices, sparse_delta.values
        return definition(self, indices, values, use_locking=use_locking, name=name)

    return method


def _scatter_nd_method(definition: OpDef) -> Callable[..., Tensor]:
    return lambda self, indices, updates, name=None: definition(self, indices, updates, name=name)


class Variable(Operators, metaclass=MadeByCreators):
    """With one device and one kind of storage, the arguments that choose among them have no effect."""

    SaveSliceInfo = SaveSliceInfo
    _save_slice_info: Any = None

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        collections: Iterable[Any] | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: Any = None,
        dtype: Any = None,
        expected_shape: Any = None,
        import_scope: str | None = None,
        constraint: Callable[[Tensor], Tensor] | None = None,
        use_resource: bool | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
        shape: Any = None,
    ) -> None:
        if constraint is not None and not callable(constraint):
            raise ValueError("The `constraint` argument must be a callable.")
        self.constraint = constraint
        self.synchronization = synchronization
        self.aggregation = aggregation
        self._is_resource = bool(use_resource)
        if (variable_def is None) == (initial_value is None):
            raise ValueError("Exactly one of initial_value and variable_def must be specified.")
        if variable_def is not None:
            self._adopt(variable_def, import_scope)
            return
        if not isinstance(collections, list | tuple | set | None):
            raise ValueError(f"collections must be a list, tuple or set, not {collections!r}")
        self.trainable = (
            synchronization is not VariableSynchronization.ON_READ
            if trainable is None
            else trainable
        )
        is_aggregated = aggregation is not VariableAggregation.NONE and not self.trainable
        if is_aggregated and get_default_graph().scopes.replicas > 1:
            raise NotImplementedError(
                f"graphc does not combine replicas' assignments by {aggregation}: "
                "assign the result of `all_reduce` or `strategy.reduce` instead"
            )
        with (
            graph_of([initial_value]).as_default(),
            init_scope(),
            name_scope(name, "Variable") as scope,
        ):
            self._is_resource |= get_default_graph().is_eager
            self._build(scope, initial_value, dtype, shape, validate_shape)
        keys = [GraphKeys.GLOBAL_VARIABLES] if collections is None else list(collections)
        keys += [GraphKeys.TRAINABLE_VARIABLES] if self.trainable else []
        self.graph.add_to_collections(keys, self)

    def _build(self, scope: str, initial: Any, dtype: Any, shape: Any, validate: bool) -> None:
        if callable(initial):
            with name_scope("Initializer"):
                initial = convert_to_tensor(initial(), dtype, "initial_value")
        self.initial_value: Tensor | None = convert_to_tensor(initial, dtype, "initial_value")
        if agree := self.initial_value.graph.scopes.agreed_value:
            self.initial_value = agree(self.initial_value)
        if shape is None and validate:
            shape = self.initial_value.shape
            if not (shape.is_fully_defined() or self._is_resource):
                raise ValueError(f"initial_value must have a shape specified: {self.initial_value}")
        self._variable: Tensor = variables.VariableV2(
            shape=TensorShape(shape), dtype=self.initial_value.dtype.base_dtype, name=scope
        )
        self._variable.owner = self
        self.initializer: Operation = variables.Assign(
            self._variable, self.initial_value, validate_shape=validate
        ).op
        with self.graph.symbolically():
            self._snapshot: Tensor = basic.Identity(self._variable, name="read")

    def _adopt(self, definition: Any, scope: str | None) -> None:
        """Stand for ops that the default graph already has, as a VariableDef names them."""

        def find(name: str) -> Any:
            return get_default_graph().as_graph_element(f"{scope}/{name}" if scope else name)

        self._variable = find(definition.variable_name)
        self._variable.owner = self
        self._is_resource = definition.is_resource
        self._snapshot = self._variable if self._is_resource else find(definition.snapshot_name)
        self.initializer = find(definition.initializer_name.partition(":")[0])
        initial = definition.initial_value_name
        self.initial_value = find(initial) if initial else None
        self.trainable = definition.trainable
        if (part := definition.save_slice_info_def).full_name:
            sizes = map(list, [part.full_shape, part.var_offset, part.var_shape])
            name = f"{scope}/{part.full_name}" if scope else part.full_name
            self._save_slice_info = SaveSliceInfo(name, *sizes)

    def to_proto(self, export_scope: str | None = None) -> Any:
        return CONVERTERS["variable_proto"](self, export_scope)

    @staticmethod
    def from_proto(variable_def: Any, import_scope: str | None = None) -> Variable:
        return Variable(variable_def=variable_def, import_scope=import_scope)

    @property
    def name(self) -> str:
        return self._variable.name

    @property
    def op(self) -> Operation:
        return self._variable.op

    @property
    def graph(self) -> Graph:
        return self._variable.graph

    @property
    def device(self) -> str:
        return self._variable.device

    @property
    def dtype(self) -> DType:
        return self._variable.dtype.base_dtype if self._is_resource else self._variable.dtype

    @property
    def shape(self) -> TensorShape:
        return self._variable.shape

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        self._variable.set_shape(shape)
        self._snapshot.set_shape(shape)

    def _as_graph_element(self) -> Tensor:
        return self._variable

    _ref = _as_graph_element
    handle = property(_as_graph_element)

    def value(self) -> Tensor:
        """In TensorFlow later updates show in this only if they reuse a reference's buffer."""
        is_in_place = not self._is_resource and self.shape.is_fully_defined()
        return self.live_value() if is_in_place else self.read_value()

    def live_value(self) -> Tensor:
        """In a graph, a tensor that each of its consumers reads when it runs."""
        graph = self.graph
        return self.read_value() if graph.building_function else graph.read(self._snapshot)

    def numpy(self) -> Any:
        """Its value in the default session, or else where `graphc.function` keeps it."""
        if self.graph.building_function:
            return self._variable.numpy()
        return ambient.value_of(self.op)

    def read_value(self) -> Tensor:
        """The value after the current control dependencies, unaffected by later updates."""
        read: Tensor = basic.Identity(self.graph.read(self._variable), name="read")
        return read

    def initialized_value(self) -> Tensor:
        """The variable's value if it has one, and otherwise its initial value."""
        if self.graph.is_eager:
            return self.read_value()
        if self.initial_value is None:
            raise ValueError(
                f"The file that {self.name} came from does not give its initial value."
            )
        with self.graph.as_default(), init_scope():
            ready = variables.IsVariableInitialized(self)
            with name_scope("cond") as scope:
                current, initial = Subgraph(self.graph), Subgraph(self.graph)
                with current.entered():
                    current.close([self.read_value()])
                initial.close([self.initial_value])
            return build_if(scope[:-1], ready, current, initial).outputs[0]

    def eval(self, session: Any = None) -> Any:
        return self._variable.eval(session=session)

    def load(self, value: Any, session: Any = None) -> None:
        if self.graph.is_eager:
            self.assign(value)
        else:
            session = session or ambient.session_of(self.graph)
            self.initializer.run({self.initializer.inputs[1]: value}, session)

    def assign(
        self,
        value: Any,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        fixed = self.shape.is_fully_defined() or self.op.attributes["shape"].is_fully_defined()
        new = variables.Assign(
            self, value, validate_shape=fixed, use_locking=use_locking, name=name
        )
        return new if read_value else new.op

    def assign_add(
        self,
        delta: Any,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        new = variables.AssignAdd(self, delta, use_locking=use_locking, name=name)
        return new if read_value else new.op

    def assign_sub(
        self,
        delta: Any,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        new = variables.AssignSub(self, delta, use_locking=use_locking, name=name)
        return new if read_value else new.op

    scatter_update = _scatter_method(scatter.SCATTER["Update"])
    scatter_add = _scatter_method(scatter.SCATTER["Add"])
    scatter_sub = _scatter_method(scatter.SCATTER["Sub"])
    scatter_mul = _scatter_method(scatter.SCATTER["Mul"])
    scatter_div = _scatter_method(scatter.SCATTER["Div"])
    scatter_min = _scatter_method(scatter.SCATTER["Min"])
    scatter_max = _scatter_method(scatter.SCATTER["Max"])
    scatter_nd_update = _scatter_nd_method(scatter.SCATTER_ND["Update"])
    scatter_nd_add = _scatter_nd_method(scatter.SCATTER_ND["Add"])
    scatter_nd_sub = _scatter_nd_method(scatter.SCATTER_ND["Sub"])

    def count_up_to(self, limit: int) -> Any:
        return variables.CountUpTo(self, limit=limit)

    def sparse_read(self, indices: Any, name: str | None = None) -> Any:
        return indexing.GatherV2(self, indices, 0, name=name)

    def gather_nd(self, indices: Any, name: str | None = None) -> Any:
        return indexing.GatherNd(self, indices, name=name)

    def __getitem__(self, key: Any) -> Tensor:
        """A slice, with a method `assign` that writes to that part of the variable."""
        return IMPLEMENTATIONS["getitem"](self, key)

    def __iter__(self) -> Iterator[Tensor]:
        if not self.graph.is_eager:
            raise TypeError("'Variable' object is not iterable.")
        return iter(self.live_value())

    def __bool__(self) -> bool:
        """In a graph, programs ask this to learn whether they have a variable at all."""
        return (
            bool(self.live_value()) if self.graph.is_eager or self.graph.building_function else True
        )

    def __int__(self) -> int:
        return int(self.live_value())

    def __float__(self) -> float:
        return float(self.live_value())

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        if not self.graph.is_eager:
            raise NotImplementedError(f"Cannot convert a Variable ({self.name}) to a numpy array.")
        return self.live_value().__array__(dtype, copy)

    def __repr__(self) -> str:
        value = f", numpy={self.numpy()!s}" if self.graph.is_eager else ""
        return f"<tf.Variable '{self.name}' shape={self.shape} dtype={self.dtype.name}{value}>"


register_tensor_conversion_function(Variable, lambda variable, **_: variable.live_value())
