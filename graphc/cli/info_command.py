"""Show a model's inputs, outputs, size and ops, and every op in it that graphc lacks.

The status is 1 if the model cannot be loaded.

examples:
  graphc info model.onnx
  graphc info checkpoints/model.ckpt-1000
"""

from __future__ import annotations

import argparse
import textwrap
from collections.abc import Iterator

from graphc.cli import selection
from graphc.graph.errors import OpError
from graphc.graph.tensor import Tensor
from graphc.models import formats
from graphc.models.model import Model
from graphc.models.survey import Port


def add_arguments(parser: argparse.ArgumentParser) -> None:
    selection.add_model(parser)


def printable(text: str) -> str:
    """Names come from the file, and must not steer the terminal."""
    return "".join(x if x.isprintable() or x == "\n" else repr(x)[1:-1] for x in text)


def _port(model: Model, x: Tensor) -> Port:
    return Port(model.name_of(x), x.dtype.base_dtype.name, model.shapes.get(x, x.shape.sizes))


def _table(title: str, ports: list[Port]) -> list[str]:
    width = max((len(port.name) for port in ports), default=0)
    lines = [f"{title}:" if ports else f"{title}: none"]
    for name, type, shape in ports:
        sizes = "..." if shape is None else ", ".join("?" if n is None else str(n) for n in shape)
        lines.append(f"  {name:<{width}}  {type}[{sizes}]" if type else f"  {name}")
    return lines


def _bytes(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count:,} bytes"


def _weights(model: Model) -> str:
    operations, store = model.session.graph.get_operations(), model.session.store
    found = [op.attributes["value"] if op.type == "Const" else store.get(op) for op in operations]
    arrays = [x for x in found if x is not None and x.size > 1]
    return f"{sum(x.size for x in arrays):,} values, {_bytes(sum(x.nbytes for x in arrays))}"


def _obstacles(model: Model) -> Iterator[str]:
    """A meta graph loads with stand-ins for unsupported ops, since few of them need to run."""
    operations = model.needed()
    missing = {op.attributes["what"] for op in operations if op.type == "Unsupported"}
    yield f"unsupported ops: {', '.join(sorted(missing)) or 'none'}"
    if touching := {op.type for op in operations if model.session.needs_consent(op)}:
        yield f"ops that need --allow-files to run: {', '.join(sorted(touching))}"


def run(arguments: argparse.Namespace) -> int:
    path = arguments.model
    version, ops, inputs, outputs = formats.survey(path, arguments.signature, arguments.tags)
    status = 0
    try:
        model = formats.open_model(path, signature=arguments.signature, tags=arguments.tags)
    except (NotImplementedError, OpError, ValueError) as error:
        status, notes = 1, [f"cannot be loaded: {error}"]
        notes += [f"file: {_bytes(path.stat().st_size)}"] if path.is_file() else []
    else:
        inputs = [_port(model, x) for x in model.inputs] or inputs
        outputs = [_port(model, x) for x in model.outputs]
        notes = [f"weights: {_weights(model)}", *_obstacles(model)]
    counts = ", ".join(f"{name}({count})" for name, count in ops.most_common())
    lines = [
        f"{path}: {formats.format_of(path).name}, {version}",
        *_table("inputs", inputs),
        *_table("outputs", outputs),
        f"ops: {ops.total()}",
        *textwrap.wrap(counts, 100, initial_indent="  ", subsequent_indent="  "),
        *notes,
    ]
    print(printable("\n".join(lines)))
    return status
