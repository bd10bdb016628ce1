"""Elements of a batch as one array."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.ops.host.calls import HostError


def zero_of(dtype: ir.DType) -> Any:
    return b"" if dtype == ir.STRING else 0


def padded(rows: Sequence[ir.Array], sizes: Sequence[int | None], fill: Any) -> ir.Array:
    """`rows` stacked, each filled out to `sizes`. None stands for the largest among them."""
    if any(row.ndim != len(sizes) for row in rows):
        raise ValueError(f"All elements in a batch must have the padded shape's rank, {len(sizes)}")
    largest = list(map(max, zip(*(row.shape for row in rows), strict=True)))
    shape = [most if size is None else size for size, most in zip(sizes, largest, strict=True)]
    if any(most > size for most, size in zip(largest, shape, strict=True)):
        raise HostError(
            "DATA_LOSS", f"Attempted to pad elements of shape {largest} to a smaller {shape}"
        )
    batch = np.full((len(rows), *shape), fill, rows[0].dtype)
    for at, row in enumerate(rows):
        corner: Any = (at, *map(slice, row.shape), ...)
        batch[corner] = row
    return batch
