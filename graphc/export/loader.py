"""An exported library as Python functions. Nothing here needs LLVM."""

from __future__ import annotations

import ctypes
import os
import tempfile
import threading
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from graphc import ir
from graphc.backends.cpu.host import usable_cores
from graphc.backends.cpu.platforms import host_system
from graphc.backends.cpu.standalone.interface import CONTEXT, HEADER_BYTES, MAX_THREADS
from graphc.backends.cpu.standalone.signature import Status
from graphc.export import arrays, manifest
from graphc.export.link import NO_LINKER
from graphc.formats.files import replacing
from graphc.graph import errors
from graphc.graph.feeds import cast
from graphc.runtime.buffers import address, aligned_empty

# A size that depends on data is first given this much room, which doubles until it is enough.
_FIRST_CAPACITY = 16


def _open(path: Path) -> ctypes.CDLL:
    """Through a name of its own, or the system would give whatever had this path before."""
    with tempfile.TemporaryDirectory() as folder:
        (alias := Path(folder, path.name)).symlink_to(path)
        return ctypes.CDLL(str(alias))


def _words(values: Sequence[int]) -> list[ctypes.c_int64]:
    return list(map(ctypes.c_int64, values))


def _end_pool(destroy: Any, pool: int, memory: ir.Array, process: int) -> None:
    if os.getpid() == process:
        destroy(*_words([pool]))


class Loaded:
    """Calling it calls the first entry point. Each entry point is also an attribute."""

    def __init__(self, folder: Path, name: str | None, weights: Path | None, threads: int) -> None:
        self.manifest = described = manifest.read(folder, name)
        self._arguments = folder, described["name"], weights, threads
        files, target = described["files"], described["target"]
        if target["name"] == "cuda":
            raise ValueError(f'{folder} is for C callers on a GPU; in Python use device="cuda"')
        if target["system"] != host_system():
            raise ValueError(f"{folder} was exported for {target['name']}, not for this machine")
        if "shared" not in files:
            raise FileNotFoundError(f"{folder} was exported without a linker; {NO_LINKER}")
        self._library = _open(folder / files["shared"])
        self._variables = aligned_empty((self._call("variables_bytes"),), ir.U8)
        self._context = dict.fromkeys(CONTEXT, 0) | {"variables": address(self._variables)}
        self._weights: ir.Array | None = None
        if weights or "weights" in files:
            self._weights = np.memmap(weights or folder / files["weights"], np.uint8, "r")
            self._context |= {
                "weights": address(self._weights),
                "weights_bytes": self._weights.size,
            }
        if manifest.read(folder, name) != described:
            raise ValueError(f"{folder} was exported again while it was being loaded")
        self._check(self._run("reset", {}))
        self._pool, self._process = 0, os.getpid()
        if (threads := min(threads or usable_cores(), MAX_THREADS)) > 1:
            memory = np.empty(self._call("pool_bytes", threads), np.uint8)
            self._pool = self._call("pool_create", address(memory), threads)
            destroy = self._library[f"{described['name']}_pool_destroy"]
            weakref.finalize(
                self, _end_pool, destroy, self._pool, memory, self._process
            ).atexit = False
        self._capacities: dict[str, int] = {}
        self._local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Loaded, self._arguments, (self.manifest, self._variables)

    def __setstate__(self, state: tuple[dict[str, Any], ir.Array]) -> None:
        if state[0] != self.manifest:
            raise ValueError(f"{self._arguments[0]} no longer holds the library that was pickled")
        self._variables[...] = state[1]

    def __getattr__(self, entry: str) -> Any:
        if entry == "manifest" or entry not in self.manifest["entry_points"]:
            raise AttributeError(f"the library has no entry point {entry!r}")
        return lambda *inputs, out=None: self._enter(entry, inputs, out)

    def __call__(self, *inputs: Any, out: Any = None) -> Any:
        return self._enter(next(iter(self.manifest["entry_points"])), inputs, out)

    def save_weights(self, path: str | os.PathLike[str], values: Mapping[str, Any] = {}) -> None:
        """A weights file with the variables as they are now, or as `values` has them by name."""
        if self._weights is None:
            raise ValueError('the weights are built in: export with weights="file"')
        content = np.array(self._weights)
        content[HEADER_BYTES:][: self._variables.size] = self._variables
        for name, value in values.items():
            if (found := self.manifest["variables"].get(name)) is None:
                raise ValueError(f"the library has no variable {name!r}")
            start = found["offset"] + HEADER_BYTES * (found["block"] == "variables")
            place: ir.Array = np.ndarray(found["shape"], found["dtype"], content, start)
            if (array := cast(value, place.dtype)).shape != place.shape:
                raise ValueError(f"{name} has shape {place.shape}, not {array.shape}")
            place[...] = array
        # The old file may be mapped, so it must be replaced whole.
        with replacing(path, durable=True) as file:
            file.write(content.data)

    def _call(self, name: str, *values: int, returns: Any = ctypes.c_size_t) -> Any:
        function = getattr(self._library, f"{self.manifest['name']}_{name}")
        function.restype = returns
        return function(*_words(values))

    def _run(self, name: str, members: dict[str, int], *values: int) -> int:
        context = (ctypes.c_size_t * len(CONTEXT))(*(self._context | members).values())
        return int(self._call(name, ctypes.addressof(context), *values, returns=ctypes.c_int))

    def _check(self, status: int) -> None:
        if status != Status.OK:
            message = self._call("message", status, returns=ctypes.c_char_p).decode()
            if status < Status.FIRST_CHECK:
                raise ValueError(message)
            code = self.manifest["check_codes"][status - Status.FIRST_CHECK]
            raise errors.from_check(ir.CheckError(code, message, None), None)

    def _enter(self, name: str, inputs: Sequence[Any], out: Any) -> Any:
        entry = self.manifest["entry_points"][name]
        if len(inputs) != len(entry["inputs"]):
            names = ", ".join(x["tensor"] for x in entry["inputs"])
            raise TypeError(f"expected an array for each of [{names}], but got {len(inputs)}")
        sizes = dict.fromkeys(entry["sizes"], -1)
        fed = [_take(port, x, sizes) for port, x in zip(entry["inputs"], inputs, strict=True)]
        count = len(entry["outputs"])
        given = [None] * count if out is None else arrays.destinations(out, count)
        before = None
        if "capacity" in sizes:
            sizes["capacity"] = self._capacities.get(name, _FIRST_CAPACITY)
            before = self._variables.copy() if entry["updates_variables"] else None
        while (results := self._attempt(name, sizes, fed, given)) is None:
            if before is not None:
                self._variables[...] = before
            sizes["capacity"] = self._capacities[name] = 2 * sizes["capacity"]
        for at, (result, item) in enumerate(zip(results, given, strict=True)):
            if item is not None:
                # NumPy copies nothing where the call has already written there.
                arrays.as_destination(item, result.dtype, result.shape)[...] = result
            results[at] = result[()] if item is None else item
        return manifest.pack(entry["structure"], results)

    def _attempt(
        self, name: str, sizes: dict[str, int], fed: list[ir.Array], given: list[Any]
    ) -> list[Any] | None:
        """The outputs, or None if the capacity was too small."""
        # A forked child has the pool's memory, but none of its threads.
        pool = self._pool if os.getpid() == self._process else 0
        if not (needed := self._call(f"{name}_workspace_bytes", pool, *sizes.values())):
            raise errors.ResourceExhaustedError(None, None, "a tensor is too large to allocate")
        if len(getattr(self._local, "workspace", ())) < needed:
            self._local.workspace = np.empty(needed, np.uint8)
        pointers, made = list(fed), []
        for port, item in zip(self.manifest["entry_points"][name]["outputs"], given, strict=True):
            dtype, is_late = np.dtype(port["dtype"]), "capacity" in port["shape"]
            shape = np.array([0 if isinstance(n, str) else n for n in port["shape"]], np.int64)
            if any(isinstance(n, str) for n in port["shape"]):
                self._call(f"{name}_{port['name']}_bytes", *sizes.values(), address(shape))
            array = None
            if item is not None and not is_late:
                array = arrays.as_destination(item, dtype, tuple(shape.tolist()))
            if array is None or not _can_write(array, pointers):
                array = np.empty(shape, dtype)
            pointers += [array, shape] if is_late else [array]
            made.append((array, shape))
        memory = {
            "pool": pool,
            "workspace": address(self._local.workspace),
            "workspace_bytes": needed,
        }
        status = self._run(name, memory, *sizes.values(), *map(address, pointers))
        if status == Status.CAPACITY_TOO_SMALL:
            return None
        self._check(status)
        return [array.reshape(-1)[: shape.prod()].reshape(shape) for array, shape in made]


def _can_write(array: ir.Array, others: Sequence[ir.Array]) -> bool:
    is_dense = array.flags.c_contiguous and array.flags.aligned
    return is_dense and not any(np.may_share_memory(array, other) for other in others)


def _take(port: Mapping[str, Any], value: Any, sizes: dict[str, int]) -> ir.Array:
    """An input's array. It sets those of `sizes` that are still negative."""
    try:
        array = cast(arrays.as_numpy(value), np.dtype(port["dtype"]))
    except ValueError as error:
        raise ValueError(f"Cannot feed {port['tensor']} of type {port['dtype']}: {error}") from None
    for size, actual in zip(port["shape"], array.shape, strict=False):
        if sizes.get(size, 0) < 0:
            sizes[size] = actual
    if list(array.shape) != (wanted := [sizes.get(n, n) for n in port["shape"]]):
        raise ValueError(
            f"Cannot feed value of shape {array.shape} for {port['tensor']}, "
            f"which has shape {port['shape']}, here {wanted}"
        )
    return np.require(array, requirements=["C", "A"])
