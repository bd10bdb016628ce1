"""Loop IR to LLVM IR, assembly and object code for a CPU."""

from __future__ import annotations

import functools
import threading
from collections.abc import Sequence
from typing import Any

import llvmlite.binding as llvm

from graphc.backends.llvm import Module
from graphc.ir.loops import Instruction, Procedure, Var
from graphc.ir.target import Target

# A target machine keeps state while it generates code.
_generating = threading.Lock()


class _X86(Module):
    FLUSH_DENORMALS = 0x8040  # MXCSR's flush-to-zero and denormals-are-zero bits

    def op_pause(self, item: Instruction) -> str:
        return self.call("void", "llvm.x86.sse2.pause")

    def op_get_float_mode(self, item: Instruction, room: Var) -> str:
        self.line(self.call("void", "llvm.x86.sse.stmxcsr", self.typed(room)))
        return f"zext i32 {self.temporary(f'load i32, {self.typed(room)}')} to i64"

    def op_set_float_mode(self, item: Instruction, room: Var, mode: Var) -> str:
        flushed = self.temporary(f"or {self.typed(mode)}, {self.FLUSH_DENORMALS * item.attribute}")
        self.line(f"store i64 {flushed}, {self.typed(room)}")
        return self.call("void", "llvm.x86.sse.ldmxcsr", self.typed(room))


class _AArch64(Module):
    FLUSH_DENORMALS = 1 << 24  # FPCR's flush-to-zero bit

    def op_pause(self, item: Instruction) -> str:
        return self.call("void", "llvm.aarch64.hint", "i32 1")

    def op_get_float_mode(self, item: Instruction, room: Var) -> str:
        return self.call("i64", "llvm.aarch64.get.fpcr")

    def op_set_float_mode(self, item: Instruction, room: Var, mode: Var) -> str:
        flushed = self.temporary(f"or {self.typed(mode)}, {self.FLUSH_DENORMALS * item.attribute}")
        return self.call("void", "llvm.aarch64.set.fpcr", f"i64 {flushed}")


_MODULES = {"x86_64": _X86, "aarch64": _AArch64, "arm64": _AArch64}


def to_llvm(procedures: Sequence[Procedure], target: Target) -> str:
    architecture = target.triple.split("-")[0]
    if architecture not in _MODULES:
        raise NotImplementedError(
            f"graphc generates code for x86-64 and AArch64, not {architecture}"
        )
    # Without these, LLVM splits 512-bit vectors in two on the CPUs that it tunes for 256.
    bits = 8 * target.vector_bytes
    attributes = f'"prefer-vector-width"="{bits}" "min-legal-vector-width"="{bits}"'
    return f'target triple = "{target.triple}"\n{_MODULES[architecture](procedures, attributes)}'


@functools.cache
def _machine(triple: str, cpu: str, features: str) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu, features, opt=2, reloc="pic", codemodel="small"
    )


def _generate(text: str, target: Target, emit: str) -> Any:
    """Only LLVM's code generator runs: the builder has done what its optimiser would."""
    with (
        _generating,
        llvm.create_context() as context,
        llvm.parse_assembly(text, context) as module,
    ):
        module.verify()
        machine = _machine(target.triple, target.cpu, target.features)
        module.data_layout = str(machine.target_data)
        return getattr(machine, emit)(module)


def to_object(text: str, target: Target) -> bytes:
    return bytes(_generate(text, target, "emit_object"))


def to_assembly(text: str, target: Target) -> str:
    return str(_generate(text, target, "emit_assembly"))
