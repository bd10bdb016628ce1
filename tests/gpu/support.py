"""Runs an IR function on a GPU."""

import numpy as np

from graphc import gpu_compiler, ir
from graphc.passes.split_devices import Placement
from graphc.runtime.cuda.memory import Mirror
from tests.ir.random_programs import assert_close

FIRST_GPU = Placement(0)


def run_on_gpu(function, *arguments, placement=FIRST_GPU):
    """What `ir.interpret` gives: the outputs, then the updated parameters. Uses `function` up."""
    updated, state = list(function.updated), [Mirror(np.array(x, order="C")) for x in arguments]
    outputs = (
        gpu_compiler.compile_function(function, placement)
        .bind([], state, lambda failure: failure)
        .run({})
    )
    for position, (mirror, original) in enumerate(zip(state, arguments, strict=True)):
        mirror.changed(on_host=False)
        is_intact = mirror.on_host().tobytes() == np.asarray(original).tobytes()
        assert is_intact or position in updated, "an argument was overwritten"
    return [*map(np.asarray, outputs), *(state[position].array for position in updated)]


def assert_matches_interpreter(function, *arguments, **options):
    expected = ir.interpret(function, *arguments)
    assert_close(run_on_gpu(function, *arguments, **options), expected)
