"""Compile a model into a C library.

examples:
  graphc compile model.pb -o out
  graphc compile model.pb -o out --input images=batch,28,28 --output logits
"""

from __future__ import annotations

import argparse
from pathlib import Path

from graphc import api
from graphc.backends.cpu import platforms
from graphc.models.formats import open_model


def _input(text: str) -> tuple[str, list[int | str | None] | None]:
    name, has_shape, shape = text.partition("=")
    sizes: list[int | str | None] = []
    for size in shape.split(",") if shape else ():
        if not (size.isdecimal() or size.isidentifier() or size == "?"):
            raise argparse.ArgumentTypeError(f"the size {size!r} is not a number, a name or ?")
        sizes.append(int(size) if size.isdecimal() else None if size in ("?", "None") else size)
    return name, sizes if has_shape else None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a GraphDef, binary or text")
    add("-o", dest="folder", type=Path, required=True, metavar="DIR", help="where to write")
    add("--name", default="net", help="the prefix of files and C names (default: net)")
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
        help="an output, or an op to run; may be repeated (default: the results that nothing uses)",
    )
    add("--init", metavar="NAME", help="an op to run first, which gives variables their values")
    add("--target", choices=platforms.NAMES, help="default: any machine of this one's kind")
    add("--weights", choices=["embedded", "file"], default="embedded", help="where to keep them")
    add("--threads", type=int, default=0, help="the size of pool to schedule for")


def run(arguments: argparse.Namespace) -> None:
    model = open_model(arguments.model)
    if arguments.init:
        model.session.run(model.element(arguments.init))
    outputs = [*map(model.element, arguments.output)] or [*model.outputs]
    if not outputs:
        raise ValueError(f"found no outputs in {arguments.model}: name them with --output")
    given = {model.tensor(name): shape for name, shape in arguments.input if shape is not None}
    inputs = model.inputs_of(outputs, [model.tensor(name) for name, _ in arguments.input])
    api.compile(outputs, inputs, model.session).export(
        arguments.folder,
        arguments.name,
        target=arguments.target,
        weights=arguments.weights,
        shapes={
            x: shape for x in inputs if (shape := given.get(x, model.shapes.get(x))) is not None
        },
        threads=arguments.threads,
    )
    names = [", ".join(x.name for x in group) for group in (inputs, outputs)]
    print(f"{arguments.folder / arguments.name}.h: {arguments.name}_run({names[0]}) -> {names[1]}")
