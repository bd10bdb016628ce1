import pytest

from tests.estimators import cases
from tests.recorded import assert_matches_record, cases_of


@pytest.mark.parametrize("case", cases_of(cases), ids=lambda case: case.__name__)
def test_matches_tensorflow(case):
    assert_matches_record(case)
