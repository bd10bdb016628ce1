"""Each file in cases/ names some passes, and holds IR before and after them.

GRAPHC_TEST_REWRITE=1 writes the "after" parts anew. Read the difference before keeping it.
"""

import os
from pathlib import Path

import pytest

from graphc import compiler, ir
from graphc.ir.target import Target

CASES = sorted(Path(__file__).with_name("cases").glob("*.ir"))
TARGET = Target(
    "x86_64-linux-gnu", "x86-64-v4", "+avx512vnni", 64, 32, True, 32 << 10, 1 << 20, threads=2
)
DIVIDER = "# after\n"


def passes_of(path):
    return path.read_text().splitlines()[0].removeprefix("# passes: ").split(", ")


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case(path):
    before, _, after = path.read_text().partition(DIVIDER)
    function = ir.parse(before)
    for name in passes_of(path):
        compiler.PASSES[name](function, TARGET)
        ir.verify(function)
    if os.environ.get("GRAPHC_TEST_REWRITE"):
        path.write_text(before + DIVIDER + (after := ir.to_text(function, full=True)))
    assert ir.to_text(function, full=True) == after


def test_every_pass_has_a_case():
    assert {name for path in CASES for name in passes_of(path)} == set(compiler.PASSES)
