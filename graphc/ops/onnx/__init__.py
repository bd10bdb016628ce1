"""ONNX's operators, as one op type whose rules hand their work to the other ops' lowerings.

What ONNX adds to those ops depends on ranks and sizes: a 0 in a reshape, a clamped slice, an axis
counted from the back. Only a lowering always knows them, so that is where the rules run.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import json
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Value

Lowering = TypeVar("Lowering", bound=Callable[..., Any])

# Keyword parameters that are not attributes: the operator set's version, and the results' dtypes.
_INJECTED = ("opset", "types")
_RULES: dict[str, Rule] = {}


class Rule:
    """Positional parameters are inputs, None if left out, and keyword parameters are attributes.

    An input may arrive as an attribute of its name, which is how older operator sets give it.
    """

    def __init__(self, lower: Callable[..., Any], attributes: Sequence[str]) -> None:
        self.lower = lower
        parameters = inspect.signature(lower).parameters.values()
        keywords = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
        self.inputs = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        self.attributes = {*keywords, *attributes} - {*_INJECTED}
        self.injected = [name for name in keywords if name in _INJECTED]


def rule(*operators: str, attributes: Sequence[str] = ()) -> Callable[[Lowering], Lowering]:
    """`attributes` are those that it takes although its signature does not show them."""

    def register(lower: Lowering) -> Lowering:
        _RULES.update(dict.fromkeys(operators, Rule(lower, attributes)))
        return lower

    return register


@functools.cache
def rules() -> dict[str, Rule]:
    for area in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{area.name}")
    return _RULES


@op("Onnx", "*Tin -> *Tout")
def Onnx(
    inputs: list[Value],
    *,
    operator: str,
    opset: int,
    attributes: str,
    absent: Sequence[int],
    Tout: Sequence[ir.DType],
) -> list[Value]:
    """`attributes` is JSON, and `absent` has the positions of the inputs that are left out."""
    if (found := rules().get(operator)) is None:
        raise NotImplementedError(f"the ONNX operator {operator} is not supported")
    arguments: list[Value | None] = list(inputs)
    for position in absent:
        arguments.insert(position, None)
    given = {"opset": opset, "types": Tout}
    keywords = json.loads(attributes) | {name: given[name] for name in found.injected}
    results = found.lower(*arguments, **keywords)
    results = [results] if isinstance(results, Value) else results
    if len(results) < len(Tout):
        raise NotImplementedError(f"{operator} with {len(Tout)} outputs is not supported")
    return [ir.convert(x, dtype) for x, dtype in zip(results, Tout, strict=False)]
