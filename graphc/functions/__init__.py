"""`graphc.function`: a Python function over arrays, traced once for each kind of arguments."""

from graphc.functions.decorator import Function, function
from graphc.functions.traces import ConcreteFunction

__all__ = ["ConcreteFunction", "Function", "function"]
