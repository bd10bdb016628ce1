"""A stage's axes, gathered into loops."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from graphc.ir import Shape, Size, Symbol, sizes


@dataclass
class Axes:
    """Some of a stage's axes, walked by one loop in row-major order."""

    positions: list[int]
    shape: Shape

    @classmethod
    def of(cls, shape: Shape, positions: Iterable[int]) -> Axes:
        chosen = list(positions)
        return cls(chosen, tuple(shape[axis] for axis in chosen))

    @property
    def count(self) -> Size:
        return sizes.product(self.shape)


def index_from(origin: Sequence[Size], *steps: tuple[Axes, Size]) -> tuple[Size, ...]:
    """`origin`, moved on by a position of each of some loops."""
    index = list(origin)
    for axes, position in steps:
        for axis, part in zip(axes.positions, sizes.delinearize(position, axes.shape), strict=True):
            index[axis] += part
    return tuple(index)


def even_runs(symbols: Sequence[Symbol], shape: Shape, offsets: Sequence[Size]) -> list[Axes]:
    """Neighbouring axes are one where every offset steps evenly from one to the next."""

    def steps_evenly(offset: Size, axis: int) -> bool:
        outer, inner = (sizes.stride_of(offset, symbols[at]) for at in (axis - 1, axis))
        return inner is not None and outer == inner * shape[axis]

    runs: list[list[int]] = []
    for axis in range(len(symbols)):
        if axis and all(steps_evenly(offset, axis) for offset in offsets):
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return [Axes.of(shape, run) for run in runs]
