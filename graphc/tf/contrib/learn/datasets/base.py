"""What the loaders of data sets share."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

from graphc.formats.files import replacing

_TIMEOUT_SECONDS = 60


class Dataset(NamedTuple):
    data: Any
    target: Any


class Datasets(NamedTuple):
    train: Any
    validation: Any
    test: Any


def maybe_download(filename: str, work_directory: Any, source_url: str) -> str:
    """The path of a file in `work_directory`, which is fetched first if it is not there."""
    path = os.path.join(work_directory, filename)
    if os.path.exists(path):
        return path
    import http.client
    import urllib.request

    Path(path).parent.mkdir(parents=True, exist_ok=True)
    try:
        with (
            urllib.request.urlopen(source_url, timeout=_TIMEOUT_SECONDS) as reply,
            replacing(path) as file,
        ):
            size = file.write(reply.read())
    except (OSError, http.client.HTTPException) as error:
        raise OSError(
            f"{path} is not there, and {source_url} could not be fetched: {error}"
        ) from None
    print("Downloaded", filename, size, "bytes.")
    return path
