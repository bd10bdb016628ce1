"""Object code, loaded into this process."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from graphc.backends.cpu.codegen import using_llvm

_serials = itertools.count()
# A linker keeps 10 kB for each library that it has ever loaded. It goes with the last of them.
_LIBRARIES_PER_LINKER = 64


@functools.lru_cache(maxsize=1)
def _linker(generation: int) -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(use_jit_link=True)


class Library:
    """Of one object or several. `addresses` are those of `exports`, and hold while this lives."""

    def __init__(
        self,
        code: bytes | Sequence[bytes],
        exports: Iterable[str],
        imports: Mapping[str, int] | None = None,
    ) -> None:
        import llvmlite.binding as llvm

        names = list(exports)
        builder = llvm.JITLibraryBuilder().add_current_process()
        for each in [code] if isinstance(code, bytes) else code:
            builder.add_object_img(each)
        for name, address in (imports or {}).items():
            builder.import_symbol(name, address)
        for name in names:
            builder.export_symbol(name)
        serial = next(_serials)
        with using_llvm:
            self._loaded = builder.link(_linker(serial // _LIBRARIES_PER_LINKER), f"graphc{serial}")
        self.addresses: dict[str, int] = {name: self._loaded[name] for name in names}
