"""An exported library for GPUs: it answers its own requests, by calling NVIDIA's driver.

Its interface is the CPU's. Arrays, the workspace and the variables are device memory, and the
block of variables holds all the weights, which `reset` puts there.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from graphc import ir
from graphc.backends.cpu import frame as layout
from graphc.backends.cpu.standalone.call import Call
from graphc.backends.cpu.standalone.interface import CONTEXT, Interface
from graphc.backends.cpu.standalone.signature import Status
from graphc.backends.llvm import Data
from graphc.backends.ptx.program import Request, Requests
from graphc.backends.ptx.target import FREE_SHARED_BYTES, THREADS, VECTOR_BYTES
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Procedure, Var

# A library's first failure, and its status.
DRIVER_FAILURE = "INTERNAL", "a call to the CUDA driver failed; is a context current?"
_DRIVER_FAILED = int(Status.FIRST_CHECK)
# CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
_SHARED_LIMIT = 8
_NAME_BYTES = 32
# The frame's words that a library without threads and without Python has to spare.
_STREAM, _STATUS = layout.POOL, layout.FAIL


def _call_driver(b: Builder, name: str, *arguments: Var | int) -> None:
    b.leave_if(b.call(name, ir.I32, *arguments).differs(0), _DRIVER_FAILED)


class CudaInterface(Interface):
    members = CONTEXT | {
        "workspace": ("void *", "Device memory of any alignment, for one stream at a time."),
        "pool": ("{}_pool *", "Unused."),
        "variables": ("void *", "{}_variables_bytes() of device memory, filled by {}_reset()."),
        "stream": ("void *", "A CUstream of the current context, or NULL for the default one."),
    }

    def _read_context(self, b: Builder) -> dict[str, Var]:
        """Calls take the stream in the pool's place."""
        context = super()._read_context(b)
        return context | {"pool": context["stream"]}

    def _reset(self, b: Builder, context: dict[str, Var]) -> None:
        size, stream = self.blocks.weights_bytes, context["stream"]
        on_device, on_host = context["variables"], context["weights"]
        _call_driver(b, "cuMemcpyHtoDAsync_v2", on_device, on_host, size, stream)
        _call_driver(b, "cuStreamSynchronize", stream)


@dataclass
class CudaCall(Call):
    requests: Requests
    ptx: str

    def data(self) -> list[Data]:
        kernels = self.requests.kernels
        names = b"".join(name.encode().ljust(_NAME_BYTES, b"\0") for name, _, _ in kernels)
        return [
            *super().data(),
            Data("ptx", self.ptx.encode() + b"\0"),
            Data("kernel_names", names),
            Data("shared_bytes", np.array([size for _, _, size in kernels], "<i4").tobytes()),
            # The loaded module's handle, then each kernel's.
            Data("handles", b"", 8 + 8 * len(kernels), writable=True),
        ]

    def procedures(self) -> list[Procedure]:
        own = self._find_kernel(), self._launch(), self._fetch(), self._answer()
        return [*own, *super().procedures()]

    def _pool(self, given: dict[str, Var]) -> Var:
        return given["pool"].builder.constant(0, POINTER)

    def _frame(self, b: Builder, workspace: Var, given: dict[str, Var]) -> Var:
        signature = self.signature
        for name in ("variables", *(x.name for x in (*signature.inputs, *signature.outputs))):
            misalignment = given[name].bitcast(ir.I64) & (VECTOR_BYTES - 1)
            b.leave_if(misalignment.differs(0), Status.BAD_ARGUMENT)
        return b.local(self.program.frame.size)

    def _run(self, b: Builder, frame: Var) -> Var:
        """Only a program that checks data waits for its kernels, to know its status."""
        requests = self.requests
        if requests.failure_bytes:
            record, zero = self._record(b, frame), b.constant(0, ir.U8)
            stream = b.load(frame, POINTER, _STREAM)
            _call_driver(b, "cuMemsetD8Async", record, zero, requests.failure_bytes, stream)
        status = b.call("run", ir.I64, frame)
        if requests.failure_bytes:
            b.leave_if(b.call("fetch", ir.I32, frame, 0).differs(Status.OK), _DRIVER_FAILED)
            failed = b.load(frame, ir.I64, requests.failure)
            status = b.select(failed.equals(layout.SUCCESS), status, failed)
        with b.when(status.equals(layout.RAISED)):
            b.leave(b.load(frame, ir.I64, _STATUS).convert(ir.I32))
        return status

    def _copy_out(self, b: Builder, frame: Var, destination: Var, source: Var, size: Var) -> None:
        with b.when(size > 0):
            stream = b.load(frame, POINTER, _STREAM)
            _call_driver(b, "cuMemcpyDtoDAsync_v2", destination, source, size, stream)

    def _record(self, b: Builder, frame: Var) -> Var:
        return b.address(b.load(frame, POINTER, layout.ARENA), ir.U8, self.requests.failure_offset)

    def _answer(self) -> Procedure:
        b = Builder("graphc_call_host", {"frame": POINTER, "number": ir.I64}, ir.I64, straight=True)
        frame, number = b.parameters
        # The workspace was divided beforehand, so nothing in it can grow.
        refusal = b.select(number.equals(Request.GROW), b.index(Status.CAPACITY_TOO_SMALL), 0)
        b.store(frame, _STATUS, refusal)
        with b.when(number.equals(Request.LAUNCH)):
            b.store(frame, _STATUS, b.call("launch", ir.I32, frame).convert(ir.I64))
        with b.when(number.equals(Request.FETCH)):
            size = b.load(frame, ir.I64, self.requests.words + 1)
            b.store(frame, _STATUS, b.call("fetch", ir.I32, frame, size).convert(ir.I64))
        b.leave(b.load(frame, ir.I64, _STATUS))
        return b.procedure

    def _fetch(self) -> Procedure:
        b = Builder("fetch", {"frame": POINTER, "size": ir.I64}, ir.I32, straight=True)
        (frame, size), requests = b.parameters, self.requests
        stream, word = b.load(frame, POINTER, _STREAM), b.address(frame, ir.I64, requests.words)
        with b.when(size > 0):
            _call_driver(b, "cuMemcpyDtoHAsync_v2", word, b.load(word, POINTER), size, stream)
        if requests.failure_bytes:
            copy, record = b.address(frame, ir.I64, requests.failure), self._record(b, frame)
            _call_driver(b, "cuMemcpyDtoHAsync_v2", copy, record, requests.failure_bytes, stream)
        _call_driver(b, "cuStreamSynchronize", stream)
        b.leave(Status.OK)
        return b.procedure

    def _find_kernel(self) -> Procedure:
        """The module is loaded once for all contexts. Threads that race to load it keep one copy."""
        b = Builder("find_kernel", {"function": POINTER, "number": ir.I64}, ir.I32, straight=True)
        function, number = b.parameters[0], b.symbol(b.parameters[1])
        module, found = b.global_address("handles"), b.local()
        kernel = b.address(module, ir.I64, 1 + number)

        def handle(slot: Var) -> Var:
            return b.atomic("load", slot)

        def publish(slot: Var) -> Var:
            return b.atomic("compare_exchange", slot, 0, b.load(found, ir.I64))

        with b.when(handle(module).equals(0)):
            no_options = [b.constant(0, POINTER), b.constant(0, POINTER), b.constant(0, ir.I32)]
            _call_driver(b, "cuLibraryLoadData", found, b.global_address("ptx"), *no_options * 2)
            with b.when(publish(module).differs(0)):
                _call_driver(b, "cuLibraryUnload", b.load(found, ir.I64))
        with b.when(handle(kernel).equals(0)):
            name = b.address(b.global_address("kernel_names"), ir.U8, number * _NAME_BYTES)
            _call_driver(b, "cuLibraryGetKernel", found, handle(module), name)
            publish(kernel)
        _call_driver(b, "cuKernelGetFunction", function, handle(kernel))
        b.leave(Status.OK)
        return b.procedure

    def _launch(self) -> Procedure:
        b = Builder("launch", {"frame": POINTER}, ir.I32, straight=True)
        (frame,), words = b.parameters, self.requests.words
        number, blocks = (b.load(frame, ir.I64, words + at) for at in (0, 1))
        _call_driver(b, "find_kernel", found := b.local(), number)
        function = b.load(found, POINTER)
        shared = b.load(b.global_address("shared_bytes"), ir.I32, b.symbol(number))
        with b.when(shared > FREE_SHARED_BYTES):
            limit = b.constant(_SHARED_LIMIT, ir.I32)
            _call_driver(b, "cuFuncSetAttribute", function, limit, shared)
        most = max((count for _, count, _ in self.requests.kernels), default=1)
        arguments = b.local(most)
        for at in b.loop(0, most):
            b.store(arguments, at, b.address(frame, ir.I64, words + 2 + at))
        shape = [blocks.convert(ir.I32), *(b.constant(n, ir.I32) for n in (1, 1, THREADS, 1, 1))]
        stream, null = b.load(frame, POINTER, _STREAM), b.constant(0, POINTER)
        _call_driver(b, "cuLaunchKernel", function, *shape, shared, stream, arguments, null)
        b.leave(Status.OK)
        return b.procedure
