"""What CMake and pkg-config read to find a library, wherever its folder is moved."""

from __future__ import annotations

from collections.abc import Mapping

from graphc.backends.cpu.platforms import Platform
from graphc.export.manifest import version

_PKG_CONFIG = """\
Name: {name}
Description: A model compiled by graphc
Version: {version}
Cflags: -I${{pcfiledir}}
Libs: ${{pcfiledir}}/lib{name}.a {flags}{needed}
"""
_CMAKE = """\
if(NOT TARGET {name}::{target})
  add_library({name}::{target} {kind} IMPORTED)
  set_target_properties({name}::{target} PROPERTIES
    IMPORTED_LOCATION "${{CMAKE_CURRENT_LIST_DIR}}/{file}"
    INTERFACE_INCLUDE_DIRECTORIES "${{CMAKE_CURRENT_LIST_DIR}}"
    INTERFACE_LINK_LIBRARIES "{needed}"
    INTERFACE_LINK_OPTIONS "{flags}")
endif()
"""


def files(name: str, platform: Platform, libraries: Mapping[str, str]) -> dict[str, str]:
    common = {"name": name, "flags": "-pthread" * platform.has_threads}
    common["needed"] = "-lcuda" * platform.uses_cuda
    cmake = _CMAKE.format(**common, target=name, kind="STATIC", file=libraries["static"])
    if libraries.get("shared", "").startswith("lib"):
        cmake += _CMAKE.format(**common, target="shared", kind="SHARED", file=libraries["shared"])
    return {
        f"{name}.pc": _PKG_CONFIG.format(**common, version=version()),
        f"{name}Config.cmake": cmake,
    }
