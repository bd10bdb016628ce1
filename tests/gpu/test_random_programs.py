"""Kernels give what the interpreter does."""

import os

import pytest

from tests.gpu.support import assert_matches_interpreter
from tests.ir.random_programs import random_program

SEEDS = int(os.environ.get("GRAPHC_TEST_SEEDS", "40"))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_matches_the_interpreter(seed, gpu):
    function, arguments = random_program(seed)
    assert_matches_interpreter(function, *arguments)
