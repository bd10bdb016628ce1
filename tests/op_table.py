"""Tables made from the registry of ops. `python -m tests.op_table` writes them."""

import importlib
import pkgutil
import textwrap
from collections import defaultdict
from pathlib import Path

import graphc.ops
import graphc.tf.distribute.workers
from graphc.graph.registry import OPS
from graphc.models import attributes
from tests.oracle import tensorflow

ROOT = Path(__file__).resolve().parents[1]


def built_in_ops():
    """Tests register ops of their own, and some of graphc's are registered on first use."""
    for module in pkgutil.walk_packages(graphc.ops.__path__, "graphc.ops."):
        importlib.import_module(module.name)
    return {
        name: definition
        for name, definition in sorted(OPS.items())
        if definition.lower.__module__.startswith("graphc.ops")
    }


def tensorflow_op(name):
    tensorflow()
    from tensorflow.python.framework import op_def_registry

    return op_def_registry.get(name)


def output_names_table():
    groups = defaultdict(list)
    for name in sorted({*built_in_ops(), "Switch", "Merge"}):
        if definition := tensorflow_op(name):
            groups[",".join(x.name for x in definition.output_arg)].append(name)
    lines = ["# Written by `python -m tests.op_table`: the names of results, then the ops."]
    for names, ops in sorted(groups.items()):
        if names not in ("", "output"):
            lines += [f"{names} {line}" for line in textwrap.wrap(" ".join(ops), 80)]
    return "\n".join(lines) + "\n"


def _arguments(arguments, named):
    def show(x):
        count = "" if x.length is None else f"{x.length}*"
        return f"{x.name}: " * named + f"{x.access}{count}{x.type}"

    return f"`{', '.join(map(show, arguments))}`" if arguments else ""


def ops_page():
    sections = defaultdict(list)
    for name, definition in built_in_ops().items():
        keys = ", ".join(k for k in attributes.declared(definition) if k in definition.keywords)
        cells = [name, _arguments(definition.inputs, True), _arguments(definition.outputs, False)]
        area = definition.lower.__module__.split(".")[2]
        sections[area].append(f"| {' | '.join([*cells, keys])} |")
    page = [
        "# Ops",
        "",
        f"The {len(built_in_ops())} op types that graphc runs, imports and exports. "
        "`python -m tests.op_table` writes this page.",
        "",
        "A type is a dtype or the attribute that holds one. `N*T` is a list of N tensors, `*T` a "
        "list of mixed dtypes,",
        "`&T` a variable that the op updates and `^T` one that it only looks at. "
        "[GraphDef](graphdef.md) lists the",
        "ops that an import rewrites, such as Switch and Merge.",
    ]
    for area, rows in sorted(sections.items()):
        page += [
            "",
            f"## {area}",
            "",
            "| Op | Inputs | Outputs | Attributes |",
            "|---|---|---|---|",
        ]
        page += rows
    return "\n".join(page) + "\n"


TABLES = {"docs/ops.md": ops_page, "graphc/models/output_names.txt": output_names_table}

if __name__ == "__main__":
    for path, make in TABLES.items():
        (ROOT / path).write_text(make())
