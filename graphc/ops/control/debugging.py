"""Assertions and printing. An assertion that holds makes no call into Python."""

from __future__ import annotations

import itertools
import logging
import sys
from collections.abc import Callable, Sequence
from typing import Any

from graphc import ir
from graphc.graph import bundles, errors
from graphc.graph.bundles import Item, Unranked
from graphc.graph.lowering import Context
from graphc.graph.registry import op
from graphc.ir import Value
from graphc.ops.basic import first_input_shape
from graphc.ops.control.summaries import edge_elements, first_elements

_LOG_LEVELS = {
    "log(info)": logging.INFO,
    "log(warning)": logging.WARNING,
    "log(error)": logging.ERROR,
}


def _call_with(
    name: str, call: Callable[[list[ir.Array]], Any], data: Sequence[Item], results: int = 0
) -> list[Value]:
    """Call the host with tensors of any rank. It gives `results` strings, or has an effect."""

    def with_arrays(*parts: ir.Array) -> list[Any]:
        remaining = iter(parts)
        arrays = [
            next(remaining).reshape(next(remaining)) if isinstance(x, Unranked) else next(remaining)
            for x in data
        ]
        return [call(arrays)][:results]

    operands = bundles.flatten(
        x if isinstance(x, Value | Unranked) else ir.zeros((), ir.F32) for x in data
    )
    return ir.host_call(
        name, with_arrays, operands, [(ir.STRING, ())] * results, effect=not results
    )


def _summary(arrays: Sequence[Any], summarize: int) -> list[str]:
    return [f"[{first_elements(x, summarize)}]" for x in arrays]


@op("Assert", "bool, *T ->", shapes=lambda op: [])
def Assert(condition: Value, data: list[Item], *, context: Context, summarize: int = 3) -> None:
    op = context.op
    holds = ir.reshape(ir.expect_shape(condition, (1,) * condition.rank, "the condition"), ())

    def message(arrays: Sequence[Any]) -> str:
        return "assertion failed: " + " ".join(_summary(arrays, summarize))

    def fail(arrays: list[ir.Array]) -> None:
        raise errors.at_op(errors.InvalidArgumentError, op, message(arrays))

    constants = [x.known for x in data if isinstance(x, Value) and ir.known.is_exact(x)]
    if len(constants) == len(data):
        ir.check(holds, message(constants))
    elif not ir.known.truth(holds):
        ir.cond(holds, list, lambda: _call_with("Assert", fail, data))


def _check_finite(x: Value, message: str) -> None:
    has_nan = ir.reduce_max(ir.is_nan(x))
    has_infinity = ir.reduce_max(ir.equal(ir.abs(x), float("inf")))
    for kinds, found in [
        ("Inf and NaN", has_nan & has_infinity),
        ("NaN", has_nan),
        ("Inf", has_infinity),
    ]:
        ir.check(~found, f"{message} : Tensor had {kinds} values")


def _checked_numerics(x: Value, message: str) -> Value:
    _check_finite(x, message)
    in_gradient = f"Not a number (NaN) or infinity (Inf) values detected in gradient. {message}"
    return ir.with_derivative(
        [x], [x], lambda grads, *_: [_checked_numerics(grads[0], in_gradient)]
    )[0]


@op("CheckNumerics", "T -> T", T=ir.FLOATS, shapes=first_input_shape)
def CheckNumerics(tensor: Value, *, message: str) -> Value:
    """Its gradient is checked too."""
    return _checked_numerics(tensor, message)


@op(
    "Print",
    "T, *U -> T",
    shapes=first_input_shape,
    differentiable=lambda output: output.op.inputs[:1],
)
def Print(
    input: Item,
    data: list[Item],
    *,
    context: Context,
    message: str = "",
    first_n: int = -1,
    summarize: int = 3,
) -> Item:
    runs = context.shared_object(context.op, itertools.count)

    def show(arrays: list[ir.Array]) -> None:
        if first_n < 0 or next(runs) < first_n:
            print(message + "".join(_summary(arrays, summarize)), file=sys.stderr, flush=True)

    _call_with("Print", show, data)
    return input


def writer_for(output_stream: str) -> Callable[[str], Any]:
    if output_stream in ("stdout", "stderr"):
        return lambda text: print(text, end="", file=getattr(sys, output_stream), flush=True)
    if output_stream in _LOG_LEVELS:
        logger = logging.getLogger("graphc")
        return lambda text: logger.log(_LOG_LEVELS[output_stream], "%s", text.removesuffix("\n"))
    if not output_stream.startswith("file://"):
        raise ValueError(
            f"Unknown output stream {output_stream!r}: it must be stdout, stderr, "
            f"{', '.join(_LOG_LEVELS)}, or file:// and a path"
        )

    def append(text: str) -> None:
        with open(output_stream.removeprefix("file://"), "a", encoding="utf-8") as file:
            file.write(text)

    return append


@op("PrintV2", "string ->")
def PrintV2(input: Value, *, output_stream: str = "stderr", end: str = "\n") -> None:
    write = writer_for(output_stream)
    text = ir.expect_shape(input, (), "the text to print")
    _call_with(
        "PrintV2", lambda arrays: write(arrays[0].item().decode(errors="replace") + end), [text]
    )


def _formatted_shape(op: Any) -> list[Any]:
    places = op.attributes["template"].count(op.attributes["placeholder"])
    if places != len(op.inputs):
        raise ValueError(f"the template has {places} placeholders for {len(op.inputs)} tensors")
    return [()]


@op("StringFormat", "*T -> string", shapes=_formatted_shape)
def StringFormat(
    inputs: list[Item], *, template: str = "%s", placeholder: str = "%s", summarize: int = 3
) -> Value:
    first, *others = template.split(placeholder)

    def fill(arrays: list[ir.Array]) -> bytes:
        pieces = (
            edge_elements(x, summarize) + text for x, text in zip(arrays, others, strict=True)
        )
        return (first + "".join(pieces)).encode()

    return _call_with("StringFormat", fill, inputs, results=1)[0]
