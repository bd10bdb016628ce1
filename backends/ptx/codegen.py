"""Loop IR to LLVM IR and PTX."""

from __future__ import annotations

from collections.abc import Sequence

from graphc import ir
from graphc.backends.cpu.codegen import to_assembly
from graphc.backends.llvm import Module
from graphc.backends.ptx.block import BlockBuilder
from graphc.backends.ptx.target import THREADS, VECTOR_BYTES
from graphc.ir.loops import Instruction, Procedure, Var
from graphc.ir.target import Target

_GLOBAL, _SHARED = "ptr addrspace(1)", "ptr addrspace(3)"
_SHARED_MEMORY = f"@shared = external addrspace(3) global [0 x i8], align {VECTOR_BYTES}"
_FLUSH_DENORMALS = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"'
# For each type of factors: the intrinsic, and the type that it gives a register of them.
_MMA = {
    ir.F16: ("m16n8k16.row.col.f32.f32", "<2 x half>"),
    ir.BF16: ("m16n8k16.row.col.bf16", "i32"),
    ir.F32: ("m16n8k8.row.col.tf32", "i32"),
}


class _Nvptx(Module):
    """What a `BlockBuilder` has built is a kernel."""

    def _procedure(self, procedure: Procedure) -> None:
        start = len(self.lines)
        super()._procedure(procedure)
        if isinstance(b := procedure.body.parameters[0].builder, BlockBuilder):
            bounds = f'"nvvm.reqntid"="{THREADS}" "nvvm.minctasm"="{b.resident_blocks}"'
            signature = self.lines[start].removeprefix("define ").removesuffix("{")
            self.lines[start] = f"define ptx_kernel {signature}{bounds} {{"

    def _aligned(self, access: str, pointer: Var, x: Var) -> str:
        b, size = pointer.builder, x.dtype.itemsize
        known = b.alignments.get(pointer, 1) if isinstance(b, BlockBuilder) else 1
        return f"{access.rpartition(' ')[0]} {max(size, min(known, size * x.lanes))}"

    def op_load(self, item: Instruction, pointer: Var, mask: Var | None = None) -> str:
        text = super().op_load(item, pointer, mask)
        return text if mask else self._aligned(text, pointer, item.results[0])

    def op_store(self, item: Instruction, pointer: Var, x: Var, mask: Var | None = None) -> str:
        text = super().op_store(item, pointer, x, mask)
        return text if mask else self._aligned(text, pointer, x)

    def call(self, returns: str, callee: str, *arguments: str) -> str:
        if callee.startswith("llvm.nvvm."):  # Their pointers' types have two words.
            types = ", ".join(x.rpartition(" ")[0] for x in arguments)
            self._declarations.setdefault(callee, f"declare {returns} @{callee}({types})")
        return super().call(returns, callee, *arguments)

    def _special_register(self, name: str) -> str:
        number = self.temporary(self.call("i32", f"llvm.nvvm.read.ptx.sreg.{name}.x"))
        return f"zext i32 {number} to i64"

    def op_thread(self, item: Instruction) -> str:
        return self._special_register("tid")

    def op_block(self, item: Instruction) -> str:
        return self._special_register("ctaid")

    def op_shared(self, item: Instruction) -> str:
        self._declarations["shared"] = _SHARED_MEMORY
        return f"addrspacecast {_SHARED} @shared to ptr"

    def op_barrier(self, item: Instruction) -> str:
        return self.call("void", "llvm.nvvm.barrier.cta.sync.aligned.all", "i32 0")

    def op_exchange(self, item: Instruction, x: Var, source: Var) -> str:
        operands = "i32 -1", self.typed(x), self.typed(source), "i32 31"
        return self.call("i32", "llvm.nvvm.shfl.sync.idx.i32", *operands)

    def _within(self, space: str, pointer: Var) -> str:
        return f"{space} " + self.temporary(f"addrspacecast {self.typed(pointer)} to {space}")

    def op_copy_async(self, item: Instruction, destination: Var, source: Var, taken: Var) -> str:
        # Only whole vectors may go past the first-level cache.
        caching = "cg" if item.attribute == VECTOR_BYTES else "ca"
        name = f"llvm.nvvm.cp.async.{caching}.shared.global.{item.attribute}.s"
        pointers = self._within(_SHARED, destination), self._within(_GLOBAL, source)
        return self.call("void", name, *pointers, self.typed(taken))

    def op_commit(self, item: Instruction) -> str:
        return self.call("void", "llvm.nvvm.cp.async.commit.group")

    def op_await(self, item: Instruction) -> str:
        return self.call("void", "llvm.nvvm.cp.async.wait.group", f"i32 {item.attribute}")

    def _four_results(self, item: Instruction, scalar: str, name: str, *arguments: str) -> str:
        """Call an intrinsic that gives a struct, and make a vector of that."""
        struct, vector = "{" + ", ".join([scalar] * 4) + "}", f"<4 x {scalar}>"
        results, text = self.temporary(self.call(struct, name, *arguments)), ""
        for at in range(4):
            before = self.temporary(text) if text else "poison"
            x = self.temporary(f"extractvalue {struct} {results}, {at}")
            text = f"insertelement {vector} {before}, {scalar} {x}, i32 {at}"
        return text

    def op_load_matrices(self, item: Instruction, row: Var) -> str:
        name = f"llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4{'.trans' * item.attribute}.b16.p3"
        return self._four_results(item, "i32", name, self._within(_SHARED, row))

    def op_to_tf32(self, item: Instruction, x: Var) -> str:
        return self.call("i32", "llvm.nvvm.f2tf32.rna", self.typed(x))

    def op_mma(self, item: Instruction, *operands: Var) -> str:
        *factors, total = operands
        name, register = _MMA[item.attribute]
        arguments = [
            f"{register} " + self.temporary(f"bitcast {self.typed(x)} to {register}")
            for x in factors
        ]
        arguments += [
            "float " + self.temporary(f"extractelement {self.typed(total)}, i32 {at}")
            for at in range(4)
        ]
        return self._four_results(item, "float", f"llvm.nvvm.mma.{name}", *arguments)


def to_llvm(procedures: Sequence[Procedure], target: Target) -> str:
    return f'target triple = "{target.triple}"\n{_Nvptx(procedures, _FLUSH_DENORMALS)}'


def to_ptx(text: str, target: Target) -> str:
    return to_assembly(text, target)
