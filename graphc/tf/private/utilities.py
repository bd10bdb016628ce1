"""`tensorflow.python.util`: how libraries wrap, inspect and export their own functions."""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, NamedTuple


def deprecated(*_: Any, **__: Any) -> Callable[[Any], Any]:
    """Libraries mark their functions with this. graphc prints no such warnings."""
    return lambda function: function


deprecated_args = deprecated_arg_values = deprecated_endpoints = deprecated
silence = contextlib.nullcontext


def make_decorator(target: Any, decorator_func: Any, *_: Any, **__: Any) -> Any:
    return functools.update_wrapper(decorator_func, target, updated=())


class ArgSpec(NamedTuple):
    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[Any, ...] | None


def getfullargspec(obj: Any) -> inspect.FullArgSpec:
    """Unlike Python's, this sees through decorators."""
    return inspect.getfullargspec(inspect.unwrap(obj))


def getargspec(obj: Any) -> ArgSpec:
    return ArgSpec(*getfullargspec(obj)[:4])


def make_all(module_name: str, doc_string_modules: Iterable[ModuleType] | None = None) -> list[str]:
    """The module's names that a docstring lists as `@@name`."""
    module = sys.modules[module_name]
    text = "\n".join(x.__doc__ or "" for x in doc_string_modules or [module])
    return [name for name in re.findall(r"(?m)^@@(\w+)$", text) if hasattr(module, name)]


def remove_undocumented(
    module_name: str,
    allowed_exception_list: Iterable[str] | None = None,
    doc_string_modules: Iterable[ModuleType] | None = None,
) -> None:
    kept = {*make_all(module_name, doc_string_modules), *(allowed_exception_list or ())}
    names = vars(sys.modules[module_name])
    for name in [x for x in names if x not in kept and not x.startswith("_")]:
        del names[name]
