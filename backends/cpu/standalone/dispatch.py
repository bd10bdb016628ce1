"""Which of x86-64's levels this CPU runs: 0 for v4 (AVX-512), 1 for v3 (AVX2), or else 2."""

from __future__ import annotations

from graphc import ir
from graphc.backends.llvm import Data
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import Procedure, Var

_EAX, _EBX, _ECX = range(3)


def _bits(*positions: int) -> int:
    return sum(1 << position for position in positions)


# A CPUID leaf, a register, and the bits that must be set there.
_V3 = [
    # SSE3, SSSE3, FMA, CMPXCHG16B, SSE4.1, SSE4.2, MOVBE, POPCNT, XSAVE, OSXSAVE, AVX, F16C
    (1, _ECX, _bits(0, 9, 12, 13, 19, 20, 22, 23, 26, 27, 28, 29)),
    (7, _EBX, _bits(3, 5, 8)),  # BMI1, AVX2, BMI2
    (0x80000001, _ECX, _bits(0, 5)),  # LAHF, LZCNT
]
_V4 = [(7, _EBX, _bits(16, 17, 28, 30, 31))]  # AVX-512 F, DQ, CD, BW, VL
_YMM_SAVED, _ZMM_SAVED = _bits(1, 2), _bits(5, 6, 7)

# The level plus one, once it is known: asking the CPU takes microseconds in a virtual machine.
DATA = [Data("known_level", b"", zeros=8, writable=True)]


def _detect() -> Procedure:
    b = Builder("detect_level", {}, ir.I64, straight=True)

    def cpuid(leaf: int, register: int) -> Var:
        return b.emit("cpuid", ir.U32, 1, b.constant(leaf, ir.U32), attribute=register)

    def require(found: Var, bits: int, otherwise: int) -> None:
        b.leave_if((found & bits).differs(bits), otherwise)

    b.leave_if(cpuid(0, _EAX) < 7, 2)
    for features, saved, lower in [(_V3, _YMM_SAVED, 2), (_V4, _ZMM_SAVED, 1)]:
        for leaf, register, bits in features:
            require(cpuid(leaf, register), bits, lower)
        require(b.emit("saved_registers", ir.U32, 1), saved, lower)
    b.leave(0)
    return b.procedure


def procedures() -> list[Procedure]:
    b = Builder("level", {}, ir.I64, straight=True)
    word = b.global_address("known_level")
    known = b.atomic("load", word)
    with b.when(known.differs(0)):
        b.leave(known - 1)
    found = b.call("detect_level", ir.I64)
    b.atomic("xchg", word, found + 1)
    b.leave(found)
    return [_detect(), b.procedure]
