"""Arguments that TensorFlow 1 takes under two names."""

from __future__ import annotations

from typing import Any


def either(default: Any = None, **spellings: Any) -> Any:
    """The one of `spellings` that was given."""
    given = [value for value in spellings.values() if value is not None]
    if len(given) > 1:
        raise ValueError(f"Cannot specify both {' and '.join(map(repr, spellings))}")
    return given[0] if given else default
