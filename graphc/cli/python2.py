"""Telling from an error that the source was written for Python 2."""

from __future__ import annotations

import re

ADVICE = "is Python 2 code, and graphc needs Python 3: convert it first, as with 2to3 or fissix"

_SYNTAX_MESSAGES = (
    "Missing parentheses in call|exception types must be|leading zeros|parameters cannot be paren"
)
_SYNTAX = (
    r"\bprint\s+[^\s(=]|\braise\s+[\w.]+\s*,|\bexcept\s+[^:]+,\s*\w+\s*:|<>|`.+`|\b\d+L\b|\bur['\"]"
)
_REMOVED: dict[type[BaseException], str] = {
    NameError: "basestring execfile long raw_input reduce unichr unicode xrange",
    ModuleNotFoundError: "ConfigParser Queue StringIO cPickle cStringIO urllib2",
    AttributeError: "has_key iteritems iterkeys itervalues maxint",
}


def shows_python2(error: BaseException) -> bool:
    if isinstance(error, SyntaxError):
        return bool(
            isinstance(error, TabError)
            or re.search(_SYNTAX_MESSAGES, error.msg)
            or re.search(_SYNTAX, error.text or "")
        )
    return getattr(error, "name", None) in _REMOVED.get(type(error), "").split()
