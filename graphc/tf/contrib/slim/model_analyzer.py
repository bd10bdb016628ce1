"""`slim.model_analyzer`: how large a model's variables and activations are."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any


def tensor_description(var: Any) -> str:
    return f"({var.dtype.name} {'x'.join(map(str, var.shape)) if var.shape else '?'})"


def analyze_vars(variables: Iterable[Any], print_info: bool = False) -> tuple[int, int]:
    """The number of elements, and of bytes."""
    lines, elements, size = [], 0, 0
    for variable in variables:
        count = variable.shape.num_elements() or 0
        elements, size = elements + count, size + count * variable.dtype.size
        lines.append(
            f"{variable.name} {tensor_description(variable)} [{count}, bytes: {count * variable.dtype.size}]"
        )
    if print_info:
        totals = f"Total size of variables: {elements}", f"Total bytes of variables: {size}"
        print("Variables: name (type shape) [size]", *lines, *totals, sep="\n")
    return elements, size


def analyze_ops(graph: Any, print_info: bool = False) -> int:
    """The number of elements in all results whose shape is known."""
    total = 0
    for op in graph.get_operations():
        count = sum(x.shape.num_elements() or 0 for x in op.outputs)
        total += count
        if print_info:
            print(f"{op.name} -> {', '.join(map(tensor_description, op.outputs))} [{count}]")
    return total
