"""Spells the loop IR as LLVM IR, an instruction at a time."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from graphc import ir
from graphc.ir.loops import POINTER, Block, Instruction, Procedure, Var

_SCALAR_TYPES = {
    POINTER: "ptr",
    ir.BOOL: "i1",
    ir.F16: "half",
    ir.F32: "float",
    ir.F64: "double",
    **{dtype: f"i{8 * dtype.itemsize}" for dtype in ir.INTEGERS},
}
# For floats, signed integers, and everything else.
_BINARY = {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "div": ("fdiv", "sdiv", "udiv"),
    "remainder": ("frem", "srem", "urem"),
    "and": ("", "and", "and"),
    "or": ("", "or", "or"),
    "xor": ("", "xor", "xor"),
    "shift_left": ("", "shl", "shl"),
    "shift_right": ("", "ashr", "lshr"),
    "equal": ("fcmp oeq", "icmp eq", "icmp eq"),
    "not_equal": ("fcmp une", "icmp ne", "icmp ne"),
    "less": ("fcmp olt", "icmp slt", "icmp ult"),
    "less_equal": ("fcmp ole", "icmp sle", "icmp ule"),
}
_INTRINSICS = {
    "sqrt": "sqrt",
    "floor": "floor",
    "ceil": "ceil",
    "round": "roundeven",
    "fma": "fmuladd",
    "abs": "fabs",
}
_ZEROS = "@zeros = private constant [256 x i8] zeroinitializer, align 64"
# Past this many lines, straight code gets LLVM's quick and linear instruction selection.
_LONG_PROCEDURE = 4000


def _type(var: Var) -> str:
    scalar = _SCALAR_TYPES[var.dtype]
    return scalar if var.lanes == 1 else f"<{var.lanes} x {scalar}>"


def _suffix(var: Var) -> str:
    name = _SCALAR_TYPES[var.dtype]
    scalar = {"ptr": "p0", "half": "f16", "float": "f32", "double": "f64"}.get(name, name)
    return scalar if var.lanes == 1 else f"v{var.lanes}{scalar}"


def _literal(value: Any, dtype: ir.DType) -> str:
    if dtype == POINTER:
        return "null"
    if dtype.kind == "f":
        return "0x" + struct.pack(">d", value).hex().upper()
    return str(value)


def _constant(var: Var) -> str:
    scalar = _SCALAR_TYPES[var.dtype]
    if isinstance(var.value, tuple):
        return "<" + ", ".join(f"{scalar} {_literal(x, var.dtype)}" for x in var.value) + ">"
    text = _literal(var.value, var.dtype)
    return text if var.lanes == 1 else f"splat ({scalar} {text})"


def _conversion(old: ir.DType, new: ir.DType) -> str:
    """The opcode that takes a number to another type."""
    if old.kind == "f" and new.kind != "f":
        return "fptosi" if new.kind == "i" else "fptoui"
    if new.kind == "f" and old.kind != "f":
        return "sitofp" if old.kind == "i" else "uitofp"
    if old == ir.BOOL or old.itemsize < new.itemsize:
        return {"f": "fpext", "i": "sext"}.get(old.kind, "zext")
    if old.itemsize == new.itemsize:
        return "bitcast"
    return "fptrunc" if old.kind == "f" else "trunc"


class Data(NamedTuple):
    """A global: `content`, then `zeros` zero bytes."""

    name: str
    content: bytes
    zeros: int = 0
    writable: bool = False
    exported: bool = False

    def __str__(self) -> str:
        text = "".join(f"\\{byte:02X}" for byte in self.content)
        start, rest = f"[{len(self.content)} x i8]", f"[{self.zeros} x i8]"
        kind = _linkage(self) + ("global" if self.writable else "constant")
        value = f'<{{{start} c"{text}", {rest} zeroinitializer}}>'
        return f"@{self.name} = {kind} <{{{start}, {rest}}}> {value}, align 64"


def _linkage(item: Procedure | Data) -> str:
    """A name with a dot, which C cannot spell, is exported only to the rest of its library."""
    return "internal " if not item.exported else "hidden " if "." in item.name else ""


class Module:
    """The text of one LLVM module. A back end subclasses it for instructions of its own."""

    def __init__(
        self, procedures: Sequence[Procedure], attributes: str = "", data: Sequence[Data] = ()
    ) -> None:
        self._defined = {procedure.name for procedure in procedures}
        self._declarations = {item.name: str(item) for item in data}
        self._attributes = attributes
        self.lines: list[str] = []
        for procedure in procedures:
            self._procedure(procedure)

    def __str__(self) -> str:
        return "\n".join([*self._declarations.values(), "", *self.lines])

    def _procedure(self, procedure: Procedure) -> None:
        self._names: dict[Var, str] = {}
        self._serials = itertools.count()
        self._exits: list[str] = []
        parameters = ", ".join(f"{_type(x)} {self.define(x)}" for x in procedure.body.parameters)
        start = len(self.lines)
        self.lines.append("")
        self._start_block(self._fresh("entry"))
        self._block(procedure.body)
        self.lines += ["  ret void" if procedure.returns is None else "  unreachable", "}", ""]
        returns = "void" if procedure.returns is None else _SCALAR_TYPES[procedure.returns]
        is_long = procedure.returns is not None and len(self.lines) - start > _LONG_PROCEDURE
        quick = " noinline optnone" if is_long or procedure.is_cold else ""
        head = f"define {_linkage(procedure)}{returns} @{procedure.name}({parameters})"
        self.lines[start] = f"{head} nounwind{quick} {self._attributes} {{"

    # Helpers for instructions

    def _fresh(self, stem: str) -> str:
        return f"{stem}.{next(self._serials)}"

    def define(self, var: Var) -> str:
        name = self._names[var] = f"%v{next(self._serials)}"
        return name

    def name(self, var: Var) -> str:
        return self._names.get(var) or self._names.setdefault(var, _constant(var))

    def typed(self, var: Var) -> str:
        return f"{_type(var)} {self.name(var)}"

    def line(self, text: str) -> None:
        self.lines.append("  " + text)

    def temporary(self, text: str) -> str:
        name = f"%t{next(self._serials)}"
        self.line(f"{name} = {text}")
        return name

    def call(self, returns: str, callee: str, *arguments: str) -> str:
        """The text of a call. Each argument is a type and a value."""
        if callee not in self._defined and callee not in self._declarations:
            types = [
                x[: x.index(">") + 1] if x.startswith("<") else x.split()[0] for x in arguments
            ]
            self._declarations[callee] = f"declare {returns} @{callee}({', '.join(types)})"
        return f"call {returns} @{callee}({', '.join(arguments)})"

    def _start_block(self, label: str) -> None:
        self._label = label
        self.lines.append(f"{label}:")

    def _jump_to(self, label: str) -> None:
        self.line(f"br label %{label}")
        self._start_block(label)

    def _block(self, block: Block) -> None:
        for item in block.instructions:
            if item.op in _BINARY:
                a, b = item.operands
                opcode = _BINARY[item.op][{"f": 0, "i": 1}.get(a.dtype.kind, 2)]
                text = f"{opcode} {self.typed(a)}, {self.name(b)}"
            elif item.op in _INTRINSICS and item.results[0].dtype.kind == "f":
                text = self.float_intrinsic(item, *item.operands)
            else:
                text = getattr(self, f"op_{item.op}")(item, *item.operands)
            if text is not None:
                self.line(f"{self.define(item.results[0])} = {text}" if item.results else text)

    # Values

    def float_intrinsic(self, item: Instruction, *operands: Var) -> str:
        (x,) = item.results
        name = f"llvm.{_INTRINSICS[item.op]}.{_suffix(x)}"
        return self.call(_type(x), name, *map(self.typed, operands))

    def round_by_adding(self, op: str, x: Var) -> str:
        """`round`, `floor` or `ceil` for a CPU without them, where LLVM would call libm."""
        type, value = _type(x), self.name(x)

        def number(n: float) -> str:
            return _constant(x.builder.constant(n, x.dtype, x.lanes))

        def signed(magnitude: str) -> str:
            copy_sign = f"llvm.copysign.{_suffix(x)}"
            return self.temporary(self.call(type, copy_sign, f"{type} {magnitude}", self.typed(x)))

        def select(comparison: str, if_true: str, if_false: str) -> str:
            truth = "i1" if x.lanes == 1 else f"<{x.lanes} x i1>"
            condition = self.temporary(f"fcmp {comparison}")
            return f"select {truth} {condition}, {type} {if_true}, {type} {if_false}"

        # From this size on, floats have no fraction.
        whole = number(2.0 ** np.finfo(x.dtype).nmant)
        size = self.temporary(self.call(type, f"llvm.fabs.{_suffix(x)}", self.typed(x)))
        shifted = self.temporary(f"fadd {type} {size}, {whole}")
        result = signed(self.temporary(f"fsub {type} {shifted}, {whole}"))
        if op != "round":
            overshot, step = {"floor": ("ogt", -1), "ceil": ("olt", 1)}[op]
            back = signed(self.temporary(f"fadd {type} {result}, {number(step)}"))
            result = self.temporary(select(f"{overshot} {type} {result}, {value}", back, result))
        return select(f"olt {type} {size}, {whole}", result, value)

    def op_neg(self, item: Instruction, x: Var) -> str:
        if x.dtype.kind == "f":
            return f"fneg {self.typed(x)}"
        return f"sub {_type(x)} zeroinitializer, {self.name(x)}"

    def op_abs(self, item: Instruction, x: Var) -> str:
        return self.call(_type(x), f"llvm.abs.{_suffix(x)}", self.typed(x), "i1 false")

    def op_not(self, item: Instruction, x: Var) -> str:
        return f"xor {self.typed(x)}, {_constant(x.builder.constant(-1, x.dtype, x.lanes))}"

    def op_select(self, item: Instruction, *operands: Var) -> str:
        return "select " + ", ".join(map(self.typed, operands))

    def op_any(self, item: Instruction, x: Var) -> str:
        return self.call("i1", f"llvm.vector.reduce.or.{_suffix(x)}", self.typed(x))

    def op_splat(self, item: Instruction, x: Var) -> str:
        vector = _type(item.results[0])
        first = self.temporary(f"insertelement {vector} poison, {self.typed(x)}, i32 0")
        picks = f"<{item.results[0].lanes} x i32> zeroinitializer"
        return f"shufflevector {vector} {first}, {vector} poison, {picks}"

    def op_shuffle(self, item: Instruction, a: Var, b: Var) -> str:
        picks = item.attribute
        if len(picks) == 1:
            return f"extractelement {self.typed((a, b)[picks[0] // a.lanes])}, i32 {picks[0] % a.lanes}"
        mask = ", ".join(f"i32 {pick}" for pick in picks)
        return f"shufflevector {self.typed(a)}, {self.typed(b)}, <{len(picks)} x i32> <{mask}>"

    def op_bitcast(self, item: Instruction, x: Var) -> str:
        (result,) = item.results
        opcode = "bitcast"
        if POINTER in (x.dtype, result.dtype):
            opcode = "ptrtoint" if x.dtype == POINTER else "inttoptr"
        return f"{opcode} {self.typed(x)} to {_type(result)}"

    def op_convert(self, item: Instruction, x: Var) -> str:
        (result,) = item.results
        if result.dtype == ir.BOOL:
            differs = "fcmp une" if x.dtype.kind == "f" else "icmp ne"
            return f"{differs} {self.typed(x)}, zeroinitializer"
        text = f"{_conversion(x.dtype, result.dtype)} {self.typed(x)} to {_type(result)}"
        if x.dtype.kind == "f" and result.dtype.kind != "f":
            # Out of range is poison to LLVM; frozen, it is merely some integer.
            return f"freeze {_type(result)} {self.temporary(text)}"
        return text

    # Memory. Nothing promises more alignment than an element's own.

    def op_local(self, item: Instruction) -> str:
        return f"alloca [{item.attribute} x i64], align 8"

    def op_zeros(self, item: Instruction) -> None:
        self._declarations["zeros"] = _ZEROS
        self._names[item.results[0]] = "@zeros"

    def op_global(self, item: Instruction) -> None:
        self._declarations.setdefault(item.attribute, f"@{item.attribute} = external global i8")
        self.op_procedure(item)

    def op_procedure(self, item: Instruction) -> None:
        if item.attribute not in self._defined:
            self._declarations.setdefault(item.attribute, f"declare void @{item.attribute}()")
        self._names[item.results[0]] = f"@{item.attribute}"

    def op_offset(self, item: Instruction, pointer: Var, offset: Var) -> str:
        # A pointer in an array takes a whole word, on 32-bit targets too.
        element = "i64" if item.attribute == POINTER else _SCALAR_TYPES[item.attribute]
        return f"getelementptr {element}, {self.typed(pointer)}, {self.typed(offset)}"

    def _masked(
        self, name: str, data: Var, pointer: Var, mask: Var | None
    ) -> tuple[str, list[str]]:
        lanes = f"<{data.lanes} x i1> splat (i1 true)" if mask is None else self.typed(mask)
        aligned = f"{_type(pointer)} align {data.dtype.itemsize} {self.name(pointer)}"
        return f"llvm.masked.{name}.{_suffix(data)}.{_suffix(pointer)}", [aligned, lanes]

    def op_load(self, item: Instruction, pointer: Var, mask: Var | None = None) -> str:
        (x,) = item.results
        if item.op == "load" and mask is None:
            return f"load {_type(x)}, {self.typed(pointer)}, align {x.dtype.itemsize}"
        callee, arguments = self._masked(item.op, x, pointer, mask)
        return self.call(_type(x), callee, *arguments, f"{_type(x)} zeroinitializer")

    def op_store(self, item: Instruction, pointer: Var, x: Var, mask: Var | None = None) -> str:
        if item.op == "store" and mask is None:
            return f"store {self.typed(x)}, {self.typed(pointer)}, align {x.dtype.itemsize}"
        callee, arguments = self._masked(item.op, x, pointer, mask)
        return self.call("void", callee, self.typed(x), *arguments)

    op_gather, op_scatter = op_load, op_store

    def op_copy(self, item: Instruction, *operands: Var) -> str:
        return self.call("void", "llvm.memcpy.p0.p0.i64", *map(self.typed, operands), "i1 false")

    def op_prefetch(self, item: Instruction, pointer: Var) -> str:
        """The attribute is the level of cache to fill."""
        options = "i32 0", f"i32 {4 - item.attribute}", "i32 1"
        return self.call("void", "llvm.prefetch.p0", self.typed(pointer), *options)

    def op_atomic(self, item: Instruction, pointer: Var, *values: Var) -> str:
        """Sequentially consistent, on an i64. Gives the old value."""
        operands = ", ".join(map(self.typed, (pointer, *values)))
        if item.attribute == "load":
            return f"load atomic i64, {operands} seq_cst, align 8"
        if item.attribute == "compare_exchange":
            return f"extractvalue {{i64, i1}} {self.temporary(f'cmpxchg {operands} seq_cst seq_cst')}, 0"
        return f"atomicrmw {item.attribute} {operands} seq_cst"

    # Control

    def op_call(self, item: Instruction, *operands: Var) -> str | None:
        returns = _type(item.results[0]) if item.results else "void"
        if item.attribute is None:
            return f"call {returns} {self.name(operands[0])}({', '.join(map(self.typed, operands[1:]))})"
        text = self.call(returns, item.attribute, *map(self.typed, operands))
        if item.attribute not in self._defined and "." not in item.attribute:
            return text
        self.line(f"{self.define(item.results[0])} = {text}" if item.results else text)
        # LLVM's register coalescer is quadratic in a block's length.
        self._jump_to(self._fresh("on"))
        return None

    def op_return(self, item: Instruction, *value: Var) -> None:
        self.line(f"ret {self.typed(value[0]) if value else 'void'}")
        self._start_block(self._fresh("dead"))

    def op_when(self, item: Instruction, condition: Var) -> None:
        labels = [self._fresh("when") for _ in range(len(item.blocks) + 1)]
        self.line(f"br {self.typed(condition)}, label %{labels[0]}, label %{labels[1]}")
        for label, block in zip(labels, item.blocks, strict=False):
            self._start_block(label)
            self._block(block)
            self.line(f"br label %{labels[-1]}")
        self._start_block(labels[-1])

    def op_repeat(self, item: Instruction) -> None:
        head = self._fresh("repeat")
        self._exits.append(self._fresh("done"))
        self._jump_to(head)
        self._block(item.blocks[0])
        self.line(f"br label %{head}")
        self._start_block(self._exits.pop())

    def op_break(self, item: Instruction, condition: Var) -> None:
        onward = self._fresh("on")
        self.line(f"br {self.typed(condition)}, label %{self._exits[-1]}, label %{onward}")
        self._start_block(onward)

    def op_loop(self, item: Instruction, start: Var, stop: Var, *initial: Var) -> None:
        (block,) = item.blocks
        before, head, done = self._label, self._fresh("loop"), self._fresh("done")
        if block.always_runs:
            self.line(f"br label %{head}")
        else:
            enters = self.temporary(f"icmp slt {self.typed(start)}, {self.name(stop)}")
            self.line(f"br i1 {enters}, label %{head}, label %{done}")
        self._start_block(head)
        names = list(map(self.define, block.parameters))
        phis = len(self.lines)
        self.lines += names  # Placeholders, until the values on the back edge have names.
        self._block(block)
        following = self.temporary(f"add nsw i64 {names[0]}, 1")
        again = self.temporary(f"icmp slt i64 {following}, {self.name(stop)}")
        self.line(f"br i1 {again}, label %{head}, label %{done}")
        last = self._label
        back = following, *map(self.name, block.results)
        edges = [
            (_type(x), f"[{self.name(x)}, %{before}], ", f"[{y}, %{last}]")
            for x, y in zip((start, *initial), back, strict=True)
        ]
        for at, (name, (type, first, later)) in enumerate(zip(names, edges, strict=True)):
            self.lines[phis + at] = f"  {name} = phi {type} {first}{later}"
        self._start_block(done)
        for result, (type, first, later) in zip(item.results, edges[1:], strict=True):
            incoming = later if block.always_runs else first + later
            self.line(f"{self.define(result)} = phi {type} {incoming}")
