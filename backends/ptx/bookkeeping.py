"""The two kernels that `run` needs beside a function's own: one that copies, and one that checks."""

from __future__ import annotations

from collections.abc import Sequence

from graphc import ir
from graphc.backends.ptx.block import BlockBuilder
from graphc.backends.ptx.target import VECTOR_BYTES
from graphc.ir import Size, Symbol, sizes
from graphc.passes.lower.elements import Place


def copy_bytes(b: BlockBuilder, places: list[Place], length: Symbol) -> Size:
    source, destination = (x.pointer for x in places[:2])
    misaligned = (source.bitcast(ir.I64) | destination.bitcast(ir.I64)) & (VECTOR_BYTES - 1)
    vectors = sizes.ceil_div(length, VECTOR_BYTES)
    for (vector,) in b.each_thread([vectors]):
        start = vector * VECTOR_BYTES
        with b.when(misaligned.equals(0) & (b.index(start + VECTOR_BYTES) <= b.index(length))):
            b.alignments.update(dict.fromkeys([source, destination], VECTOR_BYTES))
            words = vector * 4 + b.lane(4)
            b.store(destination, words, b.load(source, ir.U32, words))
        with b.otherwise():
            for at in b.loop(start, sizes.minimum(start + VECTOR_BYTES, length)):
                b.store(destination, at, b.load(source, ir.U8, at))
    return b.blocks_for(vectors)


def check_condition(
    b: BlockBuilder, places: list[Place], are_given: Sequence[bool], numbers: Sequence[Symbol]
) -> Size:
    """Each detail is in memory, or is given among `numbers`, after the status to fail with."""
    condition, *stored, record = (x.pointer for x in places)
    status, *given = map(b.index, numbers)
    with b.when(b.index(b.thread).equals(0) & b.load(condition, ir.U8).equals(0)):
        details = [given.pop(0) if x else b.load(stored.pop(0), ir.I64) for x in are_given]
        for at, word in enumerate([status, *details]):
            b.store(record, at, word)
    return 1
