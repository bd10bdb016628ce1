"""Kernels give what the interpreter does."""

import os
import random

import pytest

from graphc.ir.core import Origin
from graphc.passes.split_devices import Placement
from tests.gpu.support import assert_matches_interpreter
from tests.ir.random_programs import random_program

SEEDS = int(os.environ.get("GRAPHC_TEST_SEEDS", "40"))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_matches_the_interpreter(seed, gpu):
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
