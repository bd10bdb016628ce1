"""The end of the pipeline for GPUs: kernels as PTX, and host code that launches them."""

from __future__ import annotations

from typing import Any

from graphc import compiler, ir, trail
from graphc.backends.cpu.frame import Frame
from graphc.backends.cpu.host import host_target
from graphc.backends.ptx import codegen
from graphc.backends.ptx.entry import entry
from graphc.backends.ptx.program import GpuProgram, Requests, lower_to_loops
from graphc.backends.ptx.target import GpuTarget, gpu_target
from graphc.ir import loops, sizes
from graphc.passes.split_devices import Part, Placement, split_devices
from graphc.runtime import cache
from graphc.runtime.cuda.devices import device_numbered
from graphc.runtime.cuda.executable import GpuExecutable
from graphc.runtime.cuda.launcher import GpuCode
from graphc.runtime.cuda.memory import gpu_at
from graphc.runtime.executable import Executable
from graphc.runtime.strings import encode_constants


def generate_ptx(program: GpuProgram, target: GpuTarget) -> str:
    trail.reached("kernels", lambda: loops.to_text(program.device_procedures))
    text = codegen.to_llvm(program.device_procedures, target)
    trail.reached("nvvm", lambda: text)
    ptx = codegen.to_ptx(text, target)
    trail.reached("ptx", lambda: ptx)
    return ptx


def code_text(function: ir.Function, target: GpuTarget, stage: str) -> str:
    """A stage after the passes. The last two are the kernels alone, and "asm" is PTX."""
    program = lower_to_loops(function, target)
    if stage == "loops":
        return loops.to_text([*program.device_procedures, *program.procedures])
    text = codegen.to_llvm(program.device_procedures, target)
    return text if stage == "llvm" else codegen.to_ptx(text, target)


def compile_function(function: ir.Function, placement: Placement) -> GpuExecutable:
    parameters, updated = list(function.parameters), list(function.updated)
    shapes = [x.shape for x in parameters]
    parts = split_devices(function, placement)
    return GpuExecutable(parameters, shapes, updated, [(x, _compile_part(x)) for x in parts])


def _compile_part(part: Part) -> GpuCode:
    function, target, host = part.function, gpu_target(), host_target(threads=1)
    parameters, outputs = ([x.type for x in xs] for xs in (function.parameters, function.outputs))
    compiler.optimize(function, target)
    outputs = compiler.seen_from_outside(outputs, function)
    shapes = tuple(x.shape for x in parameters + outputs)
    symbols = sizes.in_order(sizes.symbols_in(shapes))
    # The text names symbols in its own order, and the frame's words for them are kept in this one.
    sized = [sizes.show(n, lambda x: f"s{symbols.index(x)}") for shape in shapes for n in shape]
    key = cache.key_of(function, target, host, sized)
    strings = encode_constants(function)

    def generate() -> tuple[bytes, list[Any]]:
        program = lower_to_loops(function, target)
        ptx = generate_ptx(program, target)
        code = compiler.generate_code([*program.procedures, entry()], host)
        words = [program.symbols[symbol] for symbol in symbols]
        return code, [ptx, vars(program.frame), vars(program.requests), words]

    code, (ptx, frame, requests, words) = cache.cached(
        None if trail.wants_code() else key, generate
    )
    run = Executable(code, Frame(**frame), function, parameters, outputs, strings, 1)
    gpu = gpu_at(device_numbered(part.device).ordinal)
    return GpuCode(run, ptx, Requests(**requests), dict(zip(symbols, words, strict=True)), gpu)
