"""Graph names as C names."""

from __future__ import annotations

import re


def c_name(text: str) -> str:
    """The letters and digits of `text`. C++ reserves names with two underscores in a row."""
    return "_".join(re.findall("[A-Za-z0-9]+", text.removesuffix(":0")))


def check_name(name: str, what: str) -> str:
    if not name[:1].isalpha() or c_name(name) != name:
        raise ValueError(
            f"{name!r} cannot name {what} in C: use letters and digits, with a letter first "
            "and single underscores between"
        )
    return name


class Names:
    """The names in one scope. A prefix keeps them clear of keywords and macros."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, prefix: str, text: str) -> str:
        name = stem = c_name(f"{prefix}_{text}")
        count = 1
        while name in self._taken:
            count += 1
            name = f"{stem}_{count}"
        self._taken.add(name)
        return name
