"""One step of a product whose operands are 32-bit words of narrow numbers."""

from __future__ import annotations

from graphc import ir
from graphc.ir.loops import Var
from graphc.ir.target import Target


def add_word_products(target: Target, kind: str, total: Var, left: Var, right: Var) -> Var:
    b, lanes = total.builder, total.lanes
    if target.multiplies_words(kind) and 16 <= 4 * lanes <= target.vector_bytes:
        factors = (b.splat(x, lanes) for x in (left, right))
        return b.pure("dot_words", total.dtype, lanes, total, *factors, attribute=kind)
    if kind == "bfloat16":
        total = b.fma((left << 16).bitcast(ir.F32), (right << 16).bitcast(ir.F32), total)
        left, right = ((x & 0xFFFF0000).bitcast(ir.F32) for x in (left, right))
        return b.fma(left, right, total)
    for shift in range(0, 32, 8):
        signed = (right << (24 - shift)).bitcast(ir.I32) >> 24
        total += ((left >> shift) & 0xFF).bitcast(ir.I32) * signed
    return total
