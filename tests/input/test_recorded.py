import pytest

from tests.input import cases
from tests.recorded import assert_matches_record, cases_of


@pytest.mark.parametrize("case", cases_of(cases), ids=lambda case: case.__name__)
def test_matches_tensorflow_1(case):
    assert_matches_record(case)
