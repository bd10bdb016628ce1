"""Running an IR function by itself, with no graph or session round it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.ir import Size, Symbol, sizes
from graphc.ir.core import clone
from graphc.runtime.buffers import aligned_copy


def copy_of(function: ir.Function) -> ir.Function:
    """Passes work in place, so whoever needs a function twice compiles a copy."""
    values = {x: ir.Value(x.type, x.name) for x in function.parameters}
    parameters, symbols = list(values.values()), dict[Symbol, Size]()
    nodes = [clone(node, values, symbols) for node in function.nodes]
    results = [values.get(x, x) for x in function.results]
    return ir.Function(parameters, nodes, results, list(function.updated))


def as_arguments(function: ir.Function, given: Sequence[Any]) -> list[ir.Array]:
    """Copies of `given` that generated code can take, checked against the parameters' types."""
    if len(given) != len(function.parameters):
        raise TypeError(f"the function takes {len(function.parameters)} arrays, not {len(given)}")
    arrays, known = [], dict[Symbol, Size]()
    for x, item in zip(function.parameters, given, strict=True):
        array = np.asarray(item, object if x.dtype == ir.STRING else None)
        converted = (
            array.astype(x.dtype) if np.can_cast(array.dtype, x.dtype, "same_kind") else None
        )
        if converted is None or (x.dtype in ir.INTEGERS and (converted != array).any()):
            raise ValueError(f"%{x.name} is {x.type}, which cannot hold these {array.dtype} values")
        arrays.append(converted if x.dtype == ir.STRING else aligned_copy(converted))
        pairs = zip(x.shape, array.shape, strict=False)
        known = {size: n for size, n in pairs if isinstance(size, Symbol)} | known
        if sizes.substitute(x.shape, known) != array.shape:
            raise ValueError(f"%{x.name} is {x.type}, but its array has shape {list(array.shape)}")
    return arrays


def run_compiled(
    executable: Any,
    updated: Sequence[int],
    arrays: Sequence[ir.Array],
    translate: Callable[[ir.CheckError], Exception] = lambda failure: failure,
) -> list[Any]:
    """What `ir.interpret` gives: the outputs, then the updated parameters. Overwrites `arrays`."""
    feeds: Mapping[int, ir.Array] = dict(enumerate(arrays))
    outputs = executable.bind(list(feeds), [], translate).run(feeds)
    return [*outputs, *(arrays[position] for position in updated)]
