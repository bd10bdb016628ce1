"""Loop IR to LLVM IR, assembly and object code for a CPU."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from graphc.backends.llvm import Data, Module
from graphc.ir.loops import Instruction, Procedure, Var
from graphc.ir.target import Target

# Held while LLVM is at work. A fork waits for it, or its child could not compile.
using_llvm = threading.Lock()
os.register_at_fork(
    before=using_llvm.acquire, after_in_parent=using_llvm.release, after_in_child=using_llvm.release
)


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

    def op_dot_words(self, item: Instruction, total: Var, *words: Var) -> str:
        name, element, count = {
            "int8": ("avx512.vpdpbusd", "i8", 4),
            "bfloat16": ("avx512bf16.dpbf16ps", "bfloat", 2),
        }[item.attribute]
        narrow = f"<{count * total.lanes} x {element}>"
        factors = [
            f"{narrow} {self.temporary(f'bitcast {self.typed(x)} to {narrow}')}" for x in words
        ]
        returns = self.typed(total).partition("> ")[0] + ">"
        return self.call(
            returns, f"llvm.x86.{name}.{32 * total.lanes}", self.typed(total), *factors
        )

    def op_cpuid(self, item: Instruction, leaf: Var) -> str:
        """The attribute picks one of EAX, EBX, ECX and EDX."""
        registers = "{i32, i32, i32, i32}"
        code = 'asm sideeffect "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"'
        found = self.temporary(f"call {registers} {code}({self.typed(leaf)}, i32 0)")
        return f"extractvalue {registers} {found}, {item.attribute}"

    def op_saved_registers(self, item: Instruction) -> str:
        """XCR0: a bit for each kind of register that the operating system preserves."""
        return 'call i32 asm sideeffect "xgetbv", "={ax},{cx},~{dx}"(i32 0)'


class _AArch64(Module):
    FLUSH_DENORMALS = 1 << 24  # FPCR's flush-to-zero bit

    def op_pause(self, item: Instruction) -> str:
        return self.call("void", "llvm.aarch64.hint", "i32 1")

    def op_get_float_mode(self, item: Instruction, room: Var) -> str:
        return self.call("i64", "llvm.aarch64.get.fpcr")

    def op_set_float_mode(self, item: Instruction, room: Var, mode: Var) -> str:
        flushed = self.temporary(f"or {self.typed(mode)}, {self.FLUSH_DENORMALS * item.attribute}")
        return self.call("void", "llvm.aarch64.set.fpcr", f"i64 {flushed}")


class _KeepsDenormals(Module):
    """For processors on which denormals cost nothing, or cannot be turned off."""

    def op_get_float_mode(self, item: Instruction, room: Var) -> str:
        return "add i64 0, 0"

    def op_set_float_mode(self, item: Instruction, room: Var, mode: Var) -> None:
        pass


class _WithoutRounding(Module):
    def float_intrinsic(self, item: Instruction, *operands: Var) -> str:
        if item.op in ("round", "floor", "ceil"):
            return self.round_by_adding(item.op, *operands)
        return super().float_intrinsic(item, *operands)


class _FirstX86(_WithoutRounding, _X86):
    pass


class _CortexM(_WithoutRounding, _KeepsDenormals):
    pass


# By CPU, or else by architecture.
_MODULES: dict[str, type[Module]] = {
    "x86-64": _FirstX86,
    "x86_64": _X86,
    "aarch64": _AArch64,
    "arm64": _AArch64,
    "thumbv7em": _CortexM,
    "wasm32": _KeepsDenormals,
}


def to_llvm(procedures: Sequence[Procedure], target: Target, data: Sequence[Data] = ()) -> str:
    architecture = target.triple.split("-")[0]
    if architecture not in _MODULES:
        raise NotImplementedError(f"graphc does not generate code for {architecture}")
    # Without these, LLVM splits 512-bit vectors in two on the CPUs that it tunes for 256.
    bits = 8 * target.vector_bytes
    attributes = f'"prefer-vector-width"="{bits}" "min-legal-vector-width"="{bits}"'
    if architecture == "x86_64":
        # Tuning for one model costs a tenth of the time, and gains an out-of-order core nothing.
        attributes += ' "tune-cpu"="generic"'
    module = _MODULES.get(target.cpu, _MODULES[architecture])(procedures, attributes, data)
    return f'target triple = "{target.triple}"\n{module}'


@functools.cache
def _binding(triple: str) -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    if triple.split("-")[0] != llvm.get_process_triple().split("-")[0]:
        llvm.initialize_all_targets()  # This brings ten megabytes more of LLVM into memory.
        llvm.initialize_all_asmprinters()
    return llvm


@contextlib.contextmanager
def generating_for(target: Target) -> Iterator[None]:
    """Takes LLVM, and sets its options, which belong to the whole process.

    Its scheduler moves loads early. An x86 core does that by itself, and has too few registers:
    a full register tile then spills, at half the speed.
    """
    is_scheduled = target.triple.startswith(("aarch64", "arm64", "thumb"))
    with using_llvm:
        _binding(target.triple).set_option("graphc", f"-enable-misched={int(is_scheduled)}")
        try:
            yield
        finally:
            _binding(target.triple).set_option("graphc", "-enable-misched=1")


@contextlib.contextmanager
def parsed(text: str, target: Target) -> Iterator[tuple[Any, Any]]:
    """A target machine and a module that share nothing with any other.

    Only the machine's code generator is run: the builder has done what LLVM's optimiser would.
    """
    llvm, has_loader = _binding(target.triple), not target.triple.startswith(("wasm", "thumb"))
    with (
        llvm.Target.from_triple(target.triple).create_target_machine(
            target.cpu, target.features, 2, "pic" if has_loader else "static", "small"
        ) as machine,
        llvm.create_context() as context,
        llvm.parse_assembly(text, context) as module,
    ):
        module.verify()
        module.data_layout = str(machine.target_data)
        yield machine, module


def to_object(text: str, target: Target) -> bytes:
    with generating_for(target), parsed(text, target) as (machine, module):
        return bytes(machine.emit_object(module))


def to_assembly(text: str, target: Target) -> str:
    with generating_for(target), parsed(text, target) as (machine, module):
        return str(machine.emit_assembly(module))
