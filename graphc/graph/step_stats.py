"""A profile as TensorFlow's StepStats message, and back."""

from __future__ import annotations

import json
from typing import Any

from graphc.probes.profiles import Event, Kernel, Profile

_DEVICE = "/job:localhost/replica:0/task:0/device:CPU:0"


def write_step_stats(profile: Profile, step_stats: Any) -> None:
    """StepStats has no field for work done, so that follows TensorFlow's form of label, as JSON."""
    device = step_stats.dev_stats.add(device=_DEVICE)
    for x, start, end in profile.events:
        facts = [
            x.name,
            x.ops,
            x.line,
            x.operations // x.calls,
            x.bytes // x.calls,
            profile.threads,
        ]
        device.node_stats.add(
            node_name=x.op,
            timeline_label=f"{x.op} = {x.name}({', '.join(x.ops)})\t{json.dumps(facts)}",
            all_start_micros=start // 1000,
            op_end_rel_micros=(end - start) // 1000,
            all_end_rel_micros=(end - start) // 1000,
            all_start_nanos=start,
            op_end_rel_nanos=end - start,
            all_end_rel_nanos=end - start,
        )


def read_step_stats(step_stats: Any) -> Profile:
    """Also reads what TensorFlow recorded, which has times alone."""
    profile = Profile()
    for node in (node for device in step_stats.dev_stats for node in device.node_stats):
        _, has_facts, facts = node.timeline_label.rpartition("\t")
        name, ops, line, operations, size, profile.threads = (
            json.loads(facts) if has_facts else (node.node_name, [node.node_name], "", 0, 0, 0)
        )
        kernel = profile.kernels.setdefault(name, Kernel(name, node.node_name, ops, line))
        start = node.all_start_nanos or 1000 * node.all_start_micros
        duration = node.all_end_rel_nanos or 1000 * node.all_end_rel_micros
        kernel.calls += 1
        kernel.nanoseconds += duration
        kernel.operations += operations
        kernel.bytes += size
        profile.events.append(Event(kernel, start, start + duration))
    return profile
