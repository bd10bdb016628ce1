"""What the two formats share: tensors by name, each put together from the slices stored."""

from __future__ import annotations

import abc
import contextlib
import math
import os
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from graphc import ir
from graphc.formats.checkpoints import slices
from graphc.formats.checkpoints.messages import DTYPES
from graphc.formats.checkpoints.slices import Region
from graphc.formats.streams import DamagedFileError
from graphc.runtime.buffers import aligned_empty

_SIGNS_OF_DAMAGE = DamagedFileError, DecodeError, ValueError


class MissingKeyError(LookupError):
    """A checkpoint lacks a tensor, or a part of one."""


class Stored(NamedTuple):
    # A DataType's number.
    type: int
    shape: tuple[int, ...]
    # The format's own note of where each slice is.
    places: dict[Region, Any]


def allocate(shape: tuple[int, ...], dtype: ir.DType) -> ir.Array:
    """An array that a session can take as a variable's storage."""
    return np.empty(shape, dtype) if dtype == ir.STRING else aligned_empty(shape, dtype)


class Reader(abc.ABC):
    """It keeps its files open, so a save under the same name does not disturb it."""

    tensors: Mapping[str, Stored]

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self._files = contextlib.ExitStack()
        self.close = weakref.finalize(self, self._files.close)

    def _open(self, path: str) -> int:
        descriptor = os.open(path, os.O_RDONLY)
        self._files.callback(os.close, descriptor)
        return descriptor

    def _damaged(self, what: str, error: Exception) -> Exception:
        return DamagedFileError(f"The checkpoint {self.prefix} is damaged: {what}: {error}")

    @contextlib.contextmanager
    def _blaming(self, what: str) -> Iterator[None]:
        try:
            yield
        except _SIGNS_OF_DAMAGE as error:
            raise self._damaged(what, error) from None

    @abc.abstractmethod
    def _load(self, place: Any, shape: tuple[int, ...], dtype: ir.DType) -> ir.Array:
        """One stored slice. It allocates nothing until it knows that the file holds as much."""

    def _verified_loader(self, place: Any, out: ir.Array) -> Callable[[], object]:
        values = self._load(place, out.shape, out.dtype)
        return lambda: np.copyto(out, values)

    def find(self, name: str) -> Stored:
        if name not in self.tensors:
            raise MissingKeyError(f"Key {name} not found in checkpoint {self.prefix}")
        return self.tensors[name]

    def dtype(self, name: str) -> ir.DType:
        if (type := self.find(name).type) not in DTYPES:
            raise NotImplementedError(f"{name} in {self.prefix} has the unsupported dtype {type}")
        return DTYPES[type]

    def _sources(
        self, name: str, region: Region | None
    ) -> tuple[tuple[range, ...], list[tuple[tuple[range, ...], Any]]]:
        """The box wanted, and the box and place of each stored slice that has some of it."""
        _, shape, places = self.find(name)
        wanted = slices.box(region or slices.whole(len(shape)), shape)
        with self._blaming(name):
            stored = [(slices.box(x, shape), place) for x, place in places.items()]
        if exact := [x for x in stored if x[0] == wanted]:
            return wanted, exact[:1]
        shares = [math.prod(slices.sizes(slices.intersect(x, wanted))) for x, _ in stored]
        if sum(shares) != math.prod(slices.sizes(wanted)):
            raise MissingKeyError(f"The slices of {name} in {self.prefix} do not make up all of it")
        return wanted, [x for x, share in zip(stored, shares, strict=True) if share]

    def read(self, name: str, region: Region | None = None) -> ir.Array:
        dtype, (wanted, sources) = self.dtype(name), self._sources(name, region)
        with self._blaming(name):
            pieces = [(x, self._load(place, slices.sizes(x), dtype)) for x, place in sources]
            if [x for x, _ in pieces] == [wanted]:
                return pieces[0][1]
            out = allocate(slices.sizes(wanted), dtype)
            filled = np.zeros(out.shape, bool)
            for source, values in pieces:
                common = slices.intersect(source, wanted)
                out[slices.within(common, wanted)] = values[slices.within(common, source)]
                filled[slices.within(common, wanted)] = True
            if not filled.all():
                raise DamagedFileError("its slices overlap")
        return out

    def read_small(self, name: str, like: ir.Array) -> ir.Array | None:
        """A quick way to a small tensor, or None. Only `read` says what is wrong with one."""
        return None

    def loader(self, name: str, region: Region | None, out: ir.Array) -> Callable[[], object]:
        """Check the stored values now. What this gives then writes them to `out`."""
        place = self.find(name).places.get(region or slices.whole(out.ndim))
        if place is not None:
            try:
                return self._verified_loader(place, out)
            except _SIGNS_OF_DAMAGE as error:
                raise self._damaged(name, error) from None
        values = self.read(name, region)
        return lambda: np.copyto(out, values)
