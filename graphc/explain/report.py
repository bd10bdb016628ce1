"""The report: one page that needs no network, with the compilation in it as JSON."""

from __future__ import annotations

import html
import json
import linecache
import os
import re
import string
from collections import defaultdict
from importlib import resources
from typing import Any

from graphc import compiler, ir, trail
from graphc.backends.cpu.codegen import to_assembly, to_llvm
from graphc.backends.cpu.host import host_target
from graphc.backends.cpu.program import Program, lower_to_loops
from graphc.backends.cpu.timing import timed_nodes
from graphc.explain.dataflow import Dataflow
from graphc.explain.record import Record
from graphc.explain.subjects import Subject
from graphc.formats.files import replacing
from graphc.ir import loops
from graphc.ir.target import Target
from graphc.ir.text import to_listing
from graphc.passes.plan_memory import lifetimes
from graphc.probes.profiles import Profile, members
from graphc.runtime.strings import encode_constants

_SCRIPTS = ("common.js", "graph.js", "views.js")


class Report:
    """`data` is all that the page shows. A notebook displays the page in a frame."""

    def __init__(self, subject: Subject, profile: Profile | None = None) -> None:
        self.data = _collect(subject)
        self.data["profile"] = profile.summary() if profile else None

    def html(self) -> str:
        page = resources.files("graphc.explain") / "page"
        layout = resources.files("xstatic.pkg.dagre") / "data" / "dagre.js"
        scripts = [x.read_text("utf-8") for x in (layout, *(page / name for name in _SCRIPTS))]
        return string.Template((page / "page.html").read_text("utf-8")).substitute(
            title=html.escape(self.data["title"]),
            style=(page / "page.css").read_text("utf-8"),
            # No name can then end the element that holds it.
            data=json.dumps(self.data).replace("<", "\\u003c"),
            scripts="\n".join(f"<script>{script}</script>" for script in scripts),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as file:
            file.write(self.html().encode())

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width: 100%; height: 760px; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html())}"></iframe>'


def _collect(subject: Subject) -> dict[str, Any]:
    function, target = subject.fresh(), host_target(subject.threads)
    with trail.watching(record := Record(function)):
        compiler.optimize(function, target)
    flow = Dataflow(function, record.remarks)
    listing = to_listing(function)
    encode_constants(function)
    program = lower_to_loops(function, target)
    procedures = _procedures(program, target)
    for node, kernel in zip(flow.nodes, flow.kernels, strict=True):
        end = listing.places[node.regions[0]] + 1 if node.regions else listing.places[node]
        kernel["ir"] = [listing.places[node], end + 1]
        kernel["procedures"] = _called(program, node, procedures)
    threads = f"{target.threads} threads" if target.threads > 1 else "1 thread"
    return {
        "title": subject.title,
        "target": f"{target.cpu}, {8 * target.vector_bytes}-bit vectors, {threads}",
        "nodes": record.first_nodes,
        "kernels": flow.kernels,
        "edges": flow.edges,
        "lines": _source_lines(function, record, with_text=subject.graph is not None),
        "stages": {"graph": subject.graph, "ssa": record.first_text},
        "optimized": listing.lines,
        "passes": [x._asdict() for x in record.passes],
        "procedures": procedures,
        "arena": _arena(function, program, flow),
    }


def _procedures(program: Program, target: Target) -> dict[str, dict[str, str]]:
    """Each procedure's loops and assembly."""
    for procedure in program.procedures:
        procedure.exported = True
    assembly = to_assembly(to_llvm(program.procedures, target), target)
    names = {x.name for x in program.procedures}
    code: dict[str, list[str]] = defaultdict(list)
    name = ""
    for line in assembly.splitlines():
        # Apple's symbols begin with an underscore.
        if (label := line.partition(":")[0].removeprefix("_")) in names:
            name = label
        elif re.match(r"\.?Lfunc_end|\s+\.globl", line):
            name = ""
        if not re.match(r"\s+\.", line):
            code[name].append(line.expandtabs(4))
    return {
        x.name: {"loops": loops.to_text([x]), "asm": "\n".join(code[x.name])}
        for x in program.procedures
    }


def _called(program: Program, node: ir.Node, procedures: dict[str, dict[str, str]]) -> list[str]:
    """The procedures that a kernel calls for each tile, if any, then those that it launches."""
    names = [launch.kernel.procedure.name for launch in program.launches.get(node, ())]
    inner = [
        x
        for name in dict.fromkeys(names)
        for x in re.findall(r"call .*\[(\w+)\]", procedures[name]["loops"])
    ]
    return [name for name in dict.fromkeys([*inner, *names]) if name in procedures]


def _source_lines(function: ir.Function, record: Record, with_text: bool) -> list[dict[str, Any]]:
    kernels: dict[tuple[str, int], dict[int, None]] = defaultdict(dict)
    for number, node in enumerate(timed_nodes(function)):
        for origin in filter(None, (x.origin for x in members(node))):
            kernels[origin.file, origin.line][number] = None
    return [
        {
            "file": os.path.basename(file),
            "line": line,
            "text": linecache.getline(file, line).rstrip() if with_text and line else "",
            "kernels": list(kernels.get((file, line), ())),
            "removed": record.removed_by.get((file, line)),
        }
        for file, line in sorted({*kernels, *record.removed_by})
    ]


def _arena(function: ir.Function, program: Program, flow: Dataflow) -> dict[str, Any]:
    memory = program.memory
    tenants = defaultdict(list)
    for x, buffer in memory.buffers.items():
        tenants[buffer.whole or buffer].append(x)
    blocks = []
    for buffer, (first, last) in lifetimes(function, memory).items():
        if buffer.kind == "arena" and buffer.size:
            writers = [flow.numbers[x.node] for x in tenants[buffer] if x.node in flow.numbers]
            blocks.append(
                {
                    "first": first, "last": last, "offset": buffer.position, "size": buffer.size,
                    "type": str(tenants[buffer][0].type) if tenants[buffer] else "bool",
                    "kernel": min(writers, default=None),
                }
            )  # fmt: skip
    return {"bytes": memory.arena_bytes, "growing": memory.growing_count, "blocks": blocks}
