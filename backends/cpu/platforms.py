"""The machines that a library can be exported for."""

from __future__ import annotations

import dataclasses
import platform
import sys
from dataclasses import dataclass

from graphc.backends.cpu.host import host_target
from graphc.ir.target import Target

# Schedules are cut for this many threads unless told otherwise. A pool of any size runs them.
_USUAL_THREADS = 4
_KB = 1 << 10


@dataclass(frozen=True)
class Platform:
    name: str
    # The instruction sets that get code of their own, best first. The last one always runs.
    levels: tuple[Target, ...]
    # The system as Zig's linker names it.
    system: str
    # The linked file, or None where there is nothing to load one.
    shared_name: str | None = "lib{}.so"
    has_threads: bool = True
    pointer_bytes: int = 8

    @property
    def baseline(self) -> Target:
        return self.levels[-1]

    @property
    def is_host(self) -> bool:
        return self.system == host_system()

    @property
    def uses_cuda(self) -> bool:
        return self.name == "cuda"

    def with_cuda(self) -> Platform:
        """This machine as the host of a GPU."""
        if not self.system.endswith("linux-gnu"):
            raise ValueError(f"a library for CUDA needs a target with Linux, not {self.name}")
        return dataclasses.replace(self, name="cuda", levels=(self.baseline,), has_threads=False)


def host_system() -> str:
    machine = {"arm64": "aarch64"}.get(platform.machine(), platform.machine())
    return f"{machine}-{'macos' if sys.platform == 'darwin' else 'linux-gnu'}"


def _x86(triple: str) -> tuple[Target, ...]:
    return (
        Target(triple, "x86-64-v4", "", 64, 32, True, 32 * _KB, 1024 * _KB, 1),
        Target(triple, "x86-64-v3", "", 32, 16, False, 32 * _KB, 512 * _KB, 1),
        Target(triple, "x86-64", "", 16, 16, False, 32 * _KB, 256 * _KB, 1),
    )


def _neon(triple: str, cpu: str = "generic") -> tuple[Target, ...]:
    return (Target(triple, cpu, "+neon", 16, 32, False, 32 * _KB, 512 * _KB, 1),)


def _cortex(cpu: str) -> Platform:
    # There are no vectors, but the widest scalar must fit in one.
    target = Target("thumbv7em-unknown-none-eabihf", cpu, "", 8, 16, False, 16 * _KB, 64 * _KB, 1)
    return Platform(cpu, (target,), "thumb-freestanding-eabihf", None, False, 4)


_LINUX = _x86("x86_64-unknown-linux-gnu")
_WASM = Target(
    "wasm32-unknown-unknown", "generic", "+simd128", 16, 16, False, 32 * _KB, 256 * _KB, 1
)
PLATFORMS = {
    x.name: x
    for x in [
        Platform("x86-64", _LINUX, "x86_64-linux-gnu"),
        Platform("avx512", _LINUX[:1], "x86_64-linux-gnu"),
        Platform("avx2", _LINUX[1:2], "x86_64-linux-gnu"),
        Platform("sse2", _LINUX[2:], "x86_64-linux-gnu"),
        Platform("aarch64", _neon("aarch64-unknown-linux-gnu"), "aarch64-linux-gnu"),
        Platform("android", _neon("aarch64-unknown-linux-android21"), "aarch64-linux-android"),
        Platform(
            "macos", _neon("arm64-apple-macosx11", "apple-m1"), "aarch64-macos", "lib{}.dylib"
        ),
        Platform("windows", _x86("x86_64-w64-windows-gnu"), "x86_64-windows-gnu", "{}.dll", False),
        Platform("wasm32", (_WASM,), "wasm32-freestanding", "{}.wasm", False, 4),
        _cortex("cortex-m4"),
        _cortex("cortex-m7"),
    ]
}
NAMES = ("native", *PLATFORMS)


def platform_named(name: str | None, threads: int = 0) -> Platform:
    """Without a name, any machine of this one's kind."""
    if name is not None and name not in NAMES:
        raise ValueError(f"{name!r} is not a target; the targets are {', '.join(NAMES)}")
    found = PLATFORMS.get(name or "") or next((x for x in PLATFORMS.values() if x.is_host), None)
    if found is None:
        raise ValueError(f"graphc cannot export for {host_system()}: name another target")
    if threads < 0 or (threads > 1 and not found.has_threads):
        raise ValueError(f"code for {found.name} cannot be scheduled for {threads} threads")
    if name == "native":
        return dataclasses.replace(found, name=name, levels=(host_target(threads),))
    if len(found.levels) > 1 and not host_system().startswith("x86_64"):
        # Choosing a level takes assembly, which llvmlite reads only for the machine it runs on.
        raise ValueError(f"the target {found.name} needs an x86-64 host; sse2 and avx2 do not")
    threads = threads or (_USUAL_THREADS if found.has_threads else 1)
    levels = tuple(dataclasses.replace(level, threads=threads) for level in found.levels)
    return dataclasses.replace(found, levels=levels)
