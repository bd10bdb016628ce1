"""The elementwise primitives on values in registers, and the forms those take in memory.

Registers hold the half-precision types as float32, rounded again after every primitive; a
boolean is a byte in memory; a string is the i64 handle that the runtime gives it.
"""

from __future__ import annotations

from collections.abc import Callable

from graphc import ir
from graphc.ir import Node
from graphc.ir.elementwise import philox_words
from graphc.ir.loops import Var
from graphc.passes.lower import halves
from graphc.passes.math import FUNCTIONS

_IN_REGISTERS = {ir.F16: ir.F32, ir.BF16: ir.F32, ir.STRING: ir.I64}
_IN_MEMORY = {ir.BOOL: ir.U8, ir.F16: ir.U16, ir.BF16: ir.U16, ir.STRING: ir.I64}


def register_dtype(dtype: ir.DType) -> ir.DType:
    return _IN_REGISTERS.get(dtype, dtype)


def memory_dtype(dtype: ir.DType) -> ir.DType:
    return _IN_MEMORY.get(dtype, dtype)


def from_memory(x: Var, dtype: ir.DType) -> Var:
    return halves.WIDEN[dtype](x) if dtype in halves.WIDEN else x.convert(register_dtype(dtype))


def to_memory(x: Var, dtype: ir.DType) -> Var:
    return halves.NARROW[dtype](x) if dtype in halves.NARROW else x.convert(memory_dtype(dtype))


def rounded(x: Var, dtype: ir.DType) -> Var:
    return from_memory(to_memory(x, dtype), dtype) if dtype in (ir.F16, ir.BF16) else x


def _extreme(name: str) -> Callable[[Var, Var], Var]:
    def combine(a: Var, b: Var) -> Var:
        if a.dtype == ir.BOOL:
            return a | b if name == "maximum" else a & b
        if b.block is None and b.value == b.value:
            a, b = b, a
        result: Var = getattr(a.builder, name)(a, b)
        can_be_nan = a.dtype.kind == "f" and (a.block is not None or a.value != a.value)
        return a.builder.select(a.differs(a), a, result) if can_be_nan else result

    return combine


def _shift(op: str) -> Callable[[Var, Var], Var]:
    def shift(x: Var, count: Var) -> Var:
        b, most = x.builder, 8 * x.dtype.itemsize - 1
        if count.block is None:
            return b.apply(op, x, min(max(count.value, 0), most))
        return b.apply(op, x, b.minimum(b.maximum(count, 0), most))

    return shift


def _floor_mod(a: Var, b: Var) -> Var:
    return FUNCTIONS["floor_mod"](a, b) if a.dtype.kind == "f" else a.builder.floor_divide(a, b)[1]


def _random_bits(position: Var, key: Var, stream: Var) -> Var:
    select = position.builder.select
    words = [word.convert(ir.U32) for word in philox_words(position, key, stream)]
    odd, upper = ((position.convert(ir.U32) & bit).differs(0) for bit in (1, 2))
    return select(upper, select(odd, words[3], words[2]), select(odd, words[1], words[0]))


COMBINERS: dict[str, Callable[[Var, Var], Var]] = {
    "add": lambda a, b: a + b,
    "mul": lambda a, b: a * b,
    "maximum": _extreme("maximum"),
    "minimum": _extreme("minimum"),
}
# The primitives that are not one instruction of the same name.
_COMPOSED: dict[str, Callable[..., Var]] = {
    **FUNCTIONS,
    **COMBINERS,
    "abs": lambda x: x if x.dtype.kind == "u" else abs(x),
    "floor_div": lambda a, b: a.builder.floor_divide(a, b)[0],
    "floor_mod": _floor_mod,
    "shift_left": _shift("shift_left"),
    "shift_right": _shift("shift_right"),
    "random_bits": _random_bits,
    "select": lambda condition, a, b: a.builder.select(condition, a, b),
}


def _convert(x: Var, dtype: ir.DType) -> Var:
    if x.dtype.kind == "f" and dtype in ir.INTEGERS and dtype.itemsize < 4:
        x = x.convert(ir.I32)
    return x.convert(register_dtype(dtype))


def apply(node: Node, operands: list[Var]) -> Var:
    """An elementwise node's result."""
    name, dtype = node.primitive.name, node.result.dtype
    if name == "bitcast":
        bits = to_memory(operands[0], node.operands[0].dtype)
        return from_memory(bits.bitcast(memory_dtype(dtype)), dtype)
    if name == "convert":
        return rounded(_convert(operands[0], dtype), dtype)
    if name in _COMPOSED:
        return rounded(_COMPOSED[name](*operands), dtype)
    return rounded(operands[0].builder.apply(name, *operands), dtype)
