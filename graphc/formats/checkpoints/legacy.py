"""The V1 format: tables whose entries hold the values themselves, a slice in each."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Iterable, Sequence
from typing import Any

from graphc import ir
from graphc.formats.checkpoints import messages, slices
from graphc.formats.checkpoints.messages import LegacyEntry
from graphc.formats.checkpoints.reader import Reader, Stored
from graphc.formats.checkpoints.slices import Part
from graphc.formats.files import replacing
from graphc.formats.streams import DamagedFileError
from graphc.formats.tables import Table, write_table
from graphc.formats.tensor_fields import list_values, listed_values
from graphc.runtime.buffers import aligned_copy

# A slice is one message.
_MAX_BYTES = 2**31


class LegacyReader(Reader):
    def __init__(self, pattern: str, paths: Sequence[str]) -> None:
        super().__init__(pattern)
        self.tensors: dict[str, Stored] = {}
        for path in paths:
            with self._blaming(path):
                table = Table(functools.partial(os.pread, self._open(path)), os.path.getsize(path))
                for tensor in LegacyEntry.FromString(table.get(b"") or b"").header.tensors:
                    first = Stored(tensor.dtype, messages.shape_of(tensor), {})
                    places = self.tensors.setdefault(tensor.name, first).places
                    for region in map(slices.from_message, tensor.slices):
                        places[region] = table, slices.slice_key(tensor.name, region)

    def _load(self, place: Any, shape: tuple[int, ...], dtype: ir.DType) -> ir.Array:
        table, key = place
        if (entry := table.get(key)) is None:
            raise DamagedFileError("a slice is missing")
        values = listed_values(LegacyEntry.FromString(entry).data.values, dtype)
        return aligned_copy(values.reshape(shape))


def _encoded(part: Part) -> bytes:
    if part.values.nbytes >= _MAX_BYTES:
        raise ValueError(f"{part.name} is too large for the V1 format: 2 GB is its limit")
    entry = LegacyEntry(data={"name": part.name, "slice": slices.to_message(part.region)})
    list_values(entry.data.values, part.values)
    return bytes(entry.SerializeToString())


def write_legacy(path: str, parts: Iterable[Part]) -> None:
    first = LegacyEntry(header={"version": messages.VERSION})
    tensors: dict[str, Any] = {}
    by_key: dict[bytes, Part] = {}
    for part in parts:
        if by_key.setdefault(slices.slice_key(part.name, part.region), part) is not part:
            raise ValueError(f"Two tensors are to be saved under the name {part.name}")
        if part.name not in tensors:
            described = messages.describe(part.values.dtype, part.shape)
            tensors[part.name] = first.header.tensors.add(name=part.name, **described)
        tensors[part.name].slices.add(**slices.to_message(part.region))
    entries = ((key, _encoded(by_key[key])) for key in sorted(by_key))
    with replacing(path, durable=True) as file:
        write_table(file, itertools.chain([(b"", first.SerializeToString())], entries))
