"""A function's `run` for a GPU. It is the CPU's, on the host, with its tensors on the device.

It asks for what it needs of the driver by host calls with the numbers of `Request`, which a
session answers through pycuda and an exported library by itself. It waits only where it must
know a value. So a check on data runs as a kernel, which on failing fills the *failure record*: the
status, then the details. All later kernels then do nothing, and the host sees it at its next wait.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from graphc import ir
from graphc.backends.cpu import frame as layout
from graphc.backends.cpu.main import Main, product_in_floats
from graphc.backends.cpu.program import Program, launched_nodes
from graphc.backends.cpu.standalone.support import remainder
from graphc.backends.ptx import bookkeeping, indexed
from graphc.backends.ptx.block import REMAINDERS
from graphc.backends.ptx.kernels import Kernels, Merges
from graphc.backends.ptx.scalars import HostScalars
from graphc.backends.ptx.target import GpuTarget
from graphc.ir import Node, Region, Size, Symbol, Value, sizes
from graphc.ir.loops import Procedure, Var
from graphc.passes.lower.arithmetic import from_memory, memory_dtype
from graphc.passes.lower.elements import Elements
from graphc.passes.lower.launch import Kernel, Launch
from graphc.passes.plan_memory import LINE, Buffer, plan_memory
from graphc.passes.stage import is_literal
from graphc.passes.tuning import round_up

# A launch counts as this much work, so a loop waits for the device after a thousand or so.
_LAUNCH_WORK = 10**5


class Request(enum.IntEnum):
    """With the words that `run` leaves at `Requests.words`."""

    # The kernel's number, its count of blocks, and its arguments.
    LAUNCH = -2
    # An address and a count of bytes. Those replace the address, once all kernels have finished,
    # and the failure record is copied to the frame.
    FETCH = -3
    # A growing buffer's word in the frame, and the bytes that it must hold.
    GROW = -4


@dataclass
class Requests:
    """What it takes to answer a program's requests. It is plain data, which the compile cache keeps."""

    words: int = 0
    # The failure record's word in the frame, its place in the arena, and its length, if any.
    failure: int = 0
    failure_offset: int = 0
    failure_bytes: int = 0
    # Each one's name, count of arguments, and bytes of shared memory.
    kernels: list[tuple[str, int, int]] = field(default_factory=list)


@dataclass
class GpuProgram(Program):
    """`procedures` are the host's."""

    device_procedures: list[Procedure]
    requests: Requests


def lower_to_loops(function: ir.Function, target: GpuTarget) -> GpuProgram:
    main = _GpuMain(function, target)
    kernels = [kernel.procedure for kernel in main.kernels]
    called = {x.attribute for p in kernels for x in p.body.walk() if x.op == "call"}
    helpers = [remainder(name, dtype) for dtype, name in REMAINDERS.items() if name in called]
    return GpuProgram(
        [main.b.procedure],
        main.frame,
        main.memory,
        main.symbols,
        None,
        main.reservations,
        main.launches,
        [*helpers, *kernels],
        main.requests,
    )


class _GpuMain(Main):
    def __init__(self, function: ir.Function, target: GpuTarget) -> None:
        self.on_host = on_host = HostScalars(function)
        self.scalars: dict[Value, Var] = {}
        self.loops = {x.regions[0]: x for x in function.walk() if x.primitive is ir.WHILE}
        # The frame words in which a loop's condition and its host scalars go from trip to trip.
        self.carried: dict[Node | Value, int] = {}
        memory = plan_memory(function)
        records = [
            len(x.operands)
            for x in function.walk()
            if x.primitive is ir.CHECK and x.operands[0] not in on_host
        ]
        self.record_words = max(records, default=0)
        self.kernels = Kernels(target, memory, can_fail=bool(records))
        self.kernel_numbers: dict[Procedure, int] = {}
        launches = {
            node: [] if node in on_host.host_only else self.kernels.launches(node)
            for node in launched_nodes(function)
        }
        super().__init__(function, target, launches, memory, 0, None)
        self.frame.arena_bytes = self.requests.failure_offset + self.requests.failure_bytes

    @functools.cached_property
    def requests(self) -> Requests:
        # The kernels that copy and check, which are still to come, take the few words more.
        most = max((len(x.procedure.body.parameters) for x in self.kernels), default=0)
        words = self.frame.take(max(most, self.record_words) + 6)
        failure = self.frame.take(self.record_words)
        offset = round_up(self.memory.arena_bytes, LINE)
        return Requests(words, failure, offset, 8 * self.record_words)

    def _request(self, request: Request, *words: Var) -> None:
        for at, word in enumerate(words, self.requests.words):
            self.b.store(self.words, at, word)
        super()._call_host(request)

    # Launching

    def _start(self, kernel: Kernel, blocks: Size) -> None:
        """Launch a kernel whose arguments are in place."""
        b, procedure = self.b, kernel.procedure
        if procedure not in self.kernel_numbers:
            self.kernel_numbers[procedure] = len(self.requests.kernels)
            described = procedure.name, len(procedure.body.parameters), kernel.scratch_bytes
            self.requests.kernels.append(described)
        self.work += _LAUNCH_WORK
        with b.when(b.is_below(0, blocks)):
            self._request(Request.LAUNCH, b.index(self.kernel_numbers[procedure]), b.index(blocks))

    def _arguments(self) -> Var:
        return self.b.address(self.words, ir.I64, self.requests.words + 2)

    def _record(self) -> list[Var]:
        """The failure record's address, if there is one."""
        offset = self.requests.failure_offset
        return [self.b.address(self.arena, ir.U8, offset)] if self.record_words else []

    def _start_with(
        self, kernel: Kernel, blocks: Size, pointers: list[Var], numbers: list[Var]
    ) -> None:
        for at, word in enumerate([*pointers, *self._record(), *numbers]):
            self.b.store(self._arguments(), at, word)
        self._start(kernel, blocks)

    def _launch(self, launch: Launch) -> None:
        b = self.b
        if launch.kernel.tasks == 0 or self._is_in_place(launch):
            return
        if isinstance(launch, Merges) and not launch.picks:
            length = launch.length
            longest = int(min(sizes.bounds(length)[1], layout.TOO_MANY_BYTES))
            for level in b.loop(0, ((longest - 1) // indexed.RUN).bit_length(), name="level"):
                with b.when(b.apply("shift_left", indexed.RUN, b.index(level)) < b.index(length)):
                    self._launch(replace(launch, picks=[level]))
            return
        workspace = self._workspace(launch)
        launch.pass_arguments(b, self._arguments(), self._pointer, *workspace, *self._record())
        self._start(launch.kernel, launch.kernel.tasks)

    # Memory

    def _reserve(self, buffer: Buffer, factors: Sequence[Size]) -> None:
        if buffer.kind == "growing":
            b, slot = self.b, self.frame.growing[buffer.position]
            self.reservations[buffer.position].append(tuple(factors))
            size = b.minimum(product_in_floats(b, factors), layout.TOO_MANY_BYTES).convert(ir.I64)
            with b.when(size > b.load(self.words, ir.I64, slot + 1)):
                self._request(Request.GROW, b.index(slot), size)

    def _copy(self, x: Value, source: Var, destination: Buffer) -> None:
        """By a kernel, so that it does not happen after a failure."""
        self._reserve(destination, [*x.shape, x.dtype.itemsize])
        size, length = x.nbytes, Symbol("bytes")
        body = functools.partial(bookkeeping.copy_bytes, length=length)
        kernel = self.kernels.kernel("copy", None, body, [((), 1)] * 2, picks=[length])
        blocks = sizes.substitute(kernel.tasks, dict.fromkeys(sizes.symbols_in(kernel.tasks), size))
        self._start_with(kernel, blocks, [source, self._address(destination)], [self.b.index(size)])

    # Scalars

    def _fetch(self, address: Var, size: int) -> None:
        b = self.b
        self._request(Request.FETCH, address, b.index(size))
        if self.record_words:
            status = b.load(self.words, ir.I64, self.requests.failure)
            b.leave_if(status.differs(layout.SUCCESS), status)

    def _read(self, buffer: Buffer, dtype: ir.DType) -> Var:
        self._fetch(self._address(buffer), dtype.itemsize)
        fetched = self.b.address(self.words, ir.I64, self.requests.words)
        return from_memory(self.b.load(fetched, memory_dtype(dtype)), dtype)

    def _scalar(self, x: Value) -> Var:
        if is_literal(x):
            return super()._scalar(x)
        return self.scalars[x] if x in self.on_host else self._read(self.memory.buffer(x), x.dtype)

    def _node(self, node: Node) -> None:
        for x in node.results if node.primitive is ir.FUSED else ():
            if x in self.on_host and x not in self.on_host.fetched:
                stage, elements = self.on_host.stages[x], Elements(self.b, {})
                elements.given = {y: self._scalar(y) for y in stage.inputs}
                self.scalars[x] = elements.at(stage.outputs[0], ())
        super()._node(node)
        self._fetch_bounds(node.results)

    def _fetch_bounds(self, values: Sequence[Value]) -> None:
        for x in filter(self.on_host.fetched.__contains__, values):
            self.scalars[x] = self._read(self.memory.buffer(x), x.dtype)

    def _call_host(self, number: int) -> None:
        """Python's work, and a look for Ctrl-C, come after all the kernels so far."""
        self._fetch(self.arena, 0)
        super()._call_host(number)

    def _check(self, node: Node) -> None:
        condition, *details = node.operands
        if condition in self.on_host:
            super()._check(node)
            return
        self.frame.checks.append((self.numbers[node], self.requests.failure + 1))
        status = self.b.index(layout.FIRST_CHECK + len(self.frame.checks) - 1)
        are_given = tuple(x in self.on_host for x in details)
        numbers = [Symbol("detail") for _ in range(1 + sum(are_given))]
        stored = [condition, *(x for x in details if x not in self.on_host)]
        body = functools.partial(bookkeeping.check_condition, are_given=are_given, numbers=numbers)
        tensors = [((), 1)] * len(stored)
        kernel = self.kernels.kernel("check", are_given, body, tensors, picks=numbers)
        given = [self._scalar(x) for x in details if x in self.on_host]
        self._start_with(kernel, 1, list(map(self._pointer, stored)), [status, *given])

    # Loops

    def _carrier(self, key: Node | Value) -> Var:
        if key not in self.carried:
            self.carried[key] = self.frame.take()
        return self.b.address(self.words, ir.I64, self.carried[key])

    def _condition_of(self, loop: Node) -> Var:
        return self._carrier(loop)

    def _hand_on(self, body: Region, values: Sequence[Value]) -> None:
        for parameter, x in zip(body.parameters, values, strict=True):
            if parameter in self.on_host:
                self.b.store(self._carrier(parameter), 0, self._scalar(x).convert(ir.I64))

    def _take_over(self, body: Region, values: Sequence[Value]) -> None:
        for parameter, x in zip(body.parameters, values, strict=True):
            if parameter in self.on_host:
                self.scalars[x] = self.b.load(self._carrier(parameter), ir.I64).convert(x.dtype)

    def _while(self, node: Node) -> None:
        self._hand_on(node.regions[0], node.operands[1:])
        super()._while(node)
        self._take_over(node.regions[0], node.results)

    def _region(self, region: Region) -> None:
        if (loop := self.loops.get(region)) is None:
            self._fetch_bounds(region.parameters)
            super()._region(region)
            return
        self._take_over(region, region.parameters)
        super()._region(region)
        again, *following = region.results
        self._hand_on(region, following)
        if again in self.on_host:
            goes_on = self._scalar(again)
        else:
            goes_on = self._read(self.memory.conditions[loop], ir.BOOL)
        self.b.store(self._condition_of(loop), 0, goes_on.convert(ir.U8))
