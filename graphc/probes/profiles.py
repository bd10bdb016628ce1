"""Where the time of some runs went, kernel by kernel."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from graphc import ir
from graphc.ir import Node, Origin
from graphc.passes.stage import REDUCTIONS, STANDALONE


def op_name(origin: Origin) -> str:
    return f"gradients/{origin.op}" if origin.is_gradient else origin.op


def line_of(origin: Origin) -> str:
    return f"{os.path.basename(origin.file)}:{origin.line}" if origin.line else ""


def members(node: Node) -> list[Node]:
    """The nodes that do a kernel's work."""
    return [x for region in node.regions for x in region.walk() if not x.regions] or [node]


def chief(node: Node) -> Node:
    """The member that a kernel is named after: its product or reduction, else its last op."""

    def weight(x: Node) -> tuple[bool, ...]:
        is_view = x.primitive.reindex is not None or x.primitive is ir.STORE
        has_loops = x.primitive in (*REDUCTIONS, *STANDALONE)
        return x.origin is not None, x.primitive is ir.DOT, has_loops, not is_view

    return max(reversed(members(node)), key=weight)


def kind_of(node: Node) -> str:
    primitive = chief(node).primitive
    if node.primitive is ir.TILED:
        return "rows"
    return primitive.name if primitive in (*REDUCTIONS, *STANDALONE, ir.HOST_CALL) else "map"


@dataclass
class Kernel:
    """The totals of one kernel or host call. `ops` are all that it computes, `op` among them."""

    name: str
    op: str
    ops: list[str]
    line: str
    calls: int = 0
    nanoseconds: int = 0
    operations: int = 0
    bytes: int = 0

    @classmethod
    def of(cls, node: Node, number: int) -> Kernel:
        origin = chief(node).origin
        ops = list(dict.fromkeys(op_name(x.origin) for x in members(node) if x.origin))
        op, line = (
            (op_name(origin), line_of(origin)) if origin else (chief(node).primitive.name, "")
        )
        return cls(f"{kind_of(node)}.{number}", op, ops, line)

    @property
    def gflops(self) -> float:
        return self.operations / max(self.nanoseconds, 1)

    @property
    def gbytes(self) -> float:
        return self.bytes / max(self.nanoseconds, 1)


class Event(NamedTuple):
    """One call of a kernel, in nanoseconds since 1970."""

    kernel: Kernel
    start: int
    end: int


@dataclass
class Profile:
    runs: int = 1
    threads: int = 0
    kernels: dict[Any, Kernel] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)

    def rows(self) -> list[dict[str, Any]]:
        """The kernels that ran, slowest first, with their time in one run."""
        from graphc.probes.limits import measure_limits

        limits = measure_limits(self.threads)
        ran = sorted((x for x in self.kernels.values() if x.calls), key=lambda x: -x.nanoseconds)
        total = max(sum(x.nanoseconds for x in ran), 1)
        rows = []
        for x in ran:
            shares = {
                "compute": x.gflops / limits.gflops,
                "memory": x.gbytes / limits.gbytes_for(x.bytes // x.calls),
            }
            bound = max(shares, key=shares.__getitem__)
            rows.append(
                {
                    "kernel": x.name, "op": x.op, "ops": x.ops, "line": x.line,
                    "calls": x.calls / self.runs,
                    "microseconds": x.nanoseconds / self.runs / 1000,
                    "share": x.nanoseconds / total,
                    "gflops": x.gflops, "gbytes": x.gbytes,
                    "bound": bound if shares[bound] else None, "of_limit": shares[bound],
                }
            )  # fmt: skip
        return rows

    def summary(self) -> dict[str, Any]:
        from graphc.probes.limits import measure_limits

        rows = self.rows()
        return {
            "runs": self.runs,
            "microseconds": sum(row["microseconds"] for row in rows),
            "limits": measure_limits(self.threads)._asdict(),
            "kernels": rows,
        }

    def table(self, top: int | None = 30) -> str:
        from graphc.probes.limits import measure_limits

        rows = self.rows()
        lines = [
            f"{'kernel':<14}{'us/run':>10}{'share':>7}{'calls':>7}{'GFLOP/s':>9}{'GB/s':>8}"
            f"  {'of the limit':<14}op"
        ]
        for x in rows[:top]:
            limit = f"{x['of_limit']:4.0%} {x['bound']}" if x["bound"] else ""
            more = f" +{len(x['ops']) - 1}" if len(x["ops"]) > 1 else ""
            lines.append(
                f"{x['kernel']:<14}{x['microseconds']:10.1f}{x['share']:7.1%}{x['calls']:7g}"
                f"{x['gflops']:9.1f}{x['gbytes']:8.1f}  {limit:<14}{x['op']}{more}  {x['line']}"
            )
        rest = rows[len(lines) - 1 :]
        for name, group in [(f"{len(rest)} more", rest)] * bool(rest) + [("total", rows)]:
            time, share = (sum(x[key] for x in group) for key in ("microseconds", "share"))
            lines.append(f"{name:<14}{time:10.1f}{share:7.1%}")
        return "\n".join([*map(str.rstrip, lines), "", str(measure_limits(self.threads))])

    def __str__(self) -> str:
        return self.table()

    def trace(self) -> str:
        """JSON in the Trace Event format, which Perfetto and chrome://tracing open."""
        zero = min((event.start for event in self.events), default=0)
        events: list[dict[str, Any]] = [
            {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "graphc"}}
        ]
        for x, start, end in self.events:
            facts = {"kernel": x.name, "ops": ", ".join(x.ops), "line": x.line}
            rates = {"GFLOP/s": round(x.gflops, 2), "GB/s": round(x.gbytes, 2)}
            events.append(
                {
                    "ph": "X", "cat": "Op", "name": x.op, "pid": 1, "tid": 1,
                    "ts": (start - zero) / 1000, "dur": (end - start) / 1000,
                    "args": {"name": x.op, **facts, **rates},
                }
            )  # fmt: skip
        return json.dumps({"traceEvents": events, "displayTimeUnit": "ns"})
