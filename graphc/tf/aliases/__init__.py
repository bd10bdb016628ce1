"""Top-level names that stand for something in a namespace, old spellings among them.

Each module here has a table `ALIASES` from such a name to a path under `graphc.tf`. They resolve
on first use, so `import graphc` loads no namespace that a program does not touch.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import pkgutil
from typing import Any

from graphc.tf.namespaces import lacking


@functools.cache
def table() -> dict[str, str]:
    modules = [
        importlib.import_module(f"{__name__}.{x.name}") for x in pkgutil.iter_modules(__path__)
    ]
    return {name: path for module in modules for name, path in module.ALIASES.items()}


def resolve(name: str) -> Any:
    if name in table():
        return pkgutil.resolve_name(f"graphc.tf.{table()[name]}")
    if name.isidentifier() and importlib.util.find_spec(f"graphc.tf.{name}"):
        return importlib.import_module(f"graphc.tf.{name}")
    raise AttributeError(lacking(f"tf.{name}"))
