"""The default graph under eager execution. It keeps no ops, and records those that are called."""

from __future__ import annotations

import collections
import contextlib
import functools
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.eager.pending import Pending
from graphc.eager.programs import Programs
from graphc.eager.recipes import Recipe, hashable, recipe_for
from graphc.eager.tensor import EagerTensor, as_array, is_followed
from graphc.graph import ambient, dtypes, structure
from graphc.graph.fetches import Composite
from graphc.graph.graph import Graph, GraphKeys
from graphc.graph.registry import OpDef
from graphc.graph.session import Session
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Operation, Tensor, user_line
from graphc.ops import basic
from graphc.ops.state.variables import Assign

_HANDLES = (dtypes.resource, dtypes.variant)
_shape = functools.lru_cache(1024)(TensorShape)


@functools.cache
def _is_always_built(op_def: OpDef) -> bool:
    """Variables, placeholders, datasets and tables are not values."""
    return op_def.is_global or any(x.fixed is y for x in op_def.outputs for y in _HANDLES)


class _EagerSession(Session):
    """For functions, Keras models, savers and datasets, which are graphs under eager execution too."""

    graph: EagerGraph

    def run(self, fetches: Any, feed_dict: Any = None, *args: Any, **kwargs: Any) -> Any:
        self.graph.settle()
        feeds = {
            key: x.computed() if isinstance(x, EagerTensor) else x
            for key, x in (feed_dict or {}).items()
        }
        return super().run(fetches, feeds, *args, **kwargs)

    def current_value(self, variable: Operation) -> Any:
        self.graph.read(variable.outputs[0])
        return super().current_value(variable)


class EagerGraph(Graph):
    """An op is built as in any graph inside a function, or if one of its inputs has no value."""

    def __init__(self) -> None:
        self._version = 1
        super().__init__()
        self._operations = weakref.WeakValueDictionary()  # type: ignore[assignment]
        self.own_session = self.session = _EagerSession(graph=self)
        self.programs = Programs(self.session)
        self.session.store.hold_weakly()
        self.session.store.on_move.append(self.programs.forget)
        # Each is called before a new variable is first used, until it says that it is done.
        self.restorers: list[Callable[[], bool]] = []
        self._has_new_variables = False
        self._pending = Pending()
        self._recording = threading.RLock()
        # For a variable, the tensor that stands for its present value. No copy is made until it changes.
        self._reads: weakref.WeakValueDictionary[Tensor, EagerTensor] = (
            weakref.WeakValueDictionary()
        )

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
            weakref.finalize(op, self.programs.forget, self._version).atexit = False
        elif op.name in self._operations:
            op.name += f"_{self._version}"
            op.origin = ir.Origin(op.name, op.origin.file, op.origin.line)

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        return f"{self.scopes.name}/{name}" if self.scopes.name else name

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

    def tensor(self, value: Any) -> EagerTensor:
        """It takes an array as its own."""
        array = as_array(value)
        tensor = EagerTensor(self, dtypes.as_dtype(array.dtype), _shape(array.shape))
        tensor.array = array if array.flags.c_contiguous else array.copy()
        return tensor

    def _constant(self, array: ir.Array) -> EagerTensor:
        tensor = self.tensor(array)
        if is_followed(array):
            tensor.known, tensor.literal = array, b"%r%b" % (array.shape, array.tobytes())
        elif not array.ndim and not array.dtype.hasobject:
            tensor.literal = array.tobytes()
        return tensor

    def as_tensors(self, like: Any, results: Any) -> Any:
        """What fetching `like` gave, as tensors."""
        if structure.is_nested(like):
            pairs = zip(structure.children(like), structure.children(results), strict=True)
            return structure.rebuild(like, [self.as_tensors(*pair) for pair in pairs])
        if results is None:
            return None
        if isinstance(like, Composite):
            return type(like)(*map(self.as_tensors, like.components(), results))
        return self.tensor(results)

    def read(self, live: Tensor) -> Tensor:
        if not self.is_eager:
            return live
        assert live.variable is not None
        live = live.variable.outputs[0]
        with self._recording:
            if self._has_new_variables:
                self._restore_new_variables()
            if (tensor := self._reads.get(live)) is None:
                if live in self._pending.written:
                    self.flush()
                tensor = EagerTensor(self, live.dtype.base_dtype, _shape(self._stored(live).shape))
                tensor.source = tensor.read_from = live
                self._reads[live] = tensor
            return tensor

    def _restore_new_variables(self) -> None:
        """By now, whatever made them has put them where a checkpoint looks."""
        self._has_new_variables, restorers, self.restorers = False, self.restorers, []
        try:
            with self.scopes.using(tapes=()):
                restorers = [restore for restore in restorers if not restore()]
        finally:
            self.restorers += restorers

    def _stored(self, live: Tensor) -> ir.Array:
        if (array := self.session.store.get(live.op)) is None:
            ambient.initialize(self.session, [live.op])
            array = self.session.store.get(live.op)
        assert array is not None
        return array

    def compute(self, tensor: EagerTensor) -> None:
        with self._recording:
            if tensor.source is not None:
                self._detach(tensor.source)
            elif tensor.error is None:
                self.flush()

    def _detach(self, live: Tensor) -> None:
        """Give a copy to any tensor that stands for a variable's present value."""
        if (tensor := self._reads.pop(live, None)) is not None:
            tensor.array, tensor.source = self._stored(live).copy(), None

    def flush(self) -> None:
        with self._recording:
            if self._pending.trace.entries:
                pending, self._pending = self._pending, Pending()
                pending.run(self.programs.find)

    def end_step(self) -> None:
        """If variables have been updated, this is a good place to cut."""
        if self._pending.written:
            self.flush()

    def settle(self) -> None:
        """To be called before any other code uses the variables."""
        with self._recording:
            if self._has_new_variables:
                self._restore_new_variables()
            self.flush()
            for live in list(self._reads) if self._reads else ():
                self._detach(live)

    def call(
        self, op_def: OpDef, inputs: Sequence[Any], name: str | None, attributes: dict[str, Any]
    ) -> Any:
        if not self.is_eager:
            return super().call(op_def, inputs, name, attributes)
        if op_def is basic.Const:
            return [self._constant(attributes["value"])]
        if op_def is basic.NoOp:
            return None
        name = name or op_def.name
        tensors: list[Any] = op_def.convert_inputs(self, name.rstrip("/"), inputs, attributes)
        if _is_always_built(op_def) or not all(x.is_value or x.is_live for x in tensors):
            return self._build(op_def, tensors, name, attributes)
        if op_def is Assign and self._assign_now(tensors[0], tensors[1], attributes):
            return tensors[1:]
        updated = sum([bool(x.access) for x in op_def.inputs])
        if updated and self._has_new_variables:
            self._restore_new_variables()
        for at, x in enumerate(tensors):
            if at < updated and x.variable is not None:
                tensors[at] = x.variable.outputs[0]
            elif x.is_live:
                tensors[at] = self.read(x)
        seeds = (attributes.pop("seed", 0), attributes.pop("seed2", 0)) if op_def.state else None
        return self.record(recipe_for(op_def, attributes, tensors), tensors, seeds) or None

    def _assign_now(self, ref: Tensor, value: Tensor, attributes: dict[str, Any]) -> bool:
        """Give a variable its first storage, or one of another shape. Whether this did."""
        if ref.variable is None:
            return False
        live, old = ref.variable.outputs[0], self.session.store.get(ref.variable)
        may_change = not attributes.get("validate_shape", True) or old is None
        if not may_change or (old is not None and old.shape == value.shape.sizes):
            return False
        if old is None and attributes.get("validate_shape", True):
            live.shape.assert_is_compatible_with(value.shape)
        array: ir.Array = np.asarray(self.read(value) if value.is_live else value)
        if old is not None:
            self.settle()
        self.session.store.set(live.op, array)
        self._has_new_variables = bool(self.restorers)
        return True

    def record(self, recipe: Recipe, inputs: list[Any], seeds: Any = None) -> list[EagerTensor]:
        line, tapes = user_line(), self.scopes.tapes
        with self._recording:
            shapes = [x.shape.sizes if x.is_value else self._stored(x).shape for x in inputs]
            facts = recipe.facts(inputs, tuple(shapes))
            outputs = [
                EagerTensor(self, dtype, shape) if known is None else self._constant(known)
                for dtype, shape, known in facts.outputs
            ]
            is_folded = outputs and not (recipe.written or facts.is_fallible or facts.is_urgent)
            if is_folded and all(x.array is not None for x in outputs):
                return outputs
            is_alone = facts.is_fallible and bool(recipe.written)
            is_cut = is_alone or (not tapes and self._pending.is_full(recipe, line))
            if is_cut or not self._pending.admits(recipe, facts, inputs):
                self.flush()
            for at in recipe.written:
                self._detach(inputs[at])
                outputs[0].variable = inputs[0].op
            for x in inputs:
                if x.is_value and x.error is not None:
                    raise x.error
            sources = list(map(_source, inputs))
            self._pending.add(recipe, facts, line, sources, outputs)
            if seeds is not None:
                self._pending.streams[len(self._pending.trace.entries) - 1] = self._stream(*seeds)
            for tape in tapes if recipe.is_differentiable else ():
                tape.follow(recipe, line, inputs, outputs)
            if is_alone or facts.is_urgent:
                self.flush()
        return outputs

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
        inputs = list(map(_source, tensors))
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


def _source(tensor: Any) -> Any:
    return tensor if not tensor.is_value or tensor.source is None else tensor.source


@functools.cache
def eager_graph() -> EagerGraph:
    return EagerGraph()
