"""`tf.raw_ops`: each op type as a function, with its inputs and attributes given by keyword."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph.registry import OPS
from graphc.tf.namespaces import lacking


def __getattr__(op_type: str) -> Callable[..., Any]:
    if op_type not in OPS:
        raise AttributeError(lacking(f"tf.raw_ops.{op_type}"))
    names = [x.name for x in OPS[op_type].inputs]

    def call(**arguments: Any) -> Any:
        if missing := [name for name in names if name not in arguments]:
            raise TypeError(f"{op_type} needs its inputs {', '.join(missing)}")
        inputs = list(map(arguments.pop, names))
        return OPS[op_type](*inputs, **arguments)

    return call
