"""How an op that makes a dataset is defined."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from graphc.graph.registry import OpDef
from graphc.graph.subgraph import Subgraph
from graphc.ops.data.blocks import Dataset, Stream, held
from graphc.ops.data.functions import Function
from graphc.ops.input.hosting import Site, host_op, keyword

TYPES, SHAPES = keyword("output_types", "list[ir.DType]"), keyword("output_shapes", "Any")


def tuning(**defaults: Any) -> list[inspect.Parameter]:
    """Attributes that only say how TensorFlow should schedule the work."""
    return [keyword(name, "Any", default) for name, default in defaults.items()]


def captures_input(function: str, inputs: Any) -> str:
    """The input that holds what the function in this attribute uses from outside."""
    return "other_arguments" if "other_arguments" in inputs else f"{function}_other_arguments"


def guarded(site: Site, stream: Stream) -> Stream:
    """A stream that ends with what it raises."""
    try:
        yield from stream
    except Exception as error:
        yield site.failure(error)


def taking_datasets(make: Callable[..., Any], signature: str) -> Callable[..., Any]:
    """`make`, given Python values for its scalar inputs and a `Function` for each subgraph."""
    parameters = list(inspect.signature(make).parameters.values())[1:]
    kinds = [x.strip() for x in signature.split("->")[0].split(",")]

    def unwrapped(parameter: inspect.Parameter, kind: str, value: Any) -> Any:
        if kind == "N*variant":
            return [x.item() for x in value]
        if parameter.annotation not in ("int", "bool", "bytes", "Dataset"):
            return value
        if value.ndim:
            raise ValueError(f"{parameter.name} must be a scalar, but has shape {value.shape}")
        return value.item()

    def run(site: Site, *inputs: Any, **attributes: Any) -> Any:
        given = {
            p.name: unwrapped(p, kind, x)
            for p, kind, x in zip(parameters, kinds, inputs, strict=False)
        }
        for name, value in attributes.items():
            if isinstance(value, Subgraph):
                attributes[name] = Function(site, value, given[captures_input(name, given)])
        result = make(site, **given, **attributes)
        return [held(result)] if isinstance(result, Dataset) else result

    run.__signature__ = inspect.signature(make)  # type: ignore[attr-defined]
    return run


def dataset_op(
    inputs: str, *unread: inspect.Parameter, also: str = "", **options: Any
) -> Callable[[Callable[..., Dataset]], OpDef]:
    """Register `make(site, *inputs, **attributes)` under its name, and under those in `also`."""

    def register(make: Callable[..., Dataset]) -> OpDef:
        run, signature = taking_datasets(make, inputs), f"{inputs} -> variant"
        definitions = [
            host_op(name, signature, effect=False, unread=unread, **options)(run)
            for name in (make.__name__, *also.split())
        ]
        return definitions[0]

    return register


def positive(name: str, value: int) -> int:
    if value <= 0:
        raise ValueError(f"{name} must be greater than zero, but is {value}")
    return value


def thread_count(num_parallel_calls: int) -> int:
    """No more than some for each core, since calls may also wait for files. -1 is AUTOTUNE."""
    from graphc.backends.cpu.host import usable_cores

    if num_parallel_calls == -1:
        return usable_cores()
    return min(positive("num_parallel_calls", num_parallel_calls), 8 * usable_cores())
