"""What is recorded for each call of an op: how to build it later, and what is known of it now."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphc import ir
from graphc.eager.tensor import is_followed
from graphc.graph import errors, inference
from graphc.graph.conversion import constant_value
from graphc.graph.dtypes import DType
from graphc.graph.graph import Graph
from graphc.graph.program_order import has_effect
from graphc.graph.registry import OpDef
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Operation, Tensor
from graphc.ops.basic import Const, Placeholder
from graphc.ops.state.variables import VariableV2

# A file and a line of the user's program.
Line = tuple[str, int]
# How many recipes are kept, and how many answers for each.
_KEPT = 1024


class MismatchError(errors.InvalidArgumentError, ValueError):
    """TensorFlow raises the one for shapes that do not fit when eager, and the other in a graph."""


class Output(NamedTuple):
    dtype: DType
    shape: TensorShape
    # Its value, if that follows from shapes and small integers.
    known: ir.Array | None


class Facts(NamedTuple):
    outputs: list[Output]
    # Whether its data can make it fail.
    is_fallible: bool
    # Whether it must run now: it has an effect, or its data decides a shape.
    is_urgent: bool
    # Whether knowing some inputs might tell more, and whether knowing all might give its results.
    is_vague: bool
    is_integral: bool
    # Whether its results are known and it need not run.
    is_folded: bool


def stand_in(graph: Graph, like: Tensor, shape: Any) -> Tensor:
    definition = VariableV2 if like.is_live else Placeholder
    attributes = {"dtype": like.dtype, "shape": TensorShape(shape)}
    name = graph.unique_name(like.op.name if like.is_live else "value")
    return definition.create(graph, name, [], attributes).outputs[0]


def constant(graph: Graph, array: ir.Array) -> Tensor:
    attributes = {"value": array, "dtype": array.dtype}
    return Const.create(graph, graph.unique_name("Const"), [], attributes).outputs[0]


class Recipe:
    """Equal calls have the same recipe, so traces compare them by identity."""

    # The places of the inputs that are variables to update.
    written: Sequence[int] = ()
    # Whether a tape may run it again, and has reason to.
    is_differentiable = True

    def __init__(self) -> None:
        self._facts: dict[Hashable, Facts] = {}

    def build(self, graph: Graph, inputs: Sequence[Tensor], line: Line | None) -> Operation:
        raise NotImplementedError

    def _risks(self, op: Operation) -> tuple[bool, bool]:
        """Whether it can fail, and whether it has an effect."""
        return False, False

    def facts(self, inputs: Sequence[Tensor], shapes: tuple[Any, ...]) -> Facts:
        """Values are left out of the question unless they matter, since they keep changing."""
        facts = self._facts.get(shapes) or self._learn(shapes, inputs, shapes, False)
        if facts.is_vague or facts.is_integral:
            values = [None if x.known is None else x.known.tobytes() for x in inputs]
            if (facts.is_vague and values.count(None) < len(values)) or None not in values:
                question = (shapes, *values)
                return self._facts.get(question) or self._learn(question, inputs, shapes, True)
        return facts

    def _learn(
        self, question: Hashable, inputs: Sequence[Tensor], shapes: Any, with_values: bool
    ) -> Facts:
        graph = Graph()
        stand_ins = [
            constant(graph, x.known)
            if with_values and x.known is not None
            else stand_in(graph, x, shape)
            for x, shape in zip(inputs, shapes, strict=True)
        ]
        try:
            op = self.build(graph, stand_ins, None)
            is_fallible, is_urgent = self._risks(op)
        except ValueError as error:
            raise MismatchError(None, None, str(error)) from None
        outputs = [Output(x.dtype.base_dtype, x.shape, _followed(x)) for x in op.outputs]
        is_shaped = all(x.shape.is_fully_defined() for x in outputs)
        if len(self._facts) >= _KEPT:
            self._facts.clear()
        facts = self._facts[question] = Facts(
            outputs,
            is_fallible,
            is_urgent or not is_shaped,
            is_fallible or not is_shaped,
            any(x.dtype.numpy.kind in "iub" and x.known is None for x in outputs),
            not (is_fallible or is_urgent) and all(x.known is not None for x in outputs),
        )
        return facts


def _followed(tensor: Tensor) -> ir.Array | None:
    value = constant_value(tensor)
    return np.asarray(value) if value is not None and is_followed(value) else None


class OpRecipe(Recipe):
    """`axis` is that of a gather. It is part of the recipe, as it decides the gradient's form."""

    def __init__(self, op_def: OpDef, attributes: Mapping[str, Any], axis: int | None) -> None:
        super().__init__()
        self.op_def, self._attributes, self._axis = op_def, dict(attributes), axis
        self.written = [at for at, x in enumerate(op_def.inputs) if x.access == "&"]
        self.is_differentiable = bool(op_def.differentiable) and not (self.written or op_def.state)

    def build(self, graph: Graph, inputs: Sequence[Tensor], line: Line | None) -> Operation:
        if self._axis is not None:
            inputs = [*inputs[:2], constant(graph, np.array(self._axis, inputs[2].dtype.numpy))]
        name = graph.unique_name(self.op_def.name)
        op = self.op_def.create(graph, name, inputs, self._attributes)
        if line is not None:
            op.origin = ir.Origin(name, *line)
        return op

    def _risks(self, op: Operation) -> tuple[bool, bool]:
        if "context" in self.op_def.keywords or has_effect(op):
            return True, True
        try:
            lowered = inference.try_lowering(op)
        except ir.ShapeError as error:
            raise ValueError(f"{self.op_def.describe(op.name)}: {error}") from None
        nodes = list(lowered[0].walk()) if lowered else []
        calls = [x for x in nodes if x.primitive is ir.HOST_CALL]
        can_fail = not lowered or bool(calls) or any(x.primitive is ir.CHECK for x in nodes)
        return can_fail, any(x.has_effect for x in calls)


def hashable(value: Any) -> Hashable:
    if isinstance(value, list | tuple):
        return tuple(map(hashable, value))
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, tuple(value.flat)
    return value if isinstance(value, Hashable) else id(value)


@functools.lru_cache(_KEPT)
def _holder(key: Hashable) -> list[OpRecipe]:
    return []


def recipe_for(op_def: OpDef, attributes: Mapping[str, Any], inputs: Sequence[Any]) -> OpRecipe:
    is_gather = op_def.name == "GatherV2" and inputs[2].is_value and inputs[2].shape.rank == 0
    axis = int(inputs[2]) if is_gather else None
    try:
        holder = _holder((op_def, axis, *attributes.items()))
    except TypeError:
        holder = _holder((op_def, axis, hashable(list(attributes.items()))))
    if not holder:
        holder.append(OpRecipe(op_def, attributes, axis))
    return holder[0]
