"""Namespaces whose parts load on first use, so a program pays only for those that it touches."""

from __future__ import annotations

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Mapping
from typing import Any


def lazy(namespace: str, names: Mapping[str, str]) -> Callable[[str], Any]:
    """The `__getattr__` of a module. A name is one of its submodules, or is in `names`.

    `names` maps a module under `graphc.tf` to the names it gives, apart by spaces. `new=old` renames.
    """
    paths = {
        entry.partition("=")[0]: f"graphc.tf.{module}:{entry.rpartition('=')[2]}"
        for module, entries in names.items()
        for entry in entries.split()
    }

    def find(name: str) -> Any:
        module, inner = sys.modules[namespace], f"{namespace}.{name}"
        if name in paths:
            found = pkgutil.resolve_name(paths[name])
        elif (
            hasattr(module, "__path__") and name.isidentifier() and importlib.util.find_spec(inner)
        ):
            found = importlib.import_module(inner)
        else:
            raise AttributeError(f"graphc does not provide {inner.removeprefix('graphc.')}")
        setattr(module, name, found)
        return found

    return find
