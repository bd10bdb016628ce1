"""Ways to compile a function that time it or check it as it runs."""

from __future__ import annotations

import os
from typing import Any

from graphc import compiler, ir, trail
from graphc.runtime.copies import Copies, only_copies


def compile_function(function: ir.Function, *arguments: Any) -> Any:
    """`compiler.compile_function`, with whatever checking GRAPHC_CHECK asks for."""
    match mode := os.environ.get("GRAPHC_CHECK", ""):
        case "" if only_copies(function) and len(arguments) <= 2 and not trail.wants_code():
            return Copies(function, lambda: compiler.compile_function(function, *arguments))
        case "":
            return compiler.compile_function(function, *arguments)
        case "nan":
            from graphc.probes.nans import check_for_nans

            check_for_nans(function)
            return compiler.compile_function(function, *arguments)
        case "interpreter":
            from graphc.probes.crosscheck import CrossChecked

            return CrossChecked(function, *arguments)
    raise ValueError(f"GRAPHC_CHECK is {mode!r}, but must be 'nan' or 'interpreter'")
