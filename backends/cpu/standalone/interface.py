"""A library's public functions, each defined together with its declaration in the header.

They check their arguments, and pass them on to the best `Call` that the CPU runs.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphc import ir
from graphc.backends.cpu import pool as pools
from graphc.backends.cpu.frame import TOO_MANY_BYTES
from graphc.backends.cpu.main import product_in_floats
from graphc.backends.cpu.platforms import Platform
from graphc.backends.cpu.standalone import dispatch
from graphc.backends.cpu.standalone.signature import Port, Signature, Status
from graphc.backends.cpu.standalone.workspace import aligned
from graphc.backends.llvm import Data
from graphc.ir import sizes
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Procedure, Var
from graphc.passes.plan_memory import LINE

# The members of the context, which are all as wide as a pointer. `{}` is the library's name.
CONTEXT = {
    "workspace": ("void *", "Scratch memory of any alignment, for one call at a time."),
    "workspace_bytes": ("size_t", "At least what the entry point's *_workspace_bytes gives."),
    "pool": ("{}_pool *", "NULL runs the call on the caller's thread alone."),
    "variables": ("void *", "{}_variables_bytes() bytes, filled by {}_reset(), if there are any."),
    "weights": (
        "const void *",
        "A weights file's contents, or NULL for weights that are built in.",
    ),
    "weights_bytes": ("size_t", "The length of that file."),
}
C_TYPES = {
    **{dtype: f"{dtype.name}_t" for dtype in ir.INTEGERS},
    **dict.fromkeys([ir.F32, ir.C64], "float"),
    **dict.fromkeys([ir.F64, ir.C128], "double"),
    **dict.fromkeys([ir.F16, ir.BF16], "uint16_t"),
    ir.BOOL: "uint8_t",
}
MAX_THREADS = 1024
# The weights start with a header, which the variables' first values follow.
HEADER_BYTES = LINE


class Declaration(NamedTuple):
    name: str
    returns: str
    # C types by name.
    parameters: Mapping[str, str]
    comment: str
    # The arrays that the comment goes on to list.
    ports: Sequence[Port] = ()


@dataclass
class Blocks:
    """The memory that outlives a call."""

    # What the right weights start with: a whole number of words.
    header: bytes
    weights_bytes: int
    variables_bytes: int
    embedded: bool


def call_name(library: str, entry: str, level: int) -> str:
    return f"{library}.{entry}.{level}"


def weights_name(library: str) -> str:
    return f"{library}.weights"


class _Functions:
    """Public functions that share an object file."""

    def __init__(self, name: str, platform: Platform) -> None:
        self.name = name
        self.platform = platform
        self.size_t = np.dtype(f"u{platform.pointer_bytes}")
        self.declarations: list[Declaration] = []
        self.procedures: list[Procedure] = []
        self.data: list[Data] = []

    def _define(self, declaration: Declaration) -> Builder:
        def dtype(c_type: str) -> ir.DType:
            return {"int": ir.I32, "int64_t": ir.I64, "size_t": self.size_t}.get(c_type, POINTER)

        declaration = declaration._replace(name=f"{self.name}_{declaration.name}")
        b = Builder(
            declaration.name,
            {name: dtype(c_type) for name, c_type in declaration.parameters.items()},
            None if declaration.returns == "void" else dtype(declaration.returns),
            exported=True,
            straight=True,
        )
        self.declarations.append(declaration)
        self.procedures.append(b.procedure)
        return b


class PoolInterface(_Functions):
    def __init__(self, name: str, platform: Platform) -> None:
        super().__init__(name, platform)
        self.procedures += pools.procedures(exported=False)
        pool = f"{name}_pool *"

        def count(b: Builder) -> Var:
            threads = b.parameters[-1].convert(ir.I64)
            b.leave_if((threads < 1) | (threads > MAX_THREADS), 0)
            return threads

        comment = f"The memory that a pool needs, or 0 unless it has 1 to {MAX_THREADS} threads."
        b = self._define(Declaration("pool_bytes", "size_t", {"threads": "int"}, comment))
        b.leave((pools.pool_words(count(b)) * 8 + (LINE - 1)).convert(self.size_t))

        comment = (
            "Starts a pool in `memory`, or gives NULL for bad arguments. The caller of an entry "
            "point counts as one of the threads. A call that finds the pool busy works alone."
        )
        parameters = {"memory": "void *", "threads": "int"}
        b = self._define(Declaration("pool_create", pool, parameters, comment))
        b.leave_if(b.parameters[0].equals(0), 0)
        pools.create(b, words := aligned(b, b.parameters[0]), count(b))
        b.leave(words)

        comment = "Ends the threads of a pool that no call is using. Its memory may then be freed."
        b = self._define(Declaration("pool_destroy", "void", {"pool": pool}, comment))
        with b.when(b.parameters[0].differs(0)):
            pools.destroy(b, b.parameters[0])


class Interface(_Functions):
    """`messages` are by status."""

    members: Mapping[str, tuple[str, str]] = CONTEXT

    def __init__(
        self,
        name: str,
        platform: Platform,
        signatures: Sequence[Signature],
        blocks: Blocks,
        messages: Sequence[str],
    ) -> None:
        super().__init__(name, platform)
        self.blocks = blocks
        self.max_bytes = min(TOO_MANY_BYTES, 1 << 8 * platform.pointer_bytes - 1) - 1
        self.context = {"context": f"const {name}_context *"}
        if len(platform.levels) > 1:
            self.procedures += dispatch.procedures()
            self.data += dispatch.DATA
        for signature in signatures:
            self._entry_point(signature)
            self._workspace_bytes(signature)
            for output in signature.outputs:
                if not output.type.is_static:
                    for known_as in filter(None, [output.name, output.alias]):
                        self._output_bytes(signature, output, known_as)
        self._variables()
        self._message(messages)

    def _read_context(self, b: Builder) -> dict[str, Var]:
        """Its members, with weights that have been checked."""
        context, blocks = b.parameters[0], self.blocks
        b.leave_if(context.equals(0), Status.BAD_ARGUMENT)
        found = {}
        for at, (name, (c_type, _)) in enumerate(self.members.items()):
            number = b.load(context, self.size_t, at).convert(ir.I64)
            found[name] = number if c_type == "size_t" else number.bitcast(POINTER)
        misaligned = (found["weights"].bitcast(ir.I64) | found["variables"].bitcast(ir.I64)) & 7
        b.leave_if(misaligned.differs(0), Status.BAD_ARGUMENT)
        weights = found["weights"]
        with b.when(weights.differs(0)):
            b.leave_if(found["weights_bytes"].differs(blocks.weights_bytes), Status.WRONG_WEIGHTS)
            for at, word in enumerate(np.frombuffer(blocks.header, "<i8").tolist()):
                b.leave_if(b.load(weights, ir.I64, at).differs(word), Status.WRONG_WEIGHTS)
        if blocks.embedded:
            built_in = b.global_address(weights_name(self.name))
            found["weights"] = b.select(weights.equals(0), built_in, weights)
        else:
            b.leave_if(weights.equals(0), Status.WRONG_WEIGHTS)
        if blocks.variables_bytes:
            b.leave_if(found["variables"].equals(0), Status.BAD_ARGUMENT)
        return found

    def _take_sizes(self, b: Builder, signature: Signature, failure: int) -> list[Var]:
        """Leave unless every array could exist, so that no arithmetic on sizes overflows."""
        given = {x.name: x for x in b.parameters}
        for symbol in signature.sizes:
            size = b.symbols[symbol] = given[symbol.name]
            b.leave_if((size < 0) | (size > self.max_bytes), failure)
        for type in dict.fromkeys(x.type for x in signature.pointers.values()):
            if not type.is_static:
                factors = [*(sizes.maximum(n, 1) for n in type.shape), type.dtype.itemsize]
                b.leave_if(product_in_floats(b, factors) > self.max_bytes, failure)
        return [b.symbols[symbol] for symbol in signature.sizes]

    def _forward(
        self, b: Builder, entry: str, suffix: str, returns: ir.DType, *arguments: Var
    ) -> Var:
        count, result = len(self.platform.levels), b.local()
        chosen = b.call("level", ir.I64) if count > 1 else None
        for level in range(count):
            with b.when(chosen and chosen.equals(level)):
                name = call_name(self.name, entry, level) + suffix
                b.store(result, 0, b.call(name, returns, *arguments))
        return b.load(result, returns)

    def _entry_point(self, signature: Signature) -> None:
        ports = signature.pointers
        pointers = {
            name: f"{'const ' * (x in signature.inputs)}{C_TYPES[x.type.dtype]} *"
            for name, x in ports.items()
        }
        comment = f"Runs `{signature.name}`, and gives a status."
        if signature.updates_variables:
            comment += " It updates variables; if it fails, it may have updated only some."
        if signature.capacity is not None:
            comment += " No size that depends on the data may be above `capacity`."
        parameters = self.context | _size_parameters(signature) | pointers
        b = self._define(Declaration(signature.name, "int", parameters, comment, [*ports.values()]))
        context = self._read_context(b)
        given = self._take_sizes(b, signature, Status.BAD_ARGUMENT)
        b.leave_if(context["workspace"].equals(0), Status.BAD_ARGUMENT)
        arrays = b.parameters[1 + len(given) :]
        for port, pointer in zip(ports.values(), arrays, strict=True):
            b.leave_if(pointer.equals(0) & (b.index(port.type.size) > 0), Status.BAD_ARGUMENT)
        length = b.minimum(context["workspace_bytes"], self.max_bytes)
        memory = [context["weights"], context["variables"], context["workspace"], length]
        arguments = context["pool"], *given, *memory, *arrays
        b.leave(self._forward(b, signature.name, "", ir.I32, *arguments))

    def _workspace_bytes(self, signature: Signature) -> None:
        parameters = {"pool": f"const {self.name}_pool *"} | _size_parameters(signature)
        comment = "The workspace that it needs with this pool or none, or 0 for impossible sizes."
        name = f"{signature.name}_workspace_bytes"
        b = self._define(Declaration(name, "size_t", parameters, comment))
        self._take_sizes(b, signature, 0)
        total = self._forward(b, signature.name, ".workspace", ir.I64, *b.parameters)
        b.leave(b.select(total > self.max_bytes, 0, total).convert(self.size_t))

    def _output_bytes(self, signature: Signature, output: Port, name: str) -> None:
        shape = [sizes.maximum(size, 0) for size in output.type.shape]
        comment = (
            f"The bytes that `{output.name}` needs, or 0 for impossible sizes. "
            f"Unless it is NULL, `shape[{len(shape)}]` gets the shape that they hold."
        )
        parameters = _size_parameters(signature) | {"shape": "int64_t *"}
        b = self._define(
            Declaration(f"{signature.name}_{name}_bytes", "size_t", parameters, comment)
        )
        self._take_sizes(b, signature, 0)
        for axis, size in enumerate(shape):
            b.store(b.parameters[-1], axis, b.index(size), b.parameters[-1].differs(0))
        b.leave(b.index(sizes.product(shape) * output.type.dtype.itemsize).convert(self.size_t))

    def _variables(self) -> None:
        size = self.blocks.variables_bytes
        comment = "The size of the variables that entry points update. Copy them to save them."
        b = self._define(Declaration("variables_bytes", "size_t", {}, comment))
        b.leave(size)
        comment = "Checks the weights, and gives the variables the values they were exported with."
        b = self._define(Declaration("reset", "int", self.context, comment))
        self._reset(b, self._read_context(b))
        b.leave(Status.OK)

    def _reset(self, b: Builder, context: dict[str, Var]) -> None:
        first_values = b.address(context["weights"], ir.U8, HEADER_BYTES)
        size = b.index(self.blocks.variables_bytes)
        b.copy(context["variables"], first_values, size)

    def _message(self, messages: Sequence[str]) -> None:
        texts = [x.encode() + b"\0" for x in (*messages, "not a status of this library")]
        starts = np.array([0, *itertools.accumulate(map(len, texts))], "<i4")
        self.data += [Data("messages", b"".join(texts)), Data("message_starts", starts.tobytes())]
        comment = "What a status means. The text is constant."
        b = self._define(Declaration("message", "const char *", {"status": "int"}, comment))
        status = b.minimum(b.parameters[0].convert(ir.U32), len(messages)).convert(ir.I64)
        start = b.load(b.global_address("message_starts"), ir.I32, b.symbol(status))
        b.leave(b.address(b.global_address("messages"), ir.U8, b.symbol(start.convert(ir.I64))))


def _size_parameters(signature: Signature) -> dict[str, str]:
    return {symbol.name: "int64_t" for symbol in signature.sizes}
