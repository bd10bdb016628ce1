"""Recording calls, and deciding when those recorded so far must run."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from graphc import ir
from graphc.eager.pending import Pending
from graphc.eager.programs import Programs
from graphc.eager.recipes import Facts, Line, Recipe
from graphc.eager.tensor import EagerTensor, as_array, is_followed
from graphc.graph import ambient, dtypes
from graphc.graph.graph import init_scope
from graphc.graph.session import Session
from graphc.graph.shapes import TensorShape
from graphc.graph.store import Store
from graphc.graph.tensor import Operation, Tensor, user_line

if TYPE_CHECKING:
    from graphc.eager.graph import EagerGraph

_shape = functools.lru_cache(1024)(TensorShape)


def source_of(tensor: Any) -> Any:
    """For a variable's present value, the variable's own tensor."""
    return tensor if not tensor.is_value or tensor.source is None else tensor.source


class _Store(Store):
    """An array goes when its variable does, and whoever looks at one sees the recorded updates."""

    def __init__(self, recorder: Recorder, *on_move: Callable[[Operation], None]) -> None:
        super().__init__(*on_move)
        self._arrays, self._recorder = weakref.WeakKeyDictionary(), recorder
        self.peek = self._arrays.get

    def get(self, variable: Operation) -> ir.Array | None:
        self._recorder.end_step()
        return super().get(variable)


class Recorder:
    def __init__(self, graph: EagerGraph, session: Session) -> None:
        self._graph, self._session = graph, session
        self.programs = Programs(session)
        session.store = self._store = _Store(self, *session.store.on_move, self.programs.forget)
        self._restorers: dict[int, Callable[[], bool]] = {}
        self._has_new_variables = False
        self._pending = Pending()
        self._lock = threading.RLock()
        # The tensor for each variable's present value. No copy is made until the variable changes.
        self._reads = weakref.WeakValueDictionary[Tensor, EagerTensor]()

    def tensor(self, value: Any) -> EagerTensor:
        """It takes an array as its own."""
        array = as_array(value)
        tensor = EagerTensor(self._graph, dtypes.as_dtype(array.dtype), _shape(array.shape))
        tensor.array = array if array.flags.c_contiguous else array.copy()
        return tensor

    def constant(self, array: ir.Array) -> EagerTensor:
        tensor = self.tensor(array)
        if is_followed(array):
            tensor.known, tensor.literal = array, b"%r%b" % (array.shape, array.tobytes())
        elif not array.ndim and not array.dtype.hasobject:
            tensor.literal = array.tobytes()
        return tensor

    def read(self, live: Tensor) -> EagerTensor:
        with self._lock:
            self._restore_new_variables()
            if (tensor := self._reads.get(live)) is None:
                if live in self._pending.written:
                    self.flush()
                shape = _shape(self._stored(live).shape)
                tensor = self._reads[live] = EagerTensor(self._graph, live.dtype.base_dtype, shape)
                tensor.source = tensor.read_from = live
            return tensor

    def reallocate(self, live: Tensor, value: EagerTensor, may_reshape: bool) -> bool:
        """Give a variable its first storage, or that of another shape. Whether this was needed."""
        old = self._store.peek(live.op)
        if old is not None and (not may_reshape or old.shape == value.shape.sizes):
            return False
        if not may_reshape:
            live.shape.assert_is_compatible_with(value.shape)
        with self._lock:
            array = value.computed()
            if old is not None:
                self.settle()
            self._store.set(live.op, array)
            self._has_new_variables = bool(self._restorers)
        return True

    def restore_with(self, root: object, restore: Callable[[], bool]) -> None:
        """Call it now, and before each new variable is first used, until it says that it is done."""
        self._restorers.pop(id(root), None)
        if not restore():
            self._restorers[id(root)] = restore

    def _restore_new_variables(self) -> None:
        """By now, whatever made them has put them where a checkpoint looks."""
        if self._has_new_variables:
            self._has_new_variables = False
            with self._graph.as_default(), init_scope(), self._graph.scopes.using(tapes=()):
                self._restorers = {key: x for key, x in self._restorers.items() if not x()}

    def _stored(self, live: Tensor) -> ir.Array:
        if self._store.peek(live.op) is None:
            ambient.initialize(self._session, [live.op])
        array: ir.Array = self._store.peek(live.op)  # type: ignore[assignment]
        return array

    def _detach(self, live: Tensor) -> None:
        """Give a copy to any tensor that stands for a variable's present value."""
        if (tensor := self._reads.pop(live, None)) is not None:
            tensor.array, tensor.source = self._stored(live).copy(), None

    def compute(self, tensor: EagerTensor) -> None:
        with self._lock:
            if tensor.source is not None:
                self._detach(tensor.source)
            elif tensor.error is None:
                self.flush()

    def flush(self) -> None:
        with self._lock:
            if self._pending.trace.entries:
                pending, self._pending = self._pending, Pending()
                pending.run(self.programs)

    def end_step(self) -> None:
        """Run what is recorded if it updates variables."""
        if self._pending.written:
            self.flush()

    def settle(self) -> None:
        """To be called before a graph runs on the variables."""
        with self._lock:
            self._restore_new_variables()
            self.flush()
            for live in list(self._reads) if self._reads else ():
                self._detach(live)

    def record(
        self, recipe: Recipe, inputs: Sequence[Any], stream: ir.Array | None = None
    ) -> list[EagerTensor]:
        """`inputs` are eager tensors, and variables to update. `stream` is a random op's state."""
        graph, line = self._graph, user_line()
        with self._lock:
            if recipe.written:
                self._restore_new_variables()
            for x in inputs:
                if x.is_value and x.error is not None:
                    raise x.error
            shapes = [x.shape.sizes if x.is_value else self._stored(x).shape for x in inputs]
            facts = recipe.facts(inputs, tuple(shapes))
            outputs = [
                EagerTensor(graph, dtype, shape) if known is None else self.constant(known)
                for dtype, shape, known in facts.outputs
            ]
            if recipe.written or not facts.is_folded:
                self._add(recipe, facts, line, inputs, outputs, stream)
        return outputs

    def _add(
        self,
        recipe: Recipe,
        facts: Facts,
        line: Line,
        inputs: Sequence[Any],
        outputs: list[EagerTensor],
        stream: ir.Array | None,
    ) -> None:
        tapes, is_alone = self._graph.scopes.tapes, facts.is_fallible and bool(recipe.written)
        is_cut = is_alone or (not tapes and self._pending.is_full(recipe, line))
        if is_cut or not self._pending.admits(recipe, facts, inputs):
            self.flush()
        for at in recipe.written:
            self._detach(inputs[at])
            outputs[0].variable = inputs[0].op
        self._pending.add(recipe, facts, line, list(map(source_of, inputs)), outputs, stream)
        for tape in tapes if recipe.is_differentiable else ():
            tape.follow(recipe, line, inputs, outputs)
        if is_alone or facts.is_urgent:
            self.flush()
