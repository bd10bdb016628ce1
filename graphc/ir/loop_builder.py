"""Builds the loop IR, doing on the way what LLVM's optimiser would be slow to do afterwards.

Each pure instruction is made once, in the outermost block where its operands exist. So callers
write what an element is, and whatever does not change in a loop ends up outside it.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from graphc.ir import loop_strides, sizes
from graphc.ir.loops import POINTER, Block, Instruction, Procedure, Scalar, Var
from graphc.ir.sizes import Atom, Call, Expr, Size, Symbol
from graphc.ir.types import BOOL, F64, FLOATS, I32, I64, U32, U64, DType

_COMPARISONS = frozenset({"equal", "not_equal", "less", "less_equal"})


class Run(NamedTuple):
    """Lanes that are adjacent in memory. `first` is the lowest of their offsets."""

    first: Size
    lanes: int
    is_reversed: bool = False


class Builder:
    """`straight` turns the sharing off, for long code that runs once: it only costs registers."""

    # Whether the target has instructions that convert to and from float16.
    converts_float16 = False
    # See `Target.cheap_masks`.
    cheap_masks = False

    def __init__(
        self,
        name: str,
        parameters: dict[str, DType],
        returns: DType | None = None,
        *,
        exported: bool = False,
        straight: bool = False,
    ) -> None:
        self.block = body = Block()
        self.procedure = Procedure(name, body, returns, exported)
        self.parameters = body.parameters
        self.parameters += [
            Var(self, dtype, 1, body, name=key) for key, dtype in parameters.items()
        ]
        self.symbols: dict[Symbol, Var] = {}
        self._straight = straight
        self._made: dict[Any, Var] = {}
        self._indices: dict[Expr, Var] = {}
        self._lanes: dict[int, Symbol] = {}
        # Shared loads stay inside this block, and are not shared with those from another epoch.
        self._memory_scope, self._epoch = body, 0

    # Values

    def constant(self, value: Any, dtype: DType, lanes: int = 1) -> Var:
        if not isinstance(value, tuple):
            value = float(dtype.type(value)) if dtype in FLOATS else int(value)
        key = (repr(value), dtype, lanes)
        if key not in self._made:
            self._made[key] = Var(self, dtype, lanes, None, value)
        return self._made[key]

    def emit(
        self, op: str, dtype: DType | None, lanes: int, *operands: Var, attribute: Any = None
    ) -> Var:
        """An instruction that stays where it is. Without a dtype, what comes back is no value."""
        result = Var(self, I64 if dtype is None else dtype, lanes, self.block)
        results = () if dtype is None else (result,)
        self.block.instructions.append(Instruction(op, results, operands, attribute))
        return result

    def effect(self, op: str, *operands: Var, attribute: Any = None) -> None:
        """An instruction without a result."""
        self.emit(op, None, 1, *operands, attribute=attribute)

    def pure(
        self,
        op: str,
        dtype: DType,
        lanes: int,
        *operands: Var,
        attribute: Any = None,
        within: Block | None = None,
    ) -> Var:
        """An instruction that cannot fail and has no effect, so it may be shared and moved out."""
        if self._straight:
            return self.emit(op, dtype, lanes, *operands, attribute=attribute)
        block = within or self.procedure.body
        for operand in operands:
            if operand.block is not None and operand.block.depth > block.depth:
                block = operand.block
        key = (op, dtype, lanes, operands, attribute, within and (block, self._epoch))
        result = self._made.get(key)
        if result is None:
            result = self._made[key] = Var(self, dtype, lanes, block)
            block.instructions.append(Instruction(op, (result,), operands, attribute))
        return result

    def splat(self, x: Var, lanes: int) -> Var:
        if x.lanes == lanes:
            return x
        if x.block is None:
            return self.constant(x.value, x.dtype, lanes)
        return self.pure("splat", x.dtype, lanes, x)

    def _aligned(self, operands: Sequence[Scalar], lanes: int = 1) -> list[Var]:
        variables = [x for x in operands if isinstance(x, Var)]
        lanes = max(lanes, *(x.lanes for x in variables))
        dtype = variables[0].dtype
        return [
            self.splat(x, lanes) if isinstance(x, Var) else self.constant(x, dtype, lanes)
            for x in operands
        ]

    def apply(self, op: str, *operands: Scalar) -> Var:
        """Arithmetic by name: `Var`'s operators, and sqrt, floor, ceil, round, fma and remainder."""
        aligned = self._aligned(operands)
        dtype = BOOL if op in _COMPARISONS else aligned[0].dtype
        return self.pure(op, dtype, aligned[0].lanes, *aligned)

    def fma(self, a: Scalar, b: Scalar, c: Scalar) -> Var:
        """`a * b + c`, rounded once where the target can."""
        return self.apply("fma", a, b, c)

    def select(self, condition: Var, if_true: Scalar, if_false: Scalar) -> Var:
        a, b = self._aligned([if_true, if_false], condition.lanes)
        # One condition for a whole vector would become a branch.
        return self.pure("select", a.dtype, a.lanes, self.splat(condition, a.lanes), a, b)

    def any(self, x: Var) -> Var:
        """Whether any lane is true."""
        return x if x.lanes == 1 else self.pure("any", BOOL, 1, x)

    def maximum(self, a: Scalar, b: Scalar) -> Var:
        """One instruction. Where either is NaN, the result is `b`."""
        a, b = self._aligned([a, b])
        return self.select(b < a, a, b)

    def minimum(self, a: Scalar, b: Scalar) -> Var:
        """One instruction. Where either is NaN, the result is `b`."""
        a, b = self._aligned([a, b])
        return self.select(a < b, a, b)

    def cast(self, op: str, x: Var, dtype: DType) -> Var:
        return x if x.dtype == dtype else self.pure(op, dtype, x.lanes, x)

    def shuffle(self, a: Var, b: Var, picks: Sequence[int]) -> Var:
        """The lanes `picks` of a's lanes followed by b's. One pick gives a scalar."""
        return self.pure("shuffle", a.dtype, len(picks), a, b, attribute=tuple(picks))

    def floor_divide(self, a: Var, b: Var) -> tuple[Var, Var]:
        """Quotient and remainder as in Python; both zero for a zero divisor. It never traps."""
        by_zero = b.equals(0)
        if a.lanes > 1 and a.dtype.itemsize <= 4 and b.block is not None:
            # Vectors divide only floats, and doubles are exact enough.
            quotient = self.apply("floor", a.convert(F64) / b.convert(F64))
            wrapped = self.select(by_zero, 0, quotient).convert(I64).convert(a.dtype)
            return wrapped, self.select(by_zero, 0, a - wrapped * b)
        if a.dtype.kind == "u":
            safe = self.select(by_zero, 1, b)
            return self.select(by_zero, 0, a / safe), self.apply("remainder", a, safe)
        by_minus_one = b.equals(-1)  # The least integer over -1 would trap too.
        safe = self.select(by_zero | by_minus_one, 1, b)
        quotient, rest = a / safe, self.apply("remainder", a, safe)
        rounded_up = rest.differs(0) & ((rest ^ safe) < 0)
        quotient = self.select(by_minus_one, -a, quotient - rounded_up.convert(a.dtype))
        return self.select(by_zero, 0, quotient), self.select(rounded_up, rest + safe, rest)

    # Indices

    def lane(self, width: int) -> Size:
        """Each lane's own number. An index that holds it stands for a vector of indices."""
        if width > 1 and width not in self._lanes:
            self._lanes[width] = symbol = Symbol("lane", width)
            self.symbols[symbol] = self.constant(tuple(range(width)), I64, width)
        return self._lanes.get(width, 0)

    def symbol(
        self, value: Var, limit: Size | None = None, name: str = "i", signed: bool = False
    ) -> Symbol:
        """A name for an i64 inside index expressions. The caller vouches for its range."""
        symbol = Symbol(name, limit, signed)
        self.symbols[symbol] = value
        if value.expression is None:
            value.name = value.name or name
        return symbol

    def below(self, size: Size, limit: Size) -> Size:
        """`size`, known to be in `[0, limit)`, in a form that lets simplification see that."""
        return size if sizes.at_most(size + 1, limit) else self.symbol(self.index(size), limit)

    def clamped(self, position: Size, count: Size) -> Size:
        """For work past the end that is done all the same, and goes unused: the last position."""
        if sizes.at_most(position + 1, count):
            return position
        return self.symbol(self.index(sizes.minimum(position, count - 1)), count)

    def lanes_of(self, size: Size) -> int:
        return max((self.symbols[symbol].lanes for symbol in sizes.symbols_in(size)), default=1)

    def _depth_of(self, atoms: Sequence[Atom]) -> tuple[int, int]:
        """The lanes of a product of atoms, and the depth of the innermost block that it needs."""
        lanes, depth = 1, 0
        for atom in atoms:
            for symbol in atom.symbols:
                x = self.symbols[symbol]
                lanes, depth = max(lanes, x.lanes), max(depth, x.block.depth if x.block else 0)
        return lanes, depth

    def index(self, size: Size) -> Var:
        """The value of an index expression, summed from its outermost term inward."""
        if isinstance(size, int):
            return self.constant(size, I64)
        if isinstance(size, Symbol):
            return self.symbols[size]
        if not self._straight and size in self._indices:
            return self._indices[size]
        result = self._indices[size] = self._compute(size)
        return result

    def _compute(self, size: Expr) -> Var:
        if len(size.symbols) == 1 and (lane := next(iter(size.symbols))) in self._lanes.values():
            width = self.symbols[lane].lanes
            by_lane = tuple(sizes.substitute(size, {lane: n}) for n in range(width))
            return self.constant(by_lane, I64, width)
        result = self._call(size) if isinstance(size, Call) else self._polynomial(size)
        if result.expression is None and not result.name:
            result.expression = size
        return result

    def _polynomial(self, size: Expr) -> Var:
        *outer, innermost = sorted(
            sizes.terms_of(size),
            key=lambda term: (self._depth_of(term[0]), [x.order for x in term[0]]),
        )
        if outer:
            return self.index(sizes.from_terms(outer)) + self.index(sizes.from_terms([innermost]))
        atoms, coefficient = innermost
        if coefficient != 1:
            return self.index(sizes.product(atoms)) * coefficient
        return self.index(sizes.product(atoms[:-1])) * self.index(atoms[-1])

    def _call(self, call: Call) -> Var:
        arguments = [self.index(argument) for argument in call.arguments]
        if call.function == "stretch":
            return functools.reduce(lambda a, b: self.select(a.equals(1), b, a), arguments)
        if call.function in ("max", "min"):
            pick = self.maximum if call.function == "max" else self.minimum
            return functools.reduce(pick, arguments)
        (low, high), (least_divisor, largest_divisor) = map(sizes.bounds, call.arguments)
        if low < 0 or least_divisor < 1:
            return self.floor_divide(*self._aligned(arguments))[call.function == "mod"]
        # Unsigned division needs no fix for rounding, and vectors divide only narrow integers fast.
        narrow = max(high, largest_divisor) < 2**31
        a, b = (x.convert(U32 if narrow else U64) for x in arguments)
        return self.apply("div" if call.function == "div" else "remainder", a, b).convert(I64)

    def is_below(self, a: Size, b: Size) -> Var | None:
        """`a < b` lane by lane, or None where that always holds."""
        if sizes.at_most(a + 1, b):
            return None
        gap = b - a
        varying = sizes.from_terms(
            term for term in sizes.terms_of(gap) if self._depth_of(term[0])[0] > 1
        )
        low, high = sizes.bounds(varying)
        if varying == 0 or max(-low, high) >= 2**30:
            return self.index(-varying) < self.index(gap - varying)
        # Narrow lanes make one comparison of what would be two or four.
        bound = sizes.clamp(gap - varying, -int(high), 1 - int(low))
        return self.index(-varying).convert(I32) < self.index(bound).convert(I32)

    # Memory

    def address(self, pointer: Var, dtype: DType, offset: Size) -> Var:
        """`&pointer[offset]`, one step for each loop level. Lanes give a vector of pointers."""
        levels: dict[tuple[int, int], list[Any]] = {}
        for term in sizes.terms_of(offset):
            levels.setdefault(self._depth_of(term[0]) if term[0] else (1, 1 << 30), []).append(term)
        for level in sorted(levels):
            part = sizes.from_terms(levels[level])
            step = self.index(part)
            if step.lanes > 1 and max(map(abs, sizes.bounds(part))) < 2**31:
                step = step.convert(I32)
            pointer = self.pure("offset", POINTER, step.lanes, pointer, step, attribute=dtype)
        return pointer

    def progression(self, offset: Size) -> tuple[Size, Size] | None:
        """The first lane's offset and the step to each next one, if those are even."""
        lane = self._lanes.get(self.lanes_of(offset))
        if lane is None or (stride := sizes.stride_of(offset, lane)) is None:
            return None
        first = offset - stride * lane
        return (first, stride) if self.lanes_of(first) == self.lanes_of(stride) == 1 else None

    def _run_of(self, offset: Size) -> Run | None:
        width = self.lanes_of(offset)
        if width == 1:
            return Run(offset, 1)
        first, stride = self.progression(offset) or (0, 0)
        if stride == -1:
            return Run(first - (width - 1), width, is_reversed=True)
        return Run(first, width) if stride == 1 else None

    def _reversed(self, x: Var) -> Var:
        return x if x.lanes == 1 else self.shuffle(x, x, range(x.lanes)[::-1])

    def load(
        self,
        pointer: Var,
        dtype: DType,
        offset: Size = 0,
        mask: Var | None = None,
        *,
        shared: bool = False,
    ) -> Var:
        """Lanes that `mask` turns off touch no memory and read as zero.

        A `shared` load reads memory that stays as it is until the next `memory_changed`.
        """
        run = self._run_of(offset)
        if not run and (spread := loop_strides.load(self, pointer, dtype, offset, mask, shared)):
            return spread
        first, lanes, is_reversed = run or (offset, self.lanes_of(offset), False)
        operands = [self.address(pointer, dtype, first)]
        if mask is not None and run and (mask.lanes == 1 or lanes == 1):
            operands = [self.select(self.any(mask), operands[0], self.pure("zeros", POINTER, 1))]
        elif mask is not None:
            operands.append(self.splat(self._reversed(mask) if is_reversed else mask, lanes))
        op = "load" if run else "gather"
        if shared:
            block = self.block
            while block is not self._memory_scope and block.always_runs and block.parent:
                block = block.parent
            result = self.pure(op, dtype, lanes, *operands, within=block)
        else:
            result = self.emit(op, dtype, lanes, *operands)
        if mask is not None and mask.lanes > lanes:  # All the lanes have read one element.
            return self.select(mask, result, self.constant(0, dtype))
        return self._reversed(result) if is_reversed else result

    def store(self, pointer: Var, offset: Size, value: Var, mask: Var | None = None) -> None:
        run = self._run_of(offset)
        if not run and loop_strides.store(self, pointer, offset, value, mask):
            return
        op, first = ("store", run.first) if run and not run.is_reversed else ("scatter", offset)
        lanes = self.lanes_of(offset)
        operands = [self.address(pointer, value.dtype, first), self.splat(value, lanes)]
        if mask is not None and mask.lanes > 1:
            self.effect(op, *operands, mask)
        else:
            with self.when(mask):
                self.effect(op, *operands)

    def copy(self, destination: Var, source: Var, size: Var) -> None:
        self.effect("copy", destination, source, size)

    def atomic(self, op: str, pointer: Var, *values: Var | int) -> Var:
        """On an i64. Gives its old value."""
        return self.emit("atomic", I64, 1, pointer, *map(self._word, values), attribute=op)

    def _word(self, x: Var | int) -> Var:
        return x if isinstance(x, Var) else self.constant(x, I64)

    def memory_changed(self) -> None:
        """Shared loads from here on are not moved before this point."""
        self._memory_scope, self._epoch = self.block, self._epoch + 1

    def local(self, words: int = 1) -> Var:
        """A pointer to room for some 64-bit words on the stack."""
        result = Var(self, POINTER, 1, self.procedure.body)
        self.procedure.body.instructions.insert(0, Instruction("local", (result,), (), words))
        return result

    def call(self, callee: str | Var, returns: DType | None, *arguments: Var | int) -> Var:
        """Python integers are passed as i64."""
        operands = map(self._word, arguments)
        if isinstance(callee, str):
            return self.emit("call", returns, 1, *operands, attribute=callee)
        return self.emit("call", returns, 1, callee, *operands)

    def global_address(self, name: str, is_procedure: bool = False) -> Var:
        return self.pure("procedure" if is_procedure else "global", POINTER, 1, attribute=name)

    def leave(self, value: Var | int | None = None) -> None:
        """Return from the procedure."""
        returns = self.procedure.returns
        if isinstance(value, int) and returns is not None:
            value = self.constant(value, returns)
        self.effect("return", *([value] if isinstance(value, Var) else []))

    def leave_if(self, condition: Var, value: Var | int | None = None) -> None:
        with self.when(condition):
            self.leave(value)

    # Control

    @contextlib.contextmanager
    def _inside(self, block: Block) -> Iterator[Block]:
        outer, self.block = self.block, block
        scope = self._memory_scope
        yield block
        self.block = outer
        if self._memory_scope is not scope:
            self.memory_changed()

    def loop(
        self,
        start: Size,
        stop: Size,
        carried: list[Var] | None = None,
        *,
        limit: Size | None = None,
        never_empty: bool = False,
        name: str = "i",
    ) -> Iterator[Size]:
        """`for i in builder.loop(...)` emits a loop. Python runs its body once.

        The body reads and replaces the items of `carried`, which holds the final values after.
        `limit` is a simpler bound on the index than `stop`.
        """
        count, carried = stop - start, [] if carried is None else carried
        if count in (0, 1):
            yield from [start] * (count == 1)
            return
        operands = [self.index(start), self.index(stop), *carried]
        with self._inside(Block(self.block, never_empty or sizes.at_most(1, count))) as block:
            block.parameters = [Var(self, x.dtype, x.lanes, block) for x in operands[1:]]
            carried[:] = block.parameters[1:]
            yield self.symbol(block.parameters[0], stop if limit is None else limit, name)
            block.results = [
                self.splat(x, y.lanes) for x, y in zip(carried, operands[2:], strict=True)
            ]
        carried[:] = [Var(self, x.dtype, x.lanes, self.block) for x in block.results]
        self.block.instructions.append(Instruction("loop", carried[:], operands, None, [block]))

    @contextlib.contextmanager
    def when(self, condition: Var | None) -> Iterator[None]:
        """None stands for a condition that always holds."""
        if condition is None:
            yield
            return
        with self._inside(Block(self.block)) as block:
            yield
        self.block.instructions.append(Instruction("when", (), [condition], None, [block]))

    @contextlib.contextmanager
    def otherwise(self) -> Iterator[None]:
        """The other branch of the `when` that has just ended."""
        branch = self.block.instructions.pop()
        with self._inside(Block(self.block)) as block:
            yield
        branch.blocks = [*branch.blocks, block]
        self.block.instructions.append(branch)

    @contextlib.contextmanager
    def repeat(self) -> Iterator[None]:
        with self._inside(Block(self.block)) as block:
            yield
        self.block.instructions.append(Instruction("repeat", (), (), None, [block]))

    def break_if(self, condition: Var) -> None:
        self.effect("break", condition)
