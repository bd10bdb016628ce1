"""The emulator finds the faults that it is there to find."""

import numpy as np
import pytest

from graphc import ir
from graphc.backends.ptx import codegen
from graphc.backends.ptx.block import BlockBuilder
from graphc.backends.ptx.target import THREADS, gpu_target
from graphc.ir.loops import POINTER
from graphc.passes.lower.elements import Place
from graphc.runtime.cuda.memory import gpu_at, to_device
from tests.gpu import emulator


def reverse(b, data, fault):
    """Through shared memory, with one mistake or none."""
    board, source = b.shared_tensor(ir.F32, THREADS), Place(data, (THREADS,))
    b.start_copy(b.address(board.pointer, ir.F32, b.thread), source, ir.F32, b.thread, None)
    b.emit("commit", None, 1)
    b.emit("await", None, 1, attribute=int(fault == "still being copied"))
    if fault != "race":
        b.barrier()
    mirrored = THREADS - 1 - b.thread + (fault == "outside shared memory")
    x = board.load(ir.F32, (mirrored,), None)
    b.store(data, b.thread + (fault == "not in an allocation"), x)
    if fault == "reach a barrier":
        with b.when(b.index(b.thread) < 32):
            b.barrier()
    if fault == "not aligned":
        b.alignments[shifted := b.address(data, ir.F32, 1)] = 16
        b.store(shifted, b.lane(4), x)


def run(fault, backward):
    b = BlockBuilder("kernel", {"data": POINTER})
    b.alignments[b.parameters[0]] = 16
    reverse(b, b.parameters[0], fault)
    module = emulator.Module(codegen.to_llvm([b.procedure], gpu_target()))
    data = to_device(np.arange(THREADS, dtype=np.float32), gpu_at(0))
    module.launch("kernel", 1, b.shared_bytes, [data.address], 0, backward)
    return np.asarray(data)


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize(
    "fault",
    [
        "race",
        "still being copied",
        "reach a barrier",
        "outside shared memory",
        "not in an allocation",
        "not aligned",
    ],
)
def test_a_fault_is_found_and_leaves_no_trace(install, fault, backward):
    install()
    with pytest.raises(emulator.KernelFault, match=fault):
        run(fault, backward)
    np.testing.assert_array_equal(run(None, backward), np.arange(THREADS)[::-1])
