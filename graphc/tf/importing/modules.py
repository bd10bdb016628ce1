"""TensorFlow's tree of modules, as views of graphc's."""

from __future__ import annotations

import builtins
import functools
import pkgutil
import sys
from collections.abc import Iterator
from types import ModuleType, SimpleNamespace
from typing import Any

from graphc.tf.importing.paths import PATHS, SHADOWED
from graphc.tf.namespaces import lacking

_GRAPHC = sys.modules["graphc"]
_PACKAGES = {path.rsplit(".", up)[0] for path in PATHS for up in range(path.count(".") + 1)}


def _find(path: str) -> Any:
    if not path.startswith("tf"):
        return pkgutil.resolve_name(path)
    return functools.reduce(getattr, path.split(".")[1:], _GRAPHC)


class Namespace(ModuleType):
    """The module `tensorflow.<path>`. It has the names of `home`, and those that `PATHS` gives it."""

    def __init__(self, path: str, home: ModuleType | None) -> None:
        super().__init__(f"tensorflow.{path}".rstrip("."))
        self.__path__: list[str] = []
        self.__prefix, self.__home = f"{path}.".lstrip("."), home

    def __sources(self) -> Iterator[Any]:
        if self.__home:
            yield self.__home
        for entry in PATHS.get(self.__prefix[:-1], "").split():
            name, _, path = entry.rpartition("=")
            try:
                source = _find(path)
            except AttributeError:
                continue
            yield SimpleNamespace(**{name: source}) if name else source

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            # A module here has more names than TensorFlow's. These would replace the program's own.
            public = [x for x in dir(self) if x[0] != "_" and not hasattr(builtins, x)]
            return [x for x in public if not isinstance(getattr(self, x, sys), ModuleType)]
        path = self.__prefix + name
        is_special = name.startswith("__") and name not in ("__version__", "__file__")
        sources = () if is_special else self.__sources()
        found: Any = next((getattr(x, name) for x in sources if hasattr(x, name)), _MISSING)
        module = found.__name__ if isinstance(found, ModuleType) else ""
        if found is _GRAPHC:
            found = ROOT
        elif path in _PACKAGES:
            found = Namespace(path, found if module.startswith("graphc.tf.") else None)
        elif module.startswith("graphc."):
            found = Namespace(path, found)
        elif found is _MISSING:
            raise AttributeError(lacking(f"tf.{path}"))
        setattr(self, name, found)
        return found

    def __setattr__(self, name: str, value: Any) -> None:
        # The import system sets each submodule on its package once it has loaded.
        if not (isinstance(value, Namespace) and self.__prefix + name in SHADOWED):
            super().__setattr__(name, value)

    def submodule(self, name: str) -> Any:
        path = self.__prefix + name
        return Namespace(path, _find(SHADOWED[path])) if path in SHADOWED else getattr(self, name)

    def __dir__(self) -> list[str]:
        names = set(vars(self))
        for source in self.__sources():
            names.update(dir(source), getattr(vars(source).get("__getattr__"), "names", ()))
            if source is _GRAPHC:
                names.update(_GRAPHC.aliases.table())
        return sorted(names)


_MISSING = object()
ROOT = Namespace("", _GRAPHC)
