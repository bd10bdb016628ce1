"""Arguments that TensorFlow 1 takes under two names, or in several forms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np


def either(default: Any = None, **spellings: Any) -> Any:
    """The one of `spellings` that was given."""
    given = [value for value in spellings.values() if value is not None]
    if len(given) > 1:
        raise ValueError(f"Cannot specify both {' and '.join(map(repr, spellings))}")
    return given[0] if given else default


def is_channels_first(data_format: str | None) -> bool:
    return data_format is not None and data_format.startswith("NC")


def in_layout(spatial: Sequence[Any], other: Any, data_format: str | None) -> list[Any]:
    """`spatial`, with `other` for the batch and for the channels."""
    return [other, other, *spatial] if is_channels_first(data_format) else [other, *spatial, other]


def per_axis(value: Any, count: int, data_format: str | None, what: str) -> list[int]:
    """From one number, or one for each of `count` spatial axes, to one for every axis."""
    items = [1] if value is None else [int(x) for x in np.ravel(value)]
    if len(items) == count + 2:
        return items
    if len(items) not in (1, count):
        raise ValueError(f"{what} should be of length 1, {count} or {count + 2}, but is {value}")
    return in_layout(items * (count // len(items)), 1, data_format)


def layout_name(count: int, data_format: str | None) -> str:
    """The full name of a layout with `count` spatial axes."""
    spatial = "DHW"[-count:]
    if not 1 <= count <= 3:
        raise ValueError(f"the input must have rank 3, 4 or 5, but has rank {count + 2}")
    if data_format not in (None, f"N{spatial}C", f"NC{spatial}"):
        raise ValueError(f"data_format must be N{spatial}C or NC{spatial}, not {data_format!r}")
    return data_format or f"N{spatial}C"


def padding_attributes(padding: Any) -> dict[str, Any]:
    if isinstance(padding, list | tuple):
        return {
            "padding": "EXPLICIT",
            "explicit_paddings": [int(x) for pair in padding for x in pair],
        }
    return {"padding": padding.decode() if isinstance(padding, bytes) else padding}


def as_planar(values: list[int], data_format: str | None) -> list[int]:
    """An attribute of a 1-D op, for the 2-D op that does its work on images one row high."""
    row = row_axis(data_format)
    return [*values[:row], 1, *values[row:]]


def row_axis(data_format: str | None) -> int:
    return 2 if is_channels_first(data_format) else 1


def planar_layout(data_format: str | None) -> str:
    if data_format not in (None, "NWC", "NCW", "NHWC", "NCHW"):
        raise ValueError(f"data_format must be NWC or NCW, not {data_format!r}")
    return "NCHW" if is_channels_first(data_format) else "NHWC"
