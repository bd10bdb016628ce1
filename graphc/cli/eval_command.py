"""Run a model on arrays from .npy or .npz files, and show or save its outputs.

examples:
  graphc eval model.onnx image.npy
  graphc eval model.onnx inputs.npz -o outputs.npz
  graphc eval model.onnx samples.npz --precision int8
  graphc eval model.pb x=first.npy keep=rate.npy --output logits -o logits.npy
"""

from __future__ import annotations

import argparse
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from graphc import ir
from graphc.cli import selection
from graphc.cli.info_command import printable
from graphc.cli.numbers import thread_count
from graphc.formats.files import replacing
from graphc.graph.tensor import Tensor


def add_arguments(parser: argparse.ArgumentParser) -> None:
    selection.add_arguments(parser)
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        metavar="[NAME=]FILE",
        help="an .npz of inputs by name, or an .npy for NAME or else for the next input",
    )
    add("-o", dest="result", type=Path, metavar="FILE", help="an .npz, or for one output an .npy")
    add("--threads", type=thread_count, default=0, metavar="N", help="default: every usable core")


def _read(path: str) -> Any:
    """An array, or a dictionary of them. Pickles are refused."""
    try:
        with open(path, "rb") as file:
            loaded = np.load(file)
            return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise ValueError(
            f"{path} is truncated, or is not an .npy or .npz of plain arrays"
        ) from None


def _arrays(files: list[str]) -> tuple[list[tuple[str, ir.Array]], list[ir.Array]]:
    """Those with names, and those without."""
    named: list[tuple[str, ir.Array]] = []
    unnamed: list[ir.Array] = []
    for text in files:
        name, _, path = (
            ("", "", text) if Path(text).exists() or "=" not in text else text.partition("=")
        )
        if isinstance(found := _read(path), dict):
            if name:
                raise ValueError(f"{path} names its own arrays, so it cannot be given for {name}")
            named += found.items()
        elif name:
            named.append((name, found))
        else:
            unnamed.append(found)
    return named, unnamed


def _write(path: Path, results: dict[str, ir.Array]) -> None:
    if path.suffix == ".npy" and len(results) != 1:
        raise ValueError(f"an .npy holds one output, but there are {len(results)}: write an .npz")
    with replacing(path) as file:
        if path.suffix == ".npy":
            np.save(file, next(iter(results.values())))
            return
        # np.savez takes the names as keywords, which its own parameters would clash with.
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in results.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)


def _storable(value: Any) -> ir.Array:
    """Without a pickle, NumPy's files hold neither objects nor bfloat16."""
    array = np.asarray(value)
    stand_ins: dict[ir.DType, Any] = {ir.STRING: bytes, ir.BF16: ir.F32}
    return np.asarray(array, stand_ins.get(array.dtype))


def run(arguments: argparse.Namespace) -> None:
    named, unnamed = _arrays(arguments.files)
    arguments.input += [(name, None) for name, _ in named]
    model, outputs, function = selection.select(arguments)
    feeds = {model.tensor(name): array for name, array in named}
    if len(feeds) < len(named):
        raise ValueError("an input is given twice")
    others = [x for x in function.inputs if x not in feeds]
    if len(others) != len(unnamed):
        wanted = ", ".join(map(model.name_of, function.inputs)) or "no inputs"
        raise ValueError(
            f"the model takes {wanted}, but {len(feeds) + len(unnamed)} arrays are given"
        )
    feeds.update(zip(others, unnamed, strict=True))
    values = function.session.run(outputs, feeds)
    results = {
        model.name_of(x): _storable(value)
        for x, value in zip(outputs, values, strict=True)
        if isinstance(x, Tensor)
    }
    if arguments.result:
        _write(arguments.result, results)
    for name, array in results.items():
        print(printable(f"{name}: {array.dtype}{list(array.shape)}"))
        if not arguments.result:
            print(np.array2string(array, threshold=200))
    if function.session.precision != "float32":
        for name, error in function.accuracy_cost(*map(feeds.get, function.inputs)).items():
            name = model.name_of(model.session.graph.get_tensor_by_name(name))
            print(printable(f"{name} is within {error:.2%} of its largest value in float32"))
