"""Entry points to a folder that holds a library."""

from __future__ import annotations

import tempfile
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from graphc import compiler, gpu_compiler, ir, trail
from graphc.backends.cpu.platforms import Platform
from graphc.backends.cpu.standalone import support
from graphc.backends.cpu.standalone.call import Call, Location
from graphc.backends.cpu.standalone.interface import (
    HEADER_BYTES,
    Blocks,
    Interface,
    PoolInterface,
    call_name,
    weights_name,
)
from graphc.backends.cpu.standalone.signature import MESSAGES, Signature
from graphc.backends.llvm import Data
from graphc.backends.ptx.program import GpuProgram
from graphc.backends.ptx.standalone import DRIVER_FAILURE, CudaCall, CudaInterface
from graphc.backends.ptx.target import gpu_target
from graphc.export import c_sources, link, manifest, packaging
from graphc.export.entries import EntryPoint, Version
from graphc.export.names import check_name
from graphc.export.objects import write_archive, write_data_object
from graphc.export.weights import Weights
from graphc.formats.files import replace_together
from graphc.graph import errors
from graphc.ir.loops import Procedure
from graphc.ir.target import Target


def write_library(
    folder: Path, name: str, entries: Sequence[EntryPoint], platform: Platform, embeds: bool
) -> None:
    """Files are replaced, never overwritten: a running program may have mapped the old ones."""
    if entries[0].step.settings.placer.device not in (None, "cpu"):
        platform = platform.with_cuda()
    with trail.compilation(name, lambda: "for export"):
        library = _Library(check_name(name, "a library"), entries, platform, embeds)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        written = library.write(Path(staging))
        # What running programs open comes first, so new values of one model never leave them without.
        opened = [f"{name}.weights", *filter(None, [library.shared_name])]
        replace_together(folder, Path(staging), list(dict.fromkeys([*opened, *written])))


def _failure(check: ir.Node) -> tuple[str, str]:
    """A check's error code and message, without the numbers that only a run would tell."""
    details = ["?" if x.constant is None else x.constant for x in check.operands[1:]]
    origin = check.origin and check.origin._replace(file=Path(check.origin.file).name)
    return check["code"], errors.located(ir.checks.fill_message(check["message"], details), origin)


class _Library:
    def __init__(
        self, name: str, entries: Sequence[EntryPoint], platform: Platform, embeds: bool
    ) -> None:
        self.name = name
        self.entries = entries
        self.platform = platform
        self.shared_name = platform.shared_name and platform.shared_name.format(name)
        arrays = {x: np.asarray(e.step.store.get(x)) for e in entries for x in e.variables}
        # Variables that were made under eager execution may share a name.
        counts = Counter(x.name for x in arrays)
        self._keys = keys = {
            x: x.name if counts[x.name] == 1 else f"{x.name}#{at}" for at, x in enumerate(arrays)
        }
        values = {keys[x]: array for x, array in arrays.items()}
        self.weights = Weights(values, (keys[x] for entry in entries for x in entry.updated))
        self.failures: dict[tuple[str, str], int] = {}
        if platform.uses_cuda:
            self.failures[DRIVER_FAILURE] = len(MESSAGES)
        # Each object's code and the symbols that it defines.
        self.objects: dict[str, tuple[bytes, list[str]]] = {}
        self.signatures = [self._add_entry_point(entry) for entry in entries]
        header = self.weights.header(code for code, _ in self.objects.values())
        changing = self.weights.size if platform.uses_cuda else self.weights.variables_bytes
        self.blocks = Blocks(header, self.weights.size, changing, embeds)
        self.interface = CudaInterface if platform.uses_cuda else Interface
        messages = [*MESSAGES, *(message for _, message in self.failures)]
        parts = {
            "interface.o": self.interface(name, platform, self.signatures, self.blocks, messages),
            **({"pool.o": PoolInterface(name, platform)} if platform.has_threads else {}),
        }
        self.declarations = [x for part in parts.values() for x in part.declarations]
        self.public = [x.name for x in self.declarations]
        for symbol in self.public:
            if [*self.public, f"{name}_context", f"{name}_pool"].count(symbol) > 1:
                raise ValueError(f"{symbol} would name two things: rename the entry point")
        for file, part in parts.items():
            self._add_object(file, part.procedures, platform.baseline, part.data)

    def _add_object(
        self, file: str, procedures: Sequence[Procedure], target: Target, data: Sequence[Data]
    ) -> None:
        code = compiler.generate_code(procedures, target, data)
        self.objects[file] = code, [x.name for x in procedures if x.exported]

    def _add_entry_point(self, entry: EntryPoint) -> Signature:
        signature, versions = entry.compile(self.platform)
        for level, (version, target) in enumerate(zip(versions, self.platform.levels, strict=True)):
            call = self._call(entry, signature, version, level)
            helpers = [] if self.platform.uses_cuda else support.procedures()
            procedures = [*version.program.procedures, *helpers, *call.procedures()]
            self._add_object(f"code{len(self.objects)}.o", procedures, target, call.data())
        return signature

    def _call(self, entry: EntryPoint, signature: Signature, version: Version, level: int) -> Call:
        frame, weights = version.program.frame, self.weights
        captures, nodes = version.function.captures(), list(version.function.walk())
        bound = [weights.variables[self._keys[x]] for x in entry.variables]
        bound += map(weights.constant, version.lifted)
        places = dict(zip(frame.arguments[len(signature.inputs) :], bound, strict=True))
        for at, word in frame.constants:
            places[word] = weights.constant(np.asarray(captures[at].constant))
        statuses = [
            self.failures.setdefault(_failure(nodes[at]), len(MESSAGES) + len(self.failures))
            for at, _ in frame.checks
        ]
        name = call_name(self.name, entry.name, level)
        if not isinstance(program := version.program, GpuProgram):
            return Call(name, signature, program, version.outputs, places, statuses)
        on_device = {
            word: Location("variables", offset + HEADER_BYTES * (block == "variables"))
            for word, (block, offset) in places.items()
        }
        ptx = gpu_compiler.generate_ptx(program, gpu_target())
        return CudaCall(
            name, signature, program, version.outputs, on_device, statuses, program.requests, ptx
        )

    def write(self, folder: Path) -> list[str]:
        """Gives the names of the files that users get."""
        name, platform = self.name, self.platform
        files = {"header": f"{name}.h", "static": f"lib{name}.a"}
        members = {folder / file: symbols for file, (_, symbols) in self.objects.items()}
        for file, (code, _) in self.objects.items():
            (folder / file).write_bytes(code)
        if self.blocks.embedded:
            members[folder / "weights.o"] = [weights_name(name)]
            write_data_object(
                folder / "weights.o",
                weights_name(name),
                self.weights.size,
                lambda file: self.weights.write(file, self.blocks.header),
                platform.baseline,
            )
        else:
            files["weights"] = f"{name}.weights"
            with (folder / files["weights"]).open("wb") as stream:
                self.weights.write(stream, self.blocks.header)
        write_archive(folder / files["static"], members, platform.system.endswith("macos"))
        if self.shared_name and (linker := link.find_linker(platform)):
            files["shared"] = self.shared_name
            link.link(linker, platform, folder / self.shared_name, list(members), self.public)
        elif self.shared_name:
            message = f"{self.shared_name} was not written, for want of a linker; {link.NO_LINKER}"
            warnings.warn(message, stacklevel=5)
        described = manifest.describe(
            name,
            platform,
            files,
            [(x, entry.pack) for x, entry in zip(self.signatures, self.entries, strict=True)],
            self.weights.describe(),
            [code for code, _ in self.failures],
        )
        texts = {
            files["header"]: c_sources.header(
                name, platform, self.declarations, self.interface.members
            ),
            f"{name}_example.c": c_sources.example(
                name, self.signatures, self.blocks, platform.uses_cuda
            ),
            **packaging.files(name, platform, files),
            f"{name}.json": described,
        }
        for file, text in texts.items():
            (folder / file).write_text(text)
        return list(dict.fromkeys([*files.values(), *texts]))
