"""The pipeline, from an IR function to code that runs."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from typing import Any

from graphc import ir, trail
from graphc.backends.cpu import timing
from graphc.backends.cpu.codegen import to_assembly, to_llvm, to_object
from graphc.backends.cpu.entry import entry
from graphc.backends.cpu.frame import Frame
from graphc.backends.cpu.host import host_target
from graphc.backends.cpu.program import lower_to_loops
from graphc.backends.cpu.workshop import Workshop
from graphc.backends.llvm import Data
from graphc.backends.ptx.target import GpuTarget, gpu_target
from graphc.ir import loops
from graphc.ir.target import Target
from graphc.passes.catalog import BUILT_IN, Pass
from graphc.passes.quantize import quantize
from graphc.passes.split_devices import Placement
from graphc.runtime import cache
from graphc.runtime.executable import Executable
from graphc.runtime.stock import MIN_NESTS, Stock
from graphc.runtime.strings import encode_constants

PIPELINE = [
    "dce",  # Differentiation leaves much that nothing asked for, and it must not be folded.
    "expand_complex",
    "simplify",
    "layout",
    "dce",  # The next two count each product's readers.
    "scales",
    "narrow",
    "bytes",
    "winograd",
    "widen",  # Those that Winograd has left.
    "simplify",  # Transforms the constant filters.
    "cse",
    "hoist",  # Packing is cheaper for what a loop does not change.
    "hoist_products",
    "dce",  # Packing counts each operand's users.
    "pack",  # After all folding, which would undo a constant's packed layout.
    "hoist",  # Now the packing itself.
    "cse",  # Products that share weights have each packed them.
    "dce",
    "fuse",
    "pads",
    "tile",
]
# What a GPU has in place of the passes that are made for a CPU's caches and registers.
GPU_SUBSTITUTES = {
    "winograd": ["sort", "scans"],
    "widen": [],
    "pack": [],
    "pads": [],
    "tile": ["rows"],
}

# `register_pass` adds to these.
PASSES = dict(BUILT_IN)
STAGES = ("ssa", "optimized", "loops", "llvm", "asm", "ptx")
# Tests turn this on.
verify_passes = False
_always_verified: set[str] = set()


def register_pass(name: str, run: Pass, before: str | None = None) -> None:
    """Add a pass of one's own, and run it ahead of the pipeline's first `before`, if that is given."""
    if not name.isidentifier() or name in (*PASSES, *STAGES, "graph"):
        raise ValueError(f"{name!r} is taken, or is not fit to name a pass")
    if before is not None:
        if before not in PIPELINE:
            raise ValueError(f"the pipeline has no pass {before!r}; it is {', '.join(PIPELINE)}")
        PIPELINE.insert(PIPELINE.index(before), name)
    PASSES[name] = run
    _always_verified.add(name)


def run_passes(
    function: ir.Function, target: Target, names: Iterable[str], verify: bool = False
) -> None:
    for name in names:
        PASSES[name](function, target)
        trail.reached(name, function)
        if verify or name in _always_verified:
            try:
                ir.verify(function)
            except ir.InvalidIRError as error:
                raise ir.InvalidIRError(f"after the pass {name!r}: {error}") from None


def optimize(function: ir.Function, target: Target) -> None:
    for node in function.walk() if target.is_gpu else ():
        if "words" in node.attributes:
            raise NotImplementedError(f"{node['words']} weights are for the CPU alone")
    substitutes = GPU_SUBSTITUTES if target.is_gpu else {}
    names = [x for name in PIPELINE for x in substitutes.get(name, [name])]
    trail.reached("ssa", function)
    run_passes(function, target, names, verify_passes)
    trail.reached("optimized", function)


def lower_precision(function: ir.Function, precision: str) -> None:
    """This changes what the function means, so it comes before all that compiles or checks it."""
    run_passes(function, host_target(), ["dce", "fold"], verify_passes)
    quantize(function, precision)


def generate_code(
    procedures: Sequence[loops.Procedure], target: Target, data: Sequence[Data] = ()
) -> bytes:
    trail.reached("loops", lambda: loops.to_text(procedures))
    text = to_llvm(procedures, target, data)
    trail.reached("llvm", lambda: text)
    code = to_object(text, target)
    trail.reached("asm", lambda: to_assembly(text, target))
    return code


def stage_text(
    function: ir.Function, stage: str, threads: int = 0, full: bool = False, on_gpu: bool = False
) -> str:
    """The text of one of `STAGES`. Passes work in place, so this uses `function` up."""
    on_gpu |= stage == "ptx"
    target = gpu_target() if on_gpu else host_target(threads)
    if stage != "ssa":
        optimize(function, target)
    if stage in ("ssa", "optimized"):
        return ir.to_text(function, full)
    encode_constants(function)
    if isinstance(target, GpuTarget):
        from graphc import gpu_compiler

        return gpu_compiler.code_text(function, target, stage)
    procedures = lower_to_loops(function, target).procedures
    if stage == "loops":
        return loops.to_text(procedures)
    procedures[-1].exported = True
    text = to_llvm(procedures, target)
    return text if stage == "llvm" else to_assembly(text, target)


def seen_from_outside(
    declared: Sequence[ir.TensorType], optimized: ir.Function
) -> list[ir.TensorType]:
    """The outputs' types. A complex one has become real, with one more axis and the same bytes."""
    return [
        ir.TensorType(old.dtype, new.shape[: len(old.shape)])
        for old, new in zip(declared, optimized.outputs, strict=True)
    ]


def _generate(
    function: ir.Function,
    target: Target,
    timed: bool,
    feeds: Sequence[ir.TensorType],
    outputs: Sequence[ir.TensorType],
) -> tuple[Frame, list[bytes]]:
    """A small function is one object. A large one's kernels are made in parallel, and shared."""
    nests = sum(node.primitive is ir.FUSED for node in function.walk())
    if nests < MIN_NESTS or trail.wants_code():
        program = lower_to_loops(function, target, timed)
        procedures = [*program.procedures, entry(program, feeds, outputs)]
        return program.frame, [generate_code(procedures, target)]
    stock = Stock.of(target)
    with Workshop.open(target) as workshop:
        kernels = stock.start(workshop.add)
        program = lower_to_loops(function, target, timed, kernels)
        workshop.end_object()
        workshop.add(*program.procedures, entry(program, feeds, outputs))
        trail.reached("loops", str)
        *new, main = workshop.objects()
    trail.reached("asm", str)
    return program.frame, [main, *stock.finish(kernels, new)]


def compile_function(
    function: ir.Function,
    feeds: int,
    threads: int = 0,
    placement: Placement | None = None,
    timed: bool = False,
) -> Any:
    """The first `feeds` parameters come with each call, and the rest are bound beforehand.

    If `timed`, the function gains a last parameter, to which the code writes its kernels' times.
    With a `placement` it is compiled for GPUs, and never timed. Either way the result has `bind`.
    """
    if placement is not None:
        from graphc import gpu_compiler

        return gpu_compiler.compile_function(function, placement)
    target = host_target(threads)
    parameters, outputs = (
        [x.type for x in values] for values in (function.parameters, function.outputs)
    )
    optimize(function, target)
    if timed:
        log = ir.TensorType(ir.I64, (timing.log_words(function),))
        function.parameters.append(ir.Value(log, "log"))
    outputs = seen_from_outside(outputs, function)
    seen = [(x.dtype, len(x.shape)) for x in parameters + outputs]
    key = cache.key_of(function, target, feeds, timed, seen)
    strings = encode_constants(function)

    def generate() -> tuple[bytes, dict[str, Any]]:
        frame, objects = _generate(function, target, timed, parameters[:feeds], outputs)
        return b"".join(objects), {"frame": vars(frame), "sizes": list(map(len, objects))}

    code, about = cache.cached(None if trail.wants_code() else key, generate)
    objects = list(map(io.BytesIO(code).read, about["sizes"]))
    frame = Frame(**about["frame"])
    return Executable(objects, frame, function, parameters, outputs, strings, target.threads)
