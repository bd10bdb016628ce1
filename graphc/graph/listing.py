"""The operations of a step as text: the first stage of a dump."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from graphc.graph.plan import Plan
from graphc.graph.shapes import TensorShape
from graphc.graph.subgraph import Subgraph
from graphc.graph.tensor import Operation, Tensor


def to_text(plan: Plan) -> str:
    fed = sorted(plan.fed, key=lambda x: (x.op.position, x.value_index))
    fetched = [x.name for x in plan.fetches] + [f"^{op.name}" for op in plan.targets]
    lines = [f"feed {_declare([x])}" for x in fed]
    return "\n".join([*lines, *_operations(plan.operations, ""), f"fetch {', '.join(fetched)}", ""])


def _declare(tensors: Sequence[Tensor]) -> str:
    return ", ".join(f"{x.name} {x.dtype.name}{x.shape}" for x in tensors)


def _attribute(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return " ".join(np.array2string(value, separator=", ", threshold=8, edgeitems=2).split())
    if isinstance(value, TensorShape):
        return str(value)
    # An object's address would differ from run to run.
    return getattr(value, "__name__", None) or re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def _operations(operations: Sequence[Operation], indent: str) -> Iterator[str]:
    for op in operations:
        implied = {key for x in op.op_def.inputs + op.op_def.outputs for key in (x.type, x.length)}
        bodies = {key: x for key, x in op.attributes.items() if isinstance(x, Subgraph)}
        arguments = [x.name for x in op.inputs] + [f"^{x.name}" for x in op.control_inputs]
        arguments += [
            f"{key}={_attribute(x)}"
            for key, x in op.attributes.items()
            if key not in implied and key not in bodies
        ]
        line = f"{os.path.basename(op.origin.file)}:{op.origin.line}"
        yield f"{indent}{_declare(op.outputs) or op.name} = {op.type}({', '.join(arguments)})  # {line}"
        for key, body in bodies.items():
            yield f"{indent}  {key}:"
            yield from _operations(body.operations, indent + "    ")
            yield f"{indent}    yield {', '.join(x.name for x in body.results)}"
