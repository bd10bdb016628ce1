"""MODEL, and the flags that pick a part of it, for every command that compiles one."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import NamedTuple

from graphc import api
from graphc.graph.tensor import Operation, Tensor
from graphc.models.formats import open_model
from graphc.models.model import Model
from graphc.passes.quantize import PRECISIONS

Sizes = list[int | str | None]
_OPEN = ("?", "None", "-1")


class Selection(NamedTuple):
    model: Model
    outputs: list[Tensor | Operation]
    # Its `shapes` are the model's, or those that --input gives.
    function: api.Compiled


def _input(text: str) -> tuple[str, Sizes | None]:
    name, has_shape, shape = text.partition("=")
    sizes: Sizes = []
    # Shapes are often pasted as Python or `graphc info` prints them.
    shape = shape.strip("[]() ").removesuffix(",")
    for size in map(str.strip, shape.split(",")) if shape else ():
        if not (size.isdecimal() or size.isidentifier() or size in _OPEN):
            raise argparse.ArgumentTypeError(
                f"the size {size!r} is not a number, a name or ?, as in {name}=batch,28,28"
            )
        sizes.append(int(size) if size.isdecimal() else None if size in _OPEN else size)
    return name, sizes if has_shape else None


def add_model(parser: argparse.ArgumentParser, model_help: str = "a model file") -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help=model_help)
    add("--signature", metavar="NAME", help="of a SavedModel (default: serving_default)")
    add("--tags", metavar="TAG,...", help="of a SavedModel's meta graph (default: serve)")


def add_arguments(parser: argparse.ArgumentParser, model_help: str = "a model file") -> None:
    add_model(parser, model_help)
    add = parser.add_argument
    add(
        "--input",
        type=_input,
        action="append",
        default=[],
        metavar="NAME[=SHAPE]",
        help="an input, such as images=batch,28,28; may be repeated (default: the placeholders)",
    )
    add(
        "--output",
        action="append",
        default=[],
        metavar="NAME",
        help="an output, or an op to run; may be repeated (default: the model's own outputs)",
    )
    add(
        "--precision",
        choices=PRECISIONS,
        help="of products with constant weights (default: float32)",
    )
    add("--init", metavar="NAME", help="an op to run first, which gives variables their values")
    add("--allow-files", action="store_true", help="let the model's ops read and write files")


def select(arguments: argparse.Namespace) -> Selection:
    model = open_model(
        arguments.model,
        allow_files=arguments.allow_files,
        signature=arguments.signature,
        tags=arguments.tags,
    )
    model.session.threads = getattr(arguments, "threads", 0)
    for op in model.session.graph.get_operations():
        # No line of a program made these, so errors and dumps name the file.
        op.origin = op.origin._replace(file=str(arguments.model), line=0)
    if arguments.init:
        model.session.run(model.element(arguments.init))
        model.session.freeze()
    outputs = [*map(model.element, arguments.output)] or [*model.outputs]
    if not outputs:
        raise ValueError(
            f"found no outputs in {arguments.model}: {model.how_to_choose('--output')}"
        )
    given = {model.tensor(name): shape for name, shape in arguments.input if shape is not None}
    inputs = model.inputs_of(outputs, [model.tensor(name) for name, _ in arguments.input])
    function = api.compile(outputs, inputs, model.session, precision=arguments.precision)
    function.shapes = {x: shape for x, shape in (model.shapes | given).items() if x in set(inputs)}
    return Selection(model, outputs, function)
