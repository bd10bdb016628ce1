"""Compile a model into a C library.

examples:
  graphc compile model.pb -o out
  graphc compile model.pb -o out --input images=batch,28,28 --output logits
  graphc compile model.pb -o out --device cuda
"""

from __future__ import annotations

import argparse
from pathlib import Path

from graphc import api
from graphc.backends.cpu import platforms
from graphc.cli import selection
from graphc.cli.numbers import thread_count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    selection.add_arguments(parser)
    add = parser.add_argument
    add("-o", dest="folder", type=Path, required=True, metavar="DIR", help="where to write")
    add("--name", default="net", help="the prefix of files and C names (default: net)")
    add("--target", choices=platforms.NAMES, help="default: any machine of this one's kind")
    add("--device", choices=["cpu", "cuda"], default="cpu", help="cuda: for NVIDIA GPUs")
    add("--weights", choices=["embedded", "file"], default="embedded", help="where to keep them")
    add("--threads", type=thread_count, default=0, help="the size of pool to schedule for")


def run(arguments: argparse.Namespace) -> None:
    model, outputs, chosen = selection.select(arguments)
    function = api.compile(outputs, chosen.inputs, model.session, device=arguments.device)
    function.shapes, function.keys = chosen.shapes, model.keys([*chosen.inputs, *outputs])
    function.export(
        arguments.folder,
        arguments.name,
        target=arguments.target,
        weights=arguments.weights,
        threads=arguments.threads,
    )
    names = [", ".join(x.name for x in group) for group in (function.inputs, outputs)]
    print(f"{arguments.folder / arguments.name}.h: {arguments.name}_run({names[0]}) -> {names[1]}")
