"""The shared library: the one step of an export that needs a tool."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from graphc.backends.cpu.platforms import Platform
from graphc.runtime import extras

NO_LINKER = extras.advice("link")


def find_linker(platform: Platform) -> list[str] | None:
    """A C compiler for the platform, or else Zig's, which is one for them all."""
    usual = shlex.split(os.environ.get("CC", "")) or ["cc"]
    compiler = usual if platform.is_host else [f"{platform.system}-gcc"]
    if shutil.which(compiler[0]):
        return compiler
    if not extras.missing("link"):
        return [sys.executable, "-m", "ziglang", "cc", "-target", platform.system]
    return None


def _flags(platform: Platform, name: str, public: Sequence[str]) -> list[str]:
    if platform.name == "wasm32":
        exports = [f"-Wl,--export={symbol}" for symbol in (*public, "__heap_base")]
        return ["-nostdlib", "-rtlib=compiler-rt", "-Wl,--no-entry", *exports]
    if platform.system.endswith("macos"):
        return ["-shared", f"-Wl,-install_name,@rpath/{name}"]
    if platform.name == "windows":
        return ["-shared"]
    # Android's libc is not at hand, but every process there has loaded it.
    libraries = "-nostdlib" if platform.name == "android" else "-pthread"
    return ["-shared", libraries, f"-Wl,-soname,{name}"]


def link(
    linker: Sequence[str],
    platform: Platform,
    path: Path,
    objects: Sequence[Path],
    public: Sequence[str],
) -> None:
    """The objects are in `path`'s folder, whose name must not find its way into the result."""
    command = [*linker, "-O2", "-s", "-o", path.name, *(x.name for x in objects)]
    command += _flags(platform, path.name, public)
    done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True)
    if done.returncode:
        raise OSError(f"linking failed: {shlex.join(command)}\n{done.stderr}")
