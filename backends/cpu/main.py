"""A function's `run`: it launches the kernels in order, and does the control flow between them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from graphc import ir
from graphc.backends.cpu import frame as layout
from graphc.backends.cpu.frame import Frame
from graphc.backends.cpu.pool import THREAD_COUNT, count_threads
from graphc.backends.cpu.timing import Timer
from graphc.ir import Node, Region, Size, Symbol, Value, sizes
from graphc.ir.core import symbols_of
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Var
from graphc.ir.target import Target
from graphc.passes.lower.arithmetic import from_memory, memory_dtype
from graphc.passes.lower.launch import Kernel, Launch, room_for
from graphc.passes.plan_memory import Buffer, MemoryPlan, Move
from graphc.passes.stage import is_literal
from graphc.passes.tuning import TASK_WORK, nominal

# Loops look for Ctrl-C after about this many vector instructions: some tens of milliseconds.
_POLL_WORK = 10**8
# What a launch costs beside its kernel's work.
_LAUNCH_WORK = 20
# Threads claim a kernel's tasks in about this many pieces each, so that they finish together.
_PIECES_PER_THREAD = 4
# Between two threads' scratch. Prefetchers run on to a page's end, and would take a neighbour's.
SCRATCH_GAP = 4096


def host_call_symbols(node: Node) -> list[Symbol]:
    return sizes.in_order(node.symbols())


def product_in_floats(b: Builder, factors: Sequence[Size]) -> Var:
    """A count of bytes that cannot wrap round, however large the sizes are."""
    product = b.constant(1, ir.F64)
    for factor in factors:
        product *= b.index(factor).convert(ir.F64)
    return product


def call_run(b: Builder, frame: Var) -> Var:
    """Denormals are flushed to zero for the length of the call."""
    room = b.local()
    mode = b.emit("get_float_mode", ir.I64, 1, room)
    b.store(frame, layout.FLOAT_MODE, mode)
    b.effect("set_float_mode", room, mode, attribute=True)
    status = b.call("run", ir.I64, frame)
    b.effect("set_float_mode", room, mode, attribute=False)
    return status


class Main:
    """Builds `run`. The GPU's back end overrides how it launches kernels and reaches memory."""

    def __init__(
        self,
        function: ir.Function,
        target: Target,
        launches: dict[Node, list[Launch]],
        memory: MemoryPlan,
        scratch_bytes: int,
        timer: Timer | None,
    ) -> None:
        self.timer = timer
        self.target = target
        self.launches = launches
        self.memory = memory
        self.symbols: dict[Symbol, int] = {}
        self.constants: dict[Buffer, int] = {}
        self.numbers = {node: number for number, node in enumerate(function.walk())}
        self.work, self.is_bounded = 0, True
        self.b = b = Builder("run", {"frame": POINTER}, ir.I64, straight=True)
        self.words = b.parameters[0]
        self.frame = frame = Frame(arena_bytes=memory.arena_bytes, scratch_bytes=scratch_bytes)
        frame.arguments = frame.take_each(len(function.parameters))
        frame.outputs = frame.take_each(len(function.outputs))
        # The last one is for a kernel's own use.
        frame.growing = frame.take_each(memory.growing_count + 1, 2)
        self.reservations: list[list[ir.Shape]] = [[] for _ in frame.growing]
        everything = [launch for group in launches.values() for launch in group]
        self.arguments = b.local(max((launch.word_count for launch in everything), default=1))
        self.since_poll = b.local()
        b.store(self.since_poll, 0, b.index(0))
        self._reload(sizes.in_order(symbols_of(function.parameters)))
        if any(launch.kernel.growing_scratch for launch in everything):
            count_threads(b, b.load(self.words, POINTER, layout.POOL))
        self._region(function)
        for x, buffer, word in zip(function.outputs, memory.outputs, frame.outputs, strict=True):
            if buffer.kind == "growing":
                b.store(self.words, word, self._address(buffer))
                for symbol in sizes.in_order(sizes.symbols_in(x.shape)):
                    self._save(symbol, b.index(symbol))
        b.leave(layout.SUCCESS)
        for number, x in enumerate(function.captures()):
            if x in memory.buffers and memory.buffers[x] in self.constants:
                frame.constants.append((number, self.constants[memory.buffers[x]]))

    # Symbols that a branch or a loop sets pass through the frame.

    def _word_of(self, symbol: Symbol) -> int:
        if symbol not in self.symbols:
            self.symbols[symbol] = self.frame.take()
        return self.symbols[symbol]

    def _save(self, symbol: Symbol, value: Var) -> None:
        self.b.store(self.words, self._word_of(symbol), value)

    def _reload(self, symbols: Iterable[Symbol]) -> None:
        for symbol in symbols:
            self._name(symbol, self.b.load(self.words, ir.I64, self._word_of(symbol)))

    def _name(self, symbol: Symbol, value: Var) -> None:
        self.b.symbols[symbol], value.name = value, symbol.name

    def _save_sizes(self, node: Node, values: Sequence[Value]) -> None:
        """Set the symbols that `node` binds from the shapes of what become its results."""
        for result, x in zip(node.results, values, strict=True):
            for symbol, size in zip(result.shape, x.shape, strict=True):
                if isinstance(symbol, Symbol) and symbol in node.binds:
                    self._save(symbol, self.b.index(size))

    # Memory. Each use loads these again: LLVM is quadratic in the copies of one register.

    @property
    def arena(self) -> Var:
        return self.b.load(self.words, POINTER, layout.ARENA)

    @property
    def scratch(self) -> Var:
        return self.b.load(self.words, POINTER, layout.SCRATCH)

    def _address(self, buffer: Buffer) -> Var:
        frame = self.frame
        if buffer.whole is not None:
            return self.b.address(self._address(buffer.whole), ir.U8, buffer.position)
        if buffer.kind == "arena":
            return self.b.address(self.arena, ir.U8, buffer.position)
        if buffer.kind == "constant":
            if buffer not in self.constants:
                self.constants[buffer] = frame.take()
            return self.b.load(self.words, POINTER, self.constants[buffer])
        words = {"argument": frame.arguments, "output": frame.outputs, "growing": frame.growing}
        return self.b.load(self.words, POINTER, words[buffer.kind][buffer.position])

    def _pointer(self, x: Value) -> Var:
        return self._address(self.memory.buffer(x))

    def _scalar(self, x: Value) -> Var:
        if is_literal(x):
            return self.b.constant(x.constant, x.dtype)
        return from_memory(self.b.load(self._pointer(x), memory_dtype(x.dtype)), x.dtype)

    def _reserve(self, buffer: Buffer, factors: Sequence[Size]) -> None:
        """Grow a buffer to the product of `factors`."""
        if buffer.kind == "growing":
            b = self.b
            self.reservations[buffer.position].append(tuple(factors))
            size = product_in_floats(b, factors)
            slot = b.address(self.words, ir.I64, self.frame.growing[buffer.position])
            has_failed = b.call("graphc_reserve", ir.I64, slot, size).differs(0)
            b.leave_if(has_failed, layout.OUT_OF_MEMORY)

    def _copy(self, x: Value, source: Var, destination: Buffer) -> None:
        self._reserve(destination, [*x.shape, x.dtype.itemsize])
        size = self.b.index(x.nbytes)
        self.b.copy(self._address(destination), source, size)

    def _move(self, move: Move) -> None:
        if move.source is not move.destination:
            self._copy(move.value, self._address(move.source), move.destination)

    # Nodes

    def _region(self, region: Region) -> None:
        for node in region.nodes:
            start = self.timer.start(self.b) if self.timer and node in self.timer.numbers else None
            self._node(node)
            if self.timer and start is not None:
                log = self.b.load(self.words, POINTER, self.frame.arguments[-1])
                self.timer.stop(self.b, log, node, start)
        for move in self.memory.moves[region]:
            self._move(move)

    def _node(self, node: Node) -> None:
        if node in self.launches:
            for x in node.results:
                self._reserve(self.memory.buffer(x), [*x.shape, x.dtype.itemsize])
            for launch in self.launches[node]:
                self._launch(launch)
        elif not node.is_plain:
            getattr(self, f"_{node.primitive.name}")(node)

    def _workspace(self, launch: Launch) -> list[Var]:
        if launch.workspace == 0:
            return []
        buffer = Buffer("growing", self.memory.growing_count)
        self._reserve(buffer, [launch.workspace])
        return [self._address(buffer)]

    def _scratch_for(self, kernel: Kernel) -> tuple[Var, Size]:
        """The first thread's, and the bytes from one thread's to the next."""
        if not kernel.growing_scratch:
            return self.scratch, self.frame.scratch_bytes
        buffer = Buffer("growing", self.memory.growing_count)
        for factors in dict.fromkeys(kernel.growing_scratch):
            self._reserve(buffer, factors)  # If each fits in memory, their sum cannot wrap round.
        each = kernel.scratch_bytes + sizes.total(map(room_for, kernel.growing_scratch))
        self._reserve(buffer, [THREAD_COUNT, each + SCRATCH_GAP])
        return self._address(buffer), each + SCRATCH_GAP

    def _is_in_place(self, launch: Launch) -> bool:
        if launch.copies is None or is_literal(launch.copies):
            return False
        source, result = self.memory.buffer(launch.copies), self.memory.buffer(launch.outputs[0])
        if source.whole is result:
            return source.position == launch.offset * launch.copies.dtype.itemsize
        return source is result and launch.offset == 0

    def _launch(self, launch: Launch) -> None:
        b, kernel = self.b, launch.kernel
        if kernel.tasks == 0 or self._is_in_place(launch):
            return
        launch.pass_arguments(b, self.arguments, self._pointer, *self._workspace(launch))
        self.work += nominal(kernel.work) + _LAUNCH_WORK
        self.is_bounded &= isinstance(kernel.work, int)
        threads = self.target.threads
        most = _PIECES_PER_THREAD * threads if threads > 1 else 1
        pieces, name = (
            sizes.minimum(kernel.tasks, kernel.work // TASK_WORK, most),
            kernel.procedure.name,
        )
        with b.when(b.is_below(0, kernel.tasks)):
            scratch, stride = self._scratch_for(kernel)
            if sizes.at_most(pieces, 1):
                b.call(name, None, self.arguments, 0, b.index(kernel.tasks), scratch)
            else:
                pool = b.load(self.words, POINTER, layout.POOL)
                procedure = b.global_address(name, is_procedure=True)
                job = procedure, self.arguments, b.index(kernel.tasks), b.index(pieces)
                b.call("graphc_launch", None, pool, *job, scratch, b.index(stride))

    def _bind(self, node: Node) -> None:
        self._name(node.binds[0], self._scalar(node.operands[0]))

    def _tell(self, words: Sequence[Var], room: int = 0) -> int:
        start = self.frame.take(max(len(words), room))
        for at, word in enumerate(words, start):
            self.b.store(self.words, at, word)
        return start

    def _check(self, node: Node) -> None:
        condition, *details = node.operands
        with self.b.when(~self._scalar(condition)):
            start = self._tell(list(map(self._scalar, details)))
            self.frame.checks.append((self.numbers[node], start))
            self.b.leave(layout.FIRST_CHECK + len(self.frame.checks) - 1)

    def _call_host(self, number: int) -> None:
        has_raised = self.b.call("graphc_call_host", ir.I64, self.words, number).differs(0)
        self.b.leave_if(has_raised, layout.RAISED)

    def _host_call(self, node: Node) -> None:
        """Python reads operands' addresses and symbols, and answers with results' and `binds`."""
        b = self.b
        told = [*map(self._pointer, node.operands), *map(b.index, host_call_symbols(node))]
        start = self._tell(told, len(node.results) + len(node.binds))
        self.frame.host_calls.append((self.numbers[node], start))
        self._call_host(len(self.frame.host_calls) - 1)
        for at, symbol in enumerate(node.binds, start + len(node.results)):
            self._name(symbol, b.load(self.words, ir.I64, at))
        for at, x in enumerate(node.results, start):
            self._copy(x, b.load(self.words, POINTER, at), self.memory.buffer(x))

    def _if(self, node: Node) -> None:
        if_true, if_false = node.regions
        with self.b.when(self._scalar(node.operands[0])):
            self._region(if_true)
            self._save_sizes(node, if_true.results)
        with self.b.otherwise():
            self._region(if_false)
            self._save_sizes(node, if_false.results)
        self._reload(node.binds)

    def _condition_of(self, loop: Node) -> Var:
        """The address of the byte that says whether a loop goes on."""
        return self._address(self.memory.conditions[loop])

    def _while(self, node: Node) -> None:
        b, (body,) = self.b, node.regions
        start, *initial = node.operands
        self.is_bounded = False
        b.store(self._condition_of(node), 0, self._scalar(start).convert(ir.U8))
        for x, result in zip(initial, node.results, strict=True):
            self._move(Move(x, self.memory.buffer(x), self.memory.buffer(result)))
        self._save_sizes(node, initial)
        with b.repeat():
            b.break_if(b.load(self._condition_of(node), ir.U8).equals(0))
            self._reload(node.binds)
            before = self.work
            self._region(body)
            self._save_sizes(node, body.results[1:])
            spent = b.load(self.since_poll, ir.I64) + (self.work - before + _LAUNCH_WORK)
            b.store(self.since_poll, 0, spent)
            with b.when(spent > _POLL_WORK):
                b.store(self.since_poll, 0, b.index(0))
                self._call_host(layout.POLL)
        self._reload(node.binds)
