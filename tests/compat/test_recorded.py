"""Every file of cases here, against TensorFlow 1.15's answers."""

import importlib
from pathlib import Path

import pytest

from tests.recorded import assert_matches_record, cases_of

CASES = [
    case
    for path in sorted(Path(__file__).parent.glob("*_cases.py"))
    for case in cases_of(importlib.import_module(f"tests.compat.{path.stem}"))
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_matches_tensorflow(case):
    assert_matches_record(case)
