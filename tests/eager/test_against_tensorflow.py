import pytest

from tests.eager import cases
from tests.recorded import assert_matches_record, cases_of


@pytest.mark.parametrize("case", cases_of(cases), ids=lambda case: case.__name__)
def test_eager_programs_give_tensorflows_answers(case):
    assert_matches_record(case)
