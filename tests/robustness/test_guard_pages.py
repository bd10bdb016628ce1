"""Generated code stays inside its operands: each lies against a page that cannot be touched."""

import ctypes
import itertools
import math
import mmap
import os

import numpy as np
import pytest

from graphc import ir
from graphc.runtime import buffers, executable, support
from tests.backend import native
from tests.backend.eager_schedules import shrink_thresholds
from tests.backend.test_random_programs import ISAS
from tests.ir.random_programs import assert_close, random_program
from tests.robustness.children import assert_survives, in_child

SEEDS = int(os.environ.get("GRAPHC_TEST_SEEDS", "24"))


def fenced(shape, dtype, at_end, alignment=1):
    size, page = math.prod(shape) * dtype.itemsize, mmap.PAGESIZE
    room = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for fence in (0, page + room):
        assert not support.libc.mprotect(ctypes.c_void_p(buffers.address(memory) + fence), page, 0)
    start = (room - size) // alignment * alignment if at_end else 0
    return np.ndarray(shape, dtype, memory, page + start)


def run_fenced(seed, isa, at_end):
    def copy(array):
        out = fenced(array.shape, array.dtype, at_end)
        out[...] = array
        return out

    def empty(shape, dtype):
        return fenced(shape, dtype, at_end, buffers.ALIGNMENT)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAPHC_ISA", isa)
        patch.setattr(native, "aligned_copy", copy)
        patch.setattr(executable, "as_constant", copy)
        patch.setattr(executable, "aligned_empty", empty)
        if seed % 3 == 0:
            shrink_thresholds(patch)
        function, arguments = random_program(seed)
        expected = ir.interpret(function, *arguments)
        assert_close(native.run_native(function, *arguments, threads=1 + seed % 2), expected)


def run_all():
    for seed, isa in zip(range(SEEDS), itertools.cycle(np.repeat(ISAS, 4).tolist())):
        os.write(1, b"%d " % seed)
        run_fenced(seed, isa, at_end=True)
        run_fenced(seed, isa, at_end=False)


def read_past_the_end():
    ctypes.string_at(buffers.address(fenced((5,), ir.U8, at_end=True)), 6)


def test_the_fence_works():
    assert "Segmentation fault" in in_child(read_past_the_end).stderr


def test_random_programs():
    assert_survives(run_all, seconds=300 + SEEDS)
