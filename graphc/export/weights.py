"""The weights: a header, the first values of the variables that change, then all that does not.

The header is a magic word and a digest of the code and of this layout, but not of the values. So
a library takes other values for the same model, and nothing else.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from typing import IO, Any

from graphc import ir
from graphc.backends.cpu.standalone.call import Location
from graphc.backends.cpu.standalone.interface import HEADER_BYTES
from graphc.passes.plan_memory import LINE
from graphc.passes.tuning import round_up
from graphc.runtime.buffers import bytes_of

_MAGIC, _DIGEST_BYTES = b"graphc\x00\x01", 16


class Weights:
    def __init__(self, variables: Mapping[str, ir.Array], updated: Iterable[str]) -> None:
        self.size = HEADER_BYTES
        self._arrays: list[ir.Array] = []
        self._constants: dict[bytes, Location] = {}
        self._values = variables
        self.variables = {
            name: Location("variables", self._append(variables[name]) - HEADER_BYTES)
            for name in dict.fromkeys(updated)
        }
        self.variables_bytes = self.size - HEADER_BYTES
        for name, array in variables.items():
            if name not in self.variables:
                self.variables[name] = Location("weights", self._append(array))

    def _append(self, array: ir.Array) -> int:
        start = self.size
        self._arrays.append(array)
        self.size += round_up(array.nbytes, LINE)
        return start

    def constant(self, array: ir.Array) -> Location:
        """Entry points and instruction sets share the constants that have the same bytes."""
        key = hashlib.sha256(bytes_of(array).data).digest()
        if key not in self._constants:
            self._constants[key] = Location("weights", self._append(array))
        return self._constants[key]

    def describe(self) -> dict[str, Any]:
        return {
            name: {"dtype": (x := self._values[name]).dtype.name, "shape": x.shape}
            | place._asdict()
            for name, place in self.variables.items()
        }

    def header(self, code: Iterable[bytes]) -> bytes:
        digest = hashlib.sha256(repr((self.size, self.describe())).encode())
        for part in code:
            digest.update(part)
        return _MAGIC + digest.digest()[:_DIGEST_BYTES]

    def write(self, file: IO[bytes], header: bytes) -> None:
        """An array at a time, so that they are never all copied."""
        file.write(header.ljust(HEADER_BYTES, b"\0"))
        for array in self._arrays:
            file.write(bytes_of(array).data)
            file.write(bytes(-array.nbytes % LINE))
