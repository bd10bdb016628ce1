"""`tf.Print` and `tf.print`."""

from __future__ import annotations

import logging
import pprint
import sys
from collections.abc import Sequence
from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.fetches import Composite
from graphc.graph.graph import name_scope
from graphc.graph.operators import Operators
from graphc.graph.tensor import Operation, Tensor
from graphc.ops.control import debugging as ops


def Print(
    input_: Any,
    data: Sequence[Any],
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`input_`, after writing `data` to the standard error stream."""
    return ops.Print(input_, data, message=message, first_n=first_n, summarize=summarize, name=name)


def _stream_name(stream: Any) -> str:
    if isinstance(stream, str):
        return stream
    if stream is None or stream in (sys.stderr, sys.__stderr__):
        return "stderr"
    if stream in (sys.stdout, sys.__stdout__):
        return "stdout"
    name = getattr(stream, "__name__", None)
    if name not in ("info", "warn", "warning", "error"):
        raise ValueError(f"Unsupported output stream, logging level, or file: {stream!r}")
    return f"log({logging.getLevelName(getattr(logging, name.upper())).lower()})"


class _Verbatim(str):
    """Text that `pprint` shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def print_v2(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> Operation:
    """An op that prints tensors, Python values and structures of both."""
    tensors: list[Tensor] = []
    placeholder = "{}"
    while placeholder in repr(inputs) + sep:
        placeholder = f"{{{placeholder}}}"

    def stand_in(leaf: Any) -> Any:
        if isinstance(leaf, Composite):
            names = ["indices", "values", "shape"]
            parts = [leaf.indices, leaf.values, leaf.dense_shape]  # type: ignore[attr-defined]
            fields = ", ".join(f"{n}={stand_in(x)}" for n, x in zip(names, parts, strict=True))
            return f"{type(leaf).__name__}({fields})"
        if not isinstance(leaf, Operators):
            return leaf
        tensors.append(convert_to_tensor(leaf))
        return _Verbatim(placeholder)

    with name_scope(name, "PrintV2", structure.flatten(inputs)) as scope:
        pieces = [
            x if isinstance(x, str) else pprint.pformat(structure.map_structure(stand_in, x))
            for x in inputs
        ]
        text = ops.StringFormat(
            tensors, template=sep.join(pieces), placeholder=placeholder, summarize=summarize
        )
        if (
            pieces == [placeholder]
            and tensors[0].dtype is dtypes.string
            and tensors[0].shape.rank == 0
        ):
            text = tensors[0]  # A lone string is printed without quotes.
        return ops.PrintV2(text, output_stream=_stream_name(output_stream), end=end, name=scope)
