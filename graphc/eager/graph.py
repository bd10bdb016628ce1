"""The default graph under eager execution. It keeps no ops, and records those that are called."""

from __future__ import annotations

import collections
import contextlib
import functools
import os
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.eager.recipes import hashable, recipe_for
from graphc.eager.recorder import Recorder, source_of
from graphc.eager.tensor import EagerTensor
from graphc.graph import dtypes, structure
from graphc.graph.collections import GraphKeys
from graphc.graph.fetches import Composite
from graphc.graph.graph import Graph
from graphc.graph.registry import OpDef
from graphc.graph.session import Session
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variable import Variable
from graphc.ops import basic
from graphc.ops.state.variables import Assign

_HANDLES = (dtypes.resource, dtypes.variant)


@functools.cache
def _is_always_built(op_def: OpDef) -> bool:
    """Variables, placeholders, datasets and tables are not values."""
    return op_def.is_global or any(x.fixed is y for x in op_def.outputs for y in _HANDLES)


@functools.cache
def _variables_taken(op_def: OpDef) -> int:
    """How many of its inputs, which are the first, are variables and not their values."""
    return sum(bool(x.access) for x in op_def.inputs)


class _EagerSession(Session):
    """For functions, Keras models, savers and datasets, which are graphs under eager execution too."""

    graph: EagerGraph

    def run(self, fetches: Any, feed_dict: Any = None, *args: Any, **kwargs: Any) -> Any:
        self.graph.recorder.settle()
        feeds = {
            key: x.computed() if isinstance(x, EagerTensor) else x
            for key, x in (feed_dict or {}).items()
        }
        return super().run(fetches, feeds, *args, **kwargs)

    def current_value(self, variable: Operation) -> Any:
        self.graph.read(variable.outputs[0])  # A checkpoint may be waiting to restore it.
        return super().current_value(variable)


class EagerGraph(Graph):
    """An op is built as in any graph inside a function, or if one of its inputs has no value."""

    def __init__(self) -> None:
        self._version = 1
        super().__init__()
        self._operations = weakref.WeakValueDictionary()  # type: ignore[assignment]
        self.own_session = self.session = _EagerSession(graph=self)
        self.recorder = Recorder(self, self.session)

    @property
    def is_eager(self) -> bool:  # type: ignore[override]
        scopes = self.scopes
        return not scopes.is_symbolic and scopes.subgraph is None

    @property
    def version(self) -> int:
        return self._version

    @property
    def seed(self) -> int | None:
        return self._seed

    @seed.setter
    def seed(self, seed: int | None) -> None:
        self._seed, self._seeded_at = seed, self._version
        self._draws: collections.Counter[tuple[int, int]] = collections.Counter()

    def default_op_seed(self) -> int:
        return 0 if self.is_eager else self._version - self._seeded_at + 1

    def _claim_name(self, op: Operation) -> None:
        self._version += 1
        if op.type == "VariableV2":  # These may share a name, as in TensorFlow.
            weakref.finalize(op, self.recorder.programs.forget, self._version).atexit = False
        elif op.name in self._operations:
            op.name += f"_{self._version}"
            op.origin = ir.Origin(op.name, op.origin.file, op.origin.line)

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        return f"{self.scopes.name}/{name}" if self.scopes.name else name

    def scope_name(self, name: str | None) -> str:
        return "" if not name else name[:-1] if name[-1] == "/" else self.unique_name(name)

    def add_to_collection(self, name: Any, value: Any) -> None:
        """As in TensorFlow, variables and losses are not collected: they would be kept for ever."""
        if name == GraphKeys.GLOBAL_STEP:
            super().add_to_collection(name, value)

    def control_dependencies(
        self, control_inputs: Iterable[Any] | None
    ) -> contextlib.AbstractContextManager[None]:
        if control_inputs is None:
            return super().control_dependencies(None)
        built = [x for x in control_inputs if x is not None and not getattr(x, "is_value", False)]
        return contextlib.nullcontext() if self.is_eager else super().control_dependencies(built)

    def as_tensors(self, like: Any, results: Any) -> Any:
        """What fetching `like` gave, as tensors."""
        if structure.is_nested(like):
            pairs = zip(structure.children(like), structure.children(results), strict=True)
            return structure.rebuild(like, [self.as_tensors(*pair) for pair in pairs])
        if results is None:
            return None
        if isinstance(like, Composite):
            return type(like)(*map(self.as_tensors, like.components(), like.to_values(results)))
        return self.recorder.tensor(results)

    def read(self, live: Tensor) -> Tensor:
        assert live.variable is not None
        return self.recorder.read(live.variable.outputs[0]) if self.is_eager else live

    def call(
        self, op_def: OpDef, inputs: Sequence[Any], name: str | None, attributes: dict[str, Any]
    ) -> Any:
        if not self.is_eager:
            return super().call(op_def, inputs, name, attributes)
        if op_def is basic.Const:
            return [self.recorder.constant(attributes["value"])]
        if op_def is basic.NoOp:
            return None
        name = name or op_def.name
        inputs = [x.handle if isinstance(x, Variable) else x for x in inputs]
        tensors: list[Any] = op_def.convert_inputs(self, name.rstrip("/"), inputs, attributes)
        if _is_always_built(op_def) or not all(x.is_value or x.is_live for x in tensors):
            return self._build(op_def, tensors, name, attributes)
        for at, x in enumerate(tensors):
            if at < _variables_taken(op_def) and x.variable is not None:
                tensors[at] = x.variable.outputs[0]
            elif x.is_live:
                tensors[at] = self.read(x)
        if op_def is Assign and tensors[0].is_live:
            may_reshape = not attributes.get("validate_shape", True)
            if self.recorder.reallocate(tensors[0], tensors[1], may_reshape):
                return tensors[1:]
        seeds = [attributes.pop(key, 0) for key in ("seed", "seed2")] if op_def.state else None
        recipe = recipe_for(op_def, attributes, tensors)
        return (
            self.recorder.record(recipe, tensors, self._stream(*seeds) if seeds else None) or None
        )

    def create_op(self, op_type: str, inputs: Sequence[Tensor], *args: Any, **kwargs: Any) -> Any:
        op = super().create_op(op_type, inputs, *args, **kwargs)
        if self.is_eager and all(x.is_value or x.is_live for x in inputs):
            groups = op.op_def.grouped(op, inputs)
            operands = [group[0] if x.length is None else group for x, group in groups]
            op.outputs = self.call(op.op_def, operands, None, dict(op.attributes)) or []
        return op

    def _stream(self, seed: int, seed2: int) -> ir.Array:
        """Each call with the same seeds draws from a stream of its own; the first, from TensorFlow's."""
        if not (seed or seed2):
            return np.frombuffer(os.urandom(16) + bytes(8), ir.U64)
        self._draws[seed, seed2] += 1
        name = seed2 + (self._draws[seed, seed2] - 1 << 32)
        return np.array([seed % 2**64, name % 2**64, 0], ir.U64)

    def _build(self, op_def: OpDef, tensors: list[Any], name: str, attributes: Any) -> Any:
        handles = [x for x in tensors if not (x.is_value or x.is_live)]
        if not _is_always_built(op_def) and all(x.dtype in _HANDLES for x in handles):
            return self._run_on_handles(op_def, tensors, handles[0], attributes)
        inputs = list(map(source_of, tensors))
        op = op_def.create(self, self.scope_name(name), inputs, attributes)
        return list(op.outputs) or op

    def _run_on_handles(
        self, op_def: OpDef, tensors: list[Any], owner: Tensor, attributes: Any
    ) -> Any:
        """An op of a table, a queue or an iterator, built once and run now."""
        kinds = [(x.dtype, x.shape.rank) if x.is_value else x for x in tensors]
        key = op_def, hashable(list(attributes.items())), *kinds
        built = vars(owner).setdefault("_eager_ops", {})
        if key not in built:
            inputs = [
                basic.Placeholder(dtype=x.dtype, shape=TensorShape([None] * x.ndim))
                if x.is_value
                else x
                for x in tensors
            ]
            built[key] = op_def.create(self, op_def.name, inputs, attributes)
        op = built[key]
        if any(x.dtype in _HANDLES for x in op.outputs):
            return list(op.outputs)
        feeds = {x: given for x, given in zip(op.inputs, tensors, strict=True) if given.is_value}
        results, _ = self.session.run((op.outputs, op), feeds)
        return self.as_tensors(op.outputs, results) or None


@functools.cache
def eager_graph() -> EagerGraph:
    return EagerGraph()
