"""Many elements as one array, and as the next best thing where their shapes differ."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.ops.host.calls import HostError


class Ragged:
    """Arrays of one rank. Along its first axis it is indexed as if they were stacked."""

    def __init__(self, rows: Iterable[ir.Array]) -> None:
        self.rows = rows if isinstance(rows, np.ndarray) else np.fromiter(rows, object)

    @classmethod
    def cut(cls, items: ir.Array, ends: ir.Array) -> Ragged:
        """The runs of `items` that stop at `ends`."""
        stops = ends.tolist()
        return cls(
            map(items.__getitem__, itertools.starmap(slice, itertools.pairwise([0, *stops])))
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[ir.Array]:
        return iter(self.rows)

    def __getitem__(self, index: Any) -> Any:
        """By a slice, a mask, some places, or `at, ...` for one row."""
        return self.rows[index[0]] if isinstance(index, tuple) else Ragged(self.rows[index])

    @property
    def nbytes(self) -> int:
        return sum([x.nbytes for x in self.rows])


def rows_of(column: Any) -> Iterable[ir.Array]:
    """Scalars come as arrays too."""
    if isinstance(column, Ragged) or column.ndim > 1:
        return column  # type: ignore[no-any-return]
    return [column[at, ...] for at in range(len(column))]


def column_of(rows: Sequence[Any], dtype: ir.DType) -> Any:
    """`rows` stacked, or `Ragged`. Scalars must not be arrays."""
    shapes = {getattr(x, "shape", ()) for x in rows}
    return np.array(rows, dtype) if len(shapes) == 1 else Ragged(np.asarray(x, dtype) for x in rows)


def zero_of(dtype: ir.DType) -> Any:
    return b"" if dtype == ir.STRING else 0


def padded(rows: Sequence[ir.Array], sizes: Sequence[int | None], fill: Any) -> ir.Array:
    """`rows` stacked, each filled out to `sizes`. None stands for the largest among them."""
    shapes = {row.shape for row in rows}
    if any(len(x) != len(sizes) for x in shapes):
        raise ValueError(f"All elements in a batch must have the padded shape's rank, {len(sizes)}")
    largest = list(map(max, zip(*shapes, strict=True)))
    shape = [most if size is None else size for size, most in zip(sizes, largest, strict=True)]
    if any(most > size for most, size in zip(largest, shape, strict=True)):
        raise HostError(
            "DATA_LOSS", f"Attempted to pad elements of shape {largest} to a smaller {shape}"
        )
    batch = np.full((len(rows), *shape), fill, rows[0].dtype)
    if sizes and {x[1:] for x in shapes} == {tuple(shape[1:])}:
        lengths = np.fromiter(map(len, rows), ir.I64, len(rows))
        batch[np.arange(shape[0]) < lengths[:, None]] = np.concatenate(rows)
        return batch
    for at, row in enumerate(rows):
        corner: Any = (at, *map(slice, row.shape), ...)
        batch[corner] = row
    return batch
