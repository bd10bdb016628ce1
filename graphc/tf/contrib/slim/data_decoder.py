"""`slim.data_decoder`."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any


class DataDecoder(abc.ABC):
    @abc.abstractmethod
    def decode(self, data: Any, items: Sequence[str], /) -> list[Any]:
        """A tensor for each of `items`, from one record."""

    @abc.abstractmethod
    def list_items(self) -> list[str]: ...
