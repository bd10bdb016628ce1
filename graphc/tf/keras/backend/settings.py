"""Keras's defaults, and the counters that number its layers."""

from __future__ import annotations

import collections
import types
from typing import Any

import numpy as np

from graphc.tf.variables.per_graph import kept_by_graph

__all__ = [
    "backend",
    "cast_to_floatx",
    "epsilon",
    "floatx",
    "get_uid",
    "image_data_format",
    "reset_uids",
    "set_epsilon",
    "set_floatx",
    "set_image_data_format",
]

_settings = types.SimpleNamespace(epsilon=1e-7, floatx="float32", data_format="channels_last")


def one_of(what: str, value: Any, *allowed: Any) -> Any:
    if value not in allowed:
        raise ValueError(f"`{what}` must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    return value


def backend() -> str:
    return "tensorflow"


def epsilon() -> float:
    return _settings.epsilon


def set_epsilon(value: float) -> None:
    _settings.epsilon = value


def floatx() -> str:
    return _settings.floatx


def set_floatx(value: str) -> None:
    _settings.floatx = one_of("floatx", value, "float16", "float32", "float64")


def cast_to_floatx(x: Any) -> Any:
    return np.asarray(x, floatx())


def image_data_format() -> str:
    return _settings.data_format


def resolve_data_format(data_format: str | None) -> str:
    chosen = image_data_format() if data_format is None else data_format.lower()
    return one_of("data_format", chosen, "channels_first", "channels_last")


def set_image_data_format(data_format: str) -> None:
    _settings.data_format = resolve_data_format(data_format)


class _Uids(collections.Counter[str]):
    pass


def get_uid(prefix: str = "") -> int:
    """1, 2, 3 and so on, for each prefix in each graph."""
    uids = kept_by_graph(_Uids)
    uids[prefix] += 1
    return uids[prefix]


def reset_uids() -> None:
    kept_by_graph(_Uids).clear()
