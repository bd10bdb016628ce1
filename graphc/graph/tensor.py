"""Operations and the tensors that they produce."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from graphc import ir
from graphc.graph.dtypes import DType
from graphc.graph.messages import CONVERTERS
from graphc.graph.operators import Operators
from graphc.graph.shapes import TensorShape

if TYPE_CHECKING:
    from graphc.graph.graph import Graph
    from graphc.graph.registry import OpDef
    from graphc.graph.subgraph import Subgraph

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def user_line() -> tuple[str, int]:
    """The innermost line being run that is not graphc's own."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else ("<unknown>", 0)


def session_for(session: Any, graph: Graph, action: str) -> Any:
    from graphc.graph.graph import get_default_session

    session = session or get_default_session()
    if session is None:
        raise ValueError(
            f"Cannot {action}: No default session is registered. "
            "Use `with sess.as_default()` or pass `session=sess`."
        )
    if session.graph is not graph:
        raise ValueError(f"Cannot {action}: its graph is different from the session's graph.")
    return session


def any_symbolic(items: Iterable[Any]) -> bool:
    """Whether any is a tensor that has a value only when a graph is run."""
    return any(isinstance(x, Tensor) and not x.is_value for x in items)


class Operation:
    """`op_def` says what it does. It sits in `subgraph`, a branch or loop, or at the top level."""

    def __init__(
        self,
        graph: Graph,
        op_def: OpDef,
        name: str,
        inputs: Sequence[Tensor],
        attributes: dict[str, Any],
        output_types: Sequence[DType],
        control_inputs: Sequence[Operation],
        subgraph: Subgraph | None,
    ) -> None:
        self.graph = graph
        self.op_def = op_def
        self.name = name
        self.inputs = list(inputs)
        self.attributes = attributes
        self.control_inputs = list(dict.fromkeys(control_inputs))
        self.subgraph = subgraph
        self.device = self.container = ""
        self.origin = ir.Origin(name, *user_line())
        self.outputs = [Tensor(self, index, dtype) for index, dtype in enumerate(output_types)]
        # Its place in the graph. Every operation comes after those it depends on.
        self.position = 0
        # The variables, and ops with state of their own, that running it can change.
        self.writes: Sequence[Operation] = ()

    @property
    def type(self) -> str:
        return self.op_def.name

    @property
    def sources(self) -> list[Operation]:
        """The operations that it depends on directly, by data or by control."""
        return [*(x.op for x in self.inputs), *self.control_inputs]

    @property
    def node_def(self) -> Any:
        return CONVERTERS["export_operation"](self)

    def values(self) -> tuple[Tensor, ...]:
        return tuple(self.outputs)

    def _set_device_from_string(self, device: str) -> None:
        self.device = device

    def get_attr(self, name: str) -> Any:
        if name not in self.attributes:
            raise ValueError(f"Operation '{self.name}' has no attr named '{name}'.")
        value = self.attributes[name]
        if isinstance(value, np.ndarray | TensorShape):
            proto = self.node_def.attr[name]
            return getattr(proto, proto.WhichOneof("value"))
        return value.encode() if isinstance(value, str) else value

    def run(self, feed_dict: Any = None, session: Any = None) -> None:
        session_for(session, self.graph, "execute operation using `run()`").run(self, feed_dict)

    def __repr__(self) -> str:
        return f"<tf.Operation '{self.name}' type={self.type}>"

    def __str__(self) -> str:
        return str(self.node_def)


class Tensor(Operators):
    # Whether eager execution made it, so that it stands for one array.
    is_value = False
    # For a variable's own tensor, the `Variable`.
    owner: Any = None

    def __init__(self, op: Operation, value_index: int, dtype: DType) -> None:
        self.op = op
        self.value_index = value_index
        self.dtype = dtype
        self.shape = TensorShape(None)
        # What is known of its elements; see `ir.Value.known`. Unknown ones are None.
        self.known: ir.Array | None = None
        # The variable that it refers to, for a variable's own tensor and the results of updates.
        self.variable: Operation | None = None
        # Whether it is the variable itself, which each consumer reads when it runs.
        self.is_live = False
        self.consumer_list: list[Operation] = []

    @property
    def graph(self) -> Graph:
        return self.op.graph

    @property
    def name(self) -> str:
        return f"{self.op.name}:{self.value_index}"

    @property
    def device(self) -> str:
        return self.op.device

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        if not self.shape.is_compatible_with(shape):
            file, line = user_line()
            raise ValueError(
                f"Shapes {self.shape} and {TensorShape(shape)} are incompatible: "
                f"cannot set the shape of {self.name} ({file}:{line})"
            )
        self.shape = self.shape.merge_with(shape)

    def consumers(self) -> list[Operation]:
        return list(self.consumer_list)

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        session = session_for(session, self.graph, "evaluate tensor using `eval()`")
        return session.run(self, feed_dict)

    def __iter__(self) -> Iterator[Tensor]:
        if not self.shape.sizes or self.shape.sizes[0] is None:
            raise TypeError(
                f"Cannot iterate over {self.name}: its length is not known. Use tf.map_fn."
            )
        return (self[position] for position in range(self.shape.sizes[0]))

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"Using a `tf.Tensor` ({self.name}) as a Python `bool` is not allowed. Use "
            "`if t is not None:` to test whether it is defined. Its value is not known while a graph "
            "is built or a function traced, so branch on it with tf.cond and loop with tf.while_loop."
        )

    def numpy(self) -> Any:
        raise TypeError(
            f"{self.name} has no value while a graph is built or a function traced. Return it from "
            "the function or fetch it in a session; branch on it with tf.cond, loop with tf.while_loop."
        )

    def __index__(self) -> int:
        return self.numpy().__index__()  # type: ignore[no-any-return]

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise NotImplementedError(
            f"Cannot convert a symbolic Tensor ({self.name}) to a numpy array."
        )

    def __repr__(self) -> str:
        return f"<tf.Tensor '{self.name}' shape={self.shape} dtype={self.dtype.name}>"

    def __str__(self) -> str:
        shape = f", shape={self.shape}" if self.shape else ""
        device = f", device={self.device}" if self.device else ""
        return f'Tensor("{self.name}"{shape}, dtype={self.dtype.name}{device})'
