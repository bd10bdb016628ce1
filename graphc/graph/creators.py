"""`variable_creator_scope`: functions that stand between `tf.Variable(...)` and the variable."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any

from graphc.graph.graph import get_default_graph


def variable_creator_scope(
    variable_creator: Callable[..., Any],
) -> contextlib.AbstractContextManager[None]:
    """`variable_creator(next_creator, **arguments)` makes each variable. The innermost comes first."""
    scopes = get_default_graph().scopes
    return scopes.using(creators=(*scopes.creators, variable_creator))


class MadeByCreators(type):
    """A class of this type asks the open creators for its instances. Its subclasses do not."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        make, creators = super().__call__, get_default_graph().scopes.creators
        if not creators or isinstance(cls.__base__, MadeByCreators):
            return make(*args, **kwargs)
        given = inspect.signature(vars(cls)["__init__"]).bind(None, *args, **kwargs)
        given.apply_defaults()
        del given.arguments["self"]
        for creator in creators:
            make = functools.partial(creator, make)
        return make(**given.arguments)
