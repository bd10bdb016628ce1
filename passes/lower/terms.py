"""A reduction's running total, and how one term goes into it. CPUs and GPUs share this."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from graphc import ir
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import Var
from graphc.ir.reductions import identity_of
from graphc.ir.target import Target
from graphc.passes.lower.arithmetic import COMBINERS, register_dtype
from graphc.passes.stage import Stage


def accumulator_of(stage: Stage) -> ir.DType:
    return register_dtype(stage.reduced_dtype)


def empty_total(b: Builder, stage: Stage, lanes: int) -> Var:
    dtype = accumulator_of(stage)
    return b.constant(identity_of(stage.combine, dtype), dtype, lanes)


def add_term(target: Target, stage: Stage, total: Var, factors: Sequence[Var]) -> Var:
    if stage.words is not None:
        return _add_word_products(target, stage.words, total, *factors)
    if len(factors) == 2 and total.dtype.kind == "f":
        return total.builder.fma(factors[0], factors[1], total)
    return COMBINERS[stage.combine](functools.reduce(Var.__mul__, factors), total)


def _add_word_products(target: Target, kind: str, total: Var, left: Var, right: Var) -> Var:
    """Each operand is a 32-bit word of narrow numbers."""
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
