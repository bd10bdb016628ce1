"""`arg_scope`: default arguments for chosen functions, within a `with` block."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from graphc.graph.graph import get_default_graph

Defaults = dict[Any, dict[str, Any]]
_open: list[Defaults] = [{}]


def current_arg_scope() -> Defaults:
    return _open[-1]


def add_arg_scope(func: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(func)
    def with_defaults(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **{**current_arg_scope().get(func, {}), **kwargs})

    # An attribute, so that it is still there under another decorator.
    vars(with_defaults)["_key_op"] = func
    return with_defaults


def has_arg_scope(func: Any) -> bool:
    return hasattr(func, "_key_op")


def arg_scoped_arguments(func: Any) -> list[str]:
    parameters = inspect.signature(func).parameters.values()
    return [x.name for x in parameters if x.default is not x.empty]


@contextlib.contextmanager
def arg_scope(list_ops_or_scope: Any, **kwargs: Any) -> Iterator[Defaults]:
    """Given functions, it adds to the current defaults. Given what it once yielded, it replaces them."""
    if isinstance(list_ops_or_scope, dict):
        if kwargs:
            raise ValueError("An arg_scope that is entered again takes no new arguments.")
        defaults = dict(list_ops_or_scope)
    elif isinstance(list_ops_or_scope, list | tuple):
        defaults = dict(current_arg_scope())
        for func in list_ops_or_scope:
            if not has_arg_scope(func):
                raise ValueError(
                    f"{getattr(func, '__name__', func)} is not decorated with @add_arg_scope"
                )
            defaults[func._key_op] = {**defaults.get(func._key_op, {}), **kwargs}
    else:
        raise TypeError(
            f"arg_scope takes a list of functions or an earlier scope, not {list_ops_or_scope!r}"
        )
    _open.append(defaults)
    try:
        yield defaults
    finally:
        _open.pop()


def get_name_scope() -> str:
    return get_default_graph().get_name_scope()
