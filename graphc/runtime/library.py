"""Object code, loaded into this process."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

_serials = itertools.count()


@functools.cache
def _linker() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(use_jit_link=True)


class Library:
    """`addresses` are those of `exports`, and hold for as long as this object lives."""

    def __init__(
        self, code: bytes, exports: Iterable[str], imports: Mapping[str, int] | None = None
    ) -> None:
        import llvmlite.binding as llvm

        names = list(exports)
        builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name, address in (imports or {}).items():
            builder.import_symbol(name, address)
        for name in names:
            builder.export_symbol(name)
        self._loaded = builder.link(_linker(), f"graphc{next(_serials)}")
        self.addresses: dict[str, int] = {name: self._loaded[name] for name in names}
