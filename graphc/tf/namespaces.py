"""Namespaces whose parts load on first use, so a program pays only for those that it touches."""

from __future__ import annotations

import importlib
import importlib.util
import pkgutil
import re
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

# Patterns of the names that are left out on purpose.
_REFUSED = {
    r"(?i)\btpu": "it does not run on TPUs. On a CPU or GPU, use tf.estimator's Estimator, "
    "EstimatorSpec and RunConfig for the TPU ones, and give the batch size in params",
    r"(?i)boosted_?trees|tensor_forest": "it does not train trees or forests",
    r"load_(op_|file_system_)?library": "it has tf.custom_op in place of TensorFlow's plug-ins",
    r"^tf\.compat\.v2|enable_v2_behavior": "it has the API of TensorFlow 1",
}


def lacking(name: str, within: str = "") -> str:
    """What to say of a missing name, such as "tf.nn.foo", which may be the start of a longer one."""
    reasons = [why for pattern, why in _REFUSED.items() if re.search(pattern, within or name)]
    return (
        f"graphc does not provide {within or name}: {reasons[0]}"
        if reasons
        else f"graphc does not provide {name}"
    )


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
        elif "__path__" in vars(module) and name.isidentifier() and importlib.util.find_spec(inner):
            found = importlib.import_module(inner)
        else:
            raise AttributeError(lacking(inner.removeprefix("graphc.")))
        setattr(module, name, found)
        return found

    vars(find)["names"] = list(paths)
    return find


class _Package(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        # The import system sets each submodule on its package once it has loaded.
        super().__setattr__(name, value)
        if isinstance(value, ModuleType) and value.__name__ == f"{self.__name__}.{name}":
            report_missing_names(value)


def report_missing_names(module: ModuleType) -> None:
    """Have `module`, and every module under it from now on, say that graphc lacks a name."""
    vars(module).setdefault("__getattr__", lazy(module.__name__, {}))
    if "__path__" in vars(module):
        module.__class__ = _Package
        for name, value in list(vars(module).items()):
            setattr(module, name, value)
