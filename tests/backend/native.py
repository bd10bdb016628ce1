"""Runs an IR function as generated code."""

import numpy as np

from graphc import compiler
from graphc.runtime.buffers import aligned_copy


def run_native(function, *arguments, threads=0):
    """What `ir.interpret` gives: the outputs, then the updated parameters. Uses `function` up."""
    updated = list(function.updated)
    arrays = [aligned_copy(np.asarray(x)) for x in arguments]
    executable = compiler.compile_function(function, len(arrays), threads)
    outputs = executable.bind(range(len(arrays)), [], lambda failure: failure).run(
        dict(enumerate(arrays))
    )
    for position, (array, original) in enumerate(zip(arrays, arguments, strict=True)):
        if position not in updated:
            assert array.tobytes() == np.asarray(original).tobytes(), "an argument was overwritten"
    return [*map(np.asarray, outputs), *(arrays[position] for position in updated)]
