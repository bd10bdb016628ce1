"""Reading and writing graphs in the formats of other tools."""

from __future__ import annotations

import functools
import pkgutil
from collections.abc import Callable
from typing import Any

from graphc.graph.messages import CONVERTERS


def _on_first_use(path: str) -> Callable[..., Any]:
    """This package's modules import protobuf, which is slow and which most programs never need."""
    find = functools.cache(lambda: pkgutil.resolve_name(f"{__name__}.{path}"))
    return lambda *arguments: find()(*arguments)


CONVERTERS.update(
    export_graph=_on_first_use("exporter:export_graph"),
    export_operation=_on_first_use("exporter:export_operation"),
    import_operation=_on_first_use("importer:import_operation"),
    parse_tensor=_on_first_use("tensors:parse"),
    tensor_proto=_on_first_use("tensors:from_array"),
    variable_proto=_on_first_use("meta_graphs:variable_proto"),
    shape_proto=_on_first_use("tensors:shape_proto"),
)

# By the name of a format, the module that reads it, for those that need a higher layer.
READERS: dict[str, str] = {}
