"""Generated code gives what the interpreter does."""

import dataclasses
import os

import llvmlite.binding as llvm
import pytest

from graphc import compiler, ir
from graphc.backends.cpu.codegen import to_assembly, to_llvm
from graphc.backends.cpu.host import host_target
from graphc.backends.cpu.program import lower_to_loops
from tests.backend.eager_schedules import shrink_thresholds
from tests.backend.native import run_native
from tests.ir.random_programs import assert_close, random_program

SEEDS = int(os.environ.get("GRAPHC_TEST_SEEDS", "150"))
FEATURES = {"avx512": "avx512bw", "avx2": "avx2", "sse4": "sse4.2"}
ISAS = [isa for isa, feature in FEATURES.items() if llvm.get_host_cpu_features().get(feature)] or [
    ""
]


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("seed", range(SEEDS))
def test_matches_the_interpreter(seed, isa, monkeypatch):
    monkeypatch.setenv("GRAPHC_ISA", isa)
    if seed % 3 == 0:
        shrink_thresholds(monkeypatch)
    function, arguments = random_program(seed + SEEDS * ISAS.index(isa))
    expected = ir.interpret(function, *arguments)
    assert_close(run_native(function, *arguments, threads=[2, 1, 3, 8][seed % 4]), expected)


@pytest.mark.parametrize("seed", range(40))
def test_passes_keep_the_meaning_and_the_text_round_trips(seed):
    function, arguments = random_program(seed)
    expected = ir.interpret(function, *arguments)
    compiler.optimize(function, host_target())
    assert_close(ir.interpret(function, *arguments), expected)
    if not any(node.primitive is ir.HOST_CALL for node in function.walk()):
        text = ir.to_text(function, full=True)
        assert ir.to_text(ir.parse(text), full=True) == text


def test_neon_code_is_generated():
    target = dataclasses.replace(
        host_target(), triple="aarch64-linux-gnu", cpu="generic", features="+neon",
        vector_bytes=16, vector_registers=32, cheap_masks=False,
    )  # fmt: skip
    matrix = ir.TensorType(ir.F32, (33, 33))
    function = ir.trace(lambda a, b: [ir.tanh(ir.matmul(a, b))], matrix, matrix)
    compiler.optimize(function, target)
    procedures = lower_to_loops(function, target).procedures
    procedures[-1].exported = True
    assert "fmla\tv" in to_assembly(to_llvm(procedures, target), target)
