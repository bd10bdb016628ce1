"""Generated code, kept on disk between processes.

An entry is a checksum, a line of JSON and the object code. It holds no tensor's elements, only
the scalar constants that are spelt in the code. The cache is never needed: whatever cannot be
read or written is simply generated again.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from graphc import ir
from graphc.backends.cpu.main import host_call_symbols
from graphc.ir.text import to_bare_text

MAX_BYTES = 256 << 20
_CHECKSUM_BYTES = 32
# Looking at every entry costs more than a compilation, so only one write in this many does.
_TRIM_EVERY = 64


@functools.cache
def _compiler_version() -> str:
    """Changes whenever any source that shapes generated code does, in a checkout too."""
    import llvmlite

    package = Path(__file__).parents[1]
    folders = [package / name for name in ("ir", "passes", "backends", "runtime")]
    files = sorted([package / "compiler.py", *(x for f in folders for x in f.rglob("*.py"))])
    stamps = [(x.name, (status := x.stat()).st_size, status.st_mtime_ns) for x in files]
    return hashlib.sha256(repr((stamps, llvmlite.__version__, sys.version)).encode()).hexdigest()


def digest(*parts: object) -> str:
    return hashlib.sha256(repr((_compiler_version(), parts)).encode()).hexdigest()


def key_of(function: ir.Function, *others: object) -> str:
    """The text tells all but the order in which a host call is told its sizes."""
    nodes = list(function.walk())
    shapes = [x.shape for x in function.parameters] + [node.binds for node in nodes]
    places = {size: at for at, size in enumerate(itertools.chain(*shapes))}
    calls = [node for node in nodes if node.primitive is ir.HOST_CALL]
    orders = [[places[x] for x in host_call_symbols(node)] for node in calls]
    return digest(to_bare_text(function), orders, *others)


def _folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME", "")
    folder = Path(home if os.path.isabs(home) else os.path.expanduser("~/.cache"), "graphc")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"others could put code in {folder}")
    return folder


def cached(key: str | None, generate: Callable[[], tuple[bytes, Any]]) -> tuple[bytes, Any]:
    """Object code and the plain data that describes it, from the cache or from `generate`."""
    if key is None:
        return generate()
    with contextlib.suppress(OSError):
        path = _folder() / key
        entry = path.read_bytes()
        checksum, content = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
        if checksum == _checksum(key, content):
            description, _, code = content.partition(b"\n")
            path.touch()
            return code, json.loads(description)
    code, data = generate()
    with contextlib.suppress(OSError):
        _write(_folder(), key, json.dumps(data).encode() + b"\n" + code)
    return code, data


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def _write(folder: Path, key: str, content: bytes) -> None:
    # What a failed write leaves behind is trimmed like any entry.
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        file.write(_checksum(key, content) + content)
    os.replace(file.name, folder / key)
    if int(key, 16) % _TRIM_EVERY == 0 or len(content) > MAX_BYTES // _TRIM_EVERY // 16:
        trim(folder)


def trim(folder: Path) -> None:
    """Remove the entries used longest ago, until the rest fit in `MAX_BYTES`."""
    entries = sorted(((x.stat(), x) for x in folder.iterdir()), key=lambda x: -x[0].st_mtime)
    total = 0
    for status, path in entries:
        total += status.st_size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)
