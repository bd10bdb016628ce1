"""One kind of layer several times over, in numbered scopes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphc.graph.structure import as_list
from graphc.tf.variables import variable_scope


def _chain(
    kind: str, x: Any, layer: Any, calls: Sequence[Any], scope: Any = None, **kwargs: Any
) -> Any:
    prefix = scope or getattr(getattr(layer, "func", layer), "__name__", kind.lower())
    with variable_scope(scope, kind, [x]):
        for number, args in enumerate(calls, 1):
            x = layer(x, *as_list(args), scope=f"{prefix}_{number}", **kwargs)
    return x


def repeat(inputs: Any, repetitions: int, layer: Any, *args: Any, **kwargs: Any) -> Any:
    return _chain("Repeat", inputs, layer, [args] * repetitions, **kwargs)


def stack(inputs: Any, layer: Any, stack_args: Sequence[Any], **kwargs: Any) -> Any:
    """`stack_args` has the argument or arguments of each call."""
    if not isinstance(stack_args, list | tuple):
        raise ValueError(f"stack_args must be a list or tuple, not {stack_args!r}")
    return _chain("Stack", inputs, layer, stack_args, **kwargs)
