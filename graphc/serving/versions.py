"""The versions of one model: which are on disk, which are served, and what became of each.

One thread loads and unloads. Requests only read, so each dict that they use is replaced whole.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from graphc.formats import saved_models
from graphc.graph import errors
from graphc.serving.failures import failure, log, status_of
from graphc.serving.inference import warm_up
from graphc.serving.options import Options
from graphc.serving.servable import Servable, model_in

# Each file's path, size, time and inode.
_Stamp = frozenset[tuple[str, int, int, int]]
_SAVED_MODEL_FOLDERS = (
    saved_models.VARIABLES_DIRECTORY,
    saved_models.ASSETS_DIRECTORY,
    saved_models.EXTRA_ASSETS_DIRECTORY,
)
# How many versions that are gone stay in the status.
_HISTORY = 32
# The compiler is Python. Each event on the network waits this long for it, in place of 5 ms.
_SWITCH_SECONDS = 50e-6


class Status(NamedTuple):
    state: str
    code: int = errors.OK
    message: str = ""


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [Path(folder, x) for folder, _, names in os.walk(path) for x in names]


def _stamp(path: Path) -> _Stamp:
    """What else lies beside a SavedModel's own parts, such as a log, does not count."""
    message, found = saved_models.message_file(path), set()
    parts = [message, *map(path.joinpath, _SAVED_MODEL_FOLDERS)] if message else [path]
    for file in (x for part in parts for x in _files(part)):
        with contextlib.suppress(OSError):
            status = file.stat()
            found.add((str(file), status.st_size, status.st_mtime_ns, status.st_ino))
    return frozenset(found)


def _on_disk(base: Path) -> dict[int, Path]:
    """Folders named by numbers. Without any, a model at `base` itself is version 1."""
    folders = [x for x in base.iterdir() if x.is_dir()] if base.is_dir() else []
    found = {int(x.name): x for x in folders if re.fullmatch("[0-9]{1,18}", x.name)}
    return found or ({1: model} if (model := model_in(base)) else {})


@contextlib.contextmanager
def _yielding_often() -> Iterator[None]:
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


class Versions:
    """`retire` is handed each servable that new requests no longer reach."""

    def __init__(self, config: Any, options: Options, retire: Callable[[Servable], None]) -> None:
        self.config, self.name = config, config.name
        self._options, self._retire = options, retire
        self.serving: dict[int, Servable] = {}
        self.labels: dict[str, int] = {}
        self.statuses: dict[int, Status] = {}
        # Each version's files: at the last look, and when it was last loaded or failed to.
        self._seen: dict[int, _Stamp] = {}
        self._tried: dict[int, _Stamp] = {}

    def find(self, version: int | None, label: str | None) -> Servable:
        """By default, the latest."""
        serving = self.serving
        if label is not None:
            version = self.labelled(label)
        if (found := serving.get(max(serving, default=0) if version is None else version)) is None:
            raise not_found(self.name, version)
        return found

    def labelled(self, label: str) -> int:
        if (version := self.labels.get(label)) is None:
            raise ValueError(f"the model {self.name} has no version labelled {label!r}")
        return version

    def refresh(self, at_once: bool) -> None:
        """Load what the policy wants, move the labels, and only then unload the rest.

        Unless `at_once`, a version is loaded when its files are as they were at the last look.
        A broken version does not count, so the one before it stays or comes back.
        """
        paths, policy = _on_disk(Path(self.config.base_path)), self.config.model_version_policy
        count = len(paths)
        if policy.HasField("specific"):
            paths = {n: path for n, path in paths.items() if n in policy.specific.versions}
        elif not policy.HasField("all"):
            count = max(policy.latest.num_versions, 1)
        kept: set[int] = set()
        for number in sorted(paths, reverse=True):
            if len(kept) < count:
                self._update(number, paths[number], at_once)
                kept |= self.serving.keys() & {number}
        self.labels = {
            label: version
            for label, wanted in self.config.version_labels.items()
            if (version := wanted if wanted in self.serving else self.labels.get(label)) is not None
        }
        if kept:
            self.unload_all_but(kept | set(self.labels.values()))
        self._forget_all_but(set(paths))

    def _update(self, number: int, path: Path, at_once: bool) -> None:
        previous, stamp = self._seen.get(number), _stamp(path)
        self._seen[number] = stamp
        if stamp == self._tried.get(number):
            return
        is_new = number not in self.serving
        is_settled = at_once or stamp == previous
        if is_new:
            self._set_status(number, Status("LOADING" if is_settled else "START"))
        if not is_settled:
            return
        self._tried[number], start = stamp, time.monotonic()
        try:
            servable = self._load(number, path, stamp)
        except Exception as error:
            code, message = status_of(error)
            log.error("version %d of %s failed to load: %s", number, self.name, message)
            self._set_status(number, Status("END" if is_new else "AVAILABLE", code, message))
            return
        replaced, self.serving = self.serving.get(number), self.serving | {number: servable}
        self._set_status(number, Status("AVAILABLE"))
        log.info("loaded version %d of %s in %.1f s", number, self.name, time.monotonic() - start)
        if replaced is not None:
            self._retire(replaced)

    def _load(self, number: int, path: Path, stamp: _Stamp) -> Servable:
        with _yielding_often():
            servable = Servable(self.name, number, path, self._options)
            if self._options.enable_model_warmup:
                warm_up(servable, path, self._options.max_request_bytes)
        if _stamp(path) != stamp:
            raise failure(errors.ABORTED, f"{path} changed while it was read")
        return servable

    def unload_all_but(self, kept: set[int]) -> None:
        before = self.serving
        self.serving = {number: x for number, x in before.items() if number in kept}
        for number in before.keys() - kept:
            del self._tried[number]
            self._set_status(number, Status("UNLOADING"))
            self._retire(before[number])

    def note_freed(self, number: int) -> None:
        if self.statuses.get(number) == Status("UNLOADING"):
            self._set_status(number, Status("END"))

    def _set_status(self, number: int, status: Status) -> None:
        self.statuses = self.statuses | {number: status}

    def _forget_all_but(self, on_disk: set[int]) -> None:
        known = on_disk | self.serving.keys()
        for stamps in (self._seen, self._tried):
            for number in stamps.keys() - known:
                del stamps[number]
        statuses = {n: x for n, x in self.statuses.items() if n in known or x.state != "START"}
        ended = sorted(n for n, x in statuses.items() if x.state == "END")
        self.statuses = {n: x for n, x in statuses.items() if n not in ended[:-_HISTORY]}


def not_found(name: str, version: int | None) -> errors.OpError:
    """Clients are known to match this text, which is TensorFlow Serving's."""
    wanted = f"Latest({name})" if version is None else f"Specific({name}, {version})"
    return failure(errors.NOT_FOUND, f"Servable not found for request: {wanted}")
