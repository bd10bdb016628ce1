"""Named arrays in HDF5 files, as Keras lays them out."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from graphc.formats.files import replacing
from graphc.runtime import extras

# HDF5 keeps an attribute in the object's header, which holds 64 KB.
_ATTRIBUTE_BYTES = 60_000


def _h5py() -> Any:
    extras.require("keras", "An h5 file")
    import h5py

    return h5py


@contextlib.contextmanager
def reading(source: Any) -> Iterator[Any]:
    """`source` is a path, a binary file or an open HDF5 group."""
    if isinstance(source, _h5py().Group):
        yield source
        return
    try:
        file = _h5py().File(source, "r")
    except OSError as error:
        raise type(error)(f"{source} cannot be read as an HDF5 file: {error}") from None
    with file:
        yield file


@contextlib.contextmanager
def writing(target: Any) -> Iterator[Any]:
    if isinstance(target, _h5py().Group):
        yield target
        return
    with _h5py().File(buffer := io.BytesIO(), "w") as file:
        yield file
    is_path = isinstance(target, str | os.PathLike)
    with replacing(target) if is_path else contextlib.nullcontext(target) as stream:
        stream.write(buffer.getbuffer())


def may_write(target: Any, overwrite: bool) -> bool:
    if overwrite or not isinstance(target, str | os.PathLike) or not Path(target).is_file():
        return True
    return input(f"{target} exists. Overwrite it? [y/n] ").strip().lower() == "y"


def text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def set_text(group: Any, key: str, value: str) -> None:
    group.attrs[key] = value.encode()


def names(group: Any, key: str) -> list[str]:
    """A long list is in the attributes `key0`, `key1` and so on."""
    numbered = itertools.takewhile(
        group.attrs.__contains__, (f"{key}{n}" for n in itertools.count())
    )
    return [
        text(x) for each in ([key] if key in group.attrs else numbered) for x in group.attrs[each]
    ]


def set_names(group: Any, key: str, values: Sequence[str]) -> None:
    array = np.array([x.encode() for x in values], bytes)
    parts = np.array_split(array, array.nbytes // _ATTRIBUTE_BYTES + 1)
    for number, part in enumerate(parts):
        group.attrs[f"{key}{number}" if len(parts) > 1 else key] = part


def member(group: Any, path: str) -> Any:
    """HDF5 can point into other files, whose contents a model from a stranger must not read."""
    for name in filter(None, path.split("/")):
        if (link := group.get(name, getlink=True)) is None:
            raise ValueError(f"{group.file.filename} has no {name} in {group.name}")
        if not isinstance(link, _h5py().HardLink):
            raise ValueError(
                f"{path} in {group.file.filename} is a link, which graphc does not follow"
            )
        group = group[name]
    if getattr(group, "external", None) or getattr(group, "is_virtual", False):
        raise ValueError(f"{path} in {group.file.filename} keeps its data in another file")
    return group


def arrays(group: Any) -> list[Any]:
    """They are read when they are converted, so their shapes can be checked first."""
    return [member(group, name) for name in names(group, "weight_names")]


def set_arrays(group: Any, variables: Sequence[Any], values: Sequence[Any]) -> None:
    set_names(group, "weight_names", [x.name for x in variables])
    for variable, value in zip(variables, values, strict=True):
        group.create_dataset(variable.name, data=value)
