"""Part of a graph as a function from arrays to arrays."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from graphc import compiler
from graphc.export import arrays
from graphc.export.public import export_library
from graphc.graph import listing, structure
from graphc.graph.graph import Graph, get_default_graph, get_default_session, graph_of
from graphc.graph.inference import symbolic_type
from graphc.graph.lowering import NeedsValueError
from graphc.graph.session import Session
from graphc.graph.subgraph import walk
from graphc.graph.tensor import Tensor
from graphc.ir import TensorType, parse
from graphc.models.formats import open_model
from graphc.models.model import Model
from graphc.passes.quantize import PRECISIONS
from graphc.runtime.cuda.memory import as_device_array, is_on_device

if TYPE_CHECKING:
    from graphc.explain.report import Report
    from graphc.explain.subjects import Subject
    from graphc.export.entries import EntryPoint, Shapes
    from graphc.probes.profiles import Profile

STAGES = ("graph", *compiler.STAGES)


class Compiled:
    """Takes an array for each input, and gives the outputs in the structure they were given in."""

    def __init__(self, outputs: Any, inputs: list[Tensor], session: Session) -> None:
        self.inputs = inputs
        # The inputs' shapes as a model file declares them, with names for dynamic sizes.
        self.shapes: dict[Tensor, Sequence[int | str | None]] = {}
        # What a model file calls its inputs and outputs.
        self.keys: dict[Tensor, str] = {}
        self.session = session
        is_lone = isinstance(outputs, list | tuple) and len(outputs) == 1
        self.outputs = outputs[0] if is_lone else outputs
        self.route = session.positional_route(self.outputs, inputs)
        self._fetches = fetches = self.route.fetches
        self._step = session.step_for(list(fetches.tensors), list(fetches.targets), inputs)

    def __call__(self, *values: Any, out: Any = None) -> Any:
        """`out` is an array to fill for each distinct output."""
        if out is not None:
            return self._fill(out, self._feeds(values))
        route = self.route
        for entry in route.entries:
            results = entry(values)
            if results is not NotImplemented:
                return route.pack(results)
        results = self.session.run(self.outputs, self._feeds(values))
        variant, is_plain = self._step.recent, not (self._step.placement or self.session.timeout)
        if variant and is_plain and list(variant.types) == self.inputs:
            route.remember(variant.shortcut)
        return results

    def _fill(self, out: Any, feeds: Mapping[Tensor, Any]) -> Any:
        tensors = list(self._fetches.tensors)
        given = arrays.destinations(out, len(tensors))
        if any(map(is_on_device, given)):
            if not all(map(is_on_device, given)):
                raise ValueError("the arrays of out= must be all on a GPU, or all on the host")
            pairs = zip(given, tensors, strict=True)
            views = [as_device_array(item, x.dtype.numpy, is_written=True) for item, x in pairs]
            self._step.run(self.session.as_feeds(feeds), out=views)
            return self._fetches.pack(given)
        results = self.session.run([*tensors, *self._fetches.targets], feeds)
        for item, result in zip(given, map(np.asarray, results), strict=False):
            arrays.as_destination(item, result.dtype, result.shape)[...] = result
        return self._fetches.pack(given)

    def _feeds(self, values: Sequence[Any]) -> dict[Tensor, Any]:
        if len(values) != len(self.inputs):
            if not self.inputs:
                raise TypeError("this function takes no arrays: give compile() its inputs too")
            names = ", ".join(x.name for x in self.inputs)
            raise TypeError(f"expected an array for each of [{names}], but got {len(values)}")
        taken = (x if is_on_device(x) else arrays.as_numpy(x) for x in values)
        return dict(zip(self.inputs, taken, strict=False))

    @property
    def is_for_gpu(self) -> bool:
        return self.session.placer.device not in (None, "cpu")

    def __reduce__(self) -> tuple[Any, ...]:
        """The copy has a graph and variables of its own."""
        store = self.session.store
        values = {op.name: store.get(op) for op in walk(self._step.plan.operations)}
        element = self.session.graph.as_graph_element
        outputs = structure.map_structure(lambda x: element(x).name, self.outputs)
        return _restore, (
            self.session.graph.as_graph_def().SerializeToString(),
            [outputs],
            [x.name for x in self.inputs],
            {name: array for name, array in values.items() if array is not None},
            self.session.placer.device,
            self.session.precision,
            [name for name, x in values.items() if x is not None and not x.flags.writeable],
        )

    def accuracy_cost(self, *values: Any) -> dict[str, float]:
        """For each float output, its largest distance from float32's, over float32's largest size."""
        tensors = [x for x in self._fetches.tensors if x.dtype.is_floating]
        narrow, exact = (
            session.run(tensors, self._feeds(values))
            for session in (self.session, self.session.twin(precision="float32"))
        )
        return {
            x.name: float(np.abs(a - b).max(initial=0) / (np.abs(b).max(initial=0) or 1))
            for x, a, b in zip(tensors, narrow, exact, strict=True)
        }

    def export(self, folder: str | os.PathLike[str], name: str = "net", **options: Any) -> None:
        """Write a library whose one entry point is `run`. See `export_library` for the options."""
        export_library({"run": self}, folder, name, **options)

    def entry_point(self, name: str, shapes: Shapes) -> EntryPoint:
        """This function as part of a library. `shapes` refine those of its inputs."""
        from graphc.export.entries import EntryPoint

        refined = {**self.shapes, **shapes}
        return EntryPoint(name, self._step, self.inputs, self._fetches.pack, refined, self.keys)

    def ir(self, stage: str = "optimized", full: bool = False) -> str:
        """The text of a stage, for the shapes of the last call, or before any, the declared ones."""
        if stage not in STAGES:
            raise ValueError(f"{stage!r} is not a stage; the stages are {', '.join(STAGES)}")
        if stage == "graph":
            return listing.to_text(self._step.plan)
        variant = self._step.recent
        types, constants = (
            (variant.types, variant.constants) if variant else (self._declared_types(), {})
        )
        try:
            function = self._step.lower(types, constants).function
        except NeedsValueError as need:
            raise ValueError(
                f"there is no one function to show: its ranks depend on the value of {need.tensor.name}"
            ) from None
        return compiler.stage_text(function, stage, self.session.threads, full, self.is_for_gpu)

    def explain(self, *values: Any, profile: bool | None = None) -> Report:
        """A page on what the compiler did. It has a profile if there are `values` to run on."""
        from graphc.explain.report import Report

        subject = self.subject(self._feeds(values) if values else {})
        return Report(
            subject, subject.profile() if profile or (values and profile is None) else None
        )

    def profile(self, *values: Any, runs: int | None = None) -> Profile:
        """Each kernel's time. The runs update copies of the variables."""
        return self.subject(self._feeds(values) if values else {}).profile(runs)

    def subject(self, samples: Mapping[Tensor, Any]) -> Subject:
        """This function for inspection. Inputs without samples are as in the last call, if any."""
        from graphc.explain.subjects import of_step

        if self.is_for_gpu:
            raise NotImplementedError('reports and profiles are of CPU code: use device="cpu"')
        shapes = dict(self.shapes)
        if (last := self._step.recent) is not None:
            samples = {**last.constants, **samples}
            for x, type in last.types.items():
                shapes[x] = [n if isinstance(n, int) else str(n) for n in type.shape]
        return of_step(self._step, self.inputs, samples, shapes)

    def _declared_types(self) -> dict[Tensor, TensorType]:
        for x in self.inputs:
            if x.shape.sizes is None:
                raise ValueError(
                    f"the rank of {x.name} is unknown: declare it, or call the function first"
                )
        return {x: symbolic_type(x, x.shape.sizes) for x in self.inputs}


def compile(
    outputs: Any,
    inputs: Any = (),
    session: Session | None = None,
    *,
    device: str | None = None,
    precision: str | None = None,
    **options: Any,
) -> Compiled:
    """`outputs` are what `Session.run` can fetch, and `inputs` are tensors or their names.

    The function reads and updates the variables of `session`, or of the default session. With
    neither, it has variables of its own, which start at their initial values.

    `device` is "cpu", "cuda" or "cuda:N". Without one, the graph and the session decide.
    `precision`, "bfloat16" or "int8", narrows products with constant weights.

    In place of `outputs` there may be a model file's path: for the options see `open_model` and
    `compile_model`.
    """
    if session is None and _is_path(outputs):
        opening = {x: options.pop(x) for x in ("allow_files", "signature", "tags") if x in options}
        return compile_model(
            open_model(outputs, **opening),
            inputs,
            device=device,
            precision=precision,
            **options,
        )
    if callable(outputs) or hasattr(outputs, "SerializeToString"):
        raise TypeError(
            f"compile() takes tensors or a model file's path, not a {type(outputs).__name__}. "
            "Save a model to a file first, and decorate a function with graphc.function."
        )
    for name in options:
        raise TypeError(f"compile() takes the argument {name!r} only with a model file")
    if session is None:
        graph, session = graph_of(structure.flatten([outputs, inputs])), get_default_session()
        if session is None or session.graph is not graph:
            session = Session(graph=graph)
            variables = graph.get_collection("variables") + graph.get_collection("local_variables")
            session.run([variable.initializer for variable in variables])
    tensors = [
        session.graph.as_graph_element(x, allow_operation=False) for x in structure.flatten(inputs)
    ]
    if len(set(tensors)) < len(tensors):
        raise ValueError("a tensor is listed twice among the inputs")
    if precision not in (None, *PRECISIONS):
        raise ValueError(f"{precision!r} is not a precision; they are {', '.join(PRECISIONS)}")
    return Compiled(outputs, tensors, session.twin(device, precision))


def _is_path(outputs: Any) -> bool:
    if isinstance(outputs, str):
        return outputs.partition(":")[0] not in get_default_graph()
    return isinstance(outputs, os.PathLike)


def compile_model(model: Model, inputs: Any = (), fetches: Any = None, **options: Any) -> Compiled:
    """`inputs` name the first arguments, and `fetches` the results, if not the model's own."""
    outputs = model.outputs if fetches is None else structure.map_structure(model.element, fetches)
    if not (wanted := structure.flatten(outputs)):
        raise ValueError(f"the model lists no outputs: {model.how_to_choose('fetches=')}")
    fed = [model.tensor(name) for name in structure.flatten(inputs)]
    function = compile(outputs, model.inputs_of(wanted, fed), model.session, **options)
    function.shapes = {x: model.shapes[x] for x in function.inputs if x in model.shapes}
    function.keys = model.keys([*function.inputs, *wanted])
    return function


def compile_ir(text: str, host_functions: Any = None, threads: int = 0) -> Callable[..., list[Any]]:
    """IR text as a function from arrays to a list: its outputs, then its updated parameters."""
    from graphc.explain.subjects import of_function

    return of_function("IR text", parse(text, host_functions), {}, threads).compile()


def _restore(
    serialized: bytes,
    outputs: Any,
    inputs: list[str],
    values: Mapping[str, Any],
    device: str | None = None,
    precision: str | None = None,
    frozen: Sequence[str] = (),
) -> Compiled:
    from graphc.formats import protos
    from graphc.models.importer import import_graph_def

    with Graph().as_default() as graph:
        import_graph_def(protos.GraphDef.FromString(serialized), name="")
    session = Session(graph=graph)
    for name, array in values.items():
        session.store.set(graph.get_operation_by_name(name), array)
    for name in frozen:
        session.store.freeze(graph.get_operation_by_name(name))
    return compile(outputs, inputs, session, device=device, precision=precision)
