"""Kernels give what the interpreter does."""

import os
import random

import pytest

from graphc.backends.ptx import nests, products, reductions
from graphc.ir.core import Origin
from graphc.passes import group_rows, split_scans
from graphc.passes.split_devices import Placement
from tests.gpu.support import assert_matches_interpreter
from tests.ir.random_programs import random_program

SEEDS = int(os.environ.get("GRAPHC_TEST_SEEDS", "40"))
# With these, small programs get the schedules of large ones.
EAGER = {
    group_rows: {"_MIN_EXTENT": 2, "_SHORT_ROW": 300, "_LEAST_ELEMENTS": 16, "_LOCAL_BYTES": 2048},
    nests: {"_MIN_TRANSPOSED": 2},
    products: {"_STEPS_OF_A_SPLIT": 1},
    reductions: {"_TURNS_OF_A_SPLIT": 1, "_TURNS": 64},
    split_scans: {"_PIECE": 4, "_MIN_PIECES": 2},
}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_matches_the_interpreter(seed, gpu, monkeypatch):
    for module, thresholds in EAGER.items() if seed % 2 else ():
        for name, value in thresholds.items():
            monkeypatch.setattr(module, name, value)
    function, arguments = random_program(seed)
    assert_matches_interpreter(function, *arguments)


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_any_placement_on_three_gpus_gives_the_same(seed, install):
    install(capabilities=((9, 0),) * 3)
    function, arguments = random_program(seed + 5000)
    rng = random.Random(seed)
    for node in function.nodes:
        node.origin = Origin(rng.choice("aaabbbcd"), "", 0)
    assert_matches_interpreter(
        function, *arguments, placement=Placement(0, {"a": 0, "b": 1, "c": 2})
    )
