"""The decorator, and the choice of a trace for each call."""

from __future__ import annotations

import functools
import inspect
import re
import threading
import types
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from graphc.functions import arguments
from graphc.functions.traces import ConcreteFunction, EagerFunction, Trace, inline
from graphc.graph import ambient, structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import Graph, defaults, get_default_graph
from graphc.graph.scopes import Scopes
from graphc.graph.session import Route, Session
from graphc.graph.tensor import Tensor, any_symbolic
from graphc.tf.data.specs import TensorSpec

if TYPE_CHECKING:
    from graphc.explain.report import Report
    from graphc.probes.profiles import Profile

# How many traces a call tries natively, the latest first, before it looks for the right one.
_SHORTCUTS = 4


class Function:
    """With arrays it runs compiled code. With tensors of a graph, it adds its ops to that graph."""

    def __init__(
        self, python_function: Callable[..., Any], input_signature: Any, relaxes_shapes: bool
    ) -> None:
        functools.update_wrapper(self, python_function, updated=())
        self.python_function, self.input_signature = python_function, input_signature
        self._relaxes_shapes = relaxes_shapes
        self._name = re.sub(r"\W|^_+", "", getattr(self, "__name__", ""), flags=re.A) or "function"
        self._parameters = inspect.signature(python_function)
        # By the outline of the arguments, then by the dtypes and shapes of their data.
        self._traces: dict[Hashable, dict[Hashable, Trace]] = {}
        self._concrete: dict[tuple[Trace, Session], ConcreteFunction] = {}
        self._tracing = threading.RLock()
        # The routes of calls with nothing but arrays, and the scopes and sessions they were made in.
        self._shortcuts: tuple[Route, ...] = ()
        self._scopes = Scopes()
        self._sessions: list[Session] = []

    def __get__(self, instance: Any, owner: Any = None) -> Function:
        """Each instance has its own traces, as it has its own variables."""
        if instance is None:
            return self
        methods = vars(instance).setdefault("_graphc_functions", _Methods())
        key = self, id(instance)  # A shallow copy of the instance shares `methods`.
        if key not in methods:
            method = types.MethodType(self.python_function, instance)
            methods[key] = Function(method, self.input_signature, self._relaxes_shapes)
        return methods[key]  # type: ignore[no-any-return]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        scopes = self._scopes
        if not (kwargs or scopes.order or scopes.subgraph) and defaults.sessions == self._sessions:
            for route in self._shortcuts:
                for entry in route.entries:
                    results = entry(args)
                    if results is not NotImplemented:
                        return route.pack(results)
        return self._call(args, kwargs)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given, outline, data = self._bind(args, kwargs)
        graph = next((x.graph for x in data if isinstance(x, Tensor)), None) or get_default_graph()
        if _is_part_of_more(graph, data):
            if self.input_signature is not None:
                specs = structure.flatten(self.input_signature)
                data = [convert_to_tensor(x, s.dtype) for x, s in zip(data, specs, strict=True)]
            with graph.as_default(), graph.name_scope(self._name):
                return inline(graph, self.python_function, given, data)
        concrete = self._concrete_for(graph, given, outline, data)
        results = concrete(*data)
        # The native entry takes a Python number for a scalar, which must be traced for instead.
        is_plain = self.input_signature or all(type(x) is np.ndarray and x.ndim for x in args)
        is_flat = not kwargs and len(args) == len(data) and not any(map(_is_nest, args))
        if is_plain and is_flat and not graph.is_eager:
            self._remember(graph, concrete.route)
        return results

    def _remember(self, graph: Graph, route: Route) -> None:
        is_same = graph.scopes is self._scopes and defaults.sessions == self._sessions
        others = [x for x in self._shortcuts if is_same and x is not route]
        self._scopes, self._sessions = graph.scopes, list(defaults.sessions)
        self._shortcuts = (route, *others[: _SHORTCUTS - 1])

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, Hashable, list[Any]]:
        """The arguments in one form however they were spelled, their outline, and their data."""
        bound = self._parameters.bind(*args, **kwargs)
        bound.apply_defaults()
        positional = bound.args
        if (signature := self.input_signature) is not None:
            what, count = f"The arguments of {self._name}", len(signature)
            positional = (*arguments.fit(signature, positional[:count], what), *positional[count:])
        given, data = (positional, bound.kwargs), list[Any]()
        outline = arguments.outline(given, data)
        if signature is not None and len(data) != len(structure.flatten(signature)):
            raise ValueError(f"{self._name} was given arrays that its input_signature lacks")
        return given, outline, data

    def _specs(self, data: Sequence[Any], earlier: Sequence[Trace]) -> list[TensorSpec]:
        if self.input_signature is not None:
            return structure.flatten(self.input_signature)
        specs = [
            x if isinstance(x, TensorSpec) else TensorSpec(*arguments.type_of(x)[::-1])
            for x in data
        ]
        for trace in earlier if self._relaxes_shapes else ():
            pairs = list(zip(specs, trace.inputs, strict=True))
            if all(a.dtype is b.dtype and a.shape.rank == b.shape.rank for a, b in pairs):
                specs = [
                    a.with_shape(a.shape.most_specific_compatible_shape(b.shape)) for a, b in pairs
                ]
        return specs

    def _concrete_for(
        self, graph: Graph, given: Any, outline: Hashable, data: list[Any]
    ) -> ConcreteFunction:
        with self._tracing:
            traces = self._traces.setdefault((graph, outline), {})
            specs = self._specs(data, list(traces.values()) if self._relaxes_shapes else ())
            key = tuple(map(arguments.type_of, specs))
            if key not in traces:
                traces[key] = self._trace(graph, given, specs)
            place = traces[key], ambient.session_of(graph)
            if place not in self._concrete:
                kind = EagerFunction if graph.is_eager else ConcreteFunction
                self._concrete[place] = kind(*place, data)
            return self._concrete[place]

    def _trace(self, graph: Graph, given: Any, specs: Sequence[TensorSpec]) -> Trace:
        trace = Trace(graph, self._name, self.python_function, given, specs)
        lines = {(x.origin.file, x.origin.line) for x in trace.new_variables}
        if lines and any(session.graph is graph for _, session in self._concrete):
            # Only a second run can tell a layer's first call from a variable made on every call.
            again = Trace(graph, self._name, self.python_function, given, specs)
            for variable in again.new_variables:
                raise ValueError(
                    f"{self._name} makes a new variable each time it is traced "
                    f"({variable.origin.file}:{variable.origin.line}), so these arguments would not "
                    "share it with earlier ones. Make it outside, or on the first call only."
                )
        return trace

    def get_concrete_function(self, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """The trace for these arguments, in which a `TensorSpec` may stand for an array."""
        if self.input_signature is not None and not (args or kwargs):
            args = tuple(self.input_signature)
        return self._concrete_for(get_default_graph(), *self._bind(args, kwargs))

    def _inspected(self, args: Sequence[Any] = ()) -> tuple[ConcreteFunction, list[Any]]:
        """The trace for `args` and their arrays. With none, the latest trace."""
        if args:
            return self.get_concrete_function(*args), self._bind(args, {})[2]
        if self._concrete:
            return next(reversed(self._concrete.values())), []
        if self.input_signature is None and self._parameters.parameters:
            raise ValueError(f"Call {self._name} first, or give it an input_signature")
        return self.get_concrete_function(), []

    def ir(self, stage: str = "optimized", full: bool = False) -> str:
        return self._inspected()[0].ir(stage, full)

    def explain(self, *args: Any, profile: bool | None = None) -> Report:
        concrete, data = self._inspected(args)
        return concrete.explain(*data, profile=profile)

    def profile(self, *args: Any, runs: int | None = None) -> Profile:
        concrete, data = self._inspected(args)
        return concrete.profile(*data, runs=runs)

    def export(self, folder: Any, name: str = "net", **options: Any) -> None:
        self._inspected()[0].export(folder, name, **options)


class _Methods(dict[tuple[Function, int], Function]):
    """An instance's traced methods. A deep copy or a pickle of the instance starts without them."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Methods, ()


def _is_nest(value: Any) -> bool:
    return structure.is_nested(value) or hasattr(value, "components")


def _is_part_of_more(graph: Graph, data: Sequence[Any]) -> bool:
    """Whether a call belongs to a graph that is being built, or to what a tape is recording."""
    scopes = graph.scopes
    return bool(scopes.is_symbolic or scopes.subgraph or scopes.tapes or any_symbolic(data))


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = True,
    experimental_autograph_options: Any = None,
    experimental_relax_shapes: bool = False,
    experimental_compile: bool | None = None,
) -> Any:
    """A decorator, with or without arguments.

    No source is rewritten, whatever `autograph` says: Python control flow on a tensor is an error.
    """
    if not isinstance(input_signature, list | tuple | None):
        raise TypeError(f"input_signature must be a list or a tuple, not {input_signature!r}")

    def decorate(python_function: Callable[..., Any]) -> Function:
        return Function(python_function, input_signature, experimental_relax_shapes)

    return decorate if func is None else decorate(func)
