"""An entry point, from its part of the graph to a program for each instruction set."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graphc import compiler, ir
from graphc.backends.cpu.platforms import Platform
from graphc.backends.cpu.program import Program, lower_to_loops
from graphc.backends.cpu.standalone.signature import Port, Signature
from graphc.backends.cpu.standalone.workspace import depends_on_data
from graphc.backends.ptx import program as gpu
from graphc.backends.ptx.target import GpuTarget, gpu_target
from graphc.export.names import Names, c_name, check_name
from graphc.graph import errors
from graphc.graph.lowering import Lowered, NeedsValueError
from graphc.graph.step import Step
from graphc.graph.tensor import Tensor
from graphc.ir import Symbol, sizes
from graphc.ir.target import Target
from graphc.runtime.constants import replace_constants
from graphc.runtime.strings import encode_constants

# For an input, each size as a number, as a name that other sizes may share, or None.
Shapes = Mapping[Tensor, Sequence[int | str | None]]

# Each instruction set packs constants in its own way. Past this many bytes of them, one copy
# matters more: those of some size stay as they are, and are read the way variables are.
_PACKED_BYTES, _LARGE_BYTES = 32 << 20, 64 << 10


@dataclass
class Version:
    """An entry point as it is compiled for one instruction set."""

    function: ir.Function
    program: Program
    outputs: list[ir.TensorType]
    # The values of the parameters that follow the inputs and the variables.
    lifted: list[ir.Array]


class EntryPoint:
    """`pack` puts the step's fetches in the structure that Python's callers get.

    `keys` are a model file's own names for tensors.
    """

    def __init__(
        self,
        name: str,
        step: Step,
        inputs: Sequence[Tensor],
        pack: Callable[[Sequence[Any]], Any],
        shapes: Shapes,
        keys: Mapping[Tensor, str],
    ) -> None:
        self.name = check_name(name, "an entry point")
        self.step = step
        self.pack = pack
        self._names, self._keys = Names(), keys
        self._sizes: dict[object, Symbol] = {}
        self._types = {x: self._type_of(x, shapes.get(x)) for x in inputs}
        lowered = self._lower()
        self.variables = list(lowered.state)
        self.updated = [self.variables[at - len(inputs)] for at in lowered.function.updated]

    def _key(self, x: Tensor) -> str:
        return self._keys.get(x, x.name.removesuffix(":0"))

    def _type_of(self, x: Tensor, given: Sequence[int | str | None] | None) -> ir.TensorType:
        if given is None and x.shape.sizes is None:
            raise ValueError(f"the rank of {x.name} is unknown: declare its shape, or give one")
        wanted = [None] * len(x.shape.sizes or ()) if given is None else given
        numbers = [None if isinstance(n, str) else n for n in wanted]
        if not x.shape.is_compatible_with(numbers):
            raise ValueError(f"{x.name} has shape {x.shape}, so it cannot have {list(wanted)}")

        def size(axis: int, known: int | None) -> ir.Size:
            name = wanted[axis]
            if known is not None:
                return known
            if (key := name or (x, axis)) not in self._sizes:
                text = name or f"{self._key(x)}_{axis}"
                self._sizes[key] = Symbol(self._names.new("n", str(text)))
            return self._sizes[key]

        merged = x.shape.merge_with(numbers).as_list()
        return ir.TensorType(x.dtype.numpy, tuple(size(*pair) for pair in enumerate(merged)))

    def _refuse(self, op_name: str, reason: str) -> Exception:
        op = self.step.plan.graph.get_operation_by_name(op_name)
        message = f"cannot export the {op.type} op {op.name}: {reason}"
        return errors.at_op(errors.UnimplementedError, op, message)

    def _lower(self) -> Lowered:
        try:
            lowered = self.step.lower(self._types, {})
        except NeedsValueError as need:
            reason = "it decides a rank or an axis, and is not known until the graph runs"
            raise self._refuse(need.tensor.op.name, reason) from None
        for position in lowered.unranked:
            reason = "its result's rank is unknown; call set_shape on it"
            raise self._refuse(self.step.plan.fetches[position].op.name, reason)
        unset = lowered.consulted.difference(lowered.state, lowered.frozen)
        for name in sorted(x.name for x in (*unset, *lowered.replaced)):
            raise self._refuse(name, "a variable must be initialised, and must keep its shape")
        return lowered

    def _refuse_host_work(self, function: ir.Function) -> None:
        for node in function.walk():
            if node.primitive is ir.HOST_CALL and node.origin is not None:
                is_unfed = node["function"].name == "unfed placeholder"
                reason = "it is not among the inputs" if is_unfed else "it runs only in Python"
                raise self._refuse(node.origin.op, reason)
        plan = self.step.plan
        for x in (*self._types, *plan.fetches, *(op.outputs[0] for op in self.variables)):
            if x.dtype.name == "string":
                raise self._refuse(x.op.name, "strings exist only in Python")

    def _compile(self, target: Target, is_shared: bool) -> Version:
        function = self._lower().function
        lifted = _lift_large_constants(function) if is_shared else []
        _check_without_printing(function)
        declared = [x.type for x in function.outputs]
        compiler.optimize(function, target)
        self._refuse_host_work(function)
        encode_constants(function)
        program = (
            gpu.lower_to_loops(function, target)
            if isinstance(target, GpuTarget)
            else lower_to_loops(function, target)
        )
        return Version(function, program, compiler.seen_from_outside(declared, function), lifted)

    def compile(self, platform: Platform) -> tuple[Signature, list[Version]]:
        targets = [gpu_target()] if platform.uses_cuda else platform.levels
        versions = [self._compile(target, len(targets) > 1) for target in targets]
        symbols = list(self._sizes.values())
        given, capacity = frozenset(symbols), Symbol("capacity")

        def room(type: ir.TensorType) -> ir.TensorType:
            shape = (n if sizes.symbols_in(n) <= given else capacity for n in type.shape)
            return ir.TensorType(type.dtype, tuple(shape))

        def output(x: Tensor, type: ir.TensorType, own: str) -> Port:
            if c_name(self._key(x)) == c_name(x.name):
                return Port(own, x.name, room(type))
            return Port(self._names.new("out", self._key(x)), x.name, room(type), own)

        inputs = [
            Port(self._names.new("in", self._key(x)), x.name, t) for x, t in self._types.items()
        ]
        fetches = self.step.plan.fetches
        own_names = [self._names.new("out", x.name) for x in fetches]
        outputs = [output(*x) for x in zip(fetches, versions[0].outputs, own_names, strict=True)]
        signature = Signature(self.name, symbols, inputs, outputs, bool(self.updated))
        if any(depends_on_data(x.program, given) for x in versions):
            signature.sizes.append(capacity)
            signature.capacity = capacity
        return signature, versions


def _check_without_printing(function: ir.Function) -> None:
    """A failed assertion calls Python only to show its data. Here it keeps the constant text."""
    for node in function.walk():
        if node.primitive is ir.HOST_CALL and node["function"].name == "Assert":
            texts = [x.known for x in node.operands if x.dtype == ir.STRING and x.known is not None]
            words = [word.decode(errors="replace") for text in texts for word in text.flat]
            message = " ".join(["assertion failed:", *words])
            node.primitive, node.operands = ir.checks.CHECK, [ir.constant(False)]
            node.attributes = {"message": message, "code": "INVALID_ARGUMENT"}


def _lift_large_constants(function: ir.Function) -> list[ir.Array]:
    large = {
        x: array
        for x in function.captures()
        if (array := x.constant) is not None and array.nbytes >= _LARGE_BYTES and all(array.strides)
    }
    if sum(array.nbytes for array in large.values()) <= _PACKED_BYTES:
        return []
    parameters = {x: ir.Value(x.type) for x in large}
    function.parameters += parameters.values()
    replace_constants(function, lambda x: parameters.get(x, x))
    return list(large.values())
