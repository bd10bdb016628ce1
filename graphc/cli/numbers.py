"""Types for numeric flags."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any


def within(kind: Any, low: int, high: int = 2**53) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(
                f"{text} is out of range: it must be from {low} to {high}"
            )
        return value

    return number


thread_count = within(int, 0, 2**20)
