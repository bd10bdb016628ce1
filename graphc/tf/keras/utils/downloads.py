"""`tf.keras.utils.get_file`."""

from __future__ import annotations

import hashlib
import os
import tarfile
import zipfile
from pathlib import Path
from typing import Any

from graphc.tf.contrib.learn.datasets.base import maybe_download
from graphc.tf.keras.backend.settings import one_of


def _has_hash(path: Path, expected: str | None, algorithm: str) -> bool:
    if expected is None:
        return True
    if one_of("hash_algorithm", algorithm, "auto", "md5", "sha256") == "auto":
        algorithm = "sha256" if len(expected) == 64 else "md5"
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == expected.lower()


def _extract(path: Path, archive_format: Any) -> None:
    """Beside the archive. No member may land anywhere else."""
    formats = ["tar", "zip"] if archive_format == "auto" else archive_format or []
    if "tar" in formats and tarfile.is_tarfile(path):
        with tarfile.open(path) as tar:
            tar.extractall(path.parent, filter="data")
    elif "zip" in formats and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            archive.extractall(path.parent)


def get_file(
    fname: Any,
    origin: str,
    untar: bool = False,
    md5_hash: str | None = None,
    file_hash: str | None = None,
    cache_subdir: Any = "datasets",
    hash_algorithm: str = "auto",
    extract: bool = False,
    archive_format: Any = "auto",
    cache_dir: Any = None,
) -> str:
    """The path of a file in the cache, which is fetched if it is missing or has another hash."""
    root = cache_dir or os.environ.get("KERAS_HOME") or "~/.keras"
    target = Path(root).expanduser() / cache_subdir / fname
    path = target.with_name(f"{target.name}.tar.gz") if untar else target
    check = (md5_hash, "md5") if file_hash is None else (file_hash, hash_algorithm)
    if not (path.exists() and _has_hash(path, *check)):
        fresh = Path(maybe_download(f"{path.name}.{os.getpid()}.new", path.parent, origin))
        if not _has_hash(fresh, *check):
            fresh.unlink()
            raise ValueError(f"{origin} does not have the hash {check[0]}")
        fresh.replace(path)
    if extract or (untar and not target.exists()):
        _extract(path, "tar" if untar else archive_format)
    return str(target)
