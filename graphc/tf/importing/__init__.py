"""Making `import tensorflow` give graphc."""

from __future__ import annotations

import importlib.machinery
import itertools
import sys
import traceback
from types import ModuleType
from typing import Any

from graphc.tf.importing.modules import ROOT, Namespace


def _is_from_import() -> bool:
    callers = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe(2)))
    importing = itertools.takewhile(lambda code: "importlib" in code.co_filename, callers)
    return any(code.co_name == "_handle_fromlist" for code in importing)


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name.partition(".")[0] != ROOT.__name__:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        parent, _, child = spec.name.rpartition(".")
        try:
            found = sys.modules[parent].submodule(child) if parent else ROOT
        except AttributeError as error:
            # `pydoc.locate` needs the name, but with it `from x import y` would drop the message.
            name = None if _is_from_import() else spec.name
            raise ModuleNotFoundError(str(error), name=name) from None
        if not isinstance(found, Namespace):
            raise ModuleNotFoundError(f"{spec.name} is not a module", name=spec.name)
        return found

    def exec_module(self, module: ModuleType) -> None:
        """A namespace finds its contents as they are asked for."""


_FINDER = _Finder()


def install() -> None:
    """From now on, in this process, `tensorflow` and its submodules are graphc's."""
    if sys.modules.get(ROOT.__name__, ROOT) is not ROOT:
        raise RuntimeError(
            "TensorFlow itself has been imported already. Call graphc.install() before that, "
            "which in a notebook means restarting the kernel."
        )
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
